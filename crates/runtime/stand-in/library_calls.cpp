// Where the stand-ins for cuBLAS and the other closed libraries hand over their calls.
#include "client.h"

extern "C" int warpsight_library_call(const char *function, cudaStream_t stream, const void *message, size_t bytes) {
    const Api api(function);
    return cudaError_t(gpu::library_call(on(stream), std::string(static_cast<const char *>(message), bytes)));
}
