// Virtual memory management. Physical memory is a file, which can be mapped at any reserved address and sent to
// another process. A reservation is an allocation, so an access to an unmapped part of it is not noticed.
#include "client.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>

namespace {

constexpr size_t GRANULARITY = 2 << 20;

struct Physical {
    CUmemAllocationProp properties;
    // Whether something that our checks did not see may have written it.
    bool has_contents;
};

// By their file descriptors, which are their handles.
auto &physical_memory = *new std::map<CUmemGenericAllocationHandle, Physical>;

#define REQUIRE_PHYSICAL(handle)                                                                                \
    const Lock lock;                                                                                            \
    if (!physical_memory.count(handle)) return fail(cudaErrorInvalidValue, "the handle was released, or never " \
                                                                           "created")

cudaError_t check_granular(size_t bytes, size_t offset = 0) { return gpu::check_granular(bytes, offset); }

cudaError_t create_physical(CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *properties) {
    REQUIRE(handle);
    REQUIRE(properties);
    if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return cudaError_t(unsupported("cuMemCreate on the host"));
    if (const cudaError_t status = check_device(properties->location.id) ?: check_granular(bytes)) return status;
    const int file = memfd_create("warpsight-physical-memory", MFD_CLOEXEC);
    if (ftruncate(file, bytes))
        return close(file), fail(cudaErrorMemoryAllocation, "this process has too many files open");
    const Lock lock;
    return physical_memory[*handle = file] = {*properties}, cudaSuccess;
}

cudaError_t release_physical(CUmemGenericAllocationHandle handle) {
    REQUIRE_PHYSICAL(handle);
    return physical_memory.erase(handle), close(handle), cudaSuccess;
}

cudaError_t map_physical(CUdeviceptr start, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle) {
    REQUIRE_PHYSICAL(handle);
    Physical &it = physical_memory[handle];
    const bool has_contents = it.has_contents || it.properties.requestedHandleTypes;
    it.has_contents = true;
    const std::string file = "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(handle);
    return check_granular(bytes, start | offset) ?: alias((void *)start, bytes, file, offset, has_contents);
}

cudaError_t export_physical(void *descriptor, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type) {
    if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return cudaError_t(unsupported("shareable handles other than file descriptors"));
    REQUIRE_PHYSICAL(handle);
    return answer((int *)descriptor, dup(handle));
}

cudaError_t import_physical(CUmemGenericAllocationHandle *handle, void *descriptor, CUmemAllocationHandleType type) {
    REQUIRE(handle);
    if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return cudaError_t(unsupported("shareable handles other than file descriptors"));
    const int file = fcntl(Word(descriptor).bits, F_DUPFD_CLOEXEC, 0);
    if (file < 0) return fail(cudaErrorInvalidValue, "the file descriptor is not open");
    const Lock lock;
    return physical_memory[*handle = file] = {{CU_MEM_ALLOCATION_TYPE_PINNED, type, {CU_MEM_LOCATION_TYPE_DEVICE}}},
                                     cudaSuccess;
}

cudaError_t physical_properties(CUmemAllocationProp *properties, CUmemGenericAllocationHandle handle) {
    REQUIRE_PHYSICAL(handle);
    return answer(properties, physical_memory[handle].properties);
}

cudaError_t grant_access(CUdeviceptr start, const CUmemAccessDesc *all, size_t count) {
    for (const CUmemAccessDesc &access : list_of(all, count)) TRY(gpu::grant_access(start, access.location.id));
    return cudaSuccess;
}

cudaError_t get_access(unsigned long long *flags, const CUmemLocation *where, CUdeviceptr address) {
    REQUIRE(where);
    const auto granted = gpu::granted_access(address, where->id);
    return granted.status
               ?: answer(flags, granted.value ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE);
}

}  // namespace

DRIVER_CALL(cuMemGetAllocationGranularity, answer(bytes, GRANULARITY), size_t *bytes, const CUmemAllocationProp *,
            CUmemAllocationGranularity_flags)
DRIVER_CALL(cuMemAddressReserve, gpu::reserve_addresses(bytes, alignment).into(start), CUdeviceptr *start, size_t bytes,
            size_t alignment, CUdeviceptr, unsigned long long)
DRIVER_CALL(cuMemAddressFree, alias((void *)start, bytes, "", 0, false) ?: cudaFree((void *)start), CUdeviceptr start,
            size_t bytes)
DRIVER_CALL(cuMemCreate, create_physical(handle, bytes, properties), CUmemGenericAllocationHandle *handle, size_t bytes,
            const CUmemAllocationProp *properties, unsigned long long)
DRIVER_CALL(cuMemRelease, release_physical(handle), CUmemGenericAllocationHandle handle)
DRIVER_CALL(cuMemMap, map_physical(start, bytes, offset, handle), CUdeviceptr start, size_t bytes, size_t offset,
            CUmemGenericAllocationHandle handle, unsigned long long)
DRIVER_CALL(cuMemUnmap, check_granular(bytes, start) ?: alias((void *)start, bytes, "", 0, false), CUdeviceptr start,
            size_t bytes)
DRIVER_CALL(cuMemSetAccess, check_granular(bytes, start) ?: grant_access(start, access, count), CUdeviceptr start,
            size_t bytes, const CUmemAccessDesc *access, size_t count)
DRIVER_CALL(cuMemExportToShareableHandle, export_physical(descriptor, handle, type), void *descriptor,
            CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type, unsigned long long)
DRIVER_CALL(cuMemImportFromShareableHandle, import_physical(handle, descriptor, type),
            CUmemGenericAllocationHandle *handle, void *descriptor, CUmemAllocationHandleType type)
DRIVER_CALL(cuMemGetAllocationPropertiesFromHandle, physical_properties(properties, handle),
            CUmemAllocationProp *properties, CUmemGenericAllocationHandle handle)
DRIVER_CALL(cuMemGetAccess, get_access(flags, where, address), unsigned long long *flags, const CUmemLocation *where,
            CUdeviceptr address)
