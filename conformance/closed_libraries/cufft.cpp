// cuFFT's transforms: each rank, type and direction, in and out of place, with plain and strided layouts.
#include "buffer.h"

#include <cufftXt.h>

namespace {

constexpr int SIZE = 2048;

struct Kind {
    cufftType type;
    cudaDataType in, out;
};

constexpr Kind KINDS[] = {
    {CUFFT_C2C, CUDA_C_32F, CUDA_C_32F}, {CUFFT_R2C, CUDA_R_32F, CUDA_C_32F}, {CUFFT_C2R, CUDA_C_32F, CUDA_R_32F},
    {CUFFT_Z2Z, CUDA_C_64F, CUDA_C_64F}, {CUFFT_D2Z, CUDA_R_64F, CUDA_C_64F}, {CUFFT_Z2D, CUDA_C_64F, CUDA_R_64F},
};

int execute(cufftHandle plan, cufftType type, const Buffer &in, const Buffer &out, int direction = CUFFT_FORWARD) {
    switch (type) {
        case CUFFT_C2C:
            return cufftExecC2C(plan, in, out, direction);
        case CUFFT_R2C:
            return cufftExecR2C(plan, in, out);
        case CUFFT_C2R:
            return cufftExecC2R(plan, in, out);
        case CUFFT_Z2Z:
            return cufftExecZ2Z(plan, in, out, direction);
        case CUFFT_D2Z:
            return cufftExecD2Z(plan, in, out);
        default:
            return cufftExecZ2D(plan, in, out);
    }
}

// Layouts 1 to 3 are plain ones of that rank, 4 is a plain batch of planes, and 5 is strided.
cufftHandle make_plan(int layout, int last, cufftType type, bool is_reversed = false) {
    cufftHandle plan;
    int sizes[] = {3, last}, wide[] = {4, last + 3}, narrow[] = {3, last + 1};
    if (layout == 1) {
        cufftPlan1d(&plan, last, type, 3);
    } else if (layout == 2) {
        cufftPlan2d(&plan, 6, last, type);
    } else if (layout == 3) {
        cufftPlan3d(&plan, 4, 3, last, type);
    } else if (layout == 4) {
        cufftPlanMany(&plan, 2, sizes, nullptr, 5, 7, nullptr, 5, 7, type, 2);
    } else if (is_reversed) {
        cufftPlanMany(&plan, 2, sizes, narrow, 3, 1, wide, 2, 200, type, 2);
    } else {
        cufftPlanMany(&plan, 2, sizes, wide, 2, 200, narrow, 3, 1, type, 2);
    }
    return plan;
}

void transform(Kind kind, int layout, int last, bool in_place) {
    const std::string name = numbered("transform", {kind.type, layout, last, in_place});
    const cufftHandle plan = make_plan(layout, last, kind.type);
    Buffer in(kind.in, SIZE, 1), out(kind.out, SIZE, 2);
    if (is_complex(kind.out)) {
        const Buffer &result = in_place ? in : out;
        show(name, execute(plan, kind.type, in, result, last % 2 ? CUFFT_INVERSE : CUFFT_FORWARD), result);
    } else {
        // Only a real signal's spectrum has a defined inverse, and in place the padding is left undefined.
        const cufftType forward_type = kind.type == CUFFT_C2R ? CUFFT_R2C : CUFFT_D2Z;
        const cufftHandle forward = make_plan(layout, last, forward_type, true);
        Buffer signal(kind.out, SIZE, 3);
        execute(forward, forward_type, signal, in);
        const int status = execute(plan, kind.type, in, in_place ? in : out);
        if (in_place) {
            const size_t part = kind.type == CUFFT_C2R ? 4 : 8, rows[] = {0, 3, 6, 12, 6};
            const size_t pitch = (last / 2 + 1) * 2 * part;
            cudaMemcpy2D(out, pitch, in, pitch, last * part, rows[layout], cudaMemcpyDeviceToDevice);
        }
        show(name, status, out);
        cufftDestroy(forward);
    }
    cufftDestroy(plan);
}

void extended(cudaDataType in_type, cudaDataType out_type) {
    cufftHandle plan;
    long long size = 16;
    size_t bytes;
    Buffer in(in_type, SIZE, 1), out(out_type, SIZE, 2);
    cufftCreate(&plan);
    int status =
        cufftXtMakePlanMany(plan, 1, &size, nullptr, 1, 1, in_type, nullptr, 1, 1, out_type, 4, &bytes, out_type);
    if (status == 0) {
        status = cufftXtExec(plan, in, out, CUFFT_FORWARD);
    }
    show(numbered("cufftXtExec", {in_type, out_type}), status, out);
    cufftDestroy(plan);
}

void mistakes() {
    cufftHandle plan;
    Buffer data(CUDA_C_32F, SIZE, 1);
    int sizes[] = {2, 2, 2, 2};
    show("no size", cufftPlan1d(&plan, 0, CUFFT_C2C, 1));
    show("no batch", cufftPlan1d(&plan, 8, CUFFT_C2C, 0));
    show("bad type", cufftPlan1d(&plan, 8, cufftType(3), 1));
    show("four dimensions", cufftPlanMany(&plan, 4, sizes, nullptr, 1, 1, nullptr, 1, 1, CUFFT_C2C, 1));
    cufftPlan1d(&plan, 8, CUFFT_C2C, 1);
    show("bad direction", cufftExecC2C(plan, data, data, 0));
    show("destroy", cufftDestroy(plan));
    show("destroyed plan", cufftExecC2C(plan, data, data, CUFFT_FORWARD));
    show("destroy again", cufftDestroy(plan));
    cufftCreate(&plan);
    show("plan that is not made", cufftExecC2C(plan, data, data, CUFFT_FORWARD));
    cufftDestroy(plan);
}

}  // namespace

int main() {
    for (const Kind &kind : KINDS) {
        for (int layout = 1; layout <= 5; layout++) {
            for (int last : {8, 13}) {
                transform(kind, layout, last, false);
                if (layout < 5) {
                    transform(kind, layout, last, true);
                }
            }
        }
    }
    extended(CUDA_C_32F, CUDA_C_32F);
    extended(CUDA_R_64F, CUDA_C_64F);
    extended(CUDA_C_16F, CUDA_C_16F);
    extended(CUDA_R_16F, CUDA_C_16F);
    extended(CUDA_C_16BF, CUDA_C_16BF);
    mistakes();
}
