#include <stddef.h>

int cudaMemcpy(void *to, const void *from, size_t bytes, int direction);

// Fortran calls it with no interface.
void fill_(double *on_device) {
    const double values[] = {1, 2, 3, 4};
    cudaMemcpy(on_device, values, sizeof values, 1);
}
