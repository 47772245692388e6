//! Starts the host program, and serves it and its children until it ends.

use crate::{Call, Compiler, Event, Monitor, Order, Running, Waiter, descendants, server};
use std::io;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use warpsight_engine::{Launch, Program};
use warpsight_gpu::Gpu;

/// Lets another thread end one run, even before it has started.
#[derive(Default)]
pub struct Interrupt {
    /// The program has ended or must end, so kernels should stop.
    pub stopping: AtomicBool,
    is_killed: AtomicBool,
}

impl Interrupt {
    /// Kills the program, its children and any tool that works for it.
    pub fn kill(&self) {
        self.is_killed.store(true, SeqCst);
        self.stopping.store(true, SeqCst);
        descendants::kill();
    }

    /// If a kill has begun, returns only when nothing is left of the program.
    fn finish_killing(&self) {
        if self.is_killed.load(SeqCst) {
            descendants::kill();
        }
    }
}

/// The GPUs that a program finds.
#[derive(Clone, Copy)]
pub struct Machine<'a> {
    pub gpu: &'a Gpu,
    pub devices: usize,
}

/// Returns how the program ended, and a monitor for each process that used the GPU.
pub fn run<M: Monitor>(
    mut command: Command,
    stand_in: &Path,
    machine: Machine,
    compiler: &dyn Compiler,
    interrupt: &Interrupt,
    new_monitor: impl Fn() -> M + Sync,
) -> io::Result<(ExitStatus, Vec<M>)> {
    // A socket's path must be short, which the user's temporary folder may not be.
    let folder = tempfile::Builder::new().prefix("warpsight").tempdir_in("/tmp").or_else(|_| tempfile::tempdir())?;
    let socket = folder.path().join("gpu");
    let listener = UnixListener::bind(&socket)?;
    // The loader splits some of its variables at spaces, which the cache's path may have.
    let libraries = folder.path().join("lib");
    std::os::unix::fs::symlink(stand_in, &libraries)?;
    command.env("WARPSIGHT_DEVICE_COUNT", machine.devices.to_string());
    load_stand_in(command.env("WARPSIGHT_SOCKET", &socket), &libraries);
    // SAFETY: `prctl` is safe between fork and exec. It makes the program die with us, however we die.
    unsafe {
        command.pre_exec(|| {
            if libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) == 0 {
                Ok(())
            } else {
                Err(io::Error::last_os_error())
            }
        })
    };
    crate::room::spare_addresses();
    descendants::adopt_orphans();
    let child = command.spawn()?.id();
    // A kill that came before the start found nothing to end.
    interrupt.finish_killing();

    let (connections, ended) = (Mutex::new(Vec::new()), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let serve = |connection: UnixStream| {
            let _hang_up = HangUp(&connection);
            let watcher = UntilStopped { monitor: new_monitor(), interrupt };
            server::serve(&connection, machine, compiler, &watcher).map(|()| watcher.monitor)
        };
        let accept = || {
            block_termination_signals();
            let accepted = listener.incoming().map_while(Result::ok).take_while(|_| !ended.load(SeqCst));
            accepted.inspect(|connection| connections.lock().expect("no holder panics").extend(connection.try_clone()))
        };
        let acceptor =
            scope.spawn(move || accept().map(|connection| scope.spawn(move || serve(connection))).collect::<Vec<_>>());
        let status = descendants::wait_for(child);
        interrupt.stopping.store(true, SeqCst);
        ended.store(true, SeqCst);
        // SAFETY: `shutdown` takes no pointer. It wakes the acceptor, even if the socket's file has gone.
        unsafe { libc::shutdown(std::os::fd::AsRawFd::as_raw_fd(&listener), libc::SHUT_RDWR) };
        let servers = acceptor.join().expect("the acceptor does not panic");
        connections.lock().expect("no holder panics").iter().for_each(|connection| drop(HangUp(connection)));
        let monitors = servers
            .into_iter()
            .map(|server| server.join().unwrap_or_else(|_| Err(io::Error::other("warpsight has a bug: see above"))));
        Ok((status?, monitors.collect::<io::Result<_>>()?))
    })
}

/// For this thread and the threads and tools that it starts. Ctrl-C reaches the whole process group, and a tool must
/// not fail before [`Interrupt::kill`] has said why.
fn block_termination_signals() {
    // SAFETY: the set is initialised by `sigemptyset`, and outlives the calls.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigemptyset(&mut signals);
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            libc::sigaddset(&mut signals, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
    }
}

/// Drops the failures of calls that were under way when the run was stopped, as we may have killed their tools.
struct UntilStopped<'a, M> {
    monitor: M,
    interrupt: &'a Interrupt,
}

impl<M: Monitor> Monitor for UntilStopped<'_, M> {
    fn launch<'a>(
        &'a self,
        call: Call<'a>,
        program: &'a Arc<Program>,
        launch: &'a Launch<'a>,
        order: &'a Order,
        waiter: &'a Waiter,
    ) -> Running<'a> {
        Box::pin(async move {
            let launched = self.monitor.launch(call, program, launch, order, waiter).await;
            // The program must not get to go on with the results of a launch that was stopped.
            self.interrupt.finish_killing();
            launched
        })
    }

    fn is_stopping(&self) -> bool {
        self.interrupt.stopping.load(SeqCst)
    }

    fn watches_host(&self) -> bool {
        self.monitor.watches_host()
    }

    fn event(&self, call: Call, event: Event) {
        let is_failure = matches!(event, Event::Failed { .. });
        if !(is_failure && self.interrupt.stopping.load(SeqCst)) {
            self.monitor.event(call, event);
        }
    }
}

/// Makes a program and its children use the stand-in, whatever runtime or driver they were linked with.
fn load_stand_in(command: &mut Command, folder: &Path) {
    let [stand_in, driver, redirect] = ["libwarpsight.so", "libcuda.so.1", "redirect.so"].map(|name| folder.join(name));
    command.env("NVTX_INJECTION64_PATH", &stand_in);
    for (variable, ours) in [
        ("LD_LIBRARY_PATH", vec![folder]),
        ("LD_PRELOAD", vec![&stand_in, &driver]),
        ("LD_AUDIT", vec![&redirect]),
        ("PYTHONPATH", vec![folder]),
        // AddressSanitizer would refuse to run after a preloaded library.
        ("ASAN_OPTIONS", vec![Path::new("verify_asan_link_order=0")]),
    ] {
        let chosen = command.get_envs().find(|&(name, _)| name == variable).and_then(|(_, value)| value);
        let users = chosen.map(Into::into).or_else(|| std::env::var_os(variable)).filter(|value| !value.is_empty());
        let all: Vec<_> = ours.into_iter().map(Path::as_os_str).chain(users.as_deref()).collect();
        command.env(variable, all.join(":".as_ref()));
    }
}

/// Ends a connection, so that the other side never waits for a server that has gone.
struct HangUp<'a>(&'a UnixStream);

impl Drop for HangUp<'_> {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}
