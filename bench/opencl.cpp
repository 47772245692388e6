// Reads kernels.h from stdin.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <iostream>
#include <iterator>

#include "job.h"

const char *DIALECT = R"(
#define KERNEL __kernel
#define GLOBAL __global
#define SHARED __local
#define AXIS_x 0
#define AXIS_y 1
#define THREAD(axis) get_local_id(AXIS_##axis)
#define BLOCK(axis) get_group_id(AXIS_##axis)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
)";

int main(int, char **words) {
    Job job(words);
    const std::string kernels(std::istreambuf_iterator<char>(std::cin), {});
    const char *sources[] = {DIALECT, kernels.c_str()};
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, nullptr) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr)) return 1;
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
    cl_program program = clCreateProgramWithSource(context, 2, sources, nullptr, nullptr);
    if (clBuildProgram(program, 1, &device, "", nullptr, nullptr)) return 2;
    cl_kernel kernel = clCreateKernel(program, job.kernel.c_str(), nullptr);
    cl_mem buffers[3];
    for (int at = 0; at < 3; at++) {
        buffers[at] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, job.bytes(), job.data.data(), nullptr);
        clSetKernelArg(kernel, at, sizeof(cl_mem), &buffers[at]);
    }
    clSetKernelArg(kernel, 3, sizeof job.n, &job.n);
    const size_t all[] = {job.blocks[0] * job.threads[0], job.blocks[1] * job.threads[1]};
    job.measure([&] { clEnqueueNDRangeKernel(queue, kernel, 2, nullptr, all, job.threads, 0, nullptr, nullptr), clFinish(queue); },
                [&] { clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, 0, job.bytes(), job.data.data(), 0, nullptr, nullptr); });
}
