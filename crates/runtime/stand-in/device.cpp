// Devices, their properties and limits, and errors.
#include <algorithm>
#include <cstdio>
#include <map>
#include <utility>

#include "client.h"
#include "generated.h"

namespace {

// Programs ask often, and it never changes. The device must exist.
const gpu::DeviceDescription &description(int device) {
    static auto &known = *new std::map<int, gpu::DeviceDescription>;
    const Lock lock;
    if (!known.count(device)) known[device] = gpu::describe_device(device).value;
    return known[device];
}

const ErrorText &text_of(cudaError_t error) {
    const ErrorText *text = RUNTIME_ERRORS;
    while (text->code != error && text->code >= 0) text++;
    return *text;
}

cudaError_t get_properties(cudaDeviceProp *is, int device) {
    REQUIRE(is);
    TRY(check_device(device));
    *is = {};
    description(device).name.copy(is->name, sizeof is->name - 1);
    std::memcpy(is->uuid.bytes, "warpsight device", sizeof is->uuid.bytes);
    is->uuid.bytes[sizeof is->uuid.bytes - 1] += device;
    is->totalGlobalMem = description(device).memory_bytes.bits;
#define ATTRIBUTE(name, field) is->field = device_attribute(cudaDevAttr##name, device);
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

cudaError_t get_attribute(int *value, int which, int device) {
    TRY(check_device(device));
    const int known = std::max<int>(cudaDevAttrMax, description(device).attributes.size());
    if (which <= 0 || which >= known) return fail(cudaErrorInvalidValue, "there is no such attribute");
    return answer(value, device_attribute(which, device));
}

cudaError_t set_device(int device) {
    TRY(check_device(device));
    use_primary_context(device);
    return cudaSuccess;
}

std::string bus_id(int device) {
    char text[32];
    std::snprintf(text, sizeof text, "%04x:%02x:%02x.0", device_attribute(cudaDevAttrPciDomainId, device),
                  device_attribute(cudaDevAttrPciBusId, device), device_attribute(cudaDevAttrPciDeviceId, device));
    return text;
}

cudaError_t get_bus_id(char *text, int room, int device) {
    REQUIRE(text);
    TRY(check_device(device));
    std::snprintf(text, std::max(room, 0), "%s", bus_id(device).c_str());
    return cudaSuccess;
}

cudaError_t find_by_bus_id(int *device, const char *text) {
    REQUIRE(text);
    for (int number = 0; number < device_count(); number++) {
        if (bus_id(number).find(text) != std::string::npos) return answer(device, number);
    }
    return fail(cudaErrorInvalidDevice, "no device is at that place on the bus");
}

cudaError_t set_valid_devices(const int *devices, int count) {
    for (const int device : list_of(devices, std::max(count, 0))) TRY(check_device(device));
    return cudaSuccess;
}

cudaError_t get_priority_range(int *least, int *greatest) {
    offer(least, 0);
    offer(greatest, description(0).greatest_priority);
    return cudaSuccess;
}

}  // namespace

int device_attribute(int which, int device) {
    const std::vector<int32_t> &attributes = description(device).attributes;
    return size_t(which) < attributes.size() ? attributes[which] : 0;
}

cudaError_t check_device(int device) {
    note_runtime_use();
    return device == 0 || (device > 0 && device < device_count()) ? cudaSuccess : gpu::check_device(device).status;
}

cudaError_t reset_device(int device) {
    unregister_all(device);
    close_imports();
    return gpu::reset(device);
}

RUNTIME_CALL(cudaGetDeviceProperties, get_properties(is, device), cudaDeviceProp *is, int device)
RUNTIME_CALL(cudaDeviceGetAttribute, get_attribute(value, which, device), int *value, cudaDeviceAttr which, int device)
RUNTIME_CALL(cudaGetDeviceCount, answer(count, device_count()), int *count)
RUNTIME_CALL(cudaGetDevice, answer(device, this_thread().device), int *device)
RUNTIME_CALL(cudaChooseDevice, answer(device, 0), int *device, const cudaDeviceProp *)
RUNTIME_CALL(cudaSetDevice, set_device(device), int device)
RUNTIME_CALL(cudaSetValidDevices, set_valid_devices(devices, count), int *devices, int count)
RUNTIME_CALL(cudaInitDevice, check_device(device), int device, unsigned, unsigned)
RUNTIME_CALL(cudaDeviceGetPCIBusId, get_bus_id(text, room, device), char *text, int room, int device)
RUNTIME_CALL(cudaDeviceGetByPCIBusId, find_by_bus_id(device, text), int *device, const char *text)
RUNTIME_CALL(cudaDeviceGetStreamPriorityRange, get_priority_range(least, greatest), int *least, int *greatest)
RUNTIME_CALL(cudaDeviceGetTexture1DLinearMaxWidth,
             check_device(device) ?: answer(width, device_attribute(cudaDevAttrMaxTexture1DLinearWidth, device)),
             size_t *width, const cudaChannelFormatDesc *, int device)
RUNTIME_CALL(cudaRuntimeGetVersion, answer(version, CUDART_VERSION), int *version)
RUNTIME_CALL(cudaDriverGetVersion, answer(version, CUDART_VERSION), int *version)

RUNTIME_CALL(cudaDeviceCanAccessPeer, gpu::can_access_peer(device, peer).into(can), int *can, int device, int peer)
RUNTIME_CALL(cudaDeviceEnablePeerAccess, gpu::enable_peer_access(peer, flags), int peer, unsigned flags)
RUNTIME_CALL(cudaDeviceDisablePeerAccess, gpu::disable_peer_access(peer), int peer)
RUNTIME_CALL(cudaDeviceGetP2PAttribute, gpu::peer_attribute(which, device, peer).into(value), int *value,
             cudaDeviceP2PAttr which, int device, int peer)

RUNTIME_CALL(cudaDeviceSynchronize, gpu::synchronize_device())
RUNTIME_CALL(cudaDeviceReset, reset_device(this_thread().device))
RUNTIME_CALL(cudaDeviceSetLimit, gpu::set_limit(limit, value), cudaLimit limit, size_t value)
RUNTIME_CALL(cudaDeviceGetLimit, gpu::limit(limit).into(value), size_t *value, cudaLimit limit)
RUNTIME_CALL(cudaSetDeviceFlags, gpu::set_device_flags(flags), unsigned flags)
RUNTIME_CALL(cudaGetDeviceFlags, gpu::device_flags().into(flags), unsigned *flags)
RUNTIME_CALL(cudaDeviceSetCacheConfig, gpu::prefer_cache(preference), cudaFuncCache preference)
RUNTIME_CALL(cudaDeviceGetCacheConfig, gpu::cache_preference().into(preference), cudaFuncCache *preference)
RUNTIME_CALL(cudaCtxResetPersistingL2Cache, gpu::status())
// Only Kepler had a choice of bank size.
RUNTIME_CALL(cudaDeviceSetSharedMemConfig, gpu::set_bank_size(banks), cudaSharedMemConfig banks)
RUNTIME_CALL(cudaDeviceGetSharedMemConfig, gpu::bank_size().into(banks), cudaSharedMemConfig *banks)

// As under Nsight by default, the whole run is profiled.
RUNTIME_CALL(cudaProfilerStart, cudaSuccess)
RUNTIME_CALL(cudaProfilerStop, cudaSuccess)

#if CUDART_VERSION >= 12080
// Memory is never over its budget, so there is nothing to be told of.
RUNTIME_CALL(cudaDeviceRegisterAsyncNotification, check_device(device) ?: answer(handle, Word(1)), int device,
             cudaAsyncCallback, void *, cudaAsyncCallbackHandle_t *handle)
RUNTIME_CALL(cudaDeviceUnregisterAsyncNotification, check_device(device), int device, cudaAsyncCallbackHandle_t)
SAME_CALL(cuDeviceRegisterAsyncNotification, cudaDeviceRegisterAsyncNotification)
SAME_CALL(cuDeviceUnregisterAsyncNotification, cudaDeviceUnregisterAsyncNotification)
#endif

// The driver's log of errors stays empty, as the report has them. Older toolkits lack these calls' types.
namespace {
int add_log_callback(void *, void *, void **handle) {
    offer(handle, Word(1));
    return 0;
}
int remove_log_callback(void *) { return 0; }
int end_of_log(unsigned *place, unsigned) { return answer(place, 0); }
int dump_log(unsigned *, char *, size_t *bytes, unsigned) { return answer(bytes, 0); }
}  // namespace

SAME_SYMBOL(cuLogsRegisterCallback, add_log_callback)
SAME_SYMBOL(cuLogsUnregisterCallback, remove_log_callback)
SAME_SYMBOL(cuLogsCurrent, end_of_log)
SAME_SYMBOL(cuLogsDumpToMemory, dump_log)
SAME_SYMBOL(cudaLogsRegisterCallback, add_log_callback)
SAME_SYMBOL(cudaLogsUnregisterCallback, remove_log_callback)
SAME_SYMBOL(cudaLogsCurrent, end_of_log)
SAME_SYMBOL(cudaLogsDumpToMemory, dump_log)

extern "C" {

cudaError_t cudaPeekAtLastError() { return cudaError_t(this_thread().last_error); }

cudaError_t cudaGetLastError() { return cudaError_t(std::exchange(this_thread().last_error, cudaSuccess)); }

const char *cudaGetErrorName(cudaError_t error) { return text_of(error).name; }

const char *cudaGetErrorString(cudaError_t error) { return text_of(error).meaning; }

}  // extern "C"
