// Sees the host touch pinned, registered or managed memory that unfinished work uses. warpsight says which pages to
// protect. A system call would only fail on those, so the C library's calls for input and output ask first.
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <ucontext.h>

#include <atomic>
#include <cstdio>
#include <utility>

#include "client.h"

namespace {

struct sigaction programs_handler;
std::atomic<bool> has_protected;

bool may_be_protected(const void *address) {
    if (!has_protected || is_forked_child() || this_thread().is_asking) return false;
    return is_device_address(address) || may_be_registered(address);
}

bool tell_of_touch(const void *address, size_t bytes, bool writes) {
    const Scoped<const char *> api(this_thread().api, "the host");
    return gpu::host_touches(address, bytes, writes).value;
}

bool mend_fault(const void *address, const ucontext_t &context) {
#ifdef __x86_64__
    constexpr int WRITES = 0x2, FETCHES = 0x10;
    if (context.uc_mcontext.gregs[REG_ERR] & FETCHES) return false;
    const bool writes = context.uc_mcontext.gregs[REG_ERR] & WRITES;
    const auto instruction = context.uc_mcontext.gregs[REG_RIP];
#else
    // A read would have been allowed the first time.
    thread_local const void *last_address;
    const bool writes = std::exchange(last_address, address) == address;
    const auto instruction = context.uc_mcontext.pc;
#endif
    const Scoped<const void *> faulted_at(this_thread().faulted_at, reinterpret_cast<const void *>(instruction));
    return tell_of_touch(address, 1, writes);
}

void on_fault(int number, siginfo_t *about, void *context) {
    const bool may_be_ours = about->si_code == SEGV_ACCERR && may_be_protected(about->si_addr);
    if (may_be_ours && mend_fault(about->si_addr, *static_cast<ucontext_t *>(context))) return;

    const struct sigaction theirs = programs_handler;
    if (theirs.sa_flags & SA_RESETHAND) programs_handler = {};
    if (theirs.sa_handler == SIG_DFL || theirs.sa_handler == SIG_IGN) {
        signal(number, SIG_DFL);
        raise(number);
    } else if (theirs.sa_flags & SA_SIGINFO) {
        theirs.sa_sigaction(number, about, context);
    } else {
        theirs.sa_handler(number);
    }
}

// The program may have put its own handler in since the last time.
void catch_faults() {
    struct sigaction ours{};
    struct sigaction before{};
    ours.sa_sigaction = on_fault;
    ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART;
    sigaction(SIGSEGV, &ours, &before);
    if (before.sa_sigaction != on_fault) programs_handler = before;
    has_protected = true;
}

void before_transfer(const void *buffer, size_t bytes, bool writes) {
    if (bytes && may_be_protected(buffer)) tell_of_touch(buffer, bytes, writes);
}

}  // namespace

void protect(const gpu::Protection &change) {
    const int permissions[] = {PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE};
    if (change.is_watch) catch_faults();
    const int failed =
        mprotect(static_cast<void *>(change.start), change.bytes.bits, permissions[int(change.permission)]);
    // The program may have freed registered memory already.
    if (failed && !change.is_watch && is_device_address(static_cast<void *>(change.start))) {
        die("can't map pinned or managed memory");
    }
}

#define TRANSFER(Result, name, parameters, arguments, bytes, writes)          \
    Result watched_##name parameters __asm__(#name);                          \
    Result watched_##name parameters {                                        \
        static std::atomic<void *> next;                                      \
        if (!next) next = dlsym(RTLD_NEXT, #name);                            \
        before_transfer(buffer, bytes, writes);                               \
        return reinterpret_cast<Result(*) parameters>(next.load()) arguments; \
    }

TRANSFER(ssize_t, read, (int file, void *buffer, size_t bytes), (file, buffer, bytes), bytes, true)
TRANSFER(ssize_t, write, (int file, const void *buffer, size_t bytes), (file, buffer, bytes), bytes, false)
TRANSFER(ssize_t, pread, (int file, void *buffer, size_t bytes, off_t at), (file, buffer, bytes, at), bytes, true)
TRANSFER(ssize_t, pread64, (int file, void *buffer, size_t bytes, off_t at), (file, buffer, bytes, at), bytes, true)
TRANSFER(ssize_t, pwrite, (int file, const void *buffer, size_t bytes, off_t at), (file, buffer, bytes, at), bytes,
         false)
TRANSFER(ssize_t, pwrite64, (int file, const void *buffer, size_t bytes, off_t at), (file, buffer, bytes, at), bytes,
         false)
TRANSFER(ssize_t, recv, (int file, void *buffer, size_t bytes, int how), (file, buffer, bytes, how), bytes, true)
TRANSFER(ssize_t, send, (int file, const void *buffer, size_t bytes, int how), (file, buffer, bytes, how), bytes, false)
TRANSFER(size_t, fread, (void *buffer, size_t size, size_t count, FILE *file), (buffer, size, count, file), size *count,
         true)
TRANSFER(size_t, fwrite, (const void *buffer, size_t size, size_t count, FILE *file), (buffer, size, count, file),
         size *count, false)
