// What the CUDA and the OpenCL host programs share. Both take `KERNEL N REPEATS`, and print the
// shortest time in seconds and a checksum.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

struct Job {
    std::string kernel;
    int n, repeats;
    size_t blocks[2], threads[2];
    std::vector<float> data;

    explicit Job(char **words) : kernel(words[1]), n(std::stoi(words[2])), repeats(std::stoi(words[3])), data(size_t(n) * n) {
        for (size_t i = 0; i < data.size(); i++) data[i] = i * 7 % 5;
        if (kernel == "product") shape(n / 16, n / 16, 16, 16);
        else if (kernel == "transpose") shape(n / 32, n / 32, 32, 8);
        else shape(data.size() / 256, 1, 256, 1);
    }

    void shape(size_t bx, size_t by, size_t tx, size_t ty) { blocks[0] = bx, blocks[1] = by, threads[0] = tx, threads[1] = ty; }
    size_t bytes() const { return data.size() * sizeof(float); }

    template <class Launch, class Fetch> void measure(Launch launch, Fetch fetch) {
        double best = 1e30, checksum = 0;
        for (int repeat = 0; repeat < repeats; repeat++) {
            const auto start = std::chrono::steady_clock::now();
            launch();
            best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
        }
        fetch();
        for (size_t i = 0; i < data.size(); i++) checksum += data[i] * double(i % 11);
        std::printf("%.9f %.0f\n", best, checksum);
    }
};
