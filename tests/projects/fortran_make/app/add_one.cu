__global__ void add(double *x) { x[threadIdx.x] += 1; }

extern "C" void add_one(double *x, int count) { add<<<1, count>>>(x); }
