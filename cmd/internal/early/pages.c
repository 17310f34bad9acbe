// nvmlInit writes to all 14 MB of NVML's zeroed memory, and the page faults take two thirds of its time.
// Other threads can take those faults while it is still loading libcuda.
//
// MADV_POPULATE_WRITE and huge pages both gain less than plain writes do, and a huge page can wait for
// the kernel to compact a busy machine's memory.
#define _GNU_SOURCE
#include "pages.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

// Less memory is not worth a thread, and a library with more is unlikely to use it all.
enum { THREADS = 4, LEAST = 1 << 20, MOST = 32 << 20 };

struct span {
  uintptr_t start, size;
};

static void *touch(void *argument) {
  struct span *part = argument;
  uintptr_t page = (uintptr_t)getpagesize();
  // An atomic OR of 0 counts as a write, yet cannot undo one of the library's own.
  for (uintptr_t at = 0; at < part->size; at += page)
    __atomic_fetch_or((volatile char *)(part->start + at), 0, __ATOMIC_RELAXED);
  free(part);
  return NULL;
}

static void share_out(struct span zeroed) {
  for (int i = 0; i < THREADS; i++) {
    pthread_t thread;
    struct span *part = malloc(sizeof *part);
    if (!part) return;
    *part = (struct span){zeroed.start + zeroed.size / THREADS * i, zeroed.size / THREADS};
    if (pthread_create(&thread, NULL, touch, part))
      free(part);
    else
      pthread_detach(thread);
  }
}

static int visit(struct dl_phdr_info *object, size_t size, void *wanted) {
  (void)size;
  if (object->dlpi_addr != ((struct link_map *)wanted)->l_addr) return 0;
  for (const ElfW(Phdr) *s = object->dlpi_phdr; s < object->dlpi_phdr + object->dlpi_phnum; s++) {
    struct span zeroed = {object->dlpi_addr + s->p_vaddr + s->p_filesz, s->p_memsz - s->p_filesz};
    if (s->p_type == PT_LOAD && s->p_flags & PF_W && zeroed.size >= LEAST && zeroed.size <= MOST) share_out(zeroed);
  }
  return 1;
}

void gpusql_fetch_pages(void *library) {
  struct link_map *map;
  if (!dlinfo(library, RTLD_DI_LINKMAP, &map)) dl_iterate_phdr(visit, map);
}
