// The least that a program does to learn a device's properties from the runtime.
int main() {
  cudaDeviceProp properties;
  return cudaGetDeviceProperties(&properties, 0);
}
