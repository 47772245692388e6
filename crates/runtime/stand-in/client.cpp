// The connection to warpsight. Threads share it: whichever is reading hands the others their replies.
#include "client.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <cctype>
#include <cerrno>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

namespace {

struct Received {
    gpu::Reply reply;
    std::string value;
};

struct Connection {
    std::once_flag opened;
    int socket = -1;
    std::mutex sending;
    std::mutex receiving;
    std::condition_variable has_read;
    bool is_being_read = false;
    std::string unread;
    // By thread.
    std::map<uint64_t, Received> replies;
};

// Never destroyed, as programs make CUDA calls from their own static destructors.
Connection *&connection() {
    static Connection *only = new Connection;
    return only;
}

std::recursive_mutex tables_lock;
thread_local int locks_held;

const gpu::Welcome *greeting;
int device_file = -1;
uint64_t device_start, device_bytes;
char *device_view;
bool forked;
std::atomic<bool> any_thread_used_runtime;

// The C library's send and recv are ours, in host_access.cpp.
void send_message(std::string message) {
    const uint64_t length = message.size() - sizeof length;
    std::memcpy(message.data(), &length, sizeof length);
    for (std::string_view rest = message; !rest.empty();) {
        errno = 0;
        const long sent = syscall(SYS_sendto, connection()->socket, rest.data(), rest.size(), MSG_NOSIGNAL, nullptr, 0);
        if (sent <= 0 && errno != EINTR) die("lost the connection");
        if (sent > 0) rest.remove_prefix(sent);
    }
}

// It starts with room for its length.
template <class Header>
std::string message_of(Header header) {
    Writer writer{std::string(sizeof(uint64_t), 0)};
    writer(header);
    return writer.bytes;
}

std::string receive_message() {
    std::string &unread = connection()->unread;
    for (;;) {
        uint64_t length = 0;
        unread.copy(reinterpret_cast<char *>(&length), sizeof length);
        if (unread.size() >= sizeof length && unread.size() - sizeof length >= length) {
            const std::string message = unread.substr(sizeof length, length);
            unread.erase(0, sizeof length + length);
            return message;
        }
        char part[4096];
        errno = 0;
        const long received = syscall(SYS_read, connection()->socket, part, sizeof part);
        if (received <= 0 && errno != EINTR) die("lost the connection");
        if (received > 0) unread.append(part, received);
    }
}

Received receive_reply() {
    const std::string message = receive_message();
    Reader reader{message};
    Received received;
    reader(received.reply);
    received.value = reader.rest;
    // The reader does this, as the changes must be made in the order of their replies.
    for (const gpu::Protection &change : received.reply.protections) {
        if (!forked) protect(change);
    }
    return received;
}

Received await_reply(uint64_t thread) {
    Connection &shared = *connection();
    std::unique_lock<std::mutex> lock(shared.receiving);
    for (;;) {
        if (auto found = shared.replies.extract(thread)) return std::move(found.mapped());
        if (shared.is_being_read) {
            shared.has_read.wait(lock);
            continue;
        }
        shared.is_being_read = true;
        lock.unlock();
        Received received = receive_reply();
        lock.lock();
        shared.is_being_read = false;
        shared.has_read.notify_all();
        if (received.reply.thread.bits == thread) return received;
        shared.replies[received.reply.thread.bits] = std::move(received);
    }
}

// The child has none of its parent's other threads, which may have held locks.
void disconnect_child() {
    forked = true;
    close(connection()->socket);
    connection() = new Connection;
    forget_site_files();
}

void map_device_memory() {
    device_file = open(greeting->path.c_str(), O_RDWR | O_CLOEXEC);
    const size_t bytes = greeting->bytes.bits;
    constexpr int FLAGS = MAP_SHARED | MAP_NORESERVE;
    // Device addresses stay out of the host's reach, so that dereferencing one crashes as it would with a GPU.
    void *wanted = static_cast<void *>(greeting->start);
    void *reserved = mmap(wanted, bytes, PROT_NONE, FLAGS, device_file, 0);
    device_view = static_cast<char *>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, FLAGS, device_file, 0));
    if (reserved != wanted || device_view == MAP_FAILED) die("can't map device memory; `ulimit -v` may be too low");
    madvise(reserved, bytes, MADV_DONTDUMP);
    madvise(device_view, bytes, MADV_DONTDUMP);
    device_start = greeting->start.bits;
    device_bytes = bytes;
}

void announce_exit() {
    if (!forked) gpu::exiting();
}

void open_connection() {
    const char *name = std::getenv("WARPSIGHT_SOCKET");
    errno = ENOENT;
    if (!name) die("this program must be started by `warpsight run`");
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    std::string_view(name).copy(address.sun_path, sizeof address.sun_path - 1);
    connection()->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(connection()->socket, reinterpret_cast<sockaddr *>(&address), sizeof address))
        die("can't reach warpsight");

    rlimit addresses{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &addresses);
    const char *blocking = std::getenv("CUDA_LAUNCH_BLOCKING");
    send_message(message_of(gpu::Hello{getpid(), addresses.rlim_cur, blocking && std::atoi(blocking)}));
    const std::string message = receive_message();
    if (forked) return;

    auto *received = new gpu::Welcome;
    Reader{message}(*received);
    greeting = received;
    map_device_memory();
    pthread_atfork(nullptr, nullptr, disconnect_child);
    // Python leaves its buffers to the end of the process, which is no leak of the user's.
    if (!runs_python()) std::atexit(announce_exit);
}

// The name by which the program made the call.
std::string api_name() {
    const std::string_view name = this_thread().api ? this_thread().api : "";
    return std::string(name.rfind("cuda1", 0) == 0 ? name.substr(name.find('_') + 1) : name);
}

Received send_and_await(uint32_t call, const std::string &arguments) {
    Thread &thread = this_thread();
    const Scoped<bool> asking(thread.is_asking, true);
    gpu::Request request{thread.number, call, api_name(), thread.device, thread.per_thread_default};
    if (thread.api) {
        request.stack = call_stack();
        request.ranges = open_ranges();
    }
    std::call_once(connection()->opened, open_connection);
    {
        const std::lock_guard<std::mutex> lock(connection()->sending);
        request.new_files = new_site_files();
        send_message(message_of(std::move(request)) + arguments);
    }
    return await_reply(thread.number);
}

// As with a GPU, a forked child can't use its parent's context. It gets a connection of its own to say so.
cudaError_t refuse_in_child() {
    thread_local bool is_refusing;
    if (is_refusing) return cudaSuccess;
    const Scoped<bool> refusing(is_refusing, true);
    return fail(cudaErrorInitializationError,
                "this process was forked after its parent had used CUDA; fork first, or follow the fork with exec");
}

}  // namespace

void die(const char *what) {
    std::fprintf(stderr, "warpsight's CUDA runtime: %s (%s)\n", what,
                 errno ? std::strerror(errno) : "warpsight has ended");
    _exit(125);
}

Lock::Lock() {
    tables_lock.lock();
    locks_held++;
}

Lock::~Lock() {
    locks_held--;
    tables_lock.unlock();
}

bool Lock::is_held() { return locks_held; }

Thread &this_thread() {
    static std::atomic<uint64_t> threads;
    thread_local Thread thread;
    if (!thread.number) thread.number = ++threads;
    return thread;
}

bool Thread::is_in_runtime_call() const {
    return api && (!std::strncmp(api, "cuda", 4) || !std::strncmp(api, "the launch", 10));
}

void note_runtime_use() {
    if (this_thread().is_in_runtime_call()) any_thread_used_runtime = this_thread().used_runtime = true;
}

bool has_used_runtime() { return any_thread_used_runtime; }

int device_count() {
    static const char *const count = std::getenv("WARPSIGHT_DEVICE_COUNT");
    return count ? std::atoi(count) : 1;
}

bool is_forked_child() { return forked; }

int pass_on(void (*call)(), WORDS(long)) {
    // The compiler must not see that the two types differ.
    void (*volatile hidden)() = call;
    return reinterpret_cast<int (*)(WORDS(long))>(hidden)(WORDS());
}

Answer<std::string> exchange(uint32_t call, const std::string &arguments) {
    if (const cudaError_t status = forked ? refuse_in_child() : cudaSuccess) return {status};
    const int error_number = errno;
    if (!forked) keep_registered_memory_in_step();
    Received received = send_and_await(call, arguments);
    if (!forked) keep_registered_memory_in_step();

    gpu::Reply &reply = received.reply;
    if (!reply.output.empty()) std::fwrite(reply.output.data(), 1, reply.output.size(), stdout);
    if (!reply.complaints.empty()) std::fwrite(reply.complaints.data(), 1, reply.complaints.size(), stderr);
    note_runtime_use();
    if (reply.is_error && this_thread().is_in_runtime_call()) this_thread().last_error = reply.status;
    errno = error_number;
    return {cudaError_t(reply.status), std::move(reply.reason), std::move(received.value)};
}

cudaError_t fail(cudaError_t status, const std::string &reason) {
    const Api api("a CUDA call");
    return gpu::fail(status, reason);
}

int unsupported(const std::string &what) {
    const Api api(what.c_str());
    return gpu::unsupported(what).status;
}

const gpu::Welcome &welcome() {
    std::call_once(connection()->opened, open_connection);
    return *greeting;
}

bool is_device_address(const void *pointer) { return Word(pointer).bits - device_start < device_bytes; }

char *reach(Word pointer) {
    const uint64_t offset = pointer.bits - device_start;
    return offset < device_bytes ? device_view + offset : static_cast<char *>(pointer);
}

void share_pages(void *pages, size_t bytes, Word on_device) {
    const off_t offset = on_device.bits - device_start;
    if (mmap(pages, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, device_file, offset) == MAP_FAILED) {
        die("can't map registered memory");
    }
}

cudaError_t alias(Word start, size_t bytes, const std::string &file, size_t offset, bool has_contents) {
    if (file.empty()) return alias(start, bytes, welcome().path, start.bits - welcome().start.bits, false);
    TRY(gpu::alias(start, bytes, file, offset, has_contents));
    const int pages = open(file.c_str(), O_RDWR | O_CLOEXEC);
    if (mmap(reach(start), bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, pages, offset) == MAP_FAILED) {
        die("can't map shared memory");
    }
    close(pages);
    return cudaSuccess;
}
