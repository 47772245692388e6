// Sees the host touch pinned, registered or managed memory that unfinished work uses. warpsight says which pages to
// protect. A system call would only fail on those, so the C library's calls for input and output ask first.
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <ucontext.h>

#include <atomic>
#include <cstdio>
#include <type_traits>
#include <utility>

#include "client.h"

// The C library's function of this name.
#define NEXT(Type, name)                                                \
    [] {                                                                \
        static std::atomic<void *> next;                                \
        if (!next) next = dlsym(RTLD_NEXT, #name);                      \
        return reinterpret_cast<std::add_pointer_t<Type>>(next.load()); \
    }()

namespace {

using SetAction = int(int, const struct sigaction *, struct sigaction *);
using SetHandler = sighandler_t(int, sighandler_t);
using SetMask = int(int, const sigset_t *, sigset_t *);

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
        NEXT(SetHandler, signal)(number, SIG_DFL);
        raise(number);
    } else if (theirs.sa_flags & SA_SIGINFO) {
        theirs.sa_sigaction(number, about, context);
    } else {
        theirs.sa_handler(number);
    }
}

// The program may have put its own handler in since the last time, in a way that we do not see.
void catch_faults() {
    struct sigaction ours{};
    struct sigaction before{};
    ours.sa_sigaction = on_fault;
    ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART;
    NEXT(SetAction, sigaction)(SIGSEGV, &ours, &before);
    if (before.sa_sigaction != on_fault) programs_handler = before;
    has_protected = true;
}

void before_transfer(const void *buffer, size_t bytes, bool writes) {
    if (bytes && may_be_protected(buffer)) tell_of_touch(buffer, bytes, writes);
}

void before_transfer(const iovec *parts, int count, bool writes) {
    for (int at = 0; has_protected && parts && at < count; at++)
        before_transfer(parts[at].iov_base, parts[at].iov_len, writes);
}

void before_transfer(const msghdr *message, int, bool writes) {
    if (message) before_transfer(message->msg_iov, int(message->msg_iovlen), writes);
}

// A fault in a thread that blocks the signal would end the process.
int set_mask(SetMask *set, int how, const sigset_t *signals, sigset_t *before) {
    if (!signals || how == SIG_UNBLOCK) return set(how, signals, before);
    sigset_t others = *signals;
    sigdelset(&others, SIGSEGV);
    return set(how, &others, before);
}

}  // namespace

int chain_action(int, const struct sigaction *, struct sigaction *) __asm__("sigaction");
int chain_action(int number, const struct sigaction *action, struct sigaction *before) {
    if (number != SIGSEGV || !has_protected) return NEXT(SetAction, sigaction)(number, action, before);
    offer(before, std::exchange(programs_handler, action ? *action : programs_handler));
    return 0;
}

sighandler_t chain_handler(int, sighandler_t) __asm__("signal");
sighandler_t chain_handler(int number, sighandler_t handler) {
    if (number != SIGSEGV || !has_protected) return NEXT(SetHandler, signal)(number, handler);
    struct sigaction action{};
    action.sa_handler = handler;
    return std::exchange(programs_handler, action).sa_handler;
}

int mask_thread(int, const sigset_t *, sigset_t *) __asm__("pthread_sigmask");
int mask_thread(int how, const sigset_t *signals, sigset_t *before) {
    return set_mask(NEXT(SetMask, pthread_sigmask), how, signals, before);
}

int mask_process(int, const sigset_t *, sigset_t *) __asm__("sigprocmask");
int mask_process(int how, const sigset_t *signals, sigset_t *before) {
    return set_mask(NEXT(SetMask, sigprocmask), how, signals, before);
}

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

#define TRANSFER(Result, name, parameters, arguments, bytes, writes) \
    Result watched_##name parameters __asm__(#name);                 \
    Result watched_##name parameters {                               \
        before_transfer(buffer, bytes, writes);                      \
        return NEXT(Result parameters, name) arguments;              \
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
TRANSFER(size_t, fread_unlocked, (void *buffer, size_t size, size_t count, FILE *file), (buffer, size, count, file),
         size *count, true)
TRANSFER(size_t, fwrite_unlocked, (const void *buffer, size_t size, size_t count, FILE *file),
         (buffer, size, count, file), size *count, false)
TRANSFER(ssize_t, readv, (int file, const iovec *buffer, int count), (file, buffer, count), count, true)
TRANSFER(ssize_t, writev, (int file, const iovec *buffer, int count), (file, buffer, count), count, false)
TRANSFER(ssize_t, preadv, (int file, const iovec *buffer, int count, off_t at), (file, buffer, count, at), count, true)
TRANSFER(ssize_t, pwritev, (int file, const iovec *buffer, int count, off_t at), (file, buffer, count, at), count,
         false)
TRANSFER(ssize_t, recvmsg, (int file, msghdr *buffer, int how), (file, buffer, how), 1, true)
TRANSFER(ssize_t, sendmsg, (int file, const msghdr *buffer, int how), (file, buffer, how), 1, false)
TRANSFER(ssize_t, recvfrom, (int file, void *buffer, size_t bytes, int how, sockaddr *from, socklen_t *size),
         (file, buffer, bytes, how, from, size), bytes, true)
TRANSFER(ssize_t, sendto, (int file, const void *buffer, size_t bytes, int how, const sockaddr *to, socklen_t size),
         (file, buffer, bytes, how, to, size), bytes, false)
// With _FORTIFY_SOURCE.
TRANSFER(ssize_t, __read_chk, (int file, void *buffer, size_t bytes, size_t room), (file, buffer, bytes, room), bytes,
         true)
TRANSFER(ssize_t, __pread_chk, (int file, void *buffer, size_t bytes, off_t at, size_t room),
         (file, buffer, bytes, at, room), bytes, true)
TRANSFER(size_t, __fread_chk, (void *buffer, size_t room, size_t size, size_t count, FILE *file),
         (buffer, room, size, count, file), size *count, true)
