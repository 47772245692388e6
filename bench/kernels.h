// The benchmark's kernels, in the language that CUDA C++ and OpenCL C have in common.
#define TILE 16
#define WIDE_TILE 32
#define ROWS 8
#define THREADS 256

KERNEL void product(GLOBAL float *c, GLOBAL const float *a, GLOBAL const float *b, int n) {
    SHARED float left[TILE][TILE], right[TILE][TILE];
    const int x = THREAD(x), y = THREAD(y), column = BLOCK(x) * TILE + x, row = BLOCK(y) * TILE + y;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        BARRIER;
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        BARRIER;
    }
    c[row * n + column] = sum;
}

KERNEL void transpose(GLOBAL float *out, GLOBAL const float *in, GLOBAL const float *unused, int n) {
    SHARED float tile[WIDE_TILE][WIDE_TILE + 1];
    const int x = THREAD(x), y = THREAD(y), left = BLOCK(x) * WIDE_TILE, top = BLOCK(y) * WIDE_TILE;
    for (int j = 0; j < WIDE_TILE; j += ROWS) tile[y + j][x] = in[(top + y + j) * n + left + x];
    BARRIER;
    for (int j = 0; j < WIDE_TILE; j += ROWS) out[(left + y + j) * n + top + x] = tile[x][y + j];
}

KERNEL void reduction(GLOBAL float *sums, GLOBAL const float *in, GLOBAL const float *unused, int n) {
    SHARED float partial[THREADS];
    const int t = THREAD(x);
    partial[t] = in[BLOCK(x) * THREADS + t];
    BARRIER;
    for (int apart = THREADS / 2; apart > 0; apart /= 2) {
        if (t < apart) partial[t] += partial[t + apart];
        BARRIER;
    }
    if (t == 0) sums[BLOCK(x)] = partial[0];
}
