// Lets any MPI take device buffers, as a CUDA-aware one does: each is replaced by a copy in host memory.
//
// It is built without MPI's headers. Every argument of an MPI function is an integer, a handle or an address, so all
// are passed on as words, whether the library's handles are pointers (Open MPI) or `int` (MPICH).
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace mpi_staging {

using Word = intptr_t;

// The definition that the program would have called without us.
void *next_definition(const char *name);

template <class... T>
int call_library(const char *name, T... arguments) {
    return reinterpret_cast<int (*)(T...)>(next_definition(name))(arguments...);
}

bool is_on_device(Word address);
// The element of an array of handles.
Word handle_at(Word array, int index);
Word extent_of(Word type);
// The size of an MPI_Status.
Word status_bytes();

// Elements of a datatype, so many bytes into a buffer.
struct Part {
    Word offset, count, type;
};

using Parts = std::vector<Part>;

class Buffer {
   public:
    // A message may be shorter than its buffer, and then the rest stays as it is.
    Buffer(Word device, const Parts &read, const Parts &written, bool is_for_message);
    Word host_address() const { return Word(host.data()) - lowest; }
    void fetch() { copy(read_rows, cudaMemcpyDeviceToHost); }
    // `status` is the address of the operation's MPI_Status.
    void deliver(Word status);

   private:
    // Evenly spaced runs of bytes. What lies between them is not MPI's to touch.
    struct Rows {
        Word offset, width, pitch, height;
    };

    static std::vector<Rows> rows_of(const Parts &parts);
    void copy(const std::vector<Rows> &rows, cudaMemcpyKind direction);

    Word device;
    std::vector<Rows> read_rows, written_rows;
    bool is_for_message;
    Word lowest = 0;
    std::vector<char> host;
};

using Buffers = std::vector<std::shared_ptr<Buffer>>;

// Keeps the buffers of an operation that has been started or, if it is persistent, made.
void remember(Word request, Buffers buffers, bool is_persistent);
void start(Word request);
void complete(Word request, Word status);
void forget(Word request);

}  // namespace mpi_staging
