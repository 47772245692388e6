// Loops that repeat a launch. The argument names one, and each prints a sum of what it computed.
#include <cstdio>
#include <map>
#include <string>
#include <vector>

constexpr int N = 1024;
constexpr int ROUNDS = 6;

__constant__ int constant_factor;
__device__ int variable_factor;

__global__ void twice(const int* in, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = 2 * in[i];
}

__global__ void accumulate(const int* in, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] += in[i];
}

__global__ void add_up(const int* in, int* out) { atomicAdd(out, in[blockIdx.x * blockDim.x + threadIdx.x]); }

__global__ void by_constant(const int* in, int* out) { out[threadIdx.x] = constant_factor * in[threadIdx.x]; }

__global__ void by_variable(const int* in, int* out) { out[threadIdx.x] = variable_factor * in[threadIdx.x]; }

__global__ void raise_variable() { variable_factor++; }

__global__ void through_pointer(int* const* table, int* out) { out[threadIdx.x] = table[0][threadIdx.x]; }

__global__ void from_texture(cudaTextureObject_t texture, int* out) {
    out[threadIdx.x] = tex1Dfetch<int>(texture, threadIdx.x);
}

__global__ void speak(const int* in) { printf("[%d]", in[1]); }

__global__ void read_clock(int* out) { out[0] = clock() != -1; }

__global__ void take_from_heap(int* out) { out[0] = malloc(1 << 20) != nullptr; }

__global__ void keep_block(int** block) { *block = new int(1); }

__global__ void read_block(int* const* block, int* out) { out[0] = **block; }

__global__ void free_block(int** block) { delete *block; }

__global__ void shift(int* chunk, int first) {
    int i = first + blockIdx.x * blockDim.x + threadIdx.x;
    chunk[i] = chunk[i + 64];
}

int* in;
int* out;
long total;

void add_output() {
    std::vector<int> host(N);
    cudaMemcpy(host.data(), out, N * sizeof(int), cudaMemcpyDeviceToHost);
    for (int value : host) {
        total += value;
    }
}

void set_input(int round) { cudaMemcpy(in + 7, &round, sizeof round, cudaMemcpyHostToDevice); }

template <typename Body>
void repeat(Body body) {
    for (int round = 0; round < ROUNDS; round++) {
        body(round);
        cudaDeviceSynchronize();
        add_output();
    }
}

void with_host_writes(int* shared) {
    for (int i = 0; i < N; i++) {
        shared[i] = i;
    }
    repeat([&](int round) {
        shared[7] = round;
        twice<<<4, 256>>>(shared, out);
    });
}

void same() {
    repeat([](int) { twice<<<4, 256>>>(in, out); });
}

void output_cleared() {
    repeat([](int) {
        cudaMemset(out, 0, N * sizeof(int));
        add_up<<<4, 256>>>(in, out);
    });
}

void output_overwritten() {
    repeat([](int round) {
        cudaMemset(out, round, N * sizeof(int));
        twice<<<4, 256>>>(in, out);
    });
}

void in_place() {
    repeat([](int) { accumulate<<<4, 256>>>(in, out); });
}

void atomics() {
    repeat([](int) { add_up<<<4, 256>>>(in, out); });
}

void input_copied() {
    repeat([](int round) {
        set_input(round);
        twice<<<4, 256>>>(in, out);
    });
}

void ping_pong() {
    repeat([](int) {
        twice<<<4, 256>>>(in, out);
        twice<<<4, 256>>>(out, in);
    });
}

void pinned() {
    int* shared;
    cudaMallocHost(&shared, N * sizeof(int));
    with_host_writes(shared);
}

void managed() {
    int* shared;
    cudaMallocManaged(&shared, N * sizeof(int));
    with_host_writes(shared);
}

void managed_output() {
    int* shared;
    cudaMallocManaged(&shared, N * sizeof(int));
    repeat([&](int round) {
        shared[7] = -round;
        twice<<<4, 256>>>(in, shared);
        cudaDeviceSynchronize();
        total += shared[7];
    });
}

void constants() {
    repeat([](int round) {
        cudaMemcpyToSymbol(constant_factor, &round, sizeof round);
        by_constant<<<1, 256>>>(in, out);
    });
}

void variables() {
    repeat([](int) {
        raise_variable<<<1, 1>>>();
        by_variable<<<1, 256>>>(in, out);
    });
}

void pointers() {
    int** table;
    cudaMalloc(&table, sizeof in);
    cudaMemcpy(table, &in, sizeof in, cudaMemcpyHostToDevice);
    repeat([&](int round) {
        set_input(round);
        through_pointer<<<1, 256>>>(table, out);
    });
}

void textures() {
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypeLinear;
    resource.res.linear = {in, cudaCreateChannelDesc<int>(), N * sizeof(int)};
    cudaTextureDesc description = {};
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &description, nullptr);
    repeat([&](int round) {
        set_input(round);
        from_texture<<<1, 256>>>(texture, out);
    });
}

void printing() {
    repeat([](int) { speak<<<1, 1>>>(in); });
}

void clocks() {
    repeat([](int) { read_clock<<<1, 1>>>(out); });
}

void heap() {
    cudaDeviceSetLimit(cudaLimitMallocHeapSize, 4 << 20);
    repeat([](int) { take_from_heap<<<1, 1>>>(out); });
}

// The same launch, first in order and then beside itself.
void streams() {
    cudaStream_t first, second;
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    repeat([&](int) { twice<<<4, 256, 0, first>>>(in, out); });
    twice<<<4, 256, 0, first>>>(in, out);
    twice<<<4, 256, 0, second>>>(out, in);
}

// The reader is issued first, when nothing could yet write its input.
void late_writer() {
    cudaStream_t first, second;
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    twice<<<4, 256, 0, first>>>(in, out);
    read_clock<<<1, 1, 0, second>>>(in);
}

// The writer's stream does not exist yet when the reader is issued.
void late_stream() {
    cudaStream_t first, second;
    cudaStreamCreate(&first);
    twice<<<4, 256, 0, first>>>(in, out);
    cudaStreamCreate(&second);
    read_clock<<<1, 1, 0, second>>>(in + N / 2);
}

void late_non_blocking_stream() {
    twice<<<4, 256>>>(in, out);
    cudaStream_t second;
    cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    read_clock<<<1, 1, 0, second>>>(in + N / 2);
}

// With few addresses, a new buffer soon gets those of an old one.
void reallocated() {
    for (int round = 0; round < 100; round++) {
        int* fresh;
        cudaMalloc(&fresh, 32 << 20);
        twice<<<4, 256>>>(out, fresh);
        accumulate<<<4, 256>>>(fresh, in);
        cudaFree(fresh);
    }
}

void freed_on_device() {
    int** block;
    cudaMalloc(&block, sizeof(int*));
    keep_block<<<1, 1>>>(block);
    repeat([&](int) { read_block<<<1, 1>>>(block, out); });
    free_block<<<1, 1>>>(block);
    read_block<<<1, 1>>>(block, out);
}

// The pointer lies outside its buffer, as that of an array with a lower bound does.
void biased() { shift<<<4, 64>>>(in - 1000000, 1000000); }

void uninitialised() {
    int* fresh;
    cudaMalloc(&fresh, N * sizeof(int));
    repeat([&](int) { twice<<<4, 256>>>(fresh, out); });
}

void freed() {
    repeat([](int round) {
        if (round == ROUNDS - 1) {
            cudaFree(in);
        }
        twice<<<4, 256>>>(in, out);
    });
}

int main(int, char** argv) {
    std::vector<int> host(N);
    for (int i = 0; i < N; i++) {
        host[i] = i;
    }
    cudaMalloc(&in, N * sizeof(int));
    cudaMalloc(&out, N * sizeof(int));
    cudaMemcpy(in, host.data(), N * sizeof(int), cudaMemcpyHostToDevice);
    cudaMemset(out, 0, N * sizeof(int));
    const std::map<std::string, void (*)()> loops = {
        {"same", same},
        {"output_cleared", output_cleared},
        {"output_overwritten", output_overwritten},
        {"in_place", in_place},
        {"atomics", atomics},
        {"input_copied", input_copied},
        {"ping_pong", ping_pong},
        {"pinned", pinned},
        {"managed", managed},
        {"managed_output", managed_output},
        {"constants", constants},
        {"variables", variables},
        {"pointers", pointers},
        {"textures", textures},
        {"printing", printing},
        {"clocks", clocks},
        {"heap", heap},
        {"streams", streams},
        {"late_writer", late_writer},
        {"late_stream", late_stream},
        {"late_non_blocking_stream", late_non_blocking_stream},
        {"reallocated", reallocated},
        {"freed_on_device", freed_on_device},
        {"biased", biased},
        {"uninitialised", uninitialised},
        {"freed", freed},
    };
    loops.at(argv[1])();
    cudaDeviceSynchronize();
    printf("%ld", total);
}
