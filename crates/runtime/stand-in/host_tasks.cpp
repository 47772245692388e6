// The thread that runs host functions and callbacks, and copies pageable memory for graphs.
#include <pthread.h>
#include <signal.h>

#include <mutex>

#include "client.h"

namespace {

void *serve_tasks(void *) {
    for (Word finished;;) {
        const gpu::HostTask task = gpu::next_host_task(finished).value;
        void *data = static_cast<void *>(task.data);
        if (task.kind == gpu::TaskKind::Copy) {
            copy_rows(task.to, task.from);
        } else if (task.kind == gpu::TaskKind::Callback) {
            static_cast<cudaStreamCallback_t>(task.function)(task.stream, cudaError_t(task.status), data);
        } else {
            static_cast<cudaHostFn_t>(task.function)(data);
        }
        finished = task.number;
    }
}

void start_thread() {
    // The program's own threads get its signals.
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    pthread_t thread;
    if (pthread_create(&thread, nullptr, serve_tasks, nullptr)) die("can't start a thread for host functions");
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

void start_helper_thread() {
    static std::once_flag started;
    if (!is_forked_child()) std::call_once(started, start_thread);
}

void copy_rows(const gpu::Region &to, const gpu::Region &from) {
    for (uint64_t z = 0; z < to.depth.bits; z++) {
        for (uint64_t y = 0; y < to.height.bits; y++) {
            const auto row = [&](const gpu::Region &in) {
                return reach(in.start) + y * in.pitch.bits + z * in.slice.bits;
            };
            std::memmove(row(to), row(from), to.width.bits);
        }
    }
}
