// Correct. Products in a stream, in a graph, and repeated between events.
#include <cublas_v2.h>

#include <cstdio>

constexpr int N = 256;

__global__ void fill(float *values, float value) { values[blockIdx.x * N + threadIdx.x] = value; }

float last_of(const float *matrix, cudaStream_t stream) {
    float value;
    cudaMemcpyAsync(&value, matrix + N * N - 1, sizeof value, cudaMemcpyDeviceToHost, stream);
    cudaStreamSynchronize(stream);
    return value;
}

int main() {
    float *a, *b, *c;
    for (float **matrix : {&a, &b, &c}) {
        cudaMalloc(matrix, N * N * sizeof(float));
    }
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cublasHandle_t blas;
    cublasCreate(&blas);
    cublasSetStream(blas, stream);
    const auto multiply = [&](float beta) {
        const float one = 1;
        cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &one, a, N, b, N, &beta, c, N);
    };
    fill<<<N, N, 0, stream>>>(a, 1);
    fill<<<N, N, 0, stream>>>(b, 1);
    multiply(0);

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    multiply(1);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    printf("before the graph %g, ", last_of(c, stream));
    cudaGraphLaunch(executable, stream);
    cudaGraphLaunch(executable, stream);
    printf("after two launches %g, ", last_of(c, stream));

    cudaEvent_t start, end;
    float milliseconds = 0;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    cudaEventRecord(start, stream);
    multiply(0);
    multiply(0);
    cudaEventRecord(end, stream);
    cudaEventSynchronize(end);
    cudaEventElapsedTime(&milliseconds, start, end);
    printf("timed %d, ", milliseconds > 0.004 && milliseconds < 0.1);
    fill<<<N, N, 0, stream>>>(a, 2);
    multiply(0);
    printf("changed input %g\n", last_of(c, stream));
    cublasDestroy(blas);
}
