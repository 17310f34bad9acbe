// Prints what NVIDIA's cuda_occupancy.h computes for many launches on each architecture.
#include <cuda_occupancy.h>
#include <stdio.h>

#define EACH(item, list) for (const int *item = list; item < list + sizeof list / sizeof *list; item++)

// Capability, threads per multiprocessor, registers per block, and KiB of shared memory per multiprocessor.
static const int gpus[][5] = {
    {5, 0, 2048, 65536, 64},   {5, 2, 2048, 65536, 96},   {5, 3, 2048, 32768, 64},   {6, 0, 2048, 65536, 64},
    {6, 1, 2048, 65536, 96},   {6, 2, 2048, 32768, 64},   {7, 0, 2048, 65536, 96},   {7, 2, 2048, 65536, 96},
    {7, 5, 1024, 65536, 64},   {8, 0, 2048, 65536, 164},  {8, 6, 1536, 65536, 100},  {8, 7, 1536, 65536, 164},
    {8, 8, 1536, 65536, 100},  {8, 9, 1536, 65536, 100},  {9, 0, 2048, 65536, 228},  {10, 0, 2048, 65536, 228},
    {10, 1, 1536, 65536, 228}, {10, 3, 2048, 65536, 228}, {11, 0, 1536, 65536, 228}, {12, 0, 1536, 65536, 100},
    {12, 1, 1536, 65536, 100},
};
static const int blocks[] = {1, 32, 33, 64, 96, 160, 192, 256, 288, 416, 544, 672, 800, 992, 1024, 1025};
static const int registers[] = {0, 1, 16, 33, 40, 56, 72, 80, 104, 128, 168, 200, 255, 256, 257};
static const int shared[] = {0,     1,     2049,  3073,   6273,   16384,  32769,  49152,
                             49153, 65536, 98304, 101376, 101377, 166912, 232448, 232449};

int main(void) {
  for (unsigned i = 0; i < sizeof gpus / sizeof *gpus; i++) {
    const int *g = gpus[i];
    int reserved = g[0] >= 8 ? 1024 : 0, most_blocks;
    cudaOccDeviceProp p = {
        .computeMajor = g[0],
        .computeMinor = g[1],
        .maxThreadsPerBlock = 1024,
        .maxThreadsPerMultiprocessor = g[2],
        .regsPerBlock = g[3],
        .regsPerMultiprocessor = 65536,
        .warpSize = 32,
        .sharedMemPerBlock = 49152,
        .numSms = 1,
        .sharedMemPerMultiprocessor = g[4] * 1024,
        .sharedMemPerBlockOptin = g[0] >= 7 ? g[4] * 1024 - reserved : 49152,
        .reservedSharedMemPerBlock = reserved,
    };
    if (cudaOccMaxBlocksPerMultiprocessor(&most_blocks, &p)) return 1;
    printf("limits %d %d %d %d %d %zu %d %d\n", g[0], g[1], g[2], g[3], g[4] * 1024, p.sharedMemPerBlockOptin, reserved,
           most_blocks);
    EACH(b, blocks) EACH(r, registers) EACH(s, shared) {
      cudaOccFuncAttributes f = {.maxThreadsPerBlock = 1024,
                                 .numRegs = *r,
                                 .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
                                 .maxDynamicSharedSizeBytes = p.sharedMemPerBlockOptin,
                                 .numBlockBarriers = 1};
      cudaOccDeviceState state = {.carveoutConfig = SHAREDMEM_CARVEOUT_DEFAULT};
      cudaOccResult result;
      if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &p, &f, &state, *b, *s)) return 1;
      printf("%d %d %d %d\n", *b, *r, *s, result.activeBlocksPerMultiprocessor);
    }
  }
}
