// Holds argv[1] MiB and keeps the GPU busy until it is killed.
#include <cstdio>
#include <cstdlib>

__global__ void churn(float *x, size_t n) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) x[i] = x[i] * 1.0001f + 1;
}

int main(int, char **argv) {
  size_t bytes = (size_t)atoi(argv[1]) << 20;
  float *x;
  if (cudaMalloc(&x, bytes)) return 1;
  for (int round = 0;; round++) {
    for (int i = 0; i < 50; i++) churn<<<1024, 256>>>(x, bytes / sizeof *x);
    if (cudaDeviceSynchronize()) return 1;
    if (!round) puts("ready"), fflush(stdout);
  }
}
