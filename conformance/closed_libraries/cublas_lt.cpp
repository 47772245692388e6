// cuBLASLt's products: types, layouts, batches, epilogues, pointer modes and scales.
#include "buffer.h"

#include <cublasLt.h>

namespace {

cublasLtHandle_t lt;
constexpr int M = 128, N = 16, K = 32, BATCH = 2, SIZE = M * K * BATCH;

// D = alpha op(A) B + beta C, with A transposed, as the 8-bit types need.
struct Product {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layouts[4];
    Buffer a, b, c, d;
    const void *alpha, *beta;
    float single_scalars[2] = {0.0625, -0.5};
    double double_scalars[2] = {0.0625, -0.5};
    int integer_scalars[2] = {1, 1};
    __half half_scalars[2] = {0.0625, -0.5};

    Product(cudaDataType in, cudaDataType c_type, cudaDataType out, cublasComputeType_t compute = CUBLAS_COMPUTE_32F,
            cudaDataType scale = CUDA_R_32F)
        : a(in, SIZE, 1), b(in, SIZE, 2), c(c_type, SIZE, 3), d(out, SIZE, 4) {
        cublasLtMatmulDescCreate(&operation, compute, scale);
        set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
        cublasLtMatrixLayoutCreate(&layouts[0], in, K, M, K);
        cublasLtMatrixLayoutCreate(&layouts[1], in, K, N, K);
        cublasLtMatrixLayoutCreate(&layouts[2], c_type, M, N, M);
        cublasLtMatrixLayoutCreate(&layouts[3], out, M, N, M);
        use(single_scalars);
        if (scale == CUDA_R_64F) {
            use(double_scalars);
        } else if (scale == CUDA_R_32I) {
            use(integer_scalars);
        } else if (scale == CUDA_R_16F) {
            use(half_scalars);
        }
    }
    explicit Product(cudaDataType type) : Product(type, type, type) {}
    ~Product() {
        cublasLtMatmulDescDestroy(operation);
        for (auto layout : layouts) {
            cublasLtMatrixLayoutDestroy(layout);
        }
    }

    template <class T>
    void use(const T *scalars) {
        alpha = scalars;
        beta = scalars + 1;
    }
    template <class T>
    int set(cublasLtMatmulDescAttributes_t attribute, T value) {
        return cublasLtMatmulDescSetAttribute(operation, attribute, &value, sizeof value);
    }
    template <class T>
    void set(int matrix, cublasLtMatrixLayoutAttribute_t attribute, T value) {
        cublasLtMatrixLayoutSetAttribute(layouts[matrix], attribute, &value, sizeof value);
    }
    void make_batch() {
        for (int matrix = 0; matrix < 4; matrix++) {
            set(matrix, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, BATCH);
            set(matrix, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t(M * K));
        }
    }
    int run(const cublasLtMatmulAlgo_t *algorithm = nullptr) {
        static void *workspace = nullptr;
        const size_t bytes = 4 << 20;
        if (!workspace) {
            cudaMalloc(&workspace, bytes);
        }
        return cublasLtMatmul(lt, operation, alpha, a, layouts[0], b, layouts[1], beta, c, layouts[2], d, layouts[3],
                              algorithm, workspace, bytes, nullptr);
    }
};

void types() {
    struct Types {
        cudaDataType in, c, out;
        cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
        cudaDataType scale = CUDA_R_32F;
    };
    const Types all[] = {
        {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},
        {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F},
        {CUDA_R_16F, CUDA_R_32F, CUDA_R_32F},
        {CUDA_R_16BF, CUDA_R_16BF, CUDA_R_16BF},
        {CUDA_R_16BF, CUDA_R_32F, CUDA_R_32F},
        {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F, CUDA_R_16F},
        {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, CUDA_R_64F},
        {CUDA_R_8I, CUDA_R_32I, CUDA_R_32I, CUBLAS_COMPUTE_32I, CUDA_R_32I},
        {CUDA_R_8I, CUDA_R_8I, CUDA_R_8I, CUBLAS_COMPUTE_32I, CUDA_R_32F},
        {CUDA_R_8I, CUDA_R_32F, CUDA_R_32F},
        {CUDA_R_8F_E4M3, CUDA_R_16BF, CUDA_R_16BF},
        {CUDA_R_8F_E4M3, CUDA_R_32F, CUDA_R_32F},
        {CUDA_R_8F_E4M3, CUDA_R_16F, CUDA_R_8F_E4M3},
        {CUDA_R_8F_E5M2, CUDA_R_16F, CUDA_R_16F},
        {CUDA_R_32F, CUDA_R_16F, CUDA_R_16F},
        {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F},
    };
    for (const Types &types : all) {
        Product product(types.in, types.c, types.out, types.compute, types.scale);
        if (types.in == CUDA_R_8F_E4M3) {
            product.d.coarse_tolerance = 2e-2;
        }
        show(numbered("types", {types.in, types.c, types.out, types.compute}), product.run(), product.d);
    }
}

void epilogues() {
    for (int epilogue : {2, 4, 6, 32, 36, 130, 134, 160, 164, 136, 152, 192, 208, 256, 512}) {
        const bool is_mask = (epilogue & 10) != 0, sums_an_input = epilogue >= 256;
        Product product(CUDA_R_16F);
        Buffer bias(CUDA_R_16F, M * BATCH, 5), auxiliary(is_mask ? CUDA_R_8I : CUDA_R_16F, SIZE, 6);
        product.set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
        if (epilogue & (4 | 16 | 256 | 512)) {
            product.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, (void *)bias);
        }
        if (epilogue & 128) {
            product.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, (void *)auxiliary);
            product.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t(2 * M));
        }
        if (sums_an_input) {
            product.set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_N);
            product.set(CUBLASLT_MATMUL_DESC_TRANSB, CUBLAS_OP_T);
            for (int matrix : {0, 1}) {
                product.set(matrix, CUBLASLT_MATRIX_LAYOUT_ROWS, uint64_t(matrix ? N : M));
                product.set(matrix, CUBLASLT_MATRIX_LAYOUT_COLS, uint64_t(K));
                product.set(matrix, CUBLASLT_MATRIX_LAYOUT_LD, int64_t(matrix ? N : M));
            }
        }
        show(numbered("epilogue", {epilogue}), product.run(), product.d, bias, auxiliary);
    }
    Product product(CUDA_R_32F);
    Buffer bias(CUDA_R_32F, M * BATCH, 5);
    product.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    show("a bias with no pointer", product.run(), product.d);
    product.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, (void *)bias);
    product.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_DEFAULT);
    show("a pointer with no bias", product.run(), product.d);
    product.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU);
    show("a pointer with ReLU and no bias", product.run(), product.d);
    product.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_GELU_BIAS);
    product.set(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, int64_t(M));
    product.make_batch();
    show("a batch with GELU and bias", product.run(), product.d);
}

void pointer_modes() {
    // Of the modes with vectors, Hopper has only the last, and only for integers.
    for (int form : {0, 4, 8, 11}) {
        const int mode = 1 + form % 4;
        Product product = form < 4   ? Product(CUDA_R_16F)
                          : form < 8 ? Product(CUDA_R_32F)
                                     : Product(CUDA_R_8I, CUDA_R_8I, CUDA_R_8I, CUBLAS_COMPUTE_32I);
        Buffer alphas(CUDA_R_32F, M, 5), betas(CUDA_R_32F, M, 6);
        product.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, mode);
        product.alpha = alphas;
        if (mode < 3) {
            product.beta = betas;
        }
        show(numbered("pointer mode", {mode, form / 4}), product.run(), product.d);
    }
}

void scales() {
    for (auto out : {CUDA_R_16BF, CUDA_R_8F_E4M3}) {
        Product product(CUDA_R_8F_E4M3, CUDA_R_16BF, out);
        Buffer a_scale(CUDA_R_32F, 1, 5), b_scale(CUDA_R_32F, 1, 6), d_scale(CUDA_R_32F, 1, 7), most(CUDA_R_32F, 1, 8);
        most.coarse_tolerance = 1e-2;
        product.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, (void *)a_scale);
        product.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, (void *)b_scale);
        if (out == CUDA_R_8F_E4M3) {
            product.set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, (void *)d_scale);
            product.set(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, (void *)most);
        }
        show(numbered("scales", {out}), product.run(), product.d, most);
    }
    Product product(CUDA_R_8F_E4M3, CUDA_R_16BF, CUDA_R_16BF);
    Buffer row_scales(CUDA_R_32F, M, 5), column_scales(CUDA_R_32F, N, 6);
    product.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, (void *)row_scales);
    product.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, (void *)column_scales);
    product.set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    product.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    show("scales by row and column", product.run(), product.d);
}

void layouts() {
    Product product(CUDA_R_32F);
    for (int matrix = 0; matrix < 4; matrix++) {
        product.set(matrix, CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_ROW);
        product.set(matrix, CUBLASLT_MATRIX_LAYOUT_LD, int64_t(matrix ? N + 4 : M));
    }
    show("by rows", product.run(), product.d);
    product.set(1, CUBLASLT_MATRIX_LAYOUT_LD, int64_t(N - 1));
    show("short leading dimension", product.run());
    product.set(1, CUBLASLT_MATRIX_LAYOUT_LD, int64_t(N));
    product.set(1, CUBLASLT_MATRIX_LAYOUT_ROWS, uint64_t(K - 1));
    show("sizes that disagree", product.run());

    for (int single = 0; single < 4; single++) {
        Product uneven(CUDA_R_32F);
        uneven.make_batch();
        uneven.set(single, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1);
        show(numbered("a batch with one single matrix", {single}), uneven.run(), uneven.d);
    }
    for (int leading : {0, 1, K - 1}) {
        Product narrow(CUDA_R_32F);
        narrow.set(1, CUBLASLT_MATRIX_LAYOUT_LD, int64_t(leading));
        for (int matrix = 1; matrix < 4; matrix++) {
            narrow.set(matrix, CUBLASLT_MATRIX_LAYOUT_COLS, uint64_t(1));
        }
        show(numbered("one column with a short leading dimension", {leading}), narrow.run(), narrow.d);
    }
    Product broadcast(CUDA_R_32F);
    broadcast.set(2, CUBLASLT_MATRIX_LAYOUT_LD, int64_t(0));
    show("C with a leading dimension of 0", broadcast.run(), broadcast.d);
    Product mistyped(CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, CUDA_R_16F);
    show("scalars of another type", mistyped.run(), mistyped.d);

    cublasLtMatrixTransformDesc_t transform;
    const cublasOperation_t transposed = CUBLAS_OP_T;
    cublasLtMatrixTransformDescCreate(&transform, CUDA_R_32F);
    cublasLtMatrixTransformDescSetAttribute(transform, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB, &transposed, 4);
    cublasLtMatrixLayoutOpaque_t wide, tall;
    cublasLtMatrixLayoutInit(&wide, CUDA_R_32F, N, M, N);
    cublasLtMatrixLayoutInit(&tall, CUDA_R_32F, M, N, M);
    const int status = cublasLtMatrixTransform(lt, transform, product.alpha, product.a, &tall, product.beta, product.b,
                                               &wide, product.d, product.layouts[3], nullptr);
    show("transform", status, product.d);
    cublasLtMatrixTransformDescDestroy(transform);
}

void descriptors() {
    Product product(CUDA_R_16F);
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t result;
    int found = 0;
    const auto *layouts = product.layouts;
    cublasLtMatmulPreferenceCreate(&preference);
    int status = cublasLtMatmulAlgoGetHeuristic(lt, product.operation, layouts[0], layouts[1], layouts[2], layouts[3],
                                                preference, 1, &result, &found);
    show("heuristic", status, found, result.state);
    show("chosen algorithm", product.run(&result.algo), product.d);
    cublasLtMatmulPreferenceDestroy(preference);
    show("attribute of the wrong size", product.set(CUBLASLT_MATMUL_DESC_TRANSB, int64_t(0)));
    for (int attribute : {0, 1, 2, 3, 6, 7, 8, 10, 12, 15, 17, 21, 22, 25, 26, 31}) {
        size_t bytes = 0;
        int64_t value = 0;
        const auto which = cublasLtMatmulDescAttributes_t(attribute);
        cublasLtMatmulDescGetAttribute(product.operation, which, nullptr, 0, &bytes);
        status = cublasLtMatmulDescGetAttribute(product.operation, which, &value, bytes, &bytes);
        show(numbered("attribute", {attribute}), status, double(bytes), double(value));
    }
    for (int attribute = 0; attribute < 8; attribute++) {
        size_t bytes = 0;
        int64_t value = 0;
        const auto which = cublasLtMatrixLayoutAttribute_t(attribute);
        cublasLtMatrixLayoutGetAttribute(layouts[0], which, nullptr, 0, &bytes);
        status = cublasLtMatrixLayoutGetAttribute(layouts[0], which, &value, bytes, &bytes);
        show(numbered("layout attribute", {attribute}), status, double(bytes), double(value));
    }
}

}  // namespace

int main() {
    show("cublasLtCreate", cublasLtCreate(&lt));
    types();
    epilogues();
    pointer_modes();
    scales();
    layouts();
    descriptors();
    show("cublasLtDestroy", cublasLtDestroy(lt));
}
