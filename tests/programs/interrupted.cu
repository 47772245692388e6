// Never ends. It says `ready` and its socket, then stays in a kernel or, with the argument `host`, in host code.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

__global__ void first(int *data) { data[threadIdx.x] = 1; }

// It counts, so that its state never repeats.
__global__ void endless(volatile unsigned long long *count) {
    for (;;) *count = *count + 1;
}

void ignore_signals() {
    for (int number : {SIGINT, SIGTERM, SIGHUP}) std::signal(number, SIG_IGN);
}

void say_ready() {
    std::printf("ready %s\n", std::getenv("WARPSIGHT_SOCKET"));
    std::fflush(stdout);
}

int main(int, char **words) {
    // A daemon, which no signal to the process group reaches.
    if (fork() == 0) {
        setsid();
        if (fork() == 0) sleep(600);
        _exit(0);
    }
    int *data;
    volatile unsigned long long *count;
    cudaMalloc(&data, 128);
    cudaMallocManaged((void **)&count, 8);
    *count = 0;
    first<<<1, 32>>>(data);
    cudaDeviceSynchronize();
    if (std::strcmp(words[1], "host") == 0) {
        ignore_signals();
        say_ready();
        sleep(600);
        return 0;
    }
    std::thread watcher([count] {
        while (*count == 0) usleep(1000);
        say_ready();
    });
    endless<<<1, 1>>>(count);
    watcher.join();
}
