// The driver's devices, contexts, errors and entry points. All of a device's contexts share its memory and streams.
#include "client.h"
#include "generated.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <set>

struct CUctx_st {
    unsigned flags, retained;
    int device;
};

namespace {

CUctx_st &primary_context(int device) {
    static auto &all = *new std::map<int, CUctx_st>;
    const Lock lock;
    return all.try_emplace(device, CUctx_st{0, 0, device}).first->second;
}

auto &created_contexts = *new std::set<CUcontext>;

std::vector<CUcontext> &context_stack() {
    thread_local auto *stack = new std::vector<CUcontext>;
    return *stack;
}

cudaError_t check_handle(CUcontext context) {
    const Lock lock;
    if (created_contexts.count(context)) return cudaSuccess;
    for (int device = 0; device < device_count(); device++) {
        if (context == &primary_context(device)) return cudaSuccess;
    }
    return fail(cudaErrorDeviceUninitialized, "the context was destroyed, or never created");
}

// The thread's device is that of its current context.
cudaError_t follow_stack() {
    if (!context_stack().empty()) this_thread().device = context_stack().back()->device;
    return cudaSuccess;
}

cudaError_t push_context(CUcontext context) {
    TRY(check_handle(context));
    current_context();
    context_stack().push_back(context);
    return follow_stack();
}

cudaError_t create_context(CUcontext *context, unsigned flags, CUdevice device) {
    REQUIRE(context);
    TRY(check_device(device));
    const Lock lock;
    created_contexts.insert(*context = new CUctx_st{flags, 0, device});
    context_stack().push_back(*context);
    return follow_stack();
}

bool forget_context(CUcontext context) {
    const Lock lock;
    created_contexts.erase(context);
    const auto is_beside = [&](CUcontext other) { return other->device == context->device; };
    return std::none_of(created_contexts.begin(), created_contexts.end(), is_beside) &&
           !primary_context(context->device).retained;
}

cudaError_t destroy_context(CUcontext context) {
    TRY(check_handle(context));
    if (current_context() == context && !context_stack().empty()) context_stack().pop_back();
    follow_stack();
    const bool was_the_last = forget_context(context) && !has_used_runtime();
    return was_the_last ? reset_device(context->device) : cudaSuccess;
}

cudaError_t set_context(CUcontext context) {
    TRY(context ? check_handle(context) : cudaSuccess);
    if (!context_stack().empty()) context_stack().pop_back();
    if (context) context_stack().push_back(context);
    this_thread().used_runtime = false;
    return follow_stack();
}

cudaError_t pop_context(CUcontext *context) {
    offer(context, current_context());
    return check_context() ?: set_context(nullptr);
}

cudaError_t count_references(CUdevice device, int change) {
    TRY(check_device(device));
    const Lock lock;
    unsigned &retained = primary_context(device).retained;
    retained = std::max(int(retained) + change, 0);
    return cudaSuccess;
}

cudaError_t synchronize_context(CUcontext context) {
    TRY(check_handle(context));
    const Scoped<int> device(this_thread().device, context->device);
    return cudaDeviceSynchronize();
}

cudaError_t device_name(char *name, int room, CUdevice device) {
    REQUIRE(name);
    cudaDeviceProp is;
    return cudaGetDeviceProperties(&is, device) ?: (std::snprintf(name, room, "%s", is.name), cudaSuccess);
}

template <class T, class U>
cudaError_t device_property(T *place, U cudaDeviceProp::*field, CUdevice device) {
    cudaDeviceProp is;
    return cudaGetDeviceProperties(&is, device) ?: answer(place, is.*field);
}

const ErrorText &driver_error(CUresult error) {
    const ErrorText *text = DRIVER_ERRORS;
    while (text->code != error && text->code >= 0) text++;
    return *text;
}

CUresult error_text(CUresult error, const char **place, const char *text) {
    if (place) *place = driver_error(error).code < 0 ? nullptr : text;
    return place && *place ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

template <class Outcome>
cudaError_t find_entry_point(const char *name, void **function, int version, bool per_thread, Outcome *outcome) {
    REQUIRE(name);
    REQUIRE(function);
    static void *self = dlopen(file_holding((void *)driver_error).c_str(), RTLD_LAZY | RTLD_NOLOAD);
    std::string symbol;
    auto found = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    for (const EntryPoint *it = ENTRY_POINTS; it->name; it++)
        if (!std::strcmp(it->name, name))
            found = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT, symbol = it->since <= version ? it->symbol : symbol;
    *function = nullptr;
    for (const char *suffix : {"_ptsz", "_ptds", ""})
        if (!*function && !symbol.empty() && (per_thread || !*suffix))
            *function = dlsym(self, (symbol + suffix).c_str());
    if (outcome) *outcome = Outcome(*function ? CU_GET_PROC_ADDRESS_SUCCESS : found);
    return cudaSuccess;
}

}  // namespace

CUcontext current_context() {
    if (context_stack().empty() && this_thread().used_runtime)
        context_stack().push_back(&primary_context(this_thread().device));
    return context_stack().empty() ? nullptr : context_stack().back();
}

CUcontext context_on(int device) {
    return current_context() && current_context()->device == device ? current_context() : &primary_context(device);
}

void use_primary_context(int device) {
    if (!context_stack().empty()) context_stack().back() = context_on(device);
    this_thread().device = device;
}

cudaError_t check_context() {
    return current_context() ? check_handle(current_context())
                             : fail(cudaErrorDeviceUninitialized, "this thread has no current context");
}

#undef cuCtxCreate
#undef cuCtxDestroy
#undef cuCtxPopCurrent
#undef cuCtxPushCurrent
#undef cuDeviceGetUuid
#undef cuDevicePrimaryCtxRelease
#undef cuDevicePrimaryCtxReset
#undef cuDevicePrimaryCtxSetFlags
#undef cuGetProcAddress

DRIVER_CALL(cuInit, flags ? fail(cudaErrorInvalidValue, "its flags must be 0") : cudaSuccess, unsigned flags)
DRIVER_CALL(cuDriverGetVersion, cudaDriverGetVersion(version), int *version)
DRIVER_CALL(cuGetErrorName, error_text(error, name, driver_error(error).name), CUresult error, const char **name)
DRIVER_CALL(cuGetErrorString, error_text(error, text, cudaGetErrorString(cudaError_t(error))), CUresult error,
            const char **text)
DRIVER_CALL(cuProfilerStart, cudaSuccess)
DRIVER_CALL(cuProfilerStop, cudaSuccess)

DRIVER_CALL(cuGetProcAddress_v2,
            find_entry_point(name, function, version, flags &CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, outcome),
            const char *name, void **function, int version, cuuint64_t flags, CUdriverProcAddressQueryResult *outcome)
DRIVER_CALL(cuGetProcAddress,
            cuGetProcAddress_v2(name, function, version, flags, nullptr)
                ?: *function ? CUDA_SUCCESS
                             : CUDA_ERROR_NOT_FOUND,
            const char *name, void **function, int version, cuuint64_t flags)

RUNTIME_CALL(cudaGetDriverEntryPointByVersion,
             find_entry_point(name, function, version,
                              flags ? flags &cudaEnablePerThreadDefaultStream : this_thread().per_thread_default,
                              outcome),
             const char *name, void **function, unsigned version, unsigned long long flags,
             cudaDriverEntryPointQueryResult *outcome)
RUNTIME_CALL(cudaGetDriverEntryPoint, cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, outcome),
             const char *name, void **function, unsigned long long flags, cudaDriverEntryPointQueryResult *outcome)

// NVIDIA's own libraries start here. What lies behind it is not documented.
DRIVER_CALL(cuGetExportTable, gpu::private_interface(file_holding(__builtin_return_address(0))), const void **,
            const CUuuid *)
RUNTIME_CALL(cudaGetExportTable, gpu::private_interface(file_holding(__builtin_return_address(0))), const void **,
             const cudaUUID_t *)

DRIVER_CALL(cuDeviceGetCount, cudaGetDeviceCount(count), int *count)
DRIVER_CALL(cuDeviceGet, check_device(ordinal) ?: answer(device, ordinal), CUdevice *device, int ordinal)
DRIVER_CALL(cuDeviceGetName, device_name(name, room, device), char *name, int room, CUdevice device)
DRIVER_CALL(cuDeviceGetAttribute, cudaDeviceGetAttribute(value, cudaDeviceAttr(which), device), int *value,
            CUdevice_attribute which, CUdevice device)
DRIVER_CALL(cuDeviceTotalMem, device_property(bytes, &cudaDeviceProp::totalGlobalMem, device), size_t *bytes,
            CUdevice device)
TWO_VERSIONS(cuDeviceGetUuid, device_property(uuid, &cudaDeviceProp::uuid, device), CUuuid *uuid, CUdevice device)
DRIVER_CALL(cuDeviceGetPCIBusId, cudaDeviceGetPCIBusId(text, room, device), char *text, int room, CUdevice device)
DRIVER_CALL(cuDeviceCanAccessPeer, cudaDeviceCanAccessPeer(can, device, peer), int *can, CUdevice device, CUdevice peer)
DRIVER_CALL(cuDeviceComputeCapability,
            device_property(major, &cudaDeviceProp::major, device)
                ?: device_property(minor, &cudaDeviceProp::minor, device),
            int *major, int *minor, CUdevice device)

SAME_CALL(cuDeviceGetByPCIBusId, cudaDeviceGetByPCIBusId)
SAME_CALL(cuDeviceGetP2PAttribute, cudaDeviceGetP2PAttribute)
DRIVER_CALL(cuDeviceGetTexture1DLinearMaxWidth, cudaDeviceGetTexture1DLinearMaxWidth(width, nullptr, device),
            size_t *width, CUarray_format, unsigned, CUdevice device)
DRIVER_CALL(cuDeviceGetExecAffinitySupport, check_device(device) ?: answer(is_supported, 0), int *is_supported,
            CUexecAffinityType, CUdevice device)

DRIVER_CALL(cuDevicePrimaryCtxRetain, count_references(device, 1) ?: answer(context, &primary_context(device)),
            CUcontext *context, CUdevice device)
TWO_VERSIONS(cuDevicePrimaryCtxRelease, count_references(device, -1), CUdevice device)
TWO_VERSIONS(cuDevicePrimaryCtxReset, check_device(device) ?: reset_device(device), CUdevice device)
TWO_VERSIONS(cuDevicePrimaryCtxSetFlags, check_device(device) ?: answer(&primary_context(device).flags, flags),
             CUdevice device, unsigned flags)
DRIVER_CALL(cuDevicePrimaryCtxGetState,
            check_device(device) ?: answer(flags, primary_context(device).flags) ?: answer(active, primary_context(device).retained || has_used_runtime()),
            CUdevice device, unsigned *flags, int *active)

TWO_VERSIONS(cuCtxCreate, create_context(context, flags, device), CUcontext *context, unsigned flags, CUdevice device)
#if CUDA_VERSION >= 12050
DRIVER_CALL(cuCtxCreate_v4,
            how && (how->numExecAffinityParams || how->cigParams)
                ? cudaError_t(unsupported("a context with part of the GPU"))
                : create_context(context, flags, device),
            CUcontext *context, CUctxCreateParams *how, unsigned flags, CUdevice device)
#endif
TWO_VERSIONS(cuCtxDestroy, destroy_context(context), CUcontext context)
TWO_VERSIONS(cuCtxPushCurrent, push_context(context), CUcontext context)
TWO_VERSIONS(cuCtxPopCurrent, pop_context(context), CUcontext *context)
DRIVER_CALL(cuCtxSetCurrent, set_context(context), CUcontext context)
DRIVER_CALL(cuCtxGetCurrent, answer(context, current_context()), CUcontext *context)
// Programs ask this to learn whether there is a context, so having none is no finding.
DRIVER_CALL(cuCtxGetDevice,
            current_context() ? answer(device, current_context()->device) : cudaErrorDeviceUninitialized,
            CUdevice *device)
DRIVER_CALL(cuCtxGetDevice_v2,
            context ? check_handle(context) ?: answer(device, context->device) : cudaError_t(cuCtxGetDevice(device)),
            CUdevice *device, CUcontext context)
CONTEXT_CALL(cuCtxGetFlags, answer(flags, current_context()->flags), unsigned *flags)
DRIVER_CALL(cuCtxGetId, answer(id, Word(context ?: current_context()).bits), CUcontext context, unsigned long long *id)
// The version of the context's interface, which has not changed since CUDA 3.2.
DRIVER_CALL(cuCtxGetApiVersion, answer(version, 3020), CUcontext, unsigned *version)
CONTEXT_CALL(cuCtxSynchronize, cudaDeviceSynchronize())
DRIVER_CALL(cuCtxSynchronize_v2, synchronize_context(context ?: current_context()), CUcontext context)
CONTEXT_CALL(cuCtxSetLimit, cudaDeviceSetLimit(cudaLimit(limit), value), CUlimit limit, size_t value)
CONTEXT_CALL(cuCtxGetLimit, cudaDeviceGetLimit(value, cudaLimit(limit)), size_t *value, CUlimit limit)
CONTEXT_CALL(cuCtxSetCacheConfig, cudaDeviceSetCacheConfig(cudaFuncCache(preference)), CUfunc_cache preference)
CONTEXT_CALL(cuCtxGetCacheConfig, cudaDeviceGetCacheConfig((cudaFuncCache *)preference), CUfunc_cache *preference)
DRIVER_CALL(cuCtxGetStreamPriorityRange, cudaDeviceGetStreamPriorityRange(least, greatest), int *least, int *greatest)
CONTEXT_CALL(cuCtxSetFlags, answer(&current_context()->flags, flags), unsigned flags)
CONTEXT_CALL(cuCtxEnablePeerAccess, check_handle(peer) ?: cudaDeviceEnablePeerAccess(peer->device, flags),
             CUcontext peer, unsigned flags)
CONTEXT_CALL(cuCtxDisablePeerAccess, check_handle(peer) ?: cudaDeviceDisablePeerAccess(peer->device), CUcontext peer)
SAME_CALL(cuCtxResetPersistingL2Cache, cudaCtxResetPersistingL2Cache)
SAME_CALL(cuCtxGetSharedMemConfig, cudaDeviceGetSharedMemConfig)
SAME_CALL(cuCtxSetSharedMemConfig, cudaDeviceSetSharedMemConfig)
