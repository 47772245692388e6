// Prints what ordinary runtime calls answer, on good and on bad arguments.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#define SHOW(call) (std::printf("%s: %s\n", #call, cudaGetErrorName(call)), cudaGetLastError())

__device__ int counter = 7;
__managed__ int visits = 3;
__constant__ int scale[4] = {1, 2, 3, 4};

__global__ void add(int *data, int n, int amount) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) data[i] += amount * scale[i % 4];
}
__global__ void __launch_bounds__(128) bounded() { atomicAdd(&visits, 1); }
__global__ void staged(int *out) {
    __shared__ int fixed[100];
    extern __shared__ int dynamic[];
    fixed[threadIdx.x] = dynamic[threadIdx.x] = threadIdx.x;
    __syncthreads();
    *out = fixed[3] + dynamic[4];
}
__global__ void say(const char *text) {
    printf("[%d|%5u|%-6x|%#o|%+lld|%c|%hd|%lu|%%]\n", -3, 4u, 255, 8, 1ll << 40, 'z', short(-2), 99ul);
    printf("[%f|%10.3e|%g|%a|%08.2f|%G]\n", 1.5f, 12345.678, 1e-7, 0.75, -2.5, 1e20);
    printf("[%s|%10s|%-4.2s|%p|%*d]\n", "literal", text, "abc", (void *)0x1234, 4, 7);
    printf("returns %d and %d\n", printf("no arguments\n"), printf("%d %d\n", 1, 2));
}

static void kind_of(const char *what, const void *pointer) {
    cudaPointerAttributes found;
    cudaPointerGetAttributes(&found, pointer);
    std::printf("%s: type %d, on device %d, on host %d\n", what, found.type, found.devicePointer == pointer, found.hostPointer == pointer);
}

static void memory() {
    int *device, *pinned, *managed, *mapped, host[64] = {5, 6, 7, 8};
    void *other = host;
    SHOW(cudaMalloc(&other, size_t(1) << 50));
    SHOW(cudaMalloc(&other, 0));
    std::printf("empty allocation is null: %d\n", !other);
    cudaMalloc(&device, sizeof host), cudaMallocHost(&pinned, sizeof host), cudaMallocManaged(&managed, sizeof host);
    kind_of("device", device + 1), kind_of("pinned", pinned), kind_of("managed", managed), kind_of("stack", host);
    SHOW(cudaMemcpy(device, host, sizeof host, cudaMemcpyDefault));
    SHOW(cudaMemcpy(device, host, sizeof host + 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(host, host + 8, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, host, 4, cudaMemcpyKind(9)));
    SHOW(cudaMemset(host, 0, 4));
    SHOW(cudaMemcpy(pinned, device, sizeof host, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(managed, device, sizeof host, cudaMemcpyDeviceToDevice));
    SHOW(cudaHostGetDevicePointer(&mapped, pinned, 0));
    add<<<1, 64>>>(mapped, 64, 10), add<<<1, 64>>>(managed, 64, 100);
    cudaDeviceSynchronize();
    std::printf("pinned %d, managed %d\n", pinned[1], managed[2]);
    SHOW(cudaMemPrefetchAsync(managed, sizeof host, cudaMemLocation{cudaMemLocationTypeDevice, 0}, 0));
    SHOW(cudaFree(device + 1)), SHOW(cudaFree(host)), SHOW(cudaFree(pinned)), SHOW(cudaFreeHost(device));
    SHOW(cudaFree(device)), SHOW(cudaFree(device)), SHOW(cudaFree(nullptr)), SHOW(cudaFreeHost(pinned)), SHOW(cudaFree(managed));

    int *own = (int *)std::aligned_alloc(4096, 8192);
    own[1] = 40;
    SHOW(cudaHostRegister(own, 8192, cudaHostRegisterMapped)), SHOW(cudaHostRegister(own, 8192, 0));
    cudaHostGetDevicePointer(&mapped, own, 0);
    add<<<1, 2>>>(mapped, 2, 1);
    cudaDeviceSynchronize();
    std::printf("registered %d\n", own[1]);
    SHOW(cudaHostUnregister(own)), SHOW(cudaHostUnregister(own));

    size_t pitch;
    cudaMallocPitch(&device, &pitch, 20, 3);
    SHOW(cudaMemset2D(device, pitch, 1, 20, 3));
    SHOW(cudaMemcpy2D(host, 8, device, pitch, 20, 3, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy2D(host, 24, device, pitch, 20, 3, cudaMemcpyDeviceToHost));
    std::printf("pitch %zu, %x %x\n", pitch, host[4], host[5]);
    cudaMemcpy3DParms copy = {};
    cudaMalloc3D(&copy.srcPtr, make_cudaExtent(16, 3, 2));
    cudaMemset3D(copy.srcPtr, 2, make_cudaExtent(16, 3, 2));
    copy.srcPos = make_cudaPos(4, 1, 0), copy.dstPtr = make_cudaPitchedPtr(host, 16, 16, 4), copy.dstPos = make_cudaPos(0, 1, 0);
    copy.extent = make_cudaExtent(8, 2, 2), copy.kind = cudaMemcpyDeviceToHost;
    SHOW(cudaMemcpy3D(&copy));
    std::printf("box %x %x %x %x\n", host[4], host[6], host[20], host[28]);
    cudaFree(device), cudaFree(copy.srcPtr.ptr);
}

static void symbols() {
    int value = 0, *address;
    size_t size;
    SHOW(cudaMemcpyFromSymbol(&value, scale, 4, 8));
    SHOW(cudaMemcpyToSymbol(scale, &value, 4, 16));
    SHOW(cudaMemcpyToSymbol(value, &value, 4));
    cudaGetSymbolAddress((void **)&address, counter), cudaGetSymbolSize(&size, scale);
    add<<<1, 1>>>(address, 1, value);
    cudaMemcpyFromSymbol(&value, counter, 4);
    visits += 10;
    bounded<<<2, 32>>>();
    cudaDeviceSynchronize();
    std::printf("counter %d, size %zu, visits %d\n", value, size, visits);
}

static void launches() {
    int *out, blocks, grid;
    cudaMalloc(&out, 4);
    SHOW((add<<<0, 32>>>(out, 0, 0), cudaPeekAtLastError()));
    SHOW((add<<<1, 1025>>>(out, 0, 0), cudaGetLastError()));
    SHOW((add<<<1, dim3(1, 1, 65)>>>(out, 0, 0), cudaGetLastError()));
    SHOW((add<<<dim3(1, 65536), 1>>>(out, 0, 0), cudaGetLastError()));
    SHOW((bounded<<<1, 256>>>(), cudaGetLastError()));
    SHOW((staged<<<1, 32, 49152>>>(out), cudaGetLastError()));
    SHOW(cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 232448));
    SHOW(cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000));
    SHOW((staged<<<1, 32, 100000>>>(out), cudaGetLastError()));
    SHOW(cudaLaunchKernel((void *)memory, 1, 1, nullptr));
    SHOW(cudaFuncSetCacheConfig(staged, cudaFuncCachePreferShared));
    for (const void *kernel : {(const void *)staged, (const void *)bounded}) {
        cudaFuncAttributes is;
        cudaFuncGetAttributes(&is, kernel);
        std::printf("shared %zu const %zu local %zu threads %d registers %d ptx %d binary %d dynamic %d carveout %d\n", is.sharedSizeBytes, is.constSizeBytes,
                    is.localSizeBytes, is.maxThreadsPerBlock, is.numRegs, is.ptxVersion, is.binaryVersion, is.maxDynamicSharedSizeBytes, is.preferredShmemCarveout);
    }
    for (int threads : {32, 96, 640, 1024})
        for (int shared : {0, 7000, 50000}) {
            cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, staged, threads, shared);
            std::printf("%d ", blocks);
        }
    cudaOccupancyMaxPotentialBlockSize(&grid, &blocks, add);
    std::printf("best %d x %d\n", grid, blocks);
    char *text;
    cudaMalloc(&text, 4), cudaMemcpy(text, "hey", 4, cudaMemcpyHostToDevice);
    say<<<1, 1>>>(text);
    cudaFree(text), cudaFree(out);
}

static void streams() {
    cudaStream_t stream;
    cudaEvent_t start, stop, untimed;
    int low, high, priority;
    unsigned flags;
    float ms;
    cudaDeviceGetStreamPriorityRange(&low, &high);
    cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -100);
    cudaStreamGetPriority(stream, &priority), cudaStreamGetFlags(stream, &flags);
    std::printf("priorities %d to %d, got %d, flags %u\n", low, high, priority, flags);
    cudaEventCreate(&start), cudaEventCreate(&stop), cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
    SHOW(cudaEventQuery(start)), SHOW(cudaEventElapsedTime(&ms, start, stop));
    cudaEventRecord(start, stream), cudaEventRecord(stop, stream), cudaEventRecord(untimed, stream);
    cudaLaunchHostFunc(stream, [](void *text) { std::puts((char *)text); }, (void *)"host function");
    SHOW(cudaStreamSynchronize(stream)), SHOW(cudaStreamQuery(stream));
    SHOW(cudaEventElapsedTime(&ms, start, stop)), SHOW(cudaEventElapsedTime(&ms, start, untimed));
    SHOW(cudaEventDestroy(start)), SHOW(cudaStreamDestroy(stream)), SHOW(cudaStreamDestroy(0));

    int sums[4];
    std::vector<std::thread> threads;
    for (int t = 0; t < 4; t++)
        threads.emplace_back([t, &sums] {
            int *data;
            cudaMallocAsync(&data, 4, cudaStreamPerThread), cudaMemsetAsync(data, 0, 4, cudaStreamPerThread);
            for (int k = 0; k < 20; k++) add<<<1, 1, 0, cudaStreamPerThread>>>(data, 1, t);
            cudaMemcpyAsync(sums + t, data, 4, cudaMemcpyDeviceToHost, cudaStreamPerThread);
            cudaFreeAsync(data, cudaStreamPerThread), cudaStreamSynchronize(cudaStreamPerThread);
            cudaSetDevice(5);
        });
    for (std::thread &thread : threads) thread.join();
    std::printf("sums %d %d %d %d, this thread's error %d\n", sums[0], sums[1], sums[2], sums[3], cudaGetLastError());
}

static void device() {
    cudaDeviceProp is;
    int value;
    size_t limit;
    cudaGetDeviceProperties(&is, 0);
    std::printf("%s %d.%d, %d SMs, %zu shared, %d threads, L2 %d, grid %d\n", is.name, is.major, is.minor, is.multiProcessorCount,
                is.sharedMemPerBlockOptin, is.maxThreadsPerMultiProcessor, is.l2CacheSize, is.maxGridSize[1]);
    for (cudaDeviceAttr attribute : {cudaDevAttrClockRate, cudaDevAttrMaxBlockDimZ, cudaDevAttrMemoryClockRate, cudaDevAttrMaxBlocksPerMultiprocessor})
        cudaDeviceGetAttribute(&value, attribute, 0), std::printf("%d ", value);
    for (cudaLimit which : {cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize})
        cudaDeviceGetLimit(&limit, which), std::printf("%zu ", limit);
    SHOW(cudaSetDevice(1)), SHOW(cudaGetDeviceProperties(&is, 3)), SHOW(cudaDeviceGetAttribute(&value, cudaDeviceAttr(9999), 0));
    SHOW(cudaDeviceReset());
    cudaMemcpyFromSymbol(&value, counter, 4);
    std::printf("counter after reset %d\n", value);
}

int main() { memory(), symbols(), launches(), streams(), device(); }
