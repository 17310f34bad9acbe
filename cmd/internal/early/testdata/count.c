// Fetches the pages of library.c, while it counts in each byte of a few of them.
// Usage: count LIBRARY SIZE. It prints how many bytes went wrong, and what share of the pages is there.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "pages.h"

enum { USED = 1 << 16, ROUNDS = 200 };

static int threads(void) {
  int count = 0;
  char line[256];
  FILE *status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "Threads: %d", &count);
  fclose(status);
  return count;
}

int main(int argc, char **argv) {
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); // or one write could fetch many pages
  void *library = dlopen(argv[1], RTLD_LAZY);
  volatile unsigned char *memory = dlsym(library, "memory");
  size_t size = strtoul(argv[argc - 1], NULL, 10), pages = size / (size_t)getpagesize(), there = 0, wrong = 0;

  for (size_t i = 0; i < USED; i++) memory[i] = 1;
  gpusql_fetch_pages(library);
  for (int round = 1; round < ROUNDS; round++)
    for (size_t i = 0; i < USED; i++) memory[i]++;
  while (threads() > 1) usleep(1000);

  unsigned char *resident = malloc(pages);
  if (mincore((void *)memory, size, resident)) return 1;
  for (size_t i = 0; i < pages; i++) there += resident[i] & 1;
  for (size_t i = 0; i < size; i++) wrong += memory[i] != (i < USED ? ROUNDS : 0);
  printf("%zu wrong, %.0f%% there", wrong, 100.0 * (double)there / (double)pages);
}
