// Prints the host's time for CUDA calls: the median of many rounds, in microseconds.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

__global__ void empty() {}

// `round` makes `calls` calls, and `after` is not timed.
template <class Round, class After>
void time(const char *name, size_t bytes, int calls, Round round, After after) {
    std::vector<double> times;
    for (int tried = 0; tried < (bytes > 1 << 24 ? 7 : 41); tried++) {
        const auto start = std::chrono::steady_clock::now();
        round();
        times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
        after();
        cudaDeviceSynchronize();
    }
    std::sort(times.begin(), times.end());
    std::printf("%-28s %10zu bytes %10.2f us\n", name, bytes, times[times.size() / 2] / calls);
}

template <class Call>
void time_hundred(const char *name, size_t bytes, Call call) {
    const auto round = [&] {
        for (int made = 0; made < 100; made++) call();
    };
    time(name, bytes, 100, round, [] {});
}

template <class Allocate, class Free>
void time_pair(const char *allocating, const char *freeing, size_t bytes, Allocate allocate, Free free) {
    void *pointer;
    time(allocating, bytes, 1, [&] { allocate(&pointer); }, [&] { free(pointer); });
    allocate(&pointer);
    time(freeing, bytes, 1, [&] { free(pointer); }, [&] { allocate(&pointer); });
    free(pointer);
}

int main() {
    const size_t most = 256 << 20;
    char *device, *pinned;
    char *pageable = static_cast<char *>(std::memset(std::malloc(most), 1, most));
    cudaMalloc(&device, 4096);
    cudaMallocHost(&pinned, 4096);
    cudaStream_t stream;
    cudaEvent_t event;
    cudaStreamCreate(&stream);
    cudaEventCreate(&event);
    for (size_t n : {size_t(8), size_t(4) << 20, most}) {
        time_pair("cudaMalloc", "cudaFree", n, [&](void **p) { cudaMalloc(p, n); }, cudaFree);
        time_pair("cudaMallocHost", "cudaFreeHost", n, [&](void **p) { cudaMallocHost(p, n); }, cudaFreeHost);
        time_pair("cudaMallocManaged", "cudaFree", n, [&](void **p) { cudaMallocManaged(p, n); }, cudaFree);
        time_pair(
            "cudaHostRegister", "cudaHostUnregister", n, [&](void **p) { cudaHostRegister(*p = pageable, n, 0); },
            cudaHostUnregister);
    }
    void *pooled;
    time_hundred("pooled allocation and free", 8,
                 [&] { cudaMallocAsync(&pooled, 8, stream), cudaFreeAsync(pooled, stream); });
    time_hundred("launch", 0, [&] { empty<<<1, 1, 0, stream>>>(); });
    time_hundred("launch and stream wait", 0, [&] { empty<<<1, 1, 0, stream>>>(), cudaStreamSynchronize(stream); });
    time_hundred("launch and device wait", 0, [&] { empty<<<1, 1, 0, stream>>>(), cudaDeviceSynchronize(); });
    time_hundred("idle wait", 0, [&] { cudaStreamSynchronize(stream); });
    time_hundred("event record", 0, [&] { cudaEventRecord(event, stream); });
    time_hundred("query", 0, [&] { cudaEventQuery(event); });
    time_hundred("fill", 8, [&] { cudaMemsetAsync(device, 0, 8, stream); });
    time_hundred("asynchronous copy", 8, [&] { cudaMemcpyAsync(device, pinned, 8, cudaMemcpyDefault, stream); });
    time_hundred("pageable to device", 8, [&] { cudaMemcpy(device, pageable, 8, cudaMemcpyDefault); });
    time_hundred("device to pageable", 8, [&] { cudaMemcpy(pageable, device, 8, cudaMemcpyDefault); });
    time_hundred("pinned to device", 8, [&] { cudaMemcpy(device, pinned, 8, cudaMemcpyDefault); });
    time_hundred("device to pinned", 8, [&] { cudaMemcpy(pinned, device, 8, cudaMemcpyDefault); });
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int node = 0; node < 100; node++) empty<<<1, 1, 0, stream>>>();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    time("graph launch", 0, 1, [&] { cudaGraphLaunch(executable, stream); }, [] {});
    time(
        "a graph's kernel, to its end", 0, 100,
        [&] { cudaGraphLaunch(executable, stream), cudaStreamSynchronize(stream); }, [] {});
}
