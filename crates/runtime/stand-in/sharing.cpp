// Memory and events that processes share. An importer maps the exporter's pages at an address of its own.
#include "client.h"

#include <sys/mman.h>
#include <unistd.h>

#include <map>

namespace {

// The engine keeps allocations this far apart, so whole units belong to one.
constexpr size_t SHARED_UNIT = 1 << 16;

struct Exported {
    uint64_t offset, bytes;
    char file[48];
};

static_assert(sizeof(Exported) == sizeof(cudaIpcMemHandle_t) && sizeof(Exported) == sizeof(cudaMemPoolPtrExportData));

// The bytes that each has mapped.
auto &imports = *new std::map<void *, size_t>;

cudaError_t export_memory(void *handle, void *pointer) {
    REQUIRE(handle);
    const auto found = gpu::export_memory(pointer);
    TRY(found);
    Exported exported{found->start.bits - welcome().start.bits, found->bytes.bits, {}};
    welcome().path.copy(exported.file, sizeof exported.file - 1);
    std::memcpy(handle, &exported, sizeof exported);
    return cudaSuccess;
}

cudaError_t import_memory(void **pointer, const void *handle) {
    if (!pointer || !handle) return fail(cudaErrorInvalidValue, "an argument is a null pointer");
    Exported it;
    std::memcpy(&it, handle, sizeof it);
    const std::string file(it.file, strnlen(it.file, sizeof it.file));
    TRY(gpu::status());
    const std::string &own = welcome().path;
    if (file.rfind(own.substr(0, own.rfind('/') + 1), 0))
        return fail(cudaErrorInvalidValue, "the handle was not exported in this run");
    if (file == own) return fail(cudaErrorDeviceUninitialized, "the handle is this process's own");
    TRY(cudaMalloc(pointer, it.bytes));
    const size_t mapped = (it.bytes + SHARED_UNIT - 1) / SHARED_UNIT * SHARED_UNIT;
    const Lock lock;
    imports[*pointer] = mapped;
    return alias(*pointer, mapped, file, it.offset, true);
}

cudaError_t close_handle(void *pointer) {
    if (const Lock lock; !imports.count(pointer))
        return fail(cudaErrorInvalidValue, "the memory was not opened from a handle");
    return cudaFree(pointer);
}

cudaError_t check_handle_type(cudaMemAllocationHandleType type) {
    if (type == cudaMemHandleTypePosixFileDescriptor) return cudaSuccess;
    return cudaError_t(unsupported("shareable handles other than file descriptors"));
}

cudaError_t import_pool(cudaMemPool_t *pool) {
    return gpu::create_pool(cudaMemAllocationTypePinned, {cudaMemLocationTypeDevice, this_thread().device}).into(pool);
}

}  // namespace

void close_import(void *address) {
    const Lock lock;
    if (const auto found = imports.extract(address)) alias(address, found.mapped(), "", 0, false);
}

void close_imports() {
    const Lock lock;
    while (!imports.empty()) close_import(imports.begin()->first);
}

RUNTIME_CALL(cudaIpcGetMemHandle, export_memory(handle, pointer), cudaIpcMemHandle_t *handle, void *pointer)
RUNTIME_CALL(cudaIpcOpenMemHandle, import_memory(pointer, &handle), void **pointer, cudaIpcMemHandle_t handle, unsigned)
RUNTIME_CALL(cudaIpcCloseMemHandle, close_handle(pointer), void *pointer)
// Work nearly always runs before its call returns, so whatever another process has recorded is taken to be over.
RUNTIME_CALL(cudaIpcGetEventHandle, gpu::export_event(event).status ?: answer(handle, cudaIpcEventHandle_t{}),
             cudaIpcEventHandle_t *handle, cudaEvent_t event)
RUNTIME_CALL(cudaIpcOpenEventHandle, cudaEventCreateWithFlags(event, cudaEventDisableTiming), cudaEvent_t *event,
             cudaIpcEventHandle_t)
// Each exported pointer says where its memory is, so a pool's descriptor need hold nothing.
RUNTIME_CALL(cudaMemPoolExportToShareableHandle,
             check_handle_type(type) ?: answer(static_cast<int *>(handle), memfd_create("warpsight-pool", MFD_CLOEXEC)),
             void *handle, cudaMemPool_t, cudaMemAllocationHandleType type, unsigned)
RUNTIME_CALL(cudaMemPoolImportFromShareableHandle, check_handle_type(type) ?: import_pool(pool), cudaMemPool_t *pool,
             void *, cudaMemAllocationHandleType type, unsigned)
RUNTIME_CALL(cudaMemPoolExportPointer, export_memory(handle, pointer), cudaMemPoolPtrExportData *handle, void *pointer)
RUNTIME_CALL(cudaMemPoolImportPointer, import_memory(pointer, handle), void **pointer, cudaMemPool_t,
             cudaMemPoolPtrExportData *handle)

DRIVER_CALL(cuIpcOpenMemHandle, import_memory(reinterpret_cast<void **>(pointer), &handle), CUdeviceptr *pointer,
            CUipcMemHandle handle, unsigned)
DRIVER_CALL(cuIpcOpenEventHandle, cudaEventCreateWithFlags(event, cudaEventDisableTiming), CUevent *event,
            CUipcEventHandle)
SAME_CALL(cuIpcGetMemHandle, cudaIpcGetMemHandle)
SAME_CALL(cuIpcCloseMemHandle, cudaIpcCloseMemHandle)
SAME_CALL(cuIpcGetEventHandle, cudaIpcGetEventHandle)
SAME_CALL(cuMemPoolExportToShareableHandle, cudaMemPoolExportToShareableHandle)
SAME_CALL(cuMemPoolImportFromShareableHandle, cudaMemPoolImportFromShareableHandle)
SAME_CALL(cuMemPoolExportPointer, cudaMemPoolExportPointer)
SAME_CALL(cuMemPoolImportPointer, cudaMemPoolImportPointer)
