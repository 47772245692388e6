#include "message.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

extern "C" int warpsight_library_call(const char *api, cudaStream_t stream, const void *message, size_t bytes);

namespace {

// The five doubles of a modified rotation.
constexpr size_t MOST_POINTEE_BYTES = 40;

bool is_pinned_or_managed(const void *address) {
    cudaPointerAttributes attributes{};
    cudaPointerGetAttributes(&attributes, address);
    return attributes.type == cudaMemoryTypeHost || attributes.type == cudaMemoryTypeManaged;
}

// Copies what can be read without a crash, and returns its length.
size_t read_carefully(void *to, const void *from, size_t count) {
    const size_t page = sysconf(_SC_PAGESIZE);
    const size_t to_page_end = page - uintptr_t(from) % page;
    const size_t first = count < to_page_end ? count : to_page_end;
    const iovec local = {to, count};
    const iovec remote[] = {{(void *)from, first}, {(char *)from + first, count - first}};
    const ssize_t copied = process_vm_readv(getpid(), &local, 1, remote, 2, 0);
    if (copied >= 0) {
        return copied;
    }
    // A sandbox may forbid that call, and warpsight protects pinned pages that unfinished work uses.
    if (errno == EFAULT && !is_pinned_or_managed(from)) {
        return 0;
    }
    memcpy(to, from, first);
    return first;
}

}  // namespace

Message::Message(const char *function, Kind kind) : function(function) {
    add_text(function);
    add_word(kind);
}

Message::~Message() { free(data); }

void Message::append(const void *bytes, size_t count) {
    if (length + count > capacity) {
        const size_t larger = length + count + 4096;
        char *moved = static_cast<char *>(realloc(data, larger));
        if (!moved) {
            is_whole = false;
            return;
        }
        data = moved;
        capacity = larger;
    }
    memcpy(data + length, bytes, count);
    length += count;
}

void Message::add_word(uint64_t word) { append(&word, sizeof word); }

void Message::add_address(const void *address) { add_word(uintptr_t(address)); }

void Message::add_bytes(const void *bytes, size_t count) {
    add_word(count);
    append(bytes, count);
}

void Message::add_text(const char *text) { add_bytes(text, strlen(text)); }

void Message::add_pointee(const void *address, bool is_on_host) {
    char bytes[MOST_POINTEE_BYTES];
    add_address(address);
    add_bytes(bytes, address && is_on_host ? read_carefully(bytes, address, sizeof bytes) : 0);
}

cudaError_t Message::send(cudaStream_t stream) {
    return is_whole ? cudaError_t(warpsight_library_call(function, stream, data, length)) : cudaErrorMemoryAllocation;
}

int mistake(const char *function, int status, const char *status_name, const char *reason) {
    Message message(function, Message::MISTAKE);
    message.add_text(status_name);
    message.add_text(reason);
    message.send(nullptr);
    return status;
}

int unsupported(const char *function, int status, const char *what) {
    Message message(function, Message::UNSUPPORTED);
    message.add_text(what);
    message.send(nullptr);
    return status;
}

bool version_property(int type, int major, int minor, int *value) {
    const int parts[] = {major, minor, 0};
    if (!value || type < MAJOR_VERSION || type > PATCH_LEVEL) {
        return false;
    }
    *value = parts[type];
    return true;
}

size_t bytes_of_type(int type) {
    switch (type) {
        case CUDA_R_8I:
            return 1;
        case CUDA_R_16F:
        case CUDA_R_16BF:
            return 2;
        case CUDA_R_32F:
        case CUDA_R_32I:
        case CUDA_C_16F:
        case CUDA_C_16BF:
            return 4;
        case CUDA_R_64F:
        case CUDA_C_32F:
            return 8;
        case CUDA_C_64F:
            return 16;
        default:
            return 0;
    }
}
