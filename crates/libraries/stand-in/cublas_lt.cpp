// cuBLASLt's descriptors, which are tables of attributes. ../src/lt.rs knows what those mean.
#include <stdlib.h>
#include <string.h>

#include "cublas.h"

namespace lt {

constexpr int ATTRIBUTES = 64;

// Each attribute's size in bytes, by its number. A dash is a number that is not used.
constexpr char OPERATION_SIZES[] = "444444448-888884-8888848814----4444484888";
constexpr char LAYOUT_SIZES[] = "448884884";
constexpr char TRANSFORM_SIZES[] = "4444";
constexpr char PREFERENCE_SIZES[] = "48-4-44444--8444";
constexpr char ALGORITHM_SIZES[] = "444444422";

struct Attributes {
    const char *sizes;
    uint64_t values[ATTRIBUTES];
};

// A program may hold a descriptor in storage of its own, which is too small for the table.
struct Descriptor {
    Attributes *attributes;
};

struct Algorithm {
    uint32_t values[16];
};

struct HeuristicResult {
    Algorithm algorithm;
    size_t workspace_bytes;
    int status;
    float waves;
    int reserved[4];
};

static int initialize(const char *function, Descriptor *descriptor, const Attributes &attributes) {
    if (!descriptor) {
        return cublas::fail(function, cublas::INVALID_VALUE, "the descriptor is a null pointer");
    }
    descriptor->attributes = static_cast<Attributes *>(malloc(sizeof attributes));
    if (!descriptor->attributes) {
        return cublas::ALLOC_FAILED;
    }
    *descriptor->attributes = attributes;
    return cublas::SUCCESS;
}

static int create(const char *function, Descriptor **descriptor, const Attributes &attributes) {
    if (!descriptor) {
        return initialize(function, nullptr, attributes);
    }
    *descriptor = static_cast<Descriptor *>(malloc(sizeof(Descriptor)));
    return *descriptor ? initialize(function, *descriptor, attributes) : cublas::ALLOC_FAILED;
}

static int destroy(Descriptor *descriptor) {
    if (descriptor) {
        free(descriptor->attributes);
    }
    free(descriptor);
    return cublas::SUCCESS;
}

// 0 for an attribute that is not known.
static size_t size_of(const char *sizes, int attribute) {
    return attribute >= 0 && size_t(attribute) < strlen(sizes) && sizes[attribute] != '-' ? sizes[attribute] - '0' : 0;
}

static int set(const char *function, const char *sizes, int attribute, void *place, const void *value, size_t bytes) {
    if (!size_of(sizes, attribute)) {
        return unsupported(function, cublas::NOT_SUPPORTED, "this attribute of cuBLASLt's");
    }
    if (!value || bytes != size_of(sizes, attribute)) {
        return cublas::fail(function, cublas::INVALID_VALUE, "the value does not have the attribute's size");
    }
    memcpy(place, value, bytes);
    return cublas::SUCCESS;
}

static int get(const char *function, const char *sizes, int attribute, const void *place, void *value, size_t bytes,
               size_t *written) {
    const size_t size = size_of(sizes, attribute);
    if (!size) {
        return unsupported(function, cublas::NOT_SUPPORTED, "this attribute of cuBLASLt's");
    }
    if (bytes ? !value || bytes != size : !written) {
        return cublas::fail(function, cublas::INVALID_VALUE, "the buffer does not have the attribute's size");
    }
    if (bytes) {
        memcpy(value, place, size);
    }
    if (written) {
        *written = size;
    }
    return cublas::SUCCESS;
}

static Attributes new_operation(int compute_type, int scale_type) {
    constexpr int FILL_MODE = 6, EPILOGUE = 7, AUX_DATA_TYPE = 22, BIAS_DATA_TYPE = 26;
    constexpr uint32_t FULL = 2, NO_EPILOGUE = 1, NO_TYPE = -1;
    Attributes operation = {OPERATION_SIZES, {uint32_t(compute_type), uint32_t(scale_type)}};
    operation.values[FILL_MODE] = FULL;
    operation.values[EPILOGUE] = NO_EPILOGUE;
    operation.values[AUX_DATA_TYPE] = NO_TYPE;
    operation.values[BIAS_DATA_TYPE] = NO_TYPE;
    return operation;
}

// By columns, in a batch of one.
static Attributes new_layout(int type, uint64_t rows, uint64_t columns, int64_t leading) {
    return {LAYOUT_SIZES, {uint32_t(type), 0, rows, columns, uint64_t(leading), 1}};
}

static Attributes new_transform(int scale_type) { return {TRANSFORM_SIZES, {uint32_t(scale_type)}}; }

static Attributes new_preference() { return {PREFERENCE_SIZES, {0, 0, 0, 7, 0, 256, 256, 256, 256, 0, 0, 0, ~0ull}}; }

static void add_descriptor(Message &message, const Descriptor *descriptor) {
    for (uint64_t value : descriptor->attributes->values) {
        message.add_word(value);
    }
}

static void add_matrix(Message &message, const void *address, const Descriptor *layout) {
    message.add_address(address);
    add_descriptor(message, layout);
}

// There is one algorithm, the host's, and it needs no workspace.
static int describe_algorithm(const char *function, HeuristicResult *result) {
    if (!result) {
        return cublas::fail(function, cublas::INVALID_VALUE, "the place for the result is a null pointer");
    }
    result->workspace_bytes = 0;
    result->status = cublas::SUCCESS;
    result->waves = 1;
    return cublas::SUCCESS;
}

static int missing_descriptor(const char *function) {
    return cublas::fail(function, cublas::INVALID_VALUE, "a descriptor is a null pointer");
}

}  // namespace lt

using lt::Descriptor;

STAND_IN(int, cublasLtCreate)(void **handle) {
    static char the_handle;
    if (!handle) {
        return cublas::fail(THIS_CALL, cublas::INVALID_VALUE, "`lightHandle` is a null pointer");
    }
    *handle = &the_handle;
    return cublas::SUCCESS;
}

STAND_IN(int, cublasLtDestroy)(void *) { return cublas::SUCCESS; }

STAND_IN(size_t, cublasLtGetVersion)() { return cublas::VERSION; }

#define DESCRIPTOR(Name, attributes, ...)                                                                             \
    STAND_IN(int, cublasLt##Name##Create)(Descriptor * *descriptor, ##__VA_ARGS__) {                                  \
        return lt::create(THIS_CALL, descriptor, attributes);                                                         \
    }                                                                                                                 \
    STAND_IN(int, cublasLt##Name##Init_internal)(Descriptor * descriptor, size_t, ##__VA_ARGS__) {                    \
        return lt::initialize(THIS_CALL, descriptor, attributes);                                                     \
    }                                                                                                                 \
    STAND_IN(int, cublasLt##Name##Destroy)(Descriptor * descriptor) { return lt::destroy(descriptor); }               \
    STAND_IN(int, cublasLt##Name##SetAttribute)(Descriptor * of, int which, const void *value, size_t bytes) {        \
        return of ? lt::set(THIS_CALL, TABLE_AND_PLACE(of, which), value, bytes) : lt::missing_descriptor(THIS_CALL); \
    }                                                                                                                 \
    STAND_IN(int, cublasLt##Name##GetAttribute)                                                                       \
    (Descriptor * of, int which, void *value, size_t bytes, size_t *written) {                                        \
        return of ? lt::get(THIS_CALL, TABLE_AND_PLACE(of, which), value, bytes, written)                             \
                  : lt::missing_descriptor(THIS_CALL);                                                                \
    }
#define TABLE_AND_PLACE(descriptor, which) descriptor->attributes->sizes, which, descriptor->attributes->values + which

DESCRIPTOR(MatmulDesc, lt::new_operation(compute_type, scale_type), int compute_type, int scale_type)
DESCRIPTOR(MatrixLayout, lt::new_layout(type, rows, columns, ld), int type, uint64_t rows, uint64_t columns, int64_t ld)
DESCRIPTOR(MatrixTransformDesc, lt::new_transform(scale_type), int scale_type)
DESCRIPTOR(MatmulPreference, lt::new_preference())

STAND_IN(int, cublasLtMatmul)
(void *handle, Descriptor *operation, const void *alpha, const void *a, Descriptor *a_layout, const void *b,
 Descriptor *b_layout, const void *beta, const void *c, Descriptor *c_layout, void *d, Descriptor *d_layout,
 const lt::Algorithm *, void *, size_t, cudaStream_t stream) {
    constexpr int POINTER_MODE = 2, HOST = 0, ALPHA_VECTOR_BETA_HOST = 4;
    if (!handle) {
        return cublas::fail(THIS_CALL, cublas::NOT_INITIALIZED, "the handle is a null pointer");
    }
    if (!operation || !a_layout || !b_layout || !d_layout) {
        return lt::missing_descriptor(THIS_CALL);
    }
    const uint64_t mode = operation->attributes->values[POINTER_MODE];
    Message message(THIS_CALL, Message::LT_MATMUL);
    lt::add_descriptor(message, operation);
    message.add_pointee(alpha, mode == HOST);
    message.add_pointee(beta, mode == HOST || mode == ALPHA_VECTOR_BETA_HOST);
    lt::add_matrix(message, a, a_layout);
    lt::add_matrix(message, b, b_layout);
    lt::add_matrix(message, c, c_layout ? c_layout : d_layout);
    lt::add_matrix(message, d, d_layout);
    return cublas::status_of(message.send(stream));
}

STAND_IN(int, cublasLtMatrixTransform)
(void *, Descriptor *transform, const void *alpha, const void *a, Descriptor *a_layout, const void *beta, const void *b,
 Descriptor *b_layout, void *c, Descriptor *c_layout, cudaStream_t stream) {
    constexpr int POINTER_MODE = 1, HOST = 0;
    if (!transform || !c_layout) {
        return lt::missing_descriptor(THIS_CALL);
    }
    const bool is_on_host = transform->attributes->values[POINTER_MODE] == HOST;
    Message message(THIS_CALL, Message::LT_TRANSFORM);
    lt::add_descriptor(message, transform);
    message.add_pointee(alpha, is_on_host);
    message.add_pointee(beta, is_on_host);
    lt::add_matrix(message, a, a_layout ? a_layout : c_layout);
    lt::add_matrix(message, b, b_layout ? b_layout : c_layout);
    lt::add_matrix(message, c, c_layout);
    return cublas::status_of(message.send(stream));
}

STAND_IN(int, cublasLtMatmulAlgoGetHeuristic)
(void *, Descriptor *, Descriptor *, Descriptor *, Descriptor *, Descriptor *, Descriptor *, int wanted,
 lt::HeuristicResult *results, int *found) {
    if (wanted < 1 || !results || !found) {
        return cublas::fail(THIS_CALL, cublas::INVALID_VALUE, "there is no room for a result");
    }
    *found = 1;
    *results = {};
    return lt::describe_algorithm(THIS_CALL, results);
}

STAND_IN(int, cublasLtMatmulAlgoCheck)
(void *, Descriptor *, Descriptor *, Descriptor *, Descriptor *, Descriptor *, const lt::Algorithm *,
 lt::HeuristicResult *result) {
    return lt::describe_algorithm(THIS_CALL, result);
}

STAND_IN(int, cublasLtMatmulAlgoGetIds)(void *, int, int, int, int, int, int, int wanted, int *numbers, int *found) {
    if (wanted < 1 || !numbers || !found) {
        return cublas::fail(THIS_CALL, cublas::INVALID_VALUE, "there is no room for a result");
    }
    *found = 1;
    *numbers = 0;
    return cublas::SUCCESS;
}

STAND_IN(int, cublasLtMatmulAlgoInit)(void *, int, int, int, int, int, int, int number, lt::Algorithm *algorithm) {
    if (!algorithm) {
        return lt::missing_descriptor(THIS_CALL);
    }
    *algorithm = {{uint32_t(number)}};
    return cublas::SUCCESS;
}

STAND_IN(int, cublasLtMatmulAlgoConfigSetAttribute)(lt::Algorithm *of, int which, const void *value, size_t bytes) {
    return of ? lt::set(THIS_CALL, lt::ALGORITHM_SIZES, which, of->values + which, value, bytes)
              : lt::missing_descriptor(THIS_CALL);
}

STAND_IN(int, cublasLtMatmulAlgoConfigGetAttribute)
(const lt::Algorithm *of, int which, void *value, size_t bytes, size_t *written) {
    return of ? lt::get(THIS_CALL, lt::ALGORITHM_SIZES, which, of->values + which, value, bytes, written)
              : lt::missing_descriptor(THIS_CALL);
}
