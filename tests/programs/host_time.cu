// Each way of wasting the host's time, by the name of its advice. Any other name does the same work well.
#include <string>
#include <vector>

__global__ void touch(int *value) { *value = 1; }

__global__ void linger(float *values) {
    float value = threadIdx.x;
    for (int round = 0; round < 20000; round++) value = value * value + 0.5f;
    values[threadIdx.x] = value;
}

int main(int, char **arguments) {
    constexpr size_t BYTES = 4 << 20;
    const std::string waste = arguments[1];
    std::vector<char> pageable(BYTES);
    int *device, *scratch;
    cudaStream_t streams[8];
    cudaMalloc(&device, BYTES);
    for (cudaStream_t &stream : streams) cudaStreamCreate(&stream);
    for (int round = 0; round < 500; round++) {
        if (waste == "allocation-in-loop") {
            cudaMalloc(&scratch, BYTES);  // expect: allocation-in-loop
            cudaFree(scratch);
        }
        if (waste == "wait-in-loop") {
            cudaMemset(device, 0, 4);
            cudaDeviceSynchronize();  // expect: wait-in-loop
        }
        if (waste == "small-copies") cudaMemcpy(device, pageable.data(), 4, cudaMemcpyDefault);  // expect: small-copies
        if (waste == "pageable-copy" && round < 20) {
            cudaMemcpy(device, pageable.data(), BYTES, cudaMemcpyDefault);  // expect: pageable-copy
        }
        if (waste == "short-launches") touch<<<1, 1>>>(device);  // expect: short-launches
    }
    for (int part = 0; part < 8 && waste.find("streams") != std::string::npos; part++) {
        float *values = reinterpret_cast<float *>(device) + 64 * (waste == "dependent-streams" ? 0 : part);
        if (waste == "overlapping-streams") {
            cudaMemsetAsync(values, 0, 4, streams[part]);
        } else {
            cudaMemset(values, 0, 4);  // expect: serial-streams
        }
        linger<<<1, 32, 0, streams[part]>>>(values);
    }
    cudaFree(device);
}
