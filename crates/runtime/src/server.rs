//! Answers one process's calls until it goes. A call that must wait is set aside, and the other threads' go on.

use crate::protocol::{Bytes, Entry, Hello, Reply, Request, Welcome, Wire};
use crate::runtime::{Caller, Runtime};
use crate::status::{Answer, Failure};
use crate::{Compiler, Event, HostProcess, HostStack, Machine, Monitor, Origin, Status, Waiter, calls};
use std::ffi::OsString;
use std::io::{self, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::time::{Duration, Instant};
use warpsight_engine::{DEVICE_ADDRESSES, Prospect};

/// Between the turns of work that polls memory, while the host runs.
const BETWEEN_TURNS: Duration = Duration::from_micros(200);
/// After so long with no call and no work, polling is taken to be in vain: if all the threads wait, and if some may not.
const PATIENCE: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(20)];

struct Pending {
    caller: Caller,
    call: &'static Entry,
    arguments: Vec<u8>,
}

struct Server<'a> {
    runtime: Runtime<'a>,
    table: Vec<&'static Entry>,
    input: BufReader<&'a UnixStream>,
    blocked: Vec<Pending>,
    /// The answers to calls that have queued tasks for the host.
    held: Vec<(Caller, Answer<Vec<u8>>)>,
    last_turn: Instant,
    last_activity: Instant,
}

pub(crate) fn serve(
    socket: &UnixStream,
    machine: Machine,
    compiler: &dyn Compiler,
    monitor: &dyn Monitor,
) -> io::Result<()> {
    let mut input = BufReader::new(socket);
    let Some(hello) = receive(&mut input).ok().and_then(|message| Hello::read(&mut &message[..])) else {
        return Ok(());
    };
    let capacity = machine.gpu.memory_bytes.saturating_mul(machine.devices as u64);
    let memory = crate::room::device_memory(capacity, hello.address_limit)?;
    let welcome = Welcome {
        path: format!("/proc/{}/fd/{}", std::process::id(), memory.file().as_raw_fd()),
        start: DEVICE_ADDRESSES.start,
        bytes: memory.address_bytes(),
    };
    let (host, waiter) = (HostProcess::new(hello.process, compiler), Waiter::default());
    let mut runtime = Runtime::new(machine, compiler, monitor, &host, &waiter, memory);
    runtime.launches_block = hello.launches_block;
    let mut server = Server {
        runtime,
        table: calls::table(),
        input,
        blocked: Vec::new(),
        held: Vec::new(),
        last_turn: Instant::now(),
        last_activity: Instant::now(),
    };
    // A process may go at any point, and that is no error of ours.
    let _ = send(socket, &welcome, &[]).and_then(|()| server.run());

    let mut runtime = server.runtime;
    let orderly = runtime.exit_began.is_some() && runtime.sticky.is_none();
    waiter.prospect.set(None);
    runtime.sticky.get_or_insert(Status::LAUNCH_FAILURE);
    runtime.advance(true);
    runtime.tell_of(&Origin::default(), Event::Ended { orderly });
    Ok(())
}

fn receive(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    input.read_exact(&mut length)?;
    let length = u64::from_ne_bytes(length);
    let mut message = Vec::with_capacity(length.min(1 << 20) as usize);
    let is_whole = input.take(length).read_to_end(&mut message)? as u64 == length;
    if is_whole { Ok(message) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

fn send(mut socket: &UnixStream, header: &impl Wire, rest: &[u8]) -> io::Result<()> {
    let mut message = Vec::with_capacity(128 + rest.len());
    0u64.write(&mut message);
    header.write(&mut message);
    message.extend_from_slice(rest);
    let length = message.len() as u64 - 8;
    message[..8].copy_from_slice(&length.to_ne_bytes());
    socket.write_all(&message)
}

impl Server<'_> {
    fn run(&mut self) -> io::Result<()> {
        loop {
            if self.pause().is_none_or(|pause| self.has_input_within(pause)) {
                let pending = self.next_call()?;
                self.last_activity = Instant::now();
                self.attempt(pending)?;
            }
            self.run_queues();
            for pending in std::mem::take(&mut self.blocked) {
                self.attempt(pending)?;
            }
            if self.runtime.tasks.grace_left().is_none() {
                for (caller, answer) in std::mem::take(&mut self.held) {
                    self.reply(caller, answer)?;
                }
            }
        }
    }

    fn blocked_threads(&self) -> usize {
        self.blocked.iter().filter(|pending| !pending.caller.is_helper).count()
    }

    /// How long to wait for a call before other things need a look, if any do.
    fn pause(&self) -> Option<Duration> {
        match self.runtime.queues.polls() {
            true if self.blocked_threads() > 0 && self.runtime.queues.has_waiting_kernel() => Some(Duration::ZERO),
            true => Some(BETWEEN_TURNS),
            false if self.held.is_empty() => None,
            false => Some(self.runtime.tasks.grace_left().unwrap_or_default()),
        }
    }

    fn has_input_within(&self, time: Duration) -> bool {
        let mut socket = libc::pollfd { fd: self.input.get_ref().as_raw_fd(), events: libc::POLLIN, revents: 0 };
        let timeout = libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() };
        // SAFETY: both structures outlive the call.
        !self.input.buffer().is_empty() || unsafe { libc::ppoll(&mut socket, 1, &timeout, std::ptr::null()) } > 0
    }

    fn next_call(&mut self) -> io::Result<Pending> {
        let message = receive(&mut self.input)?;
        let mut rest = &message[..];
        let request = Request::read(&mut rest).ok_or(io::ErrorKind::InvalidData)?;
        let call = *self.table.get(request.call as usize).ok_or(io::ErrorKind::InvalidData)?;
        self.runtime.host.add_files(request.new_files.into_iter().map(|path| OsString::from_vec(path.0).into()));
        let origin = Origin { api: request.api, stack: HostStack(request.stack.into()), ranges: request.ranges };
        let caller = Caller {
            thread: request.thread,
            device: (request.device as usize).min(self.runtime.devices.len() - 1),
            is_per_thread: request.is_per_thread,
            origin: Rc::new(origin),
            ..Caller::default()
        };
        Ok(Pending { caller, call, arguments: rest.into() })
    }

    fn attempt(&mut self, Pending { caller, call, arguments }: Pending) -> io::Result<()> {
        let runtime = &mut self.runtime;
        let tasks_before = runtime.tasks.count;
        runtime.caller = caller;
        let answer = match runtime.sticky {
            Some(status) if !call.survives_faults => Err(Failure::Quiet(status)),
            _ => (call.answer)(runtime, &arguments),
        };
        let caller = std::mem::take(&mut runtime.caller);
        if matches!(answer, Err(Failure::Blocked)) {
            self.blocked.push(Pending { caller, call, arguments });
        } else if runtime.tasks.count != tasks_before && !caller.is_helper {
            self.held.push((caller, answer));
        } else {
            self.reply(caller, answer)?;
        }
        Ok(())
    }

    fn reply(&mut self, caller: Caller, answer: Answer<Vec<u8>>) -> io::Result<()> {
        let runtime = &mut self.runtime;
        let mut reply = Reply { thread: caller.thread, ..Reply::default() };
        let value = answer.unwrap_or_else(|failure| {
            reply.is_error = !matches!(failure, Failure::Negative(_));
            (reply.status, reply.reason) = runtime.report(&caller.origin, failure);
            Vec::new()
        });
        if let Some(cost) = caller.cost() {
            runtime.tell_of(&caller.origin, Event::Called(cost));
        }
        // After a kernel has failed, no wait succeeds and no work goes on.
        let has_failed = runtime.sticky.is_some() && reply.status != 0;
        if std::mem::take(&mut runtime.streams.has_news) || has_failed {
            runtime.host_memory.forget_watches(|watch| has_failed || watch.order.is_awaited());
        }
        // As on a GPU, what kernels print appears when the host next waits.
        if caller.has_waited || has_failed {
            [reply.output, reply.complaints] = std::mem::take(&mut runtime.printed).map(Bytes);
        }
        reply.protections = runtime.host_memory.take_protections();
        send(self.input.get_ref(), &reply, &value)
    }

    fn run_queues(&mut self) {
        if self.runtime.queues.is_empty() {
            return;
        }
        let polls = self.blocked_threads() > 0 || self.last_turn.elapsed() >= BETWEEN_TURNS;
        let prospect = if self.is_in_vain() { Prospect::Unanswered } else { Prospect::MayBeAnswered };
        self.runtime.waiter.prospect.set(Some(prospect));
        self.runtime.advance(polls);
        self.runtime.drop_retired_graphs();
        if polls {
            self.last_turn = Instant::now();
        }
        if self.runtime.waiter.has_written.take() {
            self.last_activity = Instant::now();
        }
    }

    fn is_in_vain(&self) -> bool {
        let quiet_for = self.last_activity.max(self.runtime.last_work).elapsed();
        if quiet_for < PATIENCE[0] || self.blocked_threads() == 0 || !self.runtime.tasks.is_idle() {
            return false;
        }
        quiet_for >= PATIENCE[1] || self.blocked.len() >= self.runtime.host.threads()
    }
}
