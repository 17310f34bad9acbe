// The driver calls that cudasrc makes, each through a pointer from dlsym.
// Every CUDA enum, CUresult and CUdevice is an int, and a CUcontext a pointer.
#include <stddef.h>
#include <stdint.h>

#define CALL(name, parameters, arguments) \
  static inline int name(void *f, UNPACK parameters) { return ((int(*) parameters)f)arguments; }
#define UNPACK(...) __VA_ARGS__

CALL(init, (unsigned flags), (flags))
CALL(get_int, (int *out), (out))
CALL(get_device, (int *out, int ordinal), (out, ordinal))
CALL(get_text, (char *out, int size, int dev), (out, size, dev))
CALL(get_uuid, (unsigned char *out, int dev), (out, dev))
CALL(get_luid, (unsigned char *out, unsigned *mask, int dev), (out, mask, dev))
CALL(get_size, (size_t *out, int dev), (out, dev))
CALL(get_about, (int *out, int a, int b), (out, a, b))
CALL(get_p2p, (int *out, int attribute, int dev, int peer), (out, attribute, dev, peer))
CALL(get_state, (int dev, unsigned *flags, int *active), (dev, flags, active))
CALL(get_memory, (size_t *available, size_t *total), (available, total))
CALL(on_device, (int dev), (dev))
CALL(set_flags, (int dev, unsigned flags), (dev, flags))
CALL(retain, (uintptr_t *context, int dev), (context, dev))
CALL(on_context, (uintptr_t context), (context))
CALL(pop_context, (uintptr_t *context), (context))
CALL(enable_peer, (uintptr_t context, unsigned flags), (context, flags))

static inline int no_arguments(void *f) { return ((int (*)(void))f)(); }
