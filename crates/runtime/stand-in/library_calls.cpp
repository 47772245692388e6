// Where the stand-ins for cuBLAS and the other closed libraries hand over their calls.
#include "client.h"

extern "C" int warpsight_library_call(const char *function, cudaStream_t stream, const void *message, size_t bytes) {
    std::string as_written = function;
    if (const size_t version = as_written.find("_v2"); version != std::string::npos) as_written.erase(version, 3);
    const Api api(as_written.c_str());
    return cudaError_t(gpu::library_call(on(stream), std::string(static_cast<const char *>(message), bytes)));
}
