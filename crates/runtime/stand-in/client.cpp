#include "client.h"

#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <mutex>

namespace {

constexpr int DEEPEST_STACK = 24;

std::mutex connection_lock;
int connection = -1, device_file = -1;
uint64_t device_start, device_bytes, program_bias, program_end;
char *device_view;

[[noreturn]] void die(const char *what) {
    std::fprintf(stderr, "warpsight's CUDA runtime: %s (%s)\n", what, errno ? std::strerror(errno) : "warpsight has ended");
    _exit(125);
}

void transfer(char *bytes, size_t count, bool sending) {
    while (count) {
        errno = 0;
        const ssize_t done = sending ? send(connection, bytes, count, MSG_NOSIGNAL) : recv(connection, bytes, count, 0);
        if (done <= 0 && errno != EINTR) die("lost the connection");
        if (done > 0) bytes += done, count -= done;
    }
}

// A message is its length, then fields that each start with their own.
void append(std::string &message, std::string_view field) {
    const uint64_t length = field.size();
    message.append(reinterpret_cast<const char *>(&length), sizeof length).append(field);
}

std::string_view take(std::string_view &message) {
    uint64_t length;
    std::memcpy(&length, message.data(), sizeof length);
    const std::string_view field = message.substr(sizeof length, length);
    message.remove_prefix(sizeof length + length);
    return field;
}

// The return addresses within the program, as its debugging data numbers them.
std::string call_stack() {
    void *frames[DEEPEST_STACK];
    std::string stack;
    for (int at = 0, depth = backtrace(frames, DEEPEST_STACK); at < depth; at++)
        if (const uint64_t address = reinterpret_cast<uint64_t>(frames[at]) - program_bias; address < program_end)
            stack.append(reinterpret_cast<const char *>(&address), sizeof address);
    return stack;
}

Reply exchange(const char *api, const char *operation, std::initializer_list<Word> words, std::string_view data) {
    const std::string stack = call_stack();
    const std::string_view numbers(reinterpret_cast<const char *>(words.begin()), words.size() * sizeof(Word));
    std::string body, message;
    for (std::string_view field : {std::string_view(api), std::string_view(operation), numbers, std::string_view(stack), data})
        append(body, field);
    append(message, body);
    transfer(message.data(), message.size(), true);

    uint64_t length;
    transfer(reinterpret_cast<char *>(&length), sizeof length, false);
    body.resize(length);
    transfer(body.data(), length, false);
    std::string_view rest = body;
    Reply reply{};
    take(rest).copy(reinterpret_cast<char *>(&reply.status), sizeof reply.status);
    take(rest).copy(reinterpret_cast<char *>(reply.values), sizeof reply.values);
    reply.data = take(rest);
    for (FILE *stream : {stdout, stderr})
        if (const std::string_view text = take(rest); !text.empty()) std::fwrite(text.data(), 1, text.size(), stream);
    return reply;
}

int measure_program(dl_phdr_info *program, size_t, void *) {
    program_bias = program->dlpi_addr;
    for (int at = 0; at < program->dlpi_phnum; at++)
        program_end = std::max<uint64_t>(program_end, program->dlpi_phdr[at].p_vaddr + program->dlpi_phdr[at].p_memsz);
    return 1;
}

bool forked;

void connect_to_warpsight() {
    const char *name = std::getenv("WARPSIGHT_SOCKET");
    errno = ENOENT;
    if (!name) die("this program must be started by `warpsight run`");
    sockaddr_un address{AF_UNIX};
    std::strncpy(address.sun_path, name, sizeof address.sun_path - 1);
    connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(connection, reinterpret_cast<sockaddr *>(&address), sizeof address)) die("can't reach warpsight");
    pthread_atfork(nullptr, nullptr, [] { forked = true, close(connection); });
    std::atexit([] { request("exit", "exiting"); });
    dl_iterate_phdr(measure_program, nullptr);

    const Reply hello = exchange("", "hello", {getpid()}, {});
    hello.into(&device_start, &device_bytes);
    device_file = open(hello.data.c_str(), O_RDWR | O_CLOEXEC);
    // Device addresses stay out of the host's reach, so that dereferencing one crashes as it would with a GPU.
    void *wanted = reinterpret_cast<void *>(device_start);
    void *reserved = mmap(wanted, device_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    device_view = static_cast<char *>(mmap(nullptr, device_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, device_file, 0));
    if (reserved != wanted || device_view == MAP_FAILED) die("can't map device memory");
    madvise(device_view, device_bytes, MADV_DONTDUMP);
}

}  // namespace

cudaError_t &last_error() {
    thread_local cudaError_t error = cudaSuccess;
    return error;
}

Reply request(const char *api, const char *operation, std::initializer_list<Word> words, std::string_view data) {
    // As with a GPU, a forked child can't use its parent's context.
    Reply reply{cudaErrorInitializationError};
    if (!forked) {
        const std::lock_guard<std::mutex> lock(connection_lock);
        if (connection < 0) connect_to_warpsight();
        reply = exchange(api, operation, words, data);
    }
    if (reply.status != cudaSuccess) last_error() = reply.status;
    return reply;
}

cudaError_t fail(const char *api, cudaError_t status, const char *reason) { return request(api, "fail", {status}, reason).status; }

int unsupported(const char *what) { return request(what, "unsupported").status; }

bool is_device_address(const void *pointer) { return reinterpret_cast<uint64_t>(pointer) - device_start < device_bytes; }

char *reach(const void *pointer) {
    return is_device_address(pointer) ? device_view + (reinterpret_cast<uint64_t>(pointer) - device_start) : (char *)pointer;
}

void expose(void *start, size_t bytes, bool visible) {
    if (!bytes) return;
    const off_t offset = reinterpret_cast<uint64_t>(start) - device_start;
    void *mapped = visible ? mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, device_file, offset)
                           : mmap(start, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    if (mapped == MAP_FAILED) die("can't map pinned or managed memory");
}
