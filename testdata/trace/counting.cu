// Adds 1 in many launches, by a graph if its argument is "graph", for half a second. It fails if any is lost.
// It prints how many there were, and then the least and the most of them that can have been in the tracer's window.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

__global__ void count_up(long long *sum) { ++*sum; }

int main(int argc, char **argv) {
  long long *sum, launched = 0, counted = -1;
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t replay = nullptr;
  cudaMalloc(&sum, sizeof *sum);
  cudaMemset(sum, 0, sizeof *sum);
  cudaStreamCreate(&stream);
  auto launch = [&] {
    for (int i = 0; i < 100; i++) count_up<<<1, 1, 0, stream>>>(sum);
  };
  if (argc > 1 && !strcmp(argv[1], "graph")) {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    launch();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&replay, graph, 0);
  }
  using namespace std::chrono;
  auto now = [] { return duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count(); };
  const long long slack = 5; // between the GPU's clock and the host's
  long long from = 0, until = 0, least = 0, most = 0;
  if (const char *window = getenv("GPUSQL_TRACE")) sscanf(window, "%*s %lld %lld", &from, &until);
  if (!until) until = now() + 60000;
  for (auto began = now(), end = began + 500; began < end; began = now(), launched += 100) {
    replay ? (void)cudaGraphLaunch(replay, stream) : launch();
    cudaStreamSynchronize(stream);
    if (began > from + slack && now() < until - slack) least += 100;
    if (now() >= from - slack && began <= until + slack) most += 100;
  }
  cudaMemcpy(&counted, sum, sizeof *sum, cudaMemcpyDeviceToHost);
  printf("%lld %lld %lld\n", launched, least, most);
  return counted != launched || cudaGetLastError();
}
