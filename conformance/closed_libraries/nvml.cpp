// What NVML says of the first GPU, where that does not depend on the machine or the moment.
#include <cuda_runtime.h>
#include <nvml.h>

#include <cstdio>
#include <cstring>

int main() {
    unsigned count = 0, clock = 0, index = 9;
    nvmlDevice_t device, same;
    std::printf("before nvmlInit: %d\n", nvmlDeviceGetCount(&count));
    std::printf("nvmlInit: %d\n", nvmlInit());
    std::printf("nvmlDeviceGetCount: %d\n", nvmlDeviceGetCount(&count));
    std::printf("a GPU past the last: %d\n", nvmlDeviceGetHandleByIndex(count, &device));
    std::printf("the first of %u: %d\n", count, nvmlDeviceGetHandleByIndex(0, &device));

    char name[NVML_DEVICE_NAME_V2_BUFFER_SIZE], uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0);
    int status = nvmlDeviceGetName(device, name, sizeof name);
    std::printf("the name is CUDA's, %d: %d\n", std::strcmp(name, properties.name) == 0, status);
    std::printf("no room for the name: %d\n", nvmlDeviceGetName(device, name, 3));
    status = nvmlDeviceGetUUID(device, uuid, sizeof uuid);
    std::printf("the UUID starts %.4s and has %zu characters: %d\n", uuid, std::strlen(uuid), status);
    status = nvmlDeviceGetHandleByUUID(uuid, &same);
    std::printf("it finds the GPU, %d: %d\n", same == device, status);
    nvmlPciInfo_t pci;
    nvmlDeviceGetPciInfo(device, &pci);
    status = nvmlDeviceGetHandleByPciBusId(pci.busId, &same);
    std::printf("so does its bus address of %zu characters, %d: %d\n", std::strlen(pci.busId), same == device, status);
    status = nvmlDeviceGetIndex(device, &index);
    std::printf("index %u: %d\n", index, status);
    int major = 0, minor = 0;
    status = nvmlDeviceGetCudaComputeCapability(device, &major, &minor);
    std::printf("capability %d.%d: %d\n", major, minor, status);
    for (auto type : {NVML_CLOCK_GRAPHICS, NVML_CLOCK_SM, NVML_CLOCK_MEM}) {
        status = nvmlDeviceGetMaxClockInfo(device, type, &clock);
        std::printf("clock %d at most %u MHz: %d\n", type, clock, status);
    }
    nvmlMemory_t memory;
    status = nvmlDeviceGetMemoryInfo(device, &memory);
    std::printf("%llu GiB, all free or used, %d: %d\n", memory.total >> 30, memory.free + memory.used == memory.total,
                status);
    unsigned mode = 9, pending = 9;
    status = nvmlDeviceGetMigMode(device, &mode, &pending);
    std::printf("MIG mode %u: %d\n", mode, status);
    std::printf("fan: %d\n", nvmlDeviceGetFanSpeed(device, &clock));
    for (int code : {0, 1, 2, 3, 6, 7, 13, 999}) {
        std::printf("%s: %d\n", nvmlErrorString(nvmlReturn_t(code)), code);
    }
    std::printf("nvmlShutdown: %d\n", nvmlShutdown());
}
