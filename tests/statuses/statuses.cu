// Generates valid and invalid calls from tables, and prints the status of each. statuses.h100.txt is a GPU's output.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>
#include <vector>

struct Call {
    const char *text;
    std::function<int()> make;
};
#define TRIED(...)                                            \
    Call {                                                   \
        #__VA_ARGS__, [&]() -> int { return (__VA_ARGS__); } \
    }

__global__ void put(int *to) { to[threadIdx.x] = 1; }
__global__ void linger() {
    for (const long long start = clock64(); clock64() - start < 2000000;) __nanosleep(1000);
}
__device__ int variable[4];
void nothing(void *) {}
void callback(cudaStream_t, cudaError_t, void *) {}

constexpr size_t BYTES = 1 << 16;
const cudaMemLocation GPU{cudaMemLocationTypeDevice, 0}, NO_GPU{cudaMemLocationTypeDevice, 7};
const cudaMemLocation HOST{cudaMemLocationTypeHost, 0}, NOWHERE{cudaMemLocationTypeInvalid, 0};
int *device, *managed, *pinned, *pageable, *registered, *pooled;
void *result;
int number;
unsigned flags;
size_t size;
float milliseconds;

void show(const std::string &setting, const Call &call, const std::function<std::string()> &after = nullptr) {
    cudaGetLastError();
    const int status = call.make();
    const int last = cudaGetLastError();
    const std::string more = after ? after() : "";
    std::printf("%s: %s = %d, last %d%s\n", setting.c_str(), call.text, status, last, more.c_str());
    std::fflush(stdout);
    cudaDeviceSynchronize();
}

int launch(cudaStream_t stream, dim3 block = 32) {
    void *arguments[] = {&device};
    return cudaLaunchKernel((void *)put, 1, block, arguments, 0, stream);
}

void pointers() {
    const std::pair<const char *, int *> kinds[] = {{"device", device},         {"within device", device + 64},
                                                    {"managed", managed},       {"within managed", managed + 64},
                                                    {"pinned", pinned},         {"pageable", pageable},
                                                    {"registered", registered}, {"pooled", pooled},
                                                    {"null", nullptr}};
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    for (const auto &kind : kinds) {
        int *p = kind.second;
        cudaPointerAttributes is;
        const Call calls[] = {
            TRIED(cudaMemPrefetchAsync(p, 256, GPU, 0)),
            TRIED(cudaMemPrefetchAsync(p, 256, HOST, 0)),
            TRIED(cudaMemPrefetchAsync(p, 0, GPU, 0)),
            TRIED(cudaMemPrefetchAsync(p, 1 << 30, GPU, 0)),
            TRIED(cudaMemPrefetchAsync(p, 256, NO_GPU, 0)),
            TRIED(cudaMemPrefetchAsync(p, 256, NOWHERE, 0)),
            TRIED(cudaMemPrefetchAsync(p, 256, GPU, 1)),
            TRIED(cudaMemAdvise(p, 256, cudaMemAdviseSetReadMostly, NO_GPU)),
            TRIED(cudaMemAdvise(p, 0, cudaMemAdviseSetReadMostly, GPU)),
            TRIED(cudaMemAdvise(p, 256, cudaMemAdviseSetPreferredLocation, GPU)),
            TRIED(cudaMemAdvise(p, 256, cudaMemAdviseSetPreferredLocation, NO_GPU)),
            TRIED(cudaMemAdvise(p, 256, cudaMemAdviseSetAccessedBy, HOST)),
            TRIED(cudaMemAdvise(p, 256, cudaMemoryAdvise(9), GPU)),
            TRIED(cudaMemRangeGetAttribute(&number, 4, cudaMemRangeAttributeReadMostly, p, 256) ?: 1000 + number),
            TRIED(cudaMemRangeGetAttribute(&number, 4, cudaMemRangeAttributePreferredLocation, p, 256) ?: 1000 + number),
            TRIED(cudaMemRangeGetAttribute(&number, 4, cudaMemRangeAttributeAccessedBy, p, 256) ?: 1000 + number),
            TRIED(cudaMemRangeGetAttribute(&number, 4, cudaMemRangeAttributeLastPrefetchLocation, p, 256)
                     ?: 1000 + number),
            TRIED(cudaMemRangeGetAttribute(&number, 2, cudaMemRangeAttributeReadMostly, p, 256)),
            TRIED(cudaStreamAttachMemAsync(stream, p, 0, cudaMemAttachSingle)),
            TRIED(cudaStreamAttachMemAsync(0, p, 0, cudaMemAttachSingle)),
            TRIED(cudaStreamAttachMemAsync(stream, p, 256, cudaMemAttachGlobal)),
            TRIED(cudaStreamAttachMemAsync(stream, p, BYTES, cudaMemAttachGlobal)),
            TRIED(cudaStreamAttachMemAsync(stream, p, 0, 3)),
            TRIED(cudaHostGetDevicePointer(&result, p, 0)),
            TRIED(cudaHostGetDevicePointer(&result, p, 1)),
            TRIED(cudaHostGetFlags(&flags, p) ?: 1000 + flags),
            TRIED(cudaHostRegister(p, 256, 0) ?: cudaHostUnregister(p)),
            TRIED(cudaHostRegister(p, 0, 0)),
            TRIED(p == registered ? 0 : cudaHostUnregister(p)),
            TRIED(cudaPointerGetAttributes(&is, p) ?: 1000 * is.type + 10 * !!is.devicePointer + !!is.hostPointer),
            TRIED(cudaMemset(p, 0, 256)),
            TRIED(cudaMemset(p, 0, 0)),
            TRIED(cudaMemcpy(p, device + 1024, 256, cudaMemcpyDeviceToDevice)),
            TRIED(cudaMemcpy(p, pinned + 1024, 256, cudaMemcpyHostToDevice)),
            TRIED(cudaMemcpy(p, device + 1024, 256, cudaMemcpyDeviceToHost)),
            TRIED(cudaMemcpy(p, device + 1024, 256, cudaMemcpyKind(9))),
            TRIED(p == device || p == managed || p == pooled ? 0 : cudaFree(p)),
            TRIED(p == pinned ? 0 : cudaFreeHost(p)),
            TRIED(p == device || p == managed || p == pooled ? 0 : cudaFreeAsync(p, stream)),
        };
        for (const Call &call : calls) show(kind.first, call);
    }
}

// Each call is made while a stream captures, on that stream or another, and by its thread or another.
void captures() {
    struct Setting {
        const char *name;
        cudaStreamCaptureMode mode;
        unsigned stream_flags;
        bool other_thread, other_stream, is_spoiled;
    };
    const Setting settings[] = {
        {"global", cudaStreamCaptureModeGlobal, 0, false, false, false},
        {"global, non-blocking", cudaStreamCaptureModeGlobal, cudaStreamNonBlocking, false, false, false},
        {"global, other stream", cudaStreamCaptureModeGlobal, cudaStreamNonBlocking, false, true, false},
        {"global, other thread", cudaStreamCaptureModeGlobal, cudaStreamNonBlocking, true, true, false},
        {"thread-local, other thread", cudaStreamCaptureModeThreadLocal, cudaStreamNonBlocking, true, true, false},
        {"relaxed, other stream", cudaStreamCaptureModeRelaxed, cudaStreamNonBlocking, false, true, false},
        {"invalidated", cudaStreamCaptureModeGlobal, cudaStreamNonBlocking, false, false, true},
    };
    cudaGraph_t empty, graph;
    cudaGraphExec_t executable;
    cudaGraphCreate(&empty, 0);
    cudaGraphInstantiate(&executable, empty);
    for (const Setting &setting : settings) {
        cudaStream_t capturing, other, s, made;
        cudaEvent_t captured, outside, fresh;
        cudaStreamCaptureStatus is;
        void *spare;
        const Call calls[] = {
            TRIED(launch(s)),
            TRIED(launch(s, 2048)),
            TRIED(launch(0)),
            TRIED(cudaMalloc(&result, 4)),
            TRIED(cudaMallocHost(&result, 4)),
            TRIED(cudaMallocManaged(&result, 4)),
            TRIED(cudaMallocAsync(&result, 4, s)),
            TRIED(cudaFree(spare)),
            TRIED(cudaFree(0)),
            TRIED(cudaFreeAsync(spare, s)),
            TRIED(cudaMemcpy(device, pinned, 4, cudaMemcpyDefault)),
            TRIED(cudaMemcpyAsync(device, pinned, 4, cudaMemcpyDefault, s)),
            TRIED(cudaMemcpyAsync(pageable, device, 4, cudaMemcpyDefault, s)),
            TRIED(cudaMemcpyAsync(device, pinned, 2 * BYTES, cudaMemcpyDefault, s)),
            TRIED(cudaMemset(device, 0, 4)),
            TRIED(cudaMemsetAsync(device, 0, 4, s)),
            TRIED(cudaMemPrefetchAsync(managed, 4, GPU, 0, s)),
            TRIED(cudaStreamAttachMemAsync(s, managed, 0, cudaMemAttachGlobal)),
            TRIED(cudaMemGetInfo(&size, &size)),
            TRIED(cudaDeviceSynchronize()),
            TRIED(cudaStreamSynchronize(s)),
            TRIED(cudaStreamSynchronize(0)),
            TRIED(cudaStreamQuery(s)),
            TRIED(cudaStreamCreate(&made)),
            TRIED(cudaStreamGetFlags(s, &flags)),
            TRIED(cudaStreamIsCapturing(s, &is) ?: 1000 + is),
            TRIED(cudaStreamIsCapturing(0, &is) ?: 1000 + is),
            TRIED(cudaLaunchHostFunc(s, nothing, nullptr)),
            TRIED(cudaStreamAddCallback(s, callback, nullptr, 0)),
            TRIED(cudaEventRecord(fresh, s)),
            TRIED(cudaEventSynchronize(captured)),
            TRIED(cudaEventQuery(captured)),
            TRIED(cudaEventSynchronize(outside)),
            TRIED(cudaEventQuery(outside)),
            TRIED(cudaEventElapsedTime(&milliseconds, outside, captured)),
            TRIED(cudaEventElapsedTime(&milliseconds, outside, outside)),
            TRIED(cudaStreamWaitEvent(s, captured)),
            TRIED(cudaStreamWaitEvent(s, captured) ?: launch(s)),
            TRIED(cudaStreamWaitEvent(0, captured)),
            TRIED(cudaStreamWaitEvent(s, outside)),
            TRIED(cudaStreamWaitEvent(s, fresh)),
            TRIED(cudaStreamWaitEvent(s, outside, cudaEventWaitExternal)),
            TRIED(cudaEventRecordWithFlags(fresh, s, cudaEventRecordExternal)),
            TRIED(cudaGraphLaunch(executable, s)),
            TRIED(cudaStreamBeginCapture(capturing, cudaStreamCaptureModeGlobal)),
            TRIED(cudaStreamEndCapture(s, &graph)),
            TRIED(cudaStreamEndCapture(capturing, &graph)),
        };
        for (const Call &call : calls) {
            cudaStreamCreateWithFlags(&capturing, setting.stream_flags);
            cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
            for (cudaEvent_t *event : {&captured, &outside, &fresh}) cudaEventCreate(event);
            cudaMalloc(&spare, 4);
            cudaEventRecord(outside);
            cudaDeviceSynchronize();
            s = setting.other_stream ? other : capturing;
            cudaStreamBeginCapture(capturing, setting.mode);
            launch(capturing);
            cudaEventRecord(captured, capturing);
            if (setting.is_spoiled) cudaStreamSynchronize(capturing);
            int status, last;
            const auto make = [&] {
                cudaGetLastError();
                status = call.make();
                last = cudaGetLastError();
            };
            setting.other_thread ? std::thread(make).join() : make();
            const int end = cudaStreamEndCapture(capturing, &graph);
            std::printf("%s: %s = %d, last %d, end %d\n", setting.name, call.text, status, last, end);
            std::fflush(stdout);
            cudaDeviceSynchronize();
        }
    }
}

void others() {
    cudaStream_t s, made;
    cudaEvent_t start, end, untimed, fresh, captured, event;
    cudaStreamCreate(&s);
    for (cudaEvent_t *timed : {&start, &end, &fresh, &captured}) cudaEventCreate(timed);
    cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
    cudaEventRecord(untimed);
    cudaGraph_t graph, other, copy;
    cudaGraphExec_t executable;
    cudaGraphNode_t first, second, foreign, node, allocation;
    cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);
    cudaEventRecord(captured, s);
    cudaStreamEndCapture(s, &graph);
    cudaGraphCreate(&other, 0);
    cudaGraphAddEmptyNode(&first, graph, nullptr, 0);
    cudaGraphAddEmptyNode(&second, graph, &first, 1);
    cudaGraphAddEmptyNode(&foreign, other, nullptr, 0);
    cudaGraphNode_t twice[] = {first, first};
    cudaMemsetParams fill{device, 0, 0, 4, 1, 1}, odd_fill{device, 0, 0, 3, 1, 1}, long_fill{device, 0, 0, 4, BYTES, 1};
    cudaMemAllocNodeParams room{{cudaMemAllocationTypePinned, cudaMemHandleTypeNone, GPU}, nullptr, 0, 256};
    cudaGraphExecUpdateResultInfo outcome;
    cudaMemPool_t pool;
    cudaUserObject_t object;
    cudaIpcEventHandle_t shared_event;
    unsigned long long wide = 1;
    const auto start_lingering = [&] {
        cudaEventRecord(start, s);
        linger<<<1, 1, 0, s>>>();
        cudaEventRecord(end, s);
    };
    linger<<<1, 1>>>();
    const Call calls[] = {
        TRIED(cudaMallocManaged(&result, 256, 0)),
        TRIED(cudaMallocManaged(&result, 256, 3)),
        TRIED(cudaMallocManaged(&result, 0)),
        TRIED(cudaMallocManaged(&result, 256, cudaMemAttachHost)),
        TRIED(cudaMalloc(&result, 0)),
        TRIED(cudaMalloc((void **)nullptr, 4)),
        TRIED(cudaMalloc(&result, size_t(1) << 50)),
        TRIED(cudaHostAlloc(&result, 256, 64)),
        TRIED(cudaHostAlloc(&result, 256, cudaHostAllocPortable) ?: cudaHostGetFlags(&flags, result) ?: 1000 + flags),
        TRIED(cudaHostRegister(pageable, 256, 64)),
        TRIED(cudaHostRegister(registered + 64, 256, 0)),
        TRIED(cudaHostUnregister(registered + 64)),
        TRIED(cudaMemcpy(device, registered, 2 * BYTES, cudaMemcpyDefault)),
        TRIED(cudaMemcpy2D(device, 4, pinned, 8, 8, 2, cudaMemcpyDefault)),
        TRIED(cudaMemcpy2D(device, 4, pinned, 8, 8, 1, cudaMemcpyDefault)),
        TRIED(cudaMemset2D(device, 4, 0, 8, 2)),
        TRIED(cudaMemcpyToSymbol(variable, pinned, 32)),
        TRIED(cudaMemcpyToSymbol(variable, pinned, 4, 0, cudaMemcpyDeviceToHost)),
        TRIED(cudaMemcpyFromSymbol(pinned, variable, 4, 0, cudaMemcpyHostToDevice)),
        TRIED(cudaMemcpyToSymbol((void *)device, pinned, 4)),
        TRIED(cudaMemcpyPeer(device, 0, device + 64, 0, 4)),
        TRIED(cudaMemcpyPeer(device, 7, device + 64, 0, 4)),
        TRIED(cudaEventCreateWithFlags(&event, cudaEventInterprocess)),
        TRIED(cudaEventCreateWithFlags(&event, 64)),
        TRIED(cudaIpcGetEventHandle(&shared_event, untimed)),
        TRIED(cudaStreamCreateWithFlags(&made, 64)),
        TRIED(cudaStreamCreateWithPriority(&made, 0, -99) ?: cudaStreamGetPriority(made, &number) ?: 1000 + number),
        TRIED(cudaStreamDestroy(0)),
        TRIED(cudaStreamDestroy(cudaStreamPerThread)),
        TRIED(cudaEventRecord(nullptr)),
        TRIED(cudaEventQuery(nullptr)),
        TRIED(cudaEventQuery(fresh)),
        TRIED(cudaEventSynchronize(fresh)),
        TRIED(cudaEventElapsedTime(&milliseconds, fresh, fresh)),
        TRIED(cudaEventElapsedTime(&milliseconds, untimed, untimed)),
        TRIED(cudaEventElapsedTime(&milliseconds, captured, captured)),
        TRIED(cudaEventQuery(captured)),
        TRIED(cudaEventSynchronize(captured)),
        TRIED(cudaStreamWaitEvent(s, captured)),
        TRIED(cudaStreamWaitEvent(s, fresh, 64)),
        TRIED(cudaEventRecordWithFlags(end, s, 64)),
        TRIED(start_lingering(), cudaEventQuery(end)),
        TRIED(start_lingering(), cudaStreamQuery(s)),
        TRIED(start_lingering(), cudaStreamQuery(0)),
        TRIED(start_lingering(), cudaEventElapsedTime(&milliseconds, start, end)),
        TRIED(start_lingering(), cudaEventSynchronize(end) ?: cudaEventElapsedTime(&milliseconds, start, end)),
        TRIED(cudaStreamAddCallback(s, callback, nullptr, 1)),
        TRIED(cudaLaunchHostFunc(s, nullptr, nullptr)),
        TRIED(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal)),
        TRIED(cudaStreamBeginCapture(s, cudaStreamCaptureMode(9))),
        TRIED(cudaStreamUpdateCaptureDependencies(s, nullptr, nullptr, 0)),
        TRIED(cudaGraphCreate(&copy, 1)),
        TRIED(cudaGraphAddEmptyNode(&node, graph, &foreign, 1)),
        TRIED(cudaGraphAddEmptyNode(&node, graph, twice, 2)),
        TRIED(cudaGraphAddDependencies(graph, &first, &second, nullptr, 1)),
        TRIED(cudaGraphAddDependencies(graph, &first, &first, nullptr, 1)),
        TRIED(cudaGraphRemoveDependencies(graph, &second, &first, nullptr, 1)),
        TRIED(cudaGraphAddDependencies(graph, &second, &first, nullptr, 1)),
        TRIED(cudaGraphInstantiate(&executable, graph)),
        TRIED(cudaGraphRemoveDependencies(graph, &second, &first, nullptr, 1)),
        TRIED(cudaGraphMemsetNodeSetParams(first, &fill)),
        TRIED(cudaGraphAddMemsetNode(&node, graph, nullptr, 0, &odd_fill)),
        TRIED(cudaGraphAddMemsetNode(&node, graph, nullptr, 0, &long_fill)),
        TRIED(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, device, pinned, 2 * BYTES, cudaMemcpyDefault)),
        TRIED(cudaGraphAddMemFreeNode(&node, graph, nullptr, 0, device)),
        TRIED(cudaGraphInstantiate(&executable, graph, 64)),
        TRIED(cudaGraphInstantiate(&executable, graph)),
        TRIED(cudaGraphNodeSetEnabled(executable, first, 0)),
        TRIED(cudaGraphExecUpdate(executable, other, &outcome) + 1000 * outcome.result),
        TRIED(cudaGraphAddMemAllocNode(&allocation, other, nullptr, 0, &room)),
        TRIED(cudaGraphClone(&copy, other)),
        TRIED(cudaGraphDestroyNode(allocation)),
        TRIED(cudaGraphAddChildGraphNode(&node, graph, nullptr, 0, other)),
        TRIED(cudaGraphInstantiate(&executable, other) ?: cudaGraphLaunch(executable, s)),
        TRIED(cudaGraphLaunch(executable, s)),
        TRIED(cudaUserObjectCreate(&object, nullptr, nothing, 0, cudaUserObjectNoDestructorSync)),
        TRIED(cudaUserObjectCreate(&object, &number, nothing, 1, 0)),
        TRIED(cudaDeviceGetDefaultMemPool(&pool, 7)),
        TRIED(cudaDeviceGetDefaultMemPool(&pool, 0) ?: cudaMemPoolDestroy(pool)),
        TRIED(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &wide)),
        TRIED(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &wide)),
        TRIED(cudaMallocAsync(&result, 0, s)),
        TRIED(cudaSetDevice(7)),
        TRIED(cudaSetDevice(-1)),
        TRIED(cudaSetDeviceFlags(1 << 12)),
        TRIED(cudaDeviceCanAccessPeer(&number, 0, 0) ?: 1000 + number),
        TRIED(cudaDeviceCanAccessPeer(&number, 0, 7)),
        TRIED(cudaDeviceEnablePeerAccess(0, 0)),
        TRIED(cudaDeviceEnablePeerAccess(7, 0)),
        TRIED(cudaDeviceDisablePeerAccess(0)),
        TRIED(cudaDeviceGetP2PAttribute(&number, cudaDevP2PAttrAccessSupported, 0, 0)),
        TRIED(cudaDeviceGetAttribute(&number, cudaDeviceAttr(0), 0)),
        TRIED(cudaDeviceGetAttribute(&number, cudaDeviceAttr(999), 0)),
        TRIED(cudaDeviceGetLimit(&size, cudaLimit(99))),
        TRIED(cudaDeviceGetByPCIBusId(&number, "0000:ff:1f.0")),
        TRIED(cuStreamWaitValue32(s, CUdeviceptr(device) + 2, 0, CU_STREAM_WAIT_VALUE_GEQ)),
        TRIED(cuStreamWriteValue32(s, CUdeviceptr(pageable), 0, 0)),
        TRIED(cuStreamWriteValue32(s, CUdeviceptr(device), 5, 0) ?: cuStreamWaitValue32(s, CUdeviceptr(device), 5, 1)),
    };
    for (const Call &call : calls) show("alone", call);
}

int main(int count, char **arguments) {
    cudaMalloc(&device, BYTES);
    cudaMemset(device, 0, BYTES);
    cudaMallocManaged(&managed, BYTES);
    cudaMallocHost(&pinned, BYTES);
    cudaMallocAsync(&pooled, BYTES, 0);
    pageable = static_cast<int *>(std::aligned_alloc(BYTES, BYTES));
    registered = static_cast<int *>(std::aligned_alloc(BYTES, 2 * BYTES));
    cudaHostRegister(registered, BYTES, cudaHostRegisterMapped);
    launch(0);
    cudaDeviceSynchronize();
    const std::string part = count > 1 ? arguments[1] : "";
    if (part == "pointers") pointers();
    if (part == "captures") captures();
    if (part == "others") others();
    for (int which = 1; part == "attributes" && which < cudaDevAttrMax; which++) {
        const int status = cudaDeviceGetAttribute(&number, cudaDeviceAttr(which), 0);
        std::printf("%d=%d%s ", which, number, status ? "!" : "");
    }
}
