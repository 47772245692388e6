#pragma once

// A device buffer that holds 0 to 511.
template <class T>
T *counting() {
    T host[512], *device;
    for (int i = 0; i < 512; i++) host[i] = i;
    cudaMalloc(&device, sizeof host);
    cudaMemcpy(device, host, sizeof host, cudaMemcpyHostToDevice);
    return device;
}
