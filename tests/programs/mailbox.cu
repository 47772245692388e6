// A kernel that posts to a host thread and then makes a NaN. To run it twice would post twice.
#include <atomic>
#include <cstdio>
#include <thread>

__global__ void post(volatile int *box, float *zero) {
    for (int message = 1; message <= 3; message++) {
        *box = message;
        while (*box) {}
    }
    zero[1] = zero[0] / zero[0];
}

int main() {
    volatile int *box;
    float *zero;
    cudaMallocHost((void **)&box, sizeof *box);
    *box = 0;
    cudaMalloc(&zero, 2 * sizeof *zero);
    cudaMemset(zero, 0, 2 * sizeof *zero);
    std::atomic<bool> is_over{false};
    int total = 0;
    std::thread taker([&] {
        while (!is_over) {
            if (const int message = *box) {
                total += message;
                *box = 0;
            }
            std::this_thread::yield();
        }
    });
    post<<<1, 1>>>(box, zero);
    cudaDeviceSynchronize();
    is_over = true;
    taker.join();
    std::printf("%d", total);
}
