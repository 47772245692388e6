#include "mpi_staging.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

namespace mpi_staging {
namespace {

constexpr Word MPICH_COMM_SELF = 0x44000001, MPICH_BYTE = 0x4c00010d;

struct Operation {
    Buffers buffers;
    bool is_persistent;
    bool is_active;
};

struct Operations {
    std::mutex mutex;
    // Operations that were over at once may share one handle.
    std::multimap<Word, Operation> by_request;
};

Operations &operations() {
    static auto *all = new Operations;
    return *all;
}

// Python loads MPI with RTLD_LOCAL, where RTLD_NEXT does not look.
void *in_loaded_mpi(const char *name) {
    std::vector<std::string> libraries;
    const auto collect = [](dl_phdr_info *object, size_t, void *list) {
        if (std::strstr(object->dlpi_name, "libmpi")) {
            static_cast<std::vector<std::string> *>(list)->push_back(object->dlpi_name);
        }
        return 0;
    };
    dl_iterate_phdr(collect, &libraries);
    for (const std::string &library : libraries) {
        void *handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
        if (void *found = handle ? dlsym(handle, name) : nullptr) return found;
    }
    return nullptr;
}

// Open MPI's predefined handles are the addresses of its variables. With another library this is null.
void *open_mpi_handle(const char *name) {
    void *global = dlsym(RTLD_DEFAULT, name);
    return global ? global : in_loaded_mpi(name);
}

void *open_mpi_self() {
    static void *const self = open_mpi_handle("ompi_mpi_comm_self");
    return self;
}

Word bytes_received(Word status) {
    static const Word byte = open_mpi_self() ? Word(open_mpi_handle("ompi_mpi_byte")) : MPICH_BYTE;
    Word bytes = 0;
    call_library("PMPI_Get_elements_x", status, byte, &bytes);
    return bytes;
}

struct Run {
    Word offset, bytes;
};

// The bytes of one element. Unpacking ones over zeros shows where a datatype has holes.
std::vector<Run> runs_of(Word type) {
    int size = 0;
    Word lowest = 0;
    Word span = 0;
    call_library("PMPI_Type_size", type, &size);
    call_library("PMPI_Type_get_true_extent", type, &lowest, &span);
    if (size <= 0) return {};
    if (size == span) return {{lowest, span}};
    const std::vector<char> ones(size, 1);
    std::vector<char> touched(span);
    int position = 0;
    const Word self = open_mpi_self() ? Word(open_mpi_self()) : MPICH_COMM_SELF;
    call_library("PMPI_Unpack", ones.data(), size, &position, Word(touched.data()) - lowest, 1, type, self);
    std::vector<Run> runs;
    for (auto first = touched.begin(); (first = std::find(first, touched.end(), 1)) != touched.end();) {
        const auto end = std::find(first, touched.end(), 0);
        runs.push_back({lowest + (first - touched.begin()), end - first});
        first = end;
    }
    return runs;
}

}  // namespace

void *next_definition(const char *name) {
    void *found = dlsym(RTLD_NEXT, name);
    if (!found) found = in_loaded_mpi(name);
    if (!found) {
        std::fprintf(stderr, "warpsight: the program calls %s, but has loaded no MPI library with it\n", name);
        std::abort();
    }
    return found;
}

bool is_on_device(Word address) {
    // MPI_BOTTOM and MPI_IN_PLACE are small numbers.
    if (address >= -1 && address <= 1) return false;
    cudaPointerAttributes attributes{};
    const cudaError_t status = cudaPointerGetAttributes(&attributes, reinterpret_cast<void *>(address));
    return status == cudaSuccess && attributes.type == cudaMemoryTypeDevice;
}

Word handle_at(Word array, int index) {
    if (open_mpi_self()) return reinterpret_cast<const Word *>(array)[index];
    return reinterpret_cast<const int *>(array)[index];
}

Word extent_of(Word type) {
    Word lower_bound = 0;
    Word extent = 0;
    call_library("PMPI_Type_get_extent", type, &lower_bound, &extent);
    return extent;
}

Word status_bytes() { return open_mpi_self() ? 24 : 20; }

Buffer::Buffer(Word device, const Parts &read, const Parts &written, bool is_for_message)
    : device(device), read_rows(rows_of(read)), written_rows(rows_of(written)), is_for_message(is_for_message) {
    Word highest = 0;
    for (const auto *rows : {&read_rows, &written_rows}) {
        for (const Rows &some : *rows) {
            lowest = std::min(lowest, some.offset);
            highest = std::max(highest, some.offset + (some.height - 1) * some.pitch + some.width);
        }
    }
    host.resize(highest - lowest + 1);
}

std::vector<Buffer::Rows> Buffer::rows_of(const Parts &parts) {
    std::vector<Rows> rows;
    const auto add = [&](Word offset, Word bytes) {
        if (!rows.empty() && rows.back().width == bytes) {
            Rows &last = rows.back();
            if (last.height == 1 && offset - last.offset >= bytes) last.pitch = offset - last.offset;
            if (offset == last.offset + last.height * last.pitch) {
                last.height++;
                return;
            }
        }
        rows.push_back({offset, bytes, bytes, 1});
    };
    for (const Part &part : parts) {
        if (part.count <= 0) continue;
        const std::vector<Run> runs = runs_of(part.type);
        const Word extent = extent_of(part.type);
        if (runs.size() == 1 && runs[0].bytes == extent) {
            add(part.offset + runs[0].offset, part.count * extent);
            continue;
        }
        for (Word element = 0; element < part.count; element++) {
            for (const Run &run : runs) add(part.offset + element * extent + run.offset, run.bytes);
        }
    }
    return rows;
}

void Buffer::deliver(Word status) {
    if (!is_for_message) return copy(written_rows, cudaMemcpyHostToDevice);
    std::vector<Rows> filled;
    Word left = bytes_received(status);
    for (const Rows &some : written_rows) {
        if (left <= 0) break;
        const Word whole = std::min(some.height, left / some.width);
        const Word rest = whole < some.height ? left % some.width : 0;
        if (whole > 0) filled.push_back({some.offset, some.width, some.pitch, whole});
        if (rest > 0) filled.push_back({some.offset + whole * some.pitch, rest, rest, 1});
        left -= whole * some.width + rest;
    }
    copy(filled, cudaMemcpyHostToDevice);
}

// MPI knows no streams, so its copies wait for none of the program's. A kernel that may still be running races with
// them.
void Buffer::copy(const std::vector<Rows> &rows, cudaMemcpyKind kind) {
    if (rows.empty()) return;
    cudaStream_t stream = nullptr;
    if (cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) != cudaSuccess) return;
    for (const Rows &some : rows) {
        void *to = reinterpret_cast<void *>(host_address() + some.offset);
        void *from = reinterpret_cast<void *>(device + some.offset);
        if (kind == cudaMemcpyHostToDevice) std::swap(to, from);
        if (some.height == 1) {
            cudaMemcpyAsync(to, from, some.width, kind, stream);
        } else {
            cudaMemcpy2DAsync(to, some.pitch, from, some.pitch, some.width, some.height, kind, stream);
        }
    }
    cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
}

void remember(Word request, Buffers buffers, bool is_persistent) {
    const std::lock_guard<std::mutex> lock(operations().mutex);
    operations().by_request.insert({request, {std::move(buffers), is_persistent, !is_persistent}});
}

void start(Word request) {
    const std::lock_guard<std::mutex> lock(operations().mutex);
    const auto found = operations().by_request.find(request);
    if (found == operations().by_request.end()) return;
    found->second.is_active = true;
    for (const auto &buffer : found->second.buffers) buffer->fetch();
}

void complete(Word request, Word status) {
    const std::lock_guard<std::mutex> lock(operations().mutex);
    auto [next, end] = operations().by_request.equal_range(request);
    while (next != end) {
        Operation &operation = next->second;
        if (operation.is_active) {
            for (const auto &buffer : operation.buffers) buffer->deliver(status);
        }
        operation.is_active = false;
        next = operation.is_persistent ? std::next(next) : operations().by_request.erase(next);
    }
}

void forget(Word request) {
    const std::lock_guard<std::mutex> lock(operations().mutex);
    const auto found = operations().by_request.find(request);
    if (found == operations().by_request.end()) return;
    // MPI may go on reading a buffer whose request is freed, and never says when it has done.
    static auto *abandoned = new std::vector<Buffers>;
    if (found->second.is_active) abandoned->push_back(found->second.buffers);
    operations().by_request.erase(found);
}

}  // namespace mpi_staging
