// Searches, graphs and tables.
#include <cstdio>
#include <vector>

static unsigned state = 1;
static unsigned next_random() { return (state = state * 1664525u + 1013904223u) >> 8; }

template <class T, class F> static T *filled(size_t count, F value) {
    std::vector<T> host(count);
    for (size_t i = 0; i < count; i++) host[i] = value(i);
    T *device;
    cudaMalloc(&device, count * sizeof(T));
    cudaMemcpy(device, host.data(), count * sizeof(T), cudaMemcpyHostToDevice);
    return device;
}

static void report(const char *name, const void *device, size_t words) {
    std::vector<unsigned> host(words);
    cudaMemcpy(host.data(), device, words * 4, cudaMemcpyDeviceToHost);
    unsigned hash = 2166136261u;
    for (unsigned v : host) hash = (hash ^ v) * 16777619u;
    std::printf("%s %08x\n", name, hash);
}

__global__ void binary_search(int *found, const unsigned *sorted, int size, const unsigned *keys, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int low = 0, high = size;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < keys[i]) low = middle + 1;
        else high = middle;
    }
    found[i] = low;
}

__global__ void relax_edges(unsigned *next, const unsigned *distance, const int *first, const unsigned *targets, int n) {
    int node = blockIdx.x * blockDim.x + threadIdx.x;
    if (node >= n) return;
    for (int edge = first[node]; edge < first[node + 1]; edge++)
        atomicMin(&next[targets[edge] % n], distance[node] + edge % 16);
}

__global__ void shortest_paths_step(unsigned *distance, int n, int via) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    if (x >= n) return;
    unsigned through = distance[y * n + via] + distance[via * n + x];
    if (through < distance[y * n + x]) distance[y * n + x] = through;
}

__global__ void edit_distance(int *out, const unsigned char *text, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, row[33];
    if (i >= n) return;
    const unsigned char *a = text + 64 * i, *b = a + 32;
    int length = 16 + a[0] % 17;
    for (int x = 0; x <= length; x++) row[x] = x;
    for (int y = 1; y <= 20; y++) {
        int diagonal = row[0];
        row[0] = y;
        for (int x = 1; x <= length; x++) {
            int above = row[x];
            row[x] = min(min(above, row[x - 1]) + 1, diagonal + ((a[x - 1] ^ b[y - 1]) % 4 != 0));
            diagonal = above;
        }
    }
    out[i] = row[length];
}

__global__ void crc_32(unsigned *out, const uint4 *messages, int n) {
    __shared__ unsigned table[256];
    unsigned entry = threadIdx.x;
    for (int bit = 0; bit < 8; bit++) entry = entry >> 1 ^ (entry & 1 ? 0xedb88320u : 0);
    table[threadIdx.x] = entry;
    __syncthreads();
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned crc = ~0u;
    for (int part = 0; part < 4; part++) {
        uint4 m = messages[part * n + i];
        for (unsigned word : {m.x, m.y, m.z, m.w}) {
            crc ^= word;
            for (int byte = 0; byte < 4; byte++) crc = crc >> 8 ^ table[crc & 255];
        }
    }
    out[i] = ~crc;
}

__global__ void greatest_divisor(unsigned *out, const unsigned *numbers, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned a = numbers[i], b = numbers[n + i];
    while (b != 0) {
        unsigned rest = a % b;
        a = b, b = rest;
    }
    out[i] = a;
}

int main() {
    auto any = [](size_t) { return next_random(); };
    const int n = 1 << 22, nodes = 150000;
    int edges = 0;
    unsigned *numbers = filled<unsigned>(n, any), *out = filled<unsigned>(n, any);
    unsigned *sorted = filled<unsigned>(1 << 20, [](size_t i) { return 16 * i; });
    int *first = filled<int>(nodes + 1, [&](size_t) { return edges += next_random() % 16; });
    relax_edges<<<586, 256>>>(out, numbers, first, numbers + nodes, nodes);
    report("relax_edges", out, nodes);
    shortest_paths_step<<<dim3(6, 1500), 256>>>(out, 1500, 700);
    report("shortest_paths_step", out, 1500 * 1500);
    binary_search<<<1563, 256>>>((int *)out, sorted, 1 << 20, numbers, 400000);
    report("binary_search", out, 400000);
    edit_distance<<<235, 128>>>((int *)out, (unsigned char *)numbers, 30000);
    report("edit_distance", out, 30000);
    crc_32<<<1000, 256>>>(out, (uint4 *)numbers, 256000);
    report("crc_32", out, 256000);
    greatest_divisor<<<3000, 192>>>(out, numbers, 576000);
    report("greatest_divisor", out, 576000);
    return cudaGetLastError();
}
