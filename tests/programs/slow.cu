// One performance problem in each kernel.
constexpr int N = 1 << 20, WIDTH = 1024;
#define SIDE 32

__global__ void swapped(float *out, const float *in, int) {
    const int row = blockIdx.x % 32 * 32 + threadIdx.x, column = blockIdx.x / 32 * 8 + threadIdx.y;
    out[row * WIDTH + column] = 1;  // expect: uncoalesced
}

__global__ void strided(float *out, const float *in, int) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < 16; k++) sum += in[i * 16 % N + k];  // expect: uncoalesced
    out[i] = sum;
}

__global__ void gather(float *out, const float *in, int) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i * i * 2654435761u >> 12];  // expect: uncoalesced
}

__global__ void wide_tile(float *out, const float *in, int) {
    __shared__ float tile[12 * SIDE][SIDE];
    for (int row = threadIdx.y; row < 12 * SIDE; row += 8) tile[row][threadIdx.x] = in[row];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 96; k++) sum += tile[threadIdx.x + k % 12 * SIDE][(threadIdx.y + k) % SIDE];  // expect: bank-conflict
    out[blockIdx.x * 256 + threadIdx.y * 32 + threadIdx.x] = sum;
}

__global__ void branch(float *out, const float *in, int rounds) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = in[i];
    if (i & 1)  // expect: divergent-branch
        for (int k = 0; k < rounds; k++) x = x * x + 0.1f;
    else
        for (int k = 0; k < rounds; k++) x = fmaxf(x * 0.9f, 0.2f);
    out[i] = x;
}

__global__ void uneven(float *out, const float *in, int rounds) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = in[i];
#pragma unroll 1
    for (int k = 0; k < (i % 32 ? 2 : rounds); k++)  // expect: divergent-branch
        x = x * x + 0.1f;
    out[i] = x;
}

__global__ void own_array(float *out, const float *in, int rounds) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float bins[32] = {};
    for (int k = 0; k < rounds / 8; k++) bins[(i * 7 + k * k) % 32] += 1;  // expect: local-memory
    out[i] = bins[i % 32];
}

__global__ void one_total(float *out, const float *in, int) {
    atomicAdd(out, in[blockIdx.x * blockDim.x + threadIdx.x]);  // expect: atomic-contention
}

__global__ void divides(float *out, const float *in, int rounds) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const float scale = in[i] + 3;
    float x = 1;
    for (int k = 0; k < rounds / 8; k++) x = (x + 1) / scale;  // expect: slow-math
    out[i] = x;
}

__global__ void few_blocks(float *out, const float *in, int) {  // expect: small-grid
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < N / 4; i += gridDim.x * blockDim.x) out[i] = in[i];
}

__global__ void hoards_shared(float *out, const float *in, int) {  // expect: low-occupancy
    __shared__ float room[12000];
    room[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
    __syncthreads();
    out[blockIdx.x * blockDim.x + threadIdx.x] = room[63 - threadIdx.x];
}

__global__ void doubles_are_fine(double *out) {
    __shared__ double row[256];
    row[threadIdx.x] = threadIdx.x * 0.5;
    __syncthreads();
    out[blockIdx.x * blockDim.x + threadIdx.x] = row[255 - threadIdx.x];
}

int main() {
    float *in, *out;
    cudaMalloc(&in, N * sizeof(float)), cudaMalloc(&out, N * sizeof(double));
    cudaMemset(in, 0, N * sizeof(float)), cudaMemset(out, 0, N * sizeof(double));
    swapped<<<4096, dim3(32, 8)>>>(out, in, 0);
    wide_tile<<<528, dim3(32, 8)>>>(out, in, 0);
    for (auto kernel : {strided, gather, branch, uneven, own_array, one_total, divides}) kernel<<<1056, 256>>>(out, in, 256);
    few_blocks<<<4, 256>>>(out, in, 0);
    hoards_shared<<<8192, 64>>>(out, in, 0);
    doubles_are_fine<<<2048, 256>>>((double *)out);
    cudaFree(in), cudaFree(out);
}
