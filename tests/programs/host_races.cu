// The host against unfinished work, and work against other streams' allocations and constants.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

constexpr int N = 4096;
constexpr size_t BYTES = N * sizeof(int);
__managed__ int total;
__constant__ int factor;
int *device;
cudaStream_t first, second;
volatile int sink;

__global__ void put(int *to) { to[blockIdx.x * blockDim.x + threadIdx.x] = 1; }
__global__ void take(const int *from, int *to) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void count() { atomicAdd(&total, 1); }
__global__ void scale(int *to) { to[threadIdx.x] = factor; }  // expect: global-race
__global__ void put_late(int *to) { to[threadIdx.x] = 1; }    // expect: global-race, use-after-free
__global__ void lead(int *to) {
    cudaTriggerProgrammaticLaunchCompletion();
    to[threadIdx.x] = 1;
}
__global__ void follow(const int *from, int *to) { to[threadIdx.x] = from[threadIdx.x]; }  // expect: global-race
__global__ void twice(int *values) { values[threadIdx.x] *= 2; }                           // expect: global-race
void nothing(void *) {}

void reads_and_refills_pinned_memory() {
    int *pinned;
    cudaMallocHost(&pinned, BYTES);
    cudaMemcpyAsync(pinned, device, BYTES, cudaMemcpyDeviceToHost, first);
    sink = pinned[N / 2];  // expect: host-race
    cudaStreamSynchronize(first);
    cudaMemcpyAsync(device, pinned, BYTES, cudaMemcpyHostToDevice, first);
    std::memset(pinned, 0, BYTES);  // expect: host-race
    cudaMemcpyAsync(pinned, device, BYTES, cudaMemcpyDeviceToHost, first);
    cudaStreamSynchronize(second);
    FILE *nowhere = std::fopen("/dev/null", "w");
    std::printf("%zu\n", std::fwrite(pinned, 1, BYTES, nowhere));  // expect: host-race
    cudaFreeHost(pinned);
}

void touches_managed_memory() {
    int *managed;
    cudaMallocManaged(&managed, BYTES);
    put<<<N / 64, 64>>>(managed);
    sink = managed[77];  // expect: host-race
    cudaDeviceSynchronize();
    take<<<1, 64>>>(managed, device);
    managed[0] = 5;  // expect: host-race
    count<<<1, 32>>>();
    sink = total;  // expect: host-race
    cudaFree(managed);
}

void reads_registered_memory() {
    std::vector<int> own(N);
    cudaHostRegister(own.data(), BYTES, 0);
    cudaMemcpyAsync(own.data(), device, BYTES, cudaMemcpyDeviceToHost, first);
    for (const int value : own) sink = value;  // expect: host-race
    cudaHostUnregister(own.data());
}

void reads_a_time_early() {
    cudaEvent_t start, end;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    cudaEventRecord(start);
    put<<<1, 64>>>(device);
    cudaEventRecord(end);
    float milliseconds;
    cudaEventElapsedTime(&milliseconds, start, end);  // expect: host-race
    cudaDeviceSynchronize();
}

void leaves_streams_unordered() {
    int *pooled;
    cudaMallocAsync(&pooled, BYTES, first);
    put_late<<<1, 64, 0, second>>>(pooled);
    cudaFreeAsync(pooled, first);
    cudaDeviceSynchronize();

    const int three = 3;
    scale<<<1, 64, 0, first>>>(device);
    cudaLaunchHostFunc(first, nothing, nullptr);
    cudaMemcpyToSymbolAsync(factor, &three, sizeof three, 0, cudaMemcpyHostToDevice, second);
    cudaDeviceSynchronize();

    cudaLaunchAttribute early{};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t how{1, 64, 0, first, &early, 1};
    lead<<<1, 64, 0, first>>>(device);
    cudaLaunchKernelEx(&how, follow, static_cast<const int *>(device), device + 64);
    cudaDeviceSynchronize();

    cudaStream_t apart;
    cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
    const std::vector<int> pageable(N);
    cudaMemcpy(device, pageable.data(), BYTES, cudaMemcpyHostToDevice);
    twice<<<1, 64, 0, apart>>>(device);
    cudaDeviceSynchronize();
}

int main() {
    cudaMalloc(&device, BYTES);
    cudaMemset(device, 0, BYTES);
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    reads_and_refills_pinned_memory();
    touches_managed_memory();
    reads_registered_memory();
    reads_a_time_early();
    leaves_streams_unordered();
    cudaFree(device);
}
