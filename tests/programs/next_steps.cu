// Pairs of a kernel and the same kernel after the step that it is advised to take.
#include <cuda_fp16.h>

constexpr int THREADS = 132 * 1024, ROUNDS = 32, SIDE = 768, DEPTH = 128;

__global__ void sum_before(float *out, const float *in, int rounds) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int k = 0; k < rounds; k++) out[i] += in[k * THREADS + i];  // expect: redundant-access
}

__global__ void sum_after(float *out, const float *in, int rounds) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = out[i];
    for (int k = 0; k < rounds; k++) sum += in[k * THREADS + i];
    out[i] = sum;
}

__global__ void halves_before(half *out, const half *in) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i] + in[i];  // expect: narrow-access
}

__global__ void halves_after(uint4 *out, const uint4 *in) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    uint4 eight = in[i];
    half *values = reinterpret_cast<half *>(&eight);
    for (int k = 0; k < 8; k++) values[k] = values[k] + values[k];
    out[i] = eight;
}

__global__ void product_before(float *c, const float *a, const float *b, int depth) {
    const int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < depth; k++) sum += a[y * depth + k] * b[k * SIDE + x];  // expect: low-reuse
    c[y * SIDE + x] = sum;
}

__global__ void product_after(float *c, const float *a, const float *b, int depth) {
    __shared__ float rows[32][32], columns[32][32];
    const int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    float sum = 0;
    for (int first = 0; first < depth; first += 32) {
        rows[threadIdx.y][threadIdx.x] = a[y * depth + first + threadIdx.x];
        columns[threadIdx.y][threadIdx.x] = b[(first + threadIdx.y) * SIDE + x];
        __syncthreads();
        for (int k = 0; k < 32; k++) sum += rows[threadIdx.y][k] * columns[k][threadIdx.x];  // expect: low-reuse
        __syncthreads();
    }
    c[y * SIDE + x] = sum;
}

__device__ __forceinline__ void churn(unsigned *data, int rounds) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned value = data[i];
    for (int k = 0; k < rounds; k++) value = (value ^ value >> 11) * 2246822519u + k;
    data[i] = value;
}

__global__ void tail_before(unsigned *data, int rounds) { churn(data, rounds); }  // expect: tail-effect

__global__ void tail_after(unsigned *data, int rounds) { churn(data, rounds); }

__device__ __forceinline__ void stir(unsigned *data, int rounds) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned state[48], all = 0;
#pragma unroll
    for (int word = 0; word < 48; word++) state[word] = data[i] * (2 * word + 1);
#pragma unroll 1
    for (int k = 0; k < rounds; k++) {
#pragma unroll
        for (int word = 0; word < 48; word++) state[word] += state[(word + 17) % 48] ^ state[(word + 31) % 48];
    }
#pragma unroll
    for (int word = 0; word < 48; word++) all ^= state[word];
    data[i] = all;
}

__global__ void __launch_bounds__(256, 8) spill_before(unsigned *data, int rounds) {  // expect: local-memory
    stir(data, rounds);
}

__global__ void __launch_bounds__(256) spill_after(unsigned *data, int rounds) { stir(data, rounds); }

__device__ __forceinline__ float element(const float *array, int index) {
    return array[index];  // expect: uncoalesced
}

__global__ void helper_before(float *out, const float *in) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const float first = element(out, i);
    out[i] = first + element(in, 32 * i);  // expect: uncoalesced
}

__global__ void helper_after(float *out, const float *in) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const float first = element(out, i);
    out[i] = first + element(in, i);
}

__global__ void serial_before(float *out, const float *in, int count) {
    __shared__ float tile[1024];
    tile[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
    __syncthreads();
    if (threadIdx.x != 0) return;
    float sum = 0;
    for (int k = 0; k < count; k++) sum += tile[k];  // expect: serial-section
    out[blockIdx.x] = sum;
}

__global__ void serial_after(float *out, const float *in, int count) {
    __shared__ float tile[1024];
    tile[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
    __syncthreads();
    if (threadIdx.x >= 32) return;
    float sum = 0;
    for (int k = threadIdx.x; k < count; k += 32) sum += tile[k];
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

__global__ void copies(float4 *out, const float4 *in) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i];
}

int main() {
    const size_t bytes = 64 << 20;
    float *in, *out;
    cudaMalloc(&in, bytes), cudaMalloc(&out, bytes);
    cudaMemset(in, 0, bytes), cudaMemset(out, 0, bytes);
    sum_before<<<THREADS / 256, 256>>>(out, in, ROUNDS);
    sum_after<<<THREADS / 256, 256>>>(out, in, ROUNDS);
    halves_before<<<32 * THREADS / 256, 256>>>((half *)out, (half *)in);
    halves_after<<<4 * THREADS / 256, 256>>>((uint4 *)out, (uint4 *)in);
    product_before<<<dim3(SIDE / 32, 22), dim3(32, 32)>>>(out, in, in + SIDE * DEPTH, DEPTH);
    product_after<<<dim3(SIDE / 32, 22), dim3(32, 32)>>>(out, in, in + SIDE * DEPTH, DEPTH);
    tail_before<<<136, 1024>>>((unsigned *)out, 400);
    tail_after<<<136 * 16, 64>>>((unsigned *)out, 400);
    spill_before<<<1056, 256>>>((unsigned *)out, 4);
    spill_after<<<1056, 256>>>((unsigned *)out, 4);
    helper_before<<<3 * THREADS / 256, 256>>>(out, in);
    helper_after<<<3 * THREADS / 256, 256>>>(out, in);
    serial_before<<<1056, 1024>>>(out, in, 1024);
    serial_after<<<1056, 1024>>>(out, in, 1024);
    copies<<<bytes / 16 / 256, 256>>>((float4 *)out, (float4 *)in);
    cudaFree(in), cudaFree(out);
}
