// cuRAND's generators for the device. The library has generators for the host too, which need no GPU and are documented
// to give the same sequences. So each device generator is one of those, and its numbers are sent to the device.
//
// The library's other functions are left as they are.
#include <pthread.h>
#include <stdlib.h>

#include "message.h"

// swap_symbols.c sets each such variable to the library's own function of that name.
#define ORIGINAL(name, ...)                                                               \
    extern "C" {                                                                          \
    __attribute__((visibility("default"))) int (*warpsight_original_##name)(__VA_ARGS__); \
    }

ORIGINAL(curandDestroyGenerator, void *)
ORIGINAL(curandCreateGeneratorHost, void **, int)

namespace curand {

enum Status { SUCCESS = 0, ALLOCATION_FAILED = 102, LAUNCH_FAILURE = 201, INTERNAL_ERROR = 999 };

struct DeviceGenerator {
    void *on_host;
    cudaStream_t stream;
    DeviceGenerator *next;
};

static pthread_mutex_t generators_lock = PTHREAD_MUTEX_INITIALIZER;
static DeviceGenerator *generators;

// Null for a generator that the program made for the host.
static DeviceGenerator *find(void *generator, bool removes = false) {
    pthread_mutex_lock(&generators_lock);
    DeviceGenerator **link = &generators;
    while (*link && (*link)->on_host != generator) {
        link = &(*link)->next;
    }
    DeviceGenerator *found = *link;
    if (found && removes) {
        *link = found->next;
    }
    pthread_mutex_unlock(&generators_lock);
    return found;
}

static int reported(const char *function, int status) {
    switch (status) {
        case SUCCESS:
            return status;
        case 101:
            return mistake(function, status, "CURAND_STATUS_NOT_INITIALIZED", "the generator was never created");
        case 103:
            return mistake(function, status, "CURAND_STATUS_TYPE_ERROR", "the generator's type does not allow that");
        case 104:
            return mistake(function, status, "CURAND_STATUS_OUT_OF_RANGE", "an argument is out of range");
        case 105:
            return mistake(function, status, "CURAND_STATUS_LENGTH_NOT_MULTIPLE",
                           "the count must be a multiple of the dimensions, and for normal numbers even");
        default:
            return mistake(function, status, "an error", "the library's host generator fails too");
    }
}

template <class T, class... Parameters>
static int generate(const char *function, int (*on_host)(void *, T *, size_t, Parameters...), void *generator, T *out,
                    size_t count, Parameters... parameters) {
    const DeviceGenerator *device = find(generator);
    if (!device) {
        return reported(function, on_host(generator, out, count, parameters...));
    }
    // Each replay would bring the same numbers.
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    if (!cudaStreamIsCapturing(device->stream, &capture) && capture != cudaStreamCaptureStatusNone) {
        return unsupported(function, INTERNAL_ERROR, "random numbers in a captured graph");
    }
    T *numbers = static_cast<T *>(calloc(count ? count : 1, sizeof(T)));
    if (!numbers) {
        return ALLOCATION_FAILED;
    }
    int status = reported(function, on_host(generator, numbers, count, parameters...));
    if (status == SUCCESS) {
        Message message(function, Message::NUMBERS);
        message.add_address(out);
        message.add_word(count);
        message.add_bytes(numbers, count * sizeof(T));
        status = message.send(device->stream) ? LAUNCH_FAILURE : SUCCESS;
    }
    free(numbers);
    return status;
}

}  // namespace curand

STAND_IN(int, curandCreateGeneratorHost)(void **generator, int type) {
    return curand::reported(THIS_CALL, warpsight_original_curandCreateGeneratorHost(generator, type));
}

STAND_IN(int, curandCreateGenerator)(void **generator, int type) {
    if (const int status = warpsight_original_curandCreateGeneratorHost(generator, type)) {
        return curand::reported(THIS_CALL, status);
    }
    auto *device = static_cast<curand::DeviceGenerator *>(malloc(sizeof(curand::DeviceGenerator)));
    if (!device) {
        return curand::ALLOCATION_FAILED;
    }
    pthread_mutex_lock(&curand::generators_lock);
    *device = {*generator, nullptr, curand::generators};
    curand::generators = device;
    pthread_mutex_unlock(&curand::generators_lock);
    return curand::SUCCESS;
}

STAND_IN(int, curandDestroyGenerator)(void *generator) {
    free(curand::find(generator, true));
    return curand::reported(THIS_CALL, warpsight_original_curandDestroyGenerator(generator));
}

STAND_IN(int, curandSetStream)(void *generator, cudaStream_t stream) {
    if (curand::DeviceGenerator *device = curand::find(generator)) {
        device->stream = stream;
    }
    return curand::SUCCESS;
}

// The host's generators lack the dynamic order, whose sequence depends on the GPU anyway.
ORIGINAL(curandSetGeneratorOrdering, void *, int)
STAND_IN(int, curandSetGeneratorOrdering)(void *generator, int order) {
    constexpr int DEFAULT = 101, DYNAMIC = 104;
    order = order == DYNAMIC && curand::find(generator) ? DEFAULT : order;
    return curand::reported(THIS_CALL, warpsight_original_curandSetGeneratorOrdering(generator, order));
}

#define NO_PARAMETERS(name, T)                                                                \
    ORIGINAL(name, void *, T *, size_t)                                                       \
    STAND_IN(int, name)(void *generator, T *out, size_t count) {                              \
        return curand::generate(THIS_CALL, warpsight_original_##name, generator, out, count); \
    }
#define NORMAL(name, T)                                                                                        \
    ORIGINAL(name, void *, T *, size_t, T, T)                                                                  \
    STAND_IN(int, name)(void *generator, T *out, size_t count, T mean, T deviation) {                          \
        return curand::generate(THIS_CALL, warpsight_original_##name, generator, out, count, mean, deviation); \
    }

NO_PARAMETERS(curandGenerate, unsigned)
NO_PARAMETERS(curandGenerateLongLong, unsigned long long)
NO_PARAMETERS(curandGenerateUniform, float)
NO_PARAMETERS(curandGenerateUniformDouble, double)
NORMAL(curandGenerateNormal, float)
NORMAL(curandGenerateNormalDouble, double)
NORMAL(curandGenerateLogNormal, float)
NORMAL(curandGenerateLogNormalDouble, double)

ORIGINAL(curandGeneratePoisson, void *, unsigned *, size_t, double)
STAND_IN(int, curandGeneratePoisson)(void *generator, unsigned *out, size_t count, double mean) {
    return curand::generate(THIS_CALL, warpsight_original_curandGeneratePoisson, generator, out, count, mean);
}

#define REFUSED(name) \
    STAND_IN(int, name)() { return unsupported(THIS_CALL, curand::INTERNAL_ERROR, THIS_CALL); }

REFUSED(curandCreatePoissonDistribution)
REFUSED(curandDestroyDistribution)
REFUSED(curandGeneratePoissonMethod)
