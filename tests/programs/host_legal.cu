// Correct ways for the host, kernels and streams to work side by side. Each prints what a GPU prints.
#include <cuda.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cuda/atomic>
#include <thread>
#include <vector>

constexpr int N = 4096;
constexpr size_t BYTES = N * sizeof(int);
using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
int *device, *pinned, *managed;
cudaStream_t first, second;

__global__ void put(int *to, int value, int stride) { to[threadIdx.x * stride] = value; }
__global__ void bump(int *value) { *value += 1; }

__global__ void serve(volatile int *mailbox) {
    for (int round = 1; round <= 3; round++) {
        while (mailbox[0] != round) continue;
        mailbox[2] = 10 * mailbox[1];
        __threadfence_system();
        mailbox[3] = round;
    }
}

__global__ void give(int *data, int *flag) {
    *data = 5;
    Flag(*flag).store(1, cuda::memory_order_release);
}

__global__ void await_and_take(const int *data, int *flag, int *to) {
    while (!Flag(*flag).load(cuda::memory_order_acquire)) continue;
    *to = *data;
}

__global__ void lead(int *to) {
    cudaTriggerProgrammaticLaunchCompletion();
    to[threadIdx.x] = 8;
}

__global__ void follow(const int *from, int *to) {
    if (threadIdx.x < 32) cudaGridDependencySynchronize();
    __syncthreads();
    to[threadIdx.x] = from[threadIdx.x];
}

void a_kernel_serves_the_host() {
    volatile int *mailbox = pinned;
    mailbox[0] = mailbox[3] = 0;
    serve<<<1, 1, 0, first>>>(pinned);
    // The device is still of use meanwhile.
    int *more;
    cudaMallocAsync(&more, BYTES, second);
    put<<<1, 1, 0, second>>>(more, 1, 1);
    cudaFreeAsync(more, second);
    for (int round = 1; round <= 3; round++) {
        mailbox[1] = round;
        mailbox[0] = round;
        while (mailbox[3] != round) continue;
        std::printf("%d ", mailbox[2]);
    }
    cudaDeviceSynchronize();
}

void kernels_wait_for_each_other(bool taker_is_first) {
    cudaMemset(device, 0, BYTES);
    cudaDeviceSynchronize();
    if (taker_is_first) await_and_take<<<1, 1, 0, second>>>(device, device + 64, managed);
    give<<<1, 1, 0, first>>>(device, device + 64);
    if (!taker_is_first) await_and_take<<<1, 1, 0, second>>>(device, device + 64, managed);
    cudaDeviceSynchronize();
    std::printf("%d ", *managed);
}

void a_host_function_holds_only_its_stream() {
    static std::atomic<int> stage;
    const auto hold = [](void *) {
        while (stage != 1) std::this_thread::yield();
    };
    cudaLaunchHostFunc(first, hold, nullptr);
    int staged = 20;
    cudaMemcpyAsync(device, &staged, sizeof staged, cudaMemcpyHostToDevice, first);
    staged = 0;
    bump<<<1, 1, 0, first>>>(device);
    cudaMemcpyAsync(pinned, device, sizeof(int), cudaMemcpyDeviceToHost, first);
    cudaLaunchHostFunc(first, [](void *) { stage = *pinned; }, nullptr);
    put<<<1, 1, 0, second>>>(managed, 6, 1);
    cudaStreamSynchronize(second);
    std::printf("%d %s ", *managed, cudaGetErrorName(cudaStreamQuery(first)));
    stage = 1;
    while (stage == 1) std::this_thread::yield();
    std::printf("%d ", *pinned);
    cudaDeviceSynchronize();
}

void the_host_uses_what_the_work_does_not() {
    put<<<1, 1024>>>(managed, 1, 2);
    managed[1025] = 2;
    cudaMemcpyAsync(pinned + 8, device, 32, cudaMemcpyDeviceToHost, first);
    int ends[2];
    const int seven = 7;
    if (pipe(ends) || write(ends[1], &seven, sizeof seven) < 0 || read(ends[0], pinned, sizeof seven) < 0) return;
    cudaMemcpyAsync(device + 64, pinned + 2048, 32, cudaMemcpyHostToDevice, second);
    std::printf("%d ", pinned[0] + 0 * *static_cast<volatile int *>(pinned + 2048));
    while (cudaStreamQuery(nullptr) == cudaErrorNotReady) continue;
    std::printf("%d ", managed[0] + managed[1025]);
}

void registered_memory_is_the_same_on_both_sides() {
    std::vector<int> own(N, 41);
    int *mapped;
    cudaHostRegister(own.data(), BYTES, cudaHostRegisterMapped);
    cudaHostGetDevicePointer(&mapped, own.data(), 0);
    own[N / 2] = 50;
    for (const int at : {0, N / 2, N - 1}) bump<<<1, 1>>>(mapped + at);
    cudaMemset(mapped + 1, 0, sizeof(int));
    cudaHostUnregister(own.data());
    std::printf("%d %d %d %d ", own[0], own[1], own[N / 2], own[N - 1]);
}

void a_stream_waits_for_a_value() {
    pinned[0] = 0;
    cuStreamWaitValue32(first, CUdeviceptr(pinned), 4, CU_STREAM_WAIT_VALUE_GEQ);
    bump<<<1, 1, 0, first>>>(managed);
    put<<<1, 1, 0, second>>>(managed, 30, 1);
    cuStreamWriteValue32(second, CUdeviceptr(pinned), 4, 0);
    cudaStreamSynchronize(first);
    std::printf("%d ", *managed);
}

void a_launch_starts_early_and_waits() {
    cudaLaunchAttribute early{};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t how{1, 64, 0, first, &early, 1};
    lead<<<1, 64, 0, first>>>(device);
    cudaLaunchKernelEx(&how, follow, static_cast<const int *>(device), managed);
    cudaDeviceSynchronize();
    std::printf("%d ", managed[63]);
}

void a_graph_keeps_an_object_and_copies_pageable_memory() {
    static std::atomic<bool> is_destroyed;
    int pageable = 0;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaUserObject_t object;
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    put<<<1, 1, 0, first>>>(device, 9, 1);
    cudaMemcpyAsync(&pageable, device, sizeof(int), cudaMemcpyDeviceToHost, first);
    cudaStreamEndCapture(first, &graph);
    cudaUserObjectCreate(&object, &pageable, [](void *) { is_destroyed = true; }, 1, cudaUserObjectNoDestructorSync);
    cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphDestroy(graph);
    cudaGraphLaunch(executable, first);
    cudaStreamSynchronize(first);
    std::printf("%d %d\n", pageable, is_destroyed.load());
    cudaGraphExecDestroy(executable);
    while (!is_destroyed) std::this_thread::yield();
}

int main() {
    // With lazy loading, a GPU loads no kernel while another waits.
    setenv("CUDA_MODULE_LOADING", "EAGER", 1);
    cudaMalloc(&device, BYTES);
    cudaMallocHost(&pinned, BYTES);
    cudaMallocManaged(&managed, BYTES);
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    a_kernel_serves_the_host();
    kernels_wait_for_each_other(true);
    kernels_wait_for_each_other(false);
    a_host_function_holds_only_its_stream();
    the_host_uses_what_the_work_does_not();
    registered_memory_is_the_same_on_both_sides();
    a_stream_waits_for_a_value();
    a_launch_starts_early_and_waits();
    a_graph_keeps_an_object_and_copies_pageable_memory();
    cudaFree(device);
    cudaFreeHost(pinned);
    cudaFree(managed);
}
