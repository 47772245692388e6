#include "client.h"
extern "C" int warpsight_library_call(const char *api, cudaStream_t stream, const void *message, size_t bytes) {
    const cudaError_t before = last_error();
    const int status = request(api, "library", {resolved(stream)}, {(const char *)message, bytes}).status;
    last_error() = before;
    return status;
}
extern "C" CUresult cuLogsRegisterCallback(CUlogsCallback, void *, CUlogsCallbackHandle *h) { if (h) *h = (CUlogsCallbackHandle)8; return CUDA_SUCCESS; }
extern "C" CUresult cuLogsUnregisterCallback(CUlogsCallbackHandle) { return CUDA_SUCCESS; }
