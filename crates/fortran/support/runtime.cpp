// The C side of support.F90 and cudafor.F90.
#include "pinned.h"
#include "twins.h"

#include <algorithm>
#include <complex>
#include <deque>
#include <string>

void flush_standard_output();

namespace {

constexpr long long ANY = -INT64_MAX;
// Enough blocks to fill any GPU, and few enough for the host to add up their totals.
constexpr long long MOST_REDUCING_BLOCKS = 1024;

struct Shape { long long size[3]; };

struct Launch {
    Shape grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
    std::vector<std::string> arguments;
    std::vector<long long> trips;
    // Which arguments are reductions, and the size of each one's type.
    std::vector<std::pair<size_t, size_t>> reductions;
};

// A function among a launch's arguments may itself launch.
thread_local std::vector<Launch> pending;
thread_local std::deque<std::string> totals;
// What each module array's descriptor on the device holds.
std::map<long long, std::string> bound_views;

Twins &twins() { return Twins::all(); }
const void *registered(long long key) {
    const auto found = twins().by_key.find(key);
    if (found == twins().by_key.end()) stop("finding a kernel or its data", "its object is older than its module file");
    return found->second;
}
cudaStream_t stream_of(const Data *stream) { return stream ? cudaStream_t(stream->number()) : twins().default_stream; }
// The argument after the count is the direction or, if it has a stream's kind, the stream.
cudaStream_t stream_of(const Data *direction, const Data *stream) {
    return stream_of(stream || !direction || direction->element != 8 ? stream : direction);
}
char *reach(const Data *data) { return twins().true_copy(data->address()); }
template <class T> std::string bytes_of(const T &value) { return {reinterpret_cast<const char *>(&value), sizeof value}; }

std::string view_of(const Data &data, const long long *lower) {
    std::string view = bytes_of(twins().on_device(data.start));
    for (int at = 0; at < data.rank; at++) {
        if (data.axis[at].step % ptrdiff_t(data.element)) stop("passing a section", "its elements are not evenly spaced");
        view += bytes_of(Shape{{lower ? lower[at] : 1, data.axis[at].extent, data.axis[at].step / ptrdiff_t(data.element)}});
    }
    return view;
}

void copy_rows(char *host, size_t width, const Data::Axis *first, const Data::Axis *end, bool to_device) {
    if (end - first > 1) {
        for (ptrdiff_t at = 0; at < end[-1].extent; at++) copy_rows(host + at * end[-1].step, width, first, end - 1, to_device);
        return;
    }
    char *to = host, *from = twins().on_device(host);
    if (to_device) std::swap(to, from);
    const auto direction = to_device ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    require(first == end ? cudaMemcpy(to, from, width, direction)
                         : cudaMemcpy2D(to, first->step, from, first->step, width, first->extent, direction),
            to_device ? "a copy to the device" : "a copy from the device");
}

void copy_section(const Data &data, bool to_device, bool whole) {
    if (!whole && !data.bytes()) return;
    const Twin *twin = twins().find(data.start);
    // An element just past an array's end: CUDA refuses the copy, which reports the line, and the program goes on.
    if (const Twin *before = twin || data.rank ? nullptr : twins().find(data.start - 1)) {
        char *to = data.start, *from = before->device + before->bytes;
        if (to_device) std::swap(to, from);
        cudaMemcpy(to, from, data.element, to_device ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost);
        cudaGetLastError();
        return;
    }
    if (!twin) stop("a copy", "its device data is not allocated, or a subscript is out of bounds");
    if (twin->flags & MANAGED) return;
    if (const auto stream = twin->stream ? twin->stream : twins().default_stream) cudaStreamSynchronize(stream);
    if (whole) return copy_rows(twin->host, twin->bytes, nullptr, nullptr, to_device);
    char *start = data.start;
    size_t width = data.element;
    std::vector<Data::Axis> axes;
    for (int at = 0; at < data.rank; at++) {
        Data::Axis axis = data.axis[at];
        if (axis.step < 0) start += axis.step * (axis.extent - 1), axis.step = -axis.step;
        if (axes.empty() && size_t(axis.step) == width) width *= axis.extent;
        else if (axis.extent > 1) axes.push_back(axis);
    }
    copy_rows(start, width, axes.data(), axes.data() + axes.size(), to_device);
}

void choose_sizes(Launch &launch, const void *kernel) {
    const size_t loops = launch.trips.size();
    long long *grid = launch.grid.size, *block = launch.block.size, blocks = 1;
    for (size_t at = 0; at < 3; at++) {
        if (block[at] == ANY) block[at] = at == 0 ? (loops > 1 ? 32 : 128) : at == 1 && loops > 1 ? 4 : 1;
        if (grid[at] == ANY && at < loops) {
            const long long most = !launch.reductions.empty() ? MOST_REDUCING_BLOCKS / blocks : at ? UINT16_MAX : INT32_MAX;
            grid[at] = std::clamp((launch.trips[at] - 1) / std::max(block[at], 1ll) + 1, 1ll, std::max(most, 1ll));
        }
        // A dimension without a loop would only repeat the work.
        if (loops && at >= loops) grid[at] = block[at] = 1;
        if (grid[at] == ANY && at) grid[at] = 1;
        blocks *= std::max(grid[at], 1ll);
    }
    if (grid[0] == ANY) {
        int resident = 0, multiprocessors = 0;
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, block[0] * block[1] * block[2], launch.shared_bytes);
        cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
        grid[0] = resident * multiprocessors;
    }
}

enum Operation { SUM, PRODUCT, MAX, MIN, BIT_AND, BIT_OR, BIT_XOR, AND, OR };

template <class T> void combine(char *total, const std::string &parts, int operation) {
    T &a = *reinterpret_cast<T *>(total);
    for (size_t at = 0; at < parts.size(); at += sizeof(T)) {
        T b;
        std::memcpy(&b, &parts[at], sizeof b);
        if (operation == SUM) a += b;
        if (operation == PRODUCT) a *= b;
        if constexpr (std::is_arithmetic_v<T>) a = operation == MAX ? std::max(a, b) : operation == MIN ? std::min(a, b) : a;
        if constexpr (std::is_integral_v<T>) {
            if (operation == BIT_AND || operation == AND) a &= b;
            if (operation == BIT_OR || operation == OR) a |= b;
            if (operation == BIT_XOR) a ^= b;
        }
    }
}

}  // namespace

extern "C" {

// The program is linked with --wrap, so a twin goes with its variable, however that is deallocated.
void __real_free(void *), *__real_realloc(void *, size_t);
void __wrap_free(void *host) {
    twins().forget(host);
    if (!free_if_pinned(host)) __real_free(host);
}

void *__wrap_realloc(void *host, size_t bytes) {
    twins().forget(host);
    void *pinned = reallocate_if_pinned(host, bytes);
    return pinned ? pinned : __real_realloc(host, bytes);
}

void wsf_register(long long key, const void *address) { twins().by_key[key] = address; }
void wsf_register_binder(void (*binder)()) { twins().add_binder(binder); }

void wsf_attach(const Data *data, int flags, long long symbol) {
    Twin twin{data->start, nullptr, data->bytes(), flags, symbol >= 0};
    const Twin *old = twins().find(twin.host);
    if (!twin.bytes || (old && old->host == twin.host && old->bytes == twin.bytes)) return;
    if (old) twins().forget(old->host);
    void **device = reinterpret_cast<void **>(&twin.device);
    require(twin.is_borrowed  ? cudaGetSymbolAddress(device, registered(symbol))
            : flags & MANAGED ? cudaMallocManaged(device, twin.bytes, cudaMemAttachGlobal)
                              : cudaMalloc(device, twin.bytes),
            "allocating device memory");
    twins().add(twin);
    if (flags & HAS_VALUE) copy_section(*data, true, true);
}

void wsf_bind_view(const Data *data, const long long *lower, long long symbol) {
    const std::string view = view_of(*data, lower);
    if (view == bound_views[symbol]) return;
    bound_views[symbol] = view;
    cudaMemcpyToSymbol(registered(symbol), view.data(), view.size(), 0, cudaMemcpyHostToDevice);
}

void wsf_unbind_view(long long symbol) {
    const auto bound = bound_views.find(symbol);
    if (bound == bound_views.end()) return;
    const std::string empty(bound->second.size(), '\0');
    bound_views.erase(bound);
    cudaMemcpyToSymbol(registered(symbol), empty.data(), empty.size(), 0, cudaMemcpyHostToDevice);
}

void wsf_copy_in(const Data *data) {
    if (!data->bytes() || twins().find(data->start)) return;
    if (data->has_gaps()) stop("an OpenACC loop", "warpsight can't copy a host array with gaps to the device");
    wsf_attach(data, HAS_VALUE, -1);
    twins().find(data->start)->is_temporary = true;
}

void wsf_copy_out(const Data *data) {
    const Twin *twin = twins().find(data->start);
    if (!twin || !twin->is_temporary) return;
    std::string copy(twin->bytes, '\0');
    require(cudaMemcpy(copy.data(), twin->device, copy.size(), cudaMemcpyDeviceToHost), "an OpenACC loop");
    // An array that the loop only reads may be a constant.
    if (std::memcmp(twin->host, copy.data(), copy.size())) copy.copy(twin->host, copy.size());
    twins().forget(twin->host);
}

// The variable whose twin is at this device address. Memory that C allocated gets one.
void *wsf_mirror(const Data *data) {
    if (!data->start || !data->bytes() || twins().find(data->start)) return data->start;
    for (const auto &[host, twin] : twins().by_host) {
        const size_t needed = twin.is_borrowed ? data->bytes() : 1;
        if (data->start >= twin.device && data->start + needed <= twin.device + twin.bytes)
            return host + (data->start - twin.device);
    }
    char *host = static_cast<char *>(std::calloc(data->bytes(), 1));
    if (!host) stop("c_f_pointer", "there is not enough host memory for a copy of the device array");
    twins().add({host, data->start, data->bytes(), 0, true});
    return host;
}

void wsf_wait(const Data *stream) { cudaStreamSynchronize(stream_of(stream)); }
void wsf_fetch(const Data *data) { copy_section(*data, false, false); }
void wsf_send(const Data *data) { copy_section(*data, true, false); }
void wsf_fetch_whole(const Data *data) { copy_section(*data, false, true); }
void wsf_send_whole(const Data *data) { copy_section(*data, true, true); }
long long wsf_long(const Data *number) { return number->number(); }
const void *wsf_kernel(long long key) { return registered(key); }
void *wsf_location(const Data *data) { return twins().true_copy(data->start); }

void wsf_configure(const Shape *grid, const Shape *block, long long bytes, long long stream) {
    pending.push_back({*grid, *block, size_t(bytes), stream == ANY ? twins().default_stream : cudaStream_t(stream)});
}

void wsf_pass_value(const Data *data) { pending.back().arguments.emplace_back(data->start, data->element); }
void wsf_pass_address(const Data *data) {
    pending.back().arguments.push_back(bytes_of(data ? twins().on_device(data->start) : nullptr));
}

void wsf_pass_view(const Data *data, const long long *lower) {
    pending.back().arguments.push_back(data ? view_of(*data, lower) : std::string(sizeof(Data), '\0'));
}

// As ws::Optional, whose padding is less than its value.
void wsf_pass_optional(const Data *data, int bytes) {
    std::string optional(2 * bytes, '\0');
    if (data) {
        optional.replace(0, bytes, data->start, bytes);
        optional[bytes] = true;
    }
    pending.back().arguments.push_back(optional);
}

void wsf_pass_totals(const Data *total) {
    pending.back().reductions.emplace_back(pending.back().arguments.size(), total->element);
    pending.back().arguments.emplace_back();
}

void wsf_pass_loop(long long first, long long last, long long step) {
    if (!step) stop("a kernel loop", "its step is 0");
    pending.back().trips.push_back(std::max((last - first + step) / step, 0ll));
    pending.back().arguments.push_back(bytes_of(Shape{{first, step, pending.back().trips.back()}}));
}

void wsf_launch(long long key, int cooperative) {
    if (pending.empty()) stop("a call of a kernel", "it has no <<<grid, block>>>");
    const void *kernel = registered(key);
    // What the kernel prints must come after what the host has printed.
    flush_standard_output();
    twins().take_back();
    Launch launch = std::move(pending.back());
    pending.pop_back();
    choose_sizes(launch, kernel);
    const auto sizes = [](const Shape &shape) { return dim3(shape.size[0], shape.size[1], shape.size[2]); };
    const dim3 grid = sizes(launch.grid), block = sizes(launch.block);
    const size_t blocks = size_t(grid.x) * grid.y * grid.z;
    std::vector<void *> parts, arguments;
    for (const auto &[argument, bytes] : launch.reductions) {
        require(cudaMalloc(&parts.emplace_back(), blocks * bytes), "allocating device memory");
        launch.arguments[argument] = bytes_of(parts.back());
        launch.shared_bytes = std::max(launch.shared_bytes, bytes * block.x * block.y * block.z);
    }
    // A kernel that was compiled apart has one more parameter, which is empty.
    launch.arguments.emplace_back(1, '\0');
    for (std::string &argument : launch.arguments) arguments.push_back(argument.data());
    twins().bind_modules();
    twins().copy_managed(true);
    const auto start = cooperative ? cudaLaunchCooperativeKernel : cudaLaunchKernel;
    const cudaError_t status = start(kernel, grid, block, arguments.data(), launch.shared_bytes, launch.stream);
    if (!launch.trips.empty()) require(status, "a kernel loop");
    const auto is_managed = [](const auto &entry) { return entry.second.flags & MANAGED; };
    if (!parts.empty() || std::any_of(twins().by_host.begin(), twins().by_host.end(), is_managed)) cudaStreamSynchronize(launch.stream);
    twins().copy_managed(false);
    for (size_t at = 0; at < parts.size(); at++) {
        std::string &copy = totals.emplace_back(blocks * launch.reductions[at].second, '\0');
        require(cudaMemcpy(copy.data(), parts[at], copy.size(), cudaMemcpyDeviceToHost), "a kernel loop");
        cudaFree(parts[at]);
    }
}

void wsf_collect(const Data *total, int operation, int real_parts) {
    const bool is_remote = twins().find(total->start);
    const size_t bytes = total->element;
    if (is_remote) wsf_fetch(total);
    const auto add = real_parts == 2   ? (bytes == 8 ? combine<std::complex<float>> : combine<std::complex<double>>)
                     : real_parts == 1 ? (bytes == 4 ? combine<float> : combine<double>)
                     : bytes > 2       ? (bytes == 4 ? combine<int32_t> : combine<int64_t>)
                                       : (bytes == 1 ? combine<int8_t> : combine<int16_t>);
    add(total->start, totals.front(), operation);
    totals.pop_front();
    if (is_remote) wsf_send(total);
}

int wsf_allocate(void **address, const Data *bytes) { return cudaMalloc(address, bytes->number()); }
int wsf_allocate_pinned(void **address, const Data *bytes) { return cudaMallocHost(address, bytes->number()); }
int wsf_allocate_host(void **address, const Data *bytes, int flags) { return cudaHostAlloc(address, bytes->number(), flags); }
int wsf_set_device(int device) {
    int previous = 0;
    cudaGetDevice(&previous);
    const cudaError_t status = cudaSetDevice(device);
    if (status == cudaSuccess && device != previous) {
        twins().change_device(previous, device);
        bound_views.clear();
    }
    return status;
}

int wsf_synchronize() { return cudaDeviceSynchronize(); }
int wsf_set_limit(cudaLimit limit, const Data *bytes) { return cudaDeviceSetLimit(limit, bytes->number()); }
int wsf_stream_synchronize(const Data *stream) { return cudaStreamSynchronize(stream_of(stream)); }
int wsf_stream_query(const Data *stream) { return cudaStreamQuery(stream_of(stream)); }
int wsf_stream_wait(const Data *stream, cudaEvent_t event, int flags) { return cudaStreamWaitEvent(stream_of(stream), event, flags); }
int wsf_event_record(cudaEvent_t event, const Data *stream) { return cudaEventRecord(event, stream_of(stream)); }

// The twins have gone with the device's memory, so they must not be freed again.
int wsf_reset() {
    twins().by_host.clear();
    bound_views.clear();
    forget_pinned();
    return cudaDeviceReset();
}

int wsf_exit_thread() { return wsf_reset(); }

int wsf_stream_destroy(cudaStream_t stream) {
    if (twins().default_stream == stream) twins().default_stream = nullptr;
    for (auto &[host, twin] : twins().by_host)
        if (twin.stream == stream) twin.stream = nullptr;
    return cudaStreamDestroy(stream);
}

int wsf_set_default_stream(const Data *data, const Data *stream) {
    if (!data || !stream) return twins().default_stream = stream_of(data ? data : stream), cudaSuccess;
    Twin *twin = twins().find(data->start);
    return twin ? (twin->stream = stream_of(stream), cudaSuccess) : cudaErrorInvalidValue;
}

cudaStream_t wsf_default_stream(const Data *data) {
    const Twin *twin = data ? twins().find(data->start) : nullptr;
    return twin && twin->stream ? twin->stream : twins().default_stream;
}

int wsf_copy(const Data *to, const Data *from, const Data *count, const Data *) {
    return cudaMemcpy(reach(to), reach(from), count->number() * to->unit(), cudaMemcpyDefault);
}

int wsf_copy_async(const Data *to, const Data *from, const Data *count, const Data *direction, const Data *stream) {
    return cudaMemcpyAsync(reach(to), reach(from), count->number() * to->unit(), cudaMemcpyDefault, stream_of(direction, stream));
}

int wsf_copy_2d(const Data *to, const Data *to_pitch, const Data *from, const Data *from_pitch, const Data *width,
                const Data *height, const Data *) {
    const size_t unit = to->unit();
    return cudaMemcpy2D(reach(to), to_pitch->number() * unit, reach(from), from_pitch->number() * unit,
                        width->number() * unit, height->number(), cudaMemcpyDefault);
}

int wsf_copy_2d_async(const Data *to, const Data *to_pitch, const Data *from, const Data *from_pitch, const Data *width,
                      const Data *height, const Data *direction, const Data *stream) {
    const size_t unit = to->unit();
    return cudaMemcpy2DAsync(reach(to), to_pitch->number() * unit, reach(from), from_pitch->number() * unit,
                             width->number() * unit, height->number(), cudaMemcpyDefault, stream_of(direction, stream));
}

int wsf_copy_to_symbol(const Data *symbol, const Data *from, const Data *count, const Data *offset, const Data *) {
    const size_t unit = symbol->unit(), skipped = offset ? offset->number() * unit : 0;
    return cudaMemcpy(reach(symbol) + skipped, reach(from), count->number() * unit, cudaMemcpyDefault);
}

int wsf_copy_from_symbol(const Data *to, const Data *symbol, const Data *count, const Data *offset, const Data *) {
    const size_t unit = symbol->unit(), skipped = offset ? offset->number() * unit : 0;
    return cudaMemcpy(reach(to), reach(symbol) + skipped, count->number() * unit, cudaMemcpyDefault);
}

// Unlike C's, Fortran's cudaMemset stores whole elements.
int wsf_fill(const Data *to, const Data *value, const Data *count) {
    if (count->number() < 0 || (to->type != Data::C_POINTER && value->element != to->element)) return cudaErrorInvalidValue;
    std::string filling;
    for (long long left = count->number(); left; left--) filling.append(value->start, to->unit());
    return cudaMemcpy(reach(to), filling.data(), filling.size(), cudaMemcpyDefault);
}

int wsf_fill_async(const Data *to, const Data *value, const Data *count, const Data *stream) {
    const cudaError_t status = cudaStreamSynchronize(stream_of(stream));
    return status ? status : wsf_fill(to, value, count);
}

// Where managed data lies changes nothing that is modelled.
int wsf_hint(const Data *data, const Data *, const Data *, const Data *) {
    const Twin *twin = twins().find(data->address());
    return twin && twin->flags & MANAGED ? cudaSuccess : cudaErrorInvalidValue;
}
int wsf_advise(const Data *data, const Data *count, const Data *advice, const Data *device) {
    return wsf_hint(data, count, advice, device);
}

int wsf_occupancy(int *blocks, const void *kernel, const Data *threads, const Data *bytes) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads->number(), bytes->number());
}

struct KernelAttributes {
    size_t bytes[3];
    int numbers[6];
};

int wsf_kernel_attributes(KernelAttributes *ours, const void *kernel) {
    cudaFuncAttributes it{};
    const cudaError_t status = cudaFuncGetAttributes(&it, kernel);
    *ours = {{it.sharedSizeBytes, it.constSizeBytes, it.localSizeBytes},
             {it.maxThreadsPerBlock, it.numRegs, it.ptxVersion, it.binaryVersion, it.maxDynamicSharedSizeBytes, it.preferredShmemCarveout}};
    return status;
}

int wsf_properties(char *ours, int device) {
    cudaDeviceProp theirs;
    if (const cudaError_t status = cudaGetDeviceProperties(&theirs, device)) return status;
    std::string all = theirs.name;
    all.resize(sizeof theirs.name, ' ');
    int number = 0;
#define NUMBER(field) all += bytes_of(theirs.field);
#define SIZE NUMBER
#define TRIPLE NUMBER
#define ATTRIBUTE(field, source) cudaDeviceGetAttribute(&number, source, device), all += bytes_of(number);
#include "properties.h"
    return all.copy(ours, all.size()), cudaSuccess;
}

}  // extern "C"
