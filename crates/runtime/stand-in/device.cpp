// The device, its properties and limits, and errors.
#include "generated.h"
#include "work.h"

#include <atomic>
#include <cstdio>
#include <map>
#include <sstream>

namespace {

struct Description {
    std::string name;
    size_t memory;
    std::map<std::string, int> attributes;
};

const Description &description() {
    static const Description *only = [] {
        auto *it = new Description;
        const Reply reply = request("cudaGetDeviceProperties", "describe");
        reply.into(&it->memory);
        std::istringstream lines(reply.data);
        std::getline(lines, it->name);
        for (std::string name; lines >> name;) lines >> it->attributes[name];
        return it;
    }();
    return *only;
}

std::atomic<unsigned> device_flags;

const ErrorText &text_of(cudaError_t error) {
    const ErrorText *text = RUNTIME_ERRORS;
    while (text->code != error && text->code >= 0) text++;
    return *text;
}

}  // namespace

int device_attribute(const char *name) {
    const auto found = description().attributes.find(name);
    return found == description().attributes.end() ? 0 : found->second;
}

cudaError_t check_device(const char *api, int device) {
    note_runtime_use();
    return device ? fail(api, cudaErrorInvalidDevice, ("there is no device " + std::to_string(device) + ", only device 0").c_str()) : cudaSuccess;
}

extern "C" {

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *is, int device) {
    REQUIRE(is);
    if (const cudaError_t status = check_device("cudaGetDeviceProperties", device)) return status;
    *is = {};
    description().name.copy(is->name, sizeof is->name - 1);
    std::memcpy(is->uuid.bytes, "warpsight device", sizeof is->uuid.bytes);
    is->memoryPoolSupportedHandleTypes = cudaMemHandleTypePosixFileDescriptor, is->ipcEventSupported = 1;
    is->totalGlobalMem = description().memory;
#define ATTRIBUTE(name, field) is->field = device_attribute(#name);
#if CUDART_VERSION >= 13000
#define OLD_ATTRIBUTE(name, field)
#else
#define OLD_ATTRIBUTE ATTRIBUTE
#endif
#include "attributes.h"
#undef ATTRIBUTE
#undef OLD_ATTRIBUTE
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr which, int device) {
    REQUIRE(value);
    if (const cudaError_t status = check_device(__func__, device)) return status;
    switch (int(which)) {
    // What warpsight provides, whatever the GPU.
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
    case cudaDevAttrMemoryPoolSupportedHandleTypes:
    case cudaDevAttrIpcEventSupport: return *value = 1, cudaSuccess;
    // What it does not, so that a program that asks takes another way.
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_WIN32_HANDLE_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_WIN32_KMT_HANDLE_SUPPORTED:
    case cudaDevAttrCanUseHostPointerForRegisteredMem:
    case cudaDevAttrCanFlushRemoteWrites:
    case cudaDevAttrSparseCudaArraySupported:
    case cudaDevAttrGPUDirectRDMASupported: return *value = 0, cudaSuccess;
    // Compression changes no result, and came with Ampere.
    case CU_DEVICE_ATTRIBUTE_GENERIC_COMPRESSION_SUPPORTED: return *value = device_attribute("ComputeCapabilityMajor") >= 8, cudaSuccess;
#define ATTRIBUTE(name, field) \
    case cudaDevAttr##name: return *value = device_attribute(#name), cudaSuccess;
#define OLD_ATTRIBUTE ATTRIBUTE
#include "attributes.h"
#undef ATTRIBUTE
#undef OLD_ATTRIBUTE
    default:
        if (which <= 0 || which >= cudaDevAttrMax) return fail(__func__, cudaErrorInvalidValue, "there is no such attribute");
        return cudaError_t(unsupported(("cudaDeviceGetAttribute for attribute " + std::to_string(which)).c_str()));
    }
}

cudaError_t cudaGetDeviceCount(int *count) {
    REQUIRE(count);
    return *count = 1, cudaSuccess;
}

cudaError_t cudaGetDevice(int *device) {
    REQUIRE(device);
    return *device = 0, cudaSuccess;
}

cudaError_t cudaChooseDevice(int *device, const cudaDeviceProp *) { return cudaGetDevice(device); }

cudaError_t cudaSetDevice(int device) { return check_device(__func__, device); }

cudaError_t cudaInitDevice(int device, unsigned, unsigned) { return check_device(__func__, device); }

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer) {
    REQUIRE(can);
    return *can = 0, check_device(__func__, device ? device : peer);
}

cudaError_t cudaDeviceEnablePeerAccess(int, unsigned) { return fail(__func__, cudaErrorInvalidDevice, "there is no other device"); }

cudaError_t cudaDeviceGetPCIBusId(char *text, int room, int device) {
    REQUIRE(text);
    std::snprintf(text, room, "%04x:%02x:%02x.0", device_attribute("PciDomainId"), device_attribute("PciBusId"), device_attribute("PciDeviceId"));
    return check_device(__func__, device);
}

cudaError_t cudaRuntimeGetVersion(int *version) {
    REQUIRE(version);
    return *version = CUDART_VERSION, cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaDeviceSynchronize() {
    const cudaError_t status = refuse_during_capture(__func__);
    return status ? status : request(__func__, "synchronize").status;
}

cudaError_t cudaDeviceReset() { return forget_allocations(), request(__func__, "reset").status; }

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) { return request(__func__, "set_limit", {limit, value}).status; }

cudaError_t cudaDeviceGetLimit(size_t *value, cudaLimit limit) { return request(__func__, "limit", {limit}).into(value); }

// These are remembered and change nothing.
cudaError_t cudaSetDeviceFlags(unsigned flags) { return device_flags = flags, cudaSuccess; }

cudaError_t cudaGetDeviceFlags(unsigned *flags) {
    REQUIRE(flags);
    return *flags = device_flags | cudaDeviceMapHost, cudaSuccess;
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache preference) { return request(__func__, "prefer_cache", {preference}).status; }

cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache *preference) {
    REQUIRE(preference);
    return request(__func__, "cache_preference").into(preference);
}

cudaError_t cudaCtxResetPersistingL2Cache() { return request(__func__, "status").status; }

// Only Kepler had a choice of bank size.
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig banks) { return request(__func__, "set_bank_size", {banks}).status; }

cudaError_t cudaDeviceGetSharedMemConfig(cudaSharedMemConfig *banks) {
    REQUIRE(banks);
    return request(__func__, "bank_size").into(banks);
}

// As under Nsight by default, the whole run is profiled.
cudaError_t cudaProfilerStart() { return cudaSuccess; }

cudaError_t cudaProfilerStop() { return cudaSuccess; }

cudaError_t cudaPeekAtLastError() { return last_error(); }

cudaError_t cudaGetLastError() {
    const cudaError_t error = last_error();
    return last_error() = cudaSuccess, error;
}

const char *cudaGetErrorName(cudaError_t error) { return text_of(error).name; }

const char *cudaGetErrorString(cudaError_t error) { return text_of(error).meaning; }

}  // extern "C"
