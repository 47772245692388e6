#include "client.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>

namespace {

std::recursive_mutex tables_lock;
thread_local int locks_held;

std::mutex connection_lock;
int connection = -1, device_file = -1;
uint64_t device_start, device_bytes;
char *device_view;
const std::string *device_path;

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
std::string_view take(std::string_view &message) {
    uint64_t length;
    std::memcpy(&length, message.data(), sizeof length);
    const std::string_view field = message.substr(sizeof length, length);
    message.remove_prefix(sizeof length + length);
    return field;
}

Reply exchange(const char *api, const char *operation, const std::vector<Word> &words, const CallSite &site, std::string_view data) {
    const std::string_view numbers(reinterpret_cast<const char *>(words.data()), words.size() * sizeof(Word));
    const std::string files = new_site_files();
    std::string body;
    for (std::string_view field : std::initializer_list<std::string_view>{api, operation, numbers, files, site.stack, site.ranges, data})
        body += as_field(field);
    std::string message = as_field(body);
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

bool forked;
std::atomic<bool> any_thread_used_runtime;

// The child has none of its parent's other threads, which may have held locks.
void disconnect_child() {
    forked = true;
    close(connection);
    connection = -1;
    new (&connection_lock) std::mutex;
    forget_site_files();
}

Reply open_connection() {
    const char *name = std::getenv("WARPSIGHT_SOCKET");
    errno = ENOENT;
    if (!name) die("this program must be started by `warpsight run`");
    sockaddr_un address{AF_UNIX};
    std::strncpy(address.sun_path, name, sizeof address.sun_path - 1);
    connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(connection, reinterpret_cast<sockaddr *>(&address), sizeof address)) die("can't reach warpsight");
    rlimit addresses{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &addresses);
    return exchange("", "hello", {getpid(), addresses.rlim_cur}, {}, {});
}

void connect_to_warpsight() {
    const Reply hello = open_connection();
    pthread_atfork(nullptr, nullptr, disconnect_child);
    // Python leaves its buffers to the end of the process, which is no leak of the user's.
    if (!runs_python()) std::atexit([] { request("exit", "exiting"); });

    device_path = new std::string(hello.data);
    hello.into(&device_start, &device_bytes);
    device_file = open(hello.data.c_str(), O_RDWR | O_CLOEXEC);
    // Device addresses stay out of the host's reach, so that dereferencing one crashes as it would with a GPU.
    void *wanted = reinterpret_cast<void *>(device_start);
    void *reserved = mmap(wanted, device_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    device_view = static_cast<char *>(mmap(nullptr, device_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, device_file, 0));
    if (reserved != wanted || device_view == MAP_FAILED) die("can't map device memory; `ulimit -v` may be too low");
    madvise(device_view, device_bytes, MADV_DONTDUMP);
}

// As with a GPU, a forked child can't use its parent's context. It gets a connection of its own to say so.
Reply refuse_in_child(const char *api, const char *operation) {
    const bool is_ours = std::strcmp(operation, "exiting") == 0 || std::strcmp(operation, "release_handles") == 0;
    if (is_ours) return {cudaErrorInitializationError};
    const CallSite site = call_site();
    const std::lock_guard<std::mutex> lock(connection_lock);
    if (connection < 0) open_connection();
    const char *reason = "this process was forked after its parent had used CUDA; fork first, or follow the fork with exec";
    exchange(*api ? api : "a CUDA call", "fail", {cudaErrorInitializationError}, site, reason);
    return {cudaErrorInitializationError};
}

}  // namespace

std::string as_field(std::string_view bytes) {
    const uint64_t length = bytes.size();
    return std::string(reinterpret_cast<const char *>(&length), sizeof length).append(bytes);
}

Lock::Lock() { tables_lock.lock(), locks_held++; }

Lock::~Lock() { locks_held--, tables_lock.unlock(); }

bool Lock::is_held() { return locks_held; }

Thread &this_thread() {
    thread_local Thread thread;
    return thread;
}

void note_runtime_use() {
    if (!this_thread().driver_call) any_thread_used_runtime = this_thread().used_runtime = true;
}

bool has_used_runtime() { return any_thread_used_runtime; }

cudaError_t &last_error() { return this_thread().last_error; }

Reply request(const char *api, const char *operation, const std::vector<Word> &words, std::string_view data) {
    Thread &thread = this_thread();
    if (thread.driver_call) api = thread.driver_call;
    Reply reply;
    if (forked) {
        reply = refuse_in_child(api, operation);
    } else {
        const CallSite site = call_site();
        const std::lock_guard<std::mutex> lock(connection_lock);
        if (connection < 0) connect_to_warpsight();
        reply = exchange(api, operation, words, site, data);
    }
    note_runtime_use();
    if (reply.status && !thread.driver_call) thread.last_error = reply.status;
    return reply;
}

cudaError_t fail(const char *api, cudaError_t status, const char *reason) { return request(api, "fail", {status}, reason).status; }

int unsupported(const char *what) { return request("", "unsupported", {}, what).status; }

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

const std::string &device_file_name() { return *device_path; }

size_t device_file_offset(const void *pointer) { return reinterpret_cast<uint64_t>(pointer) - device_start; }

cudaError_t alias(const char *api, const void *start, size_t bytes, const std::string &file, size_t offset, bool has_contents) {
    if (file.empty()) return alias(api, start, bytes, device_file_name(), device_file_offset(start), false);
    if (const cudaError_t status = request(api, "alias", {start, bytes, offset, has_contents}, file).status) return status;
    const int pages = open(file.c_str(), O_RDWR | O_CLOEXEC);
    if (mmap(reach(start), bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, pages, offset) == MAP_FAILED) die("can't map shared memory");
    close(pages);
    return cudaSuccess;
}
