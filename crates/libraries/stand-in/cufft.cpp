// cuFFT's plans. ../src/fft.rs does the transforms.
#include <pthread.h>
#include <stdlib.h>

#include "message.h"

namespace cufft {

enum Status {
    SUCCESS = 0,
    INVALID_PLAN = 1,
    ALLOC_FAILED = 2,
    INVALID_TYPE = 3,
    INVALID_VALUE = 4,
    EXEC_FAILED = 6,
    INVALID_SIZE = 8,
    NOT_SUPPORTED = 16,
};

// The release whose behaviour was recorded.
constexpr int MAJOR = 12, MINOR = 0;
constexpr int RANK = 3, FORWARD = -1, INVERSE = 1;

struct Types {
    int in, out;
};

// Of the input or the output. A lower rank has 1 for its first sizes.
struct Layout {
    bool is_embedded;
    long long stride, distance, embedding[RANK];
};

struct Shape {
    long long sizes[RANK], batch;
    Types types;
    Layout in, out;
};

struct Plan {
    bool is_live, is_made;
    Shape shape;
    cudaStream_t stream;
};

// A handle is an index from 1, and is never used again.
static pthread_mutex_t plans_lock = PTHREAD_MUTEX_INITIALIZER;
static Plan **plans;
static int plan_count;

static int fail(const char *function, Status status, const char *reason) {
    const char *name = status == INVALID_PLAN   ? "CUFFT_INVALID_PLAN"
                       : status == INVALID_TYPE ? "CUFFT_INVALID_TYPE"
                       : status == INVALID_SIZE ? "CUFFT_INVALID_SIZE"
                                                : "CUFFT_INVALID_VALUE";
    return mistake(function, status, name, reason);
}

static int create(const char *function, int *handle) {
    if (!handle) {
        return fail(function, INVALID_VALUE, "`plan` is a null pointer");
    }
    Plan *plan = static_cast<Plan *>(calloc(1, sizeof(Plan)));
    pthread_mutex_lock(&plans_lock);
    Plan **longer = plan ? static_cast<Plan **>(realloc(plans, (plan_count + 1) * sizeof *plans)) : nullptr;
    if (longer) {
        plan->is_live = true;
        plans = longer;
        plans[plan_count] = plan;
        *handle = ++plan_count;
    }
    pthread_mutex_unlock(&plans_lock);
    return longer ? SUCCESS : ALLOC_FAILED;
}

// Reports a handle that has no plan.
static Plan *find(const char *function, int handle) {
    pthread_mutex_lock(&plans_lock);
    Plan *plan = handle >= 1 && handle <= plan_count ? plans[handle - 1] : nullptr;
    pthread_mutex_unlock(&plans_lock);
    if (plan && plan->is_live) {
        return plan;
    }
    fail(function, INVALID_PLAN, "there is no such plan, or it has been destroyed");
    return nullptr;
}

static bool is_complex(int type) {
    return type == CUDA_C_16F || type == CUDA_C_16BF || type == CUDA_C_32F || type == CUDA_C_64F;
}

// By `cufftType`.
static Types types_of(int type) {
    switch (type) {
        case 0x29:
            return {CUDA_C_32F, CUDA_C_32F};
        case 0x2a:
            return {CUDA_R_32F, CUDA_C_32F};
        case 0x2c:
            return {CUDA_C_32F, CUDA_R_32F};
        case 0x69:
            return {CUDA_C_64F, CUDA_C_64F};
        case 0x6a:
            return {CUDA_R_64F, CUDA_C_64F};
        case 0x6c:
            return {CUDA_C_64F, CUDA_R_64F};
        default:
            return {-1, -1};
    }
}

// The arguments of the most general way to make a plan.
template <class Int>
struct Request {
    int rank;
    const Int *sizes, *in_embedding;
    Int in_stride, in_distance;
    const Int *out_embedding;
    Int out_stride, out_distance;
    Types types;
    Int batch;
};

static Request<int> plain(int rank, const int *sizes, int type, int batch) {
    return {rank, sizes, nullptr, 1, 0, nullptr, 1, 0, types_of(type), batch};
}

template <class Int>
static int check(const char *function, const Request<Int> &request, Shape *shape) {
    if (request.rank < 1 || request.rank > RANK || !request.sizes) {
        return fail(function, INVALID_VALUE, "a transform has the sizes of one, two or three dimensions");
    }
    const Types types = request.types;
    if (!bytes_of_type(types.in) || !bytes_of_type(types.out) || !(is_complex(types.in) || is_complex(types.out))) {
        return fail(function, INVALID_TYPE, "there is no transform of that type");
    }
    const bool is_embedded = request.in_embedding && request.out_embedding;
    *shape = {{1, 1, 1},
              request.batch,
              types,
              {is_embedded, request.in_stride, request.in_distance, {1, 1, 1}},
              {is_embedded, request.out_stride, request.out_distance, {1, 1, 1}}};
    bool is_positive = request.batch > 0;
    for (int given = 0; given < request.rank; given++) {
        const int at = RANK - request.rank + given;
        shape->sizes[at] = request.sizes[given];
        is_positive &= request.sizes[given] > 0;
        if (is_embedded) {
            shape->in.embedding[at] = request.in_embedding[given];
            shape->out.embedding[at] = request.out_embedding[given];
        }
    }
    return is_positive ? SUCCESS : fail(function, INVALID_SIZE, "each size, and the batch, must be at least 1");
}

// The host needs no work area on the device.
template <class Int>
static int estimate(const char *function, const Request<Int> &request, size_t *work_bytes) {
    Shape shape;
    if (work_bytes) {
        *work_bytes = 0;
    }
    return check(function, request, &shape);
}

template <class Int>
static int make(const char *function, int handle, const Request<Int> &request, size_t *work_bytes) {
    Plan *plan = find(function, handle);
    if (!plan) {
        return INVALID_PLAN;
    }
    if (work_bytes) {
        *work_bytes = 0;
    }
    const int status = check(function, request, &plan->shape);
    plan->is_made = status == SUCCESS;
    return status;
}

static int create_and_make(const char *function, int *handle, const Request<int> &request) {
    const int status = create(function, handle);
    return status ? status : make(function, *handle, request, nullptr);
}

static void add_layout(Message &message, const void *address, int type, const Layout &layout) {
    message.add_address(address);
    message.add_word(type);
    message.add_word(layout.is_embedded);
    message.add_word(layout.stride);
    message.add_word(layout.distance);
    for (long long size : layout.embedding) {
        message.add_word(size);
    }
}

// `type` is the `cufftType` that the call is for, or 0 for any.
static int execute(const char *function, int handle, int type, const void *in, void *out, int direction) {
    const Plan *plan = find(function, handle);
    if (!plan) {
        return INVALID_PLAN;
    }
    if (!plan->is_made) {
        return fail(function, INVALID_PLAN, "the plan has been created, but not made");
    }
    const Shape &shape = plan->shape;
    if (type && (types_of(type).in != shape.types.in || types_of(type).out != shape.types.out)) {
        return fail(function, INVALID_VALUE, "the plan was made for another type of transform");
    }
    if (!is_complex(shape.types.in) || !is_complex(shape.types.out)) {
        direction = is_complex(shape.types.out) ? FORWARD : INVERSE;
    }
    if (direction != FORWARD && direction != INVERSE) {
        return fail(function, INVALID_VALUE, "the direction is neither CUFFT_FORWARD nor CUFFT_INVERSE");
    }
    Message message(function, Message::FFT);
    for (long long size : shape.sizes) {
        message.add_word(size);
    }
    message.add_word(shape.batch);
    message.add_word(direction == INVERSE);
    add_layout(message, in, shape.types.in, shape.in);
    add_layout(message, out, shape.types.out, shape.out);
    const cudaError_t error = message.send(plan->stream);
    if (error == cudaErrorNotSupported) {
        return NOT_SUPPORTED;
    }
    return error ? EXEC_FAILED : SUCCESS;
}

}  // namespace cufft

// The four calls that take one form of request.
#define PLANNING(form, sizes, request, ...)                                         \
    STAND_IN(int, cufftPlan##form)(int *plan, __VA_ARGS__) {                        \
        sizes;                                                                      \
        return cufft::create_and_make(THIS_CALL, plan, request);                    \
    }                                                                               \
    STAND_IN(int, cufftMakePlan##form)(int plan, __VA_ARGS__, size_t *work_bytes) { \
        sizes;                                                                      \
        return cufft::make(THIS_CALL, plan, request, work_bytes);                   \
    }                                                                               \
    STAND_IN(int, cufftEstimate##form)(__VA_ARGS__, size_t *work_bytes) {           \
        sizes;                                                                      \
        return cufft::estimate(THIS_CALL, request, work_bytes);                     \
    }                                                                               \
    STAND_IN(int, cufftGetSize##form)(int, __VA_ARGS__, size_t *work_bytes) {       \
        sizes;                                                                      \
        return cufft::estimate(THIS_CALL, request, work_bytes);                     \
    }
#define SIZES(...) const int n[] = {__VA_ARGS__}
#define MANY(Int, ...) \
    (cufft::Request<Int>{rank, n, inembed, istride, idist, onembed, ostride, odist, __VA_ARGS__, batch})
#define MANY_PARAMETERS(Int) \
    int rank, Int *n, Int *inembed, Int istride, Int idist, Int *onembed, Int ostride, Int odist, int type, Int batch
#define TYPED_PARAMETERS                                                                                        \
    int rank, long long *n, long long *inembed, long long istride, long long idist, int in, long long *onembed, \
        long long ostride, long long odist, int out, long long batch, size_t *work_bytes, int

PLANNING(1d, SIZES(nx), cufft::plain(1, n, type, batch), int nx, int type, int batch)
PLANNING(2d, SIZES(nx, ny), cufft::plain(2, n, type, 1), int nx, int ny, int type)
PLANNING(3d, SIZES(nx, ny, nz), cufft::plain(3, n, type, 1), int nx, int ny, int nz, int type)
PLANNING(Many, , MANY(int, cufft::types_of(type)), MANY_PARAMETERS(int))

STAND_IN(int, cufftMakePlanMany64)(int plan, MANY_PARAMETERS(long long), size_t *work_bytes) {
    return cufft::make(THIS_CALL, plan, MANY(long long, cufft::types_of(type)), work_bytes);
}

STAND_IN(int, cufftGetSizeMany64)(int, MANY_PARAMETERS(long long), size_t *work_bytes) {
    return cufft::estimate(THIS_CALL, MANY(long long, cufft::types_of(type)), work_bytes);
}

STAND_IN(int, cufftXtMakePlanMany)(int plan, TYPED_PARAMETERS) {
    return cufft::make(THIS_CALL, plan, MANY(long long, {in, out}), work_bytes);
}

STAND_IN(int, cufftXtGetSizeMany)(int, TYPED_PARAMETERS) {
    return cufft::estimate(THIS_CALL, MANY(long long, {in, out}), work_bytes);
}

STAND_IN(int, cufftCreate)(int *plan) { return cufft::create(THIS_CALL, plan); }

STAND_IN(int, cufftDestroy)(int handle) {
    cufft::Plan *plan = cufft::find(THIS_CALL, handle);
    if (!plan) {
        return cufft::INVALID_PLAN;
    }
    plan->is_live = false;
    return cufft::SUCCESS;
}

STAND_IN(int, cufftSetStream)(int handle, cudaStream_t stream) {
    cufft::Plan *plan = cufft::find(THIS_CALL, handle);
    if (!plan) {
        return cufft::INVALID_PLAN;
    }
    plan->stream = stream;
    return cufft::SUCCESS;
}

STAND_IN(int, cufftGetSize)(int plan, size_t *work_bytes) {
    if (work_bytes) {
        *work_bytes = 0;
    }
    return cufft::find(THIS_CALL, plan) ? cufft::SUCCESS : cufft::INVALID_PLAN;
}

STAND_IN(int, cufftSetWorkArea)(int plan, void *) {
    return cufft::find(THIS_CALL, plan) ? cufft::SUCCESS : cufft::INVALID_PLAN;
}

STAND_IN(int, cufftSetAutoAllocation)(int plan, int) {
    return cufft::find(THIS_CALL, plan) ? cufft::SUCCESS : cufft::INVALID_PLAN;
}

#define WITH_DIRECTION(name, type)                                            \
    STAND_IN(int, name)(int plan, const void *in, void *out, int direction) { \
        return cufft::execute(THIS_CALL, plan, type, in, out, direction);     \
    }
#define ONE_WAY(name, type)                                       \
    STAND_IN(int, name)(int plan, const void *in, void *out) {    \
        return cufft::execute(THIS_CALL, plan, type, in, out, 0); \
    }

WITH_DIRECTION(cufftXtExec, 0)
WITH_DIRECTION(cufftExecC2C, 0x29)
WITH_DIRECTION(cufftExecZ2Z, 0x69)
ONE_WAY(cufftExecR2C, 0x2a)
ONE_WAY(cufftExecC2R, 0x2c)
ONE_WAY(cufftExecD2Z, 0x6a)
ONE_WAY(cufftExecZ2D, 0x6c)

STAND_IN(int, cufftGetVersion)(int *version) {
    if (!version) {
        return cufft::fail(THIS_CALL, cufft::INVALID_VALUE, "`version` is a null pointer");
    }
    *version = cufft::MAJOR * 1000 + cufft::MINOR * 100;
    return cufft::SUCCESS;
}

STAND_IN(int, cufftGetProperty)(int type, int *value) {
    return version_property(type, cufft::MAJOR, cufft::MINOR, value) ? cufft::SUCCESS : cufft::INVALID_TYPE;
}
