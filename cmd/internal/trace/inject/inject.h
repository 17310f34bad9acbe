// libgpusql-trace.so is loaded into a job by the CUDA driver, which CUDA_INJECTION64_PATH tells to. It has CUPTI record
// the job's kernels, and sends them to gpusql exec. Whatever goes wrong, it must leave the job running.
#include "records.h"

// find.c: loads CUPTI, or returns why not.
const char *find_cupti(cupti_calls *calls, int driver_major);

// send.c: a packet is some of these, which ../wire.go reads. Text follows its entry, padded to eight bytes.
typedef struct {
  enum {
    KERNEL,  // amount is its blocks
    COPY,    // amount is bytes, and registers the direction
    MEMSET,  // amount is bytes
    NAME,    // the text for the number in name; amount is its length
    TROUBLE, // a text that says why tracing has failed or stopped
    DEVICE,  // start and duration hold its UUID, registers its capability, and amount its multiprocessors
    DROPPED, // amount counts records
    BUSY,    // CUPTI holds records that have not been sent, or is paused; start is when the window opens
    SETTLED, // it holds none
    SLICE,   // start and duration hold the UUID of a device that is a MIG slice
    OVERDUE, // the window opened while the records were still paused
  } kind;
  uint32_t name, device, stream, registers, block_size, shared_bytes, unused;
  uint64_t start, duration, amount;
} entry;

int connect_to(const char *name);
void disconnect(void);
int connected(void);
// add and number_of need the packet, which one thread has from begin_packet until end_packet sends it.
void begin_packet(void);
void add(entry e, const char *text);
uint32_t number_of(const char *name);
void end_packet(void);
// send_at_once never waits.
void send_at_once(entry e);
int owes_count(void);
