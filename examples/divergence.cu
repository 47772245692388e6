// There is no `if` here, yet warps split: dividing zero takes the division's slow path.
#include <cstdio>

constexpr int N = 1 << 18;

__global__ void normalize(double *flux, const double *density) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    flux[i] = flux[i] / density[i];
}

int main() {
    double *flux, *density;
    cudaMallocManaged(&flux, N * sizeof(double));
    cudaMallocManaged(&density, N * sizeof(double));
    for (int i = 0; i < N; i++) flux[i] = i % 7, density[i] = 2;
    normalize<<<N / 256, 256>>>(flux, density);
    cudaDeviceSynchronize();
    std::printf("flux[6] = %g\n", flux[6]);
    cudaFree(flux);
    cudaFree(density);
}
