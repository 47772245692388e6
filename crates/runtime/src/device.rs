//! One process's GPU: answers its requests until it goes.

use crate::cache_preference::CachePreference;
use crate::kernels::{LoadedKernel, LoadedModule};
use crate::status::Failure;
use crate::streams::Streams;
use crate::wire::{Reply, Request};
use crate::{Call, Compiler, Event, HostProcess, HostStack, Monitor, Status};
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use warpsight_engine::{AllocationKind, DEVICE_ADDRESSES, Memory};
use warpsight_gpu::Gpu;

pub(crate) const STACK_LIMIT: usize = 0;
pub(crate) const PRINTF_LIMIT: usize = 1;
pub(crate) const HEAP_LIMIT: usize = 2;
/// By `cudaLimit`: the stack, the `printf` buffer and the device heap as an H100 starts, then limits that change nothing here.
const DEFAULT_LIMITS: [u64; 7] = [1024, 8_650_752, 8 << 20, 2, 2048, 64, 0];
const LARGEST_STACK: u64 = 512 << 10;

pub(crate) struct Device<'a> {
    pub gpu: &'a Gpu,
    pub compiler: &'a dyn Compiler,
    pub monitor: &'a mut dyn Monitor,
    pub host: HostProcess<'a>,
    pub memory: Memory,
    pub streams: Streams,
    pub modules: Vec<LoadedModule>,
    pub kernels: Vec<LoadedKernel>,
    pub limits: [u64; 7],
    /// The starts of reserved addresses, which belong to no context and so outlive a reset.
    pub reservations: BTreeSet<u64>,
    /// By the allocation's start.
    pub fills: HashMap<u64, crate::memory::Fill>,
    pub bank_sizes: crate::bank_size::BankSizes,
    pub cache_preference: CachePreference,
    /// A kernel's failure, which every later call returns until a reset.
    pub sticky: Option<Status>,
    /// What kernels have written for stdout and stderr, which appears when the host next waits.
    pub printed: [Vec<u8>; 2],
    exiting: bool,
}

pub(crate) fn serve(
    socket: &UnixStream,
    gpu: &Gpu,
    compiler: &dyn Compiler,
    monitor: &mut dyn Monitor,
) -> io::Result<()> {
    let (mut input, mut output) = (io::BufReader::new(socket), socket);
    let Ok(hello) = Request::read(&mut input) else { return Ok(()) };
    let [process, address_limit] = hello.words();
    let memory = crate::room::device_memory(gpu.memory_bytes, address_limit)?;
    let path = format!("/proc/{}/fd/{}", std::process::id(), memory.file().as_raw_fd());
    let mut device = Device {
        gpu,
        compiler,
        monitor,
        host: HostProcess::new(process, compiler),
        memory,
        streams: Streams::new(),
        modules: Vec::new(),
        kernels: Vec::new(),
        limits: DEFAULT_LIMITS,
        reservations: BTreeSet::new(),
        fills: HashMap::new(),
        bank_sizes: Default::default(),
        cache_preference: CachePreference::default(),
        sticky: None,
        printed: Default::default(),
        exiting: false,
    };
    device.host.add_files(&hello.new_files);
    let welcome = Reply { data: path.into(), ..[DEVICE_ADDRESSES.start, device.memory.address_bytes()].into() };
    // A process may go at any point, and that is no error of ours.
    let mut sent = welcome.write(0, Default::default(), &mut output);
    while let Ok(request) = sent.and_then(|()| Request::read(&mut input)) {
        let waits = ["synchronize", "synchronize_stream", "synchronize_event", "copy", "free", "reset"]
            .contains(&&*request.operation);
        device.host.add_files(&request.new_files);
        let (status, reply) = match device.answer(&request) {
            Ok(reply) => (0, reply),
            Err(failure) => device.report(&request, failure),
        };
        sent = reply.write(
            status,
            if waits { std::mem::take(&mut device.printed) } else { Default::default() },
            &mut output,
        );
    }
    let call = Call { api: "", stack: &HostStack::default(), ranges: &[], host: &device.host, memory: &device.memory };
    device.monitor.event(call, Event::Ended { orderly: device.exiting && device.sticky.is_none() });
    Ok(())
}

impl Request {
    pub fn call<'a>(&'a self, host: &'a HostProcess, memory: &'a Memory) -> Call<'a> {
        Call { api: &self.api, stack: &self.stack, ranges: &self.ranges, host, memory }
    }
}

impl Device<'_> {
    pub fn tell(&mut self, request: &Request, event: Event) {
        self.monitor.event(request.call(&self.host, &self.memory), event);
    }

    /// The reply holds the reason, for a compiler's log.
    fn report(&mut self, request: &Request, failure: Failure) -> (u32, Reply) {
        let named = |status: Status| if request.is_for_driver() { status.as_drivers() } else { status };
        let (status, reason, address) = match &failure {
            Failure::Refused { status, reason } => (named(*status), reason, None),
            Failure::BadPointer { address, reason } => (named(Status::INVALID_VALUE), reason, Some(*address)),
            Failure::Unsupported(why) | Failure::Incompatible(why) => (Status::NOT_SUPPORTED, why, None),
            Failure::Quiet(status) => return (status.code(), Reply::default()),
        };
        let event = match failure {
            Failure::Unsupported(_) => Event::Unsupported { what: reason },
            Failure::Incompatible(_) => Event::Incompatible { why: reason },
            _ => Event::Failed { status, reason, address },
        };
        self.tell(request, event);
        (status.code(), Reply { data: reason.as_bytes().into(), ..Reply::default() })
    }

    fn answer(&mut self, request: &Request) -> Result<Reply, Failure> {
        let [first, second] = request.words();
        let done = |()| Reply::default();
        match &*request.operation {
            "describe" => {
                let attributes =
                    self.gpu.attribute_table().into_iter().map(|(name, value)| format!("\n{name} {value}"));
                return Ok(Reply {
                    data: attributes.fold(self.gpu.name.clone(), |all, line| all + &line).into(),
                    ..[self.gpu.memory_bytes].into()
                });
            }
            "fail" => return Status(first as u32).because(request.text()),
            "unsupported" => return Err(Failure::Unsupported(request.text().into())),
            "private_interface" => return Err(crate::private::refusal(&request.text())),
            "alias" => return self.alias(request).map(done),
            "release_handles" => {
                self.streams.release(&request.words);
                return Ok(Reply::default());
            }
            "change_pool" => return self.change_pool(request).map(done),
            "reset" => {
                self.reset(request);
                return Ok(Reply::default());
            }
            _ => {}
        }
        if let Some(status) = self.sticky {
            return Err(Failure::Quiet(status));
        }
        match &*request.operation {
            "status" => Ok(Reply::default()),
            "exiting" => {
                self.exiting = true;
                Ok(Reply::default())
            }
            "limit" => Ok([*self.limit(first)?].into()),
            "set_limit" if first == STACK_LIMIT as u64 && second > LARGEST_STACK => Status::INVALID_VALUE
                .because(format!("a stack of {second} bytes is more than the limit of {LARGEST_STACK}")),
            "set_limit" => self.limit(first).map(|limit| *limit = second).map(done),
            "allocate" => self.allocate(request),
            "create_condition" => self.create_condition(),
            "reserve" => self.reserve(first, second),
            "export" => self.export(request),
            "free" => self.free(request),
            "copy" => self.copy(request).map(done),
            "fill" => self.fill(request),
            "memory_info" => Ok([self.memory.available(), self.gpu.memory_bytes].into()),
            "pointer_type" => {
                let (start, bytes) = self.memory.holding(first, 1).map(|it| (it.start, it.bytes)).unwrap_or_default();
                Ok([self.pointer_type(first), start, bytes].into())
            }
            "load_module" => self.load_module(request),
            "link" => Ok(Reply { data: self.loader(first).link(request.parts())?, ..Reply::default() }),
            "find_kernel" => self.find_kernel(first, &request.text()),
            "find_variable" => self.find_variable(request),
            "kernel_attributes" => self.kernel_attributes(first),
            "allow_dynamic_shared" => self.allow_dynamic_shared(first, second as i64).map(done),
            "prefer_carveout" => self.prefer_carveout(first, second as i64).map(done),
            "cluster_attributes" => self.cluster_attributes(first),
            "set_cluster_attribute" => self.set_cluster_attribute(request).map(done),
            "create_texture" => self.create_texture(request),
            "destroy_texture" => self.destroy_texture(first).map(done),

            "cache_preference" => Ok([self.cache_preference.number()].into()),
            "prefer_cache" => CachePreference::new(first).map(|chosen| self.cache_preference = chosen).map(done),
            "prefer_kernel_cache" => self.prefer_cache(first, second).map(done),
            "bank_size" => Ok([self.bank_sizes.of_device(self.gpu)].into()),
            "set_bank_size" => self.bank_sizes.set(None, first).map(done),
            "set_kernel_bank_size" => self.bank_sizes.set(Some(first), second).map(done),
            "occupancy" => self.occupancy(request),
            "library" => {
                let call = request.call(&self.host, &self.memory);
                let work =
                    crate::library_calls::accept(call, &request.data, |call, event| self.monitor.event(call, event))?;
                let order = self.streams.issue(first)?;
                let library = crate::LibraryCall::new(&work, &self.memory);
                self.streams.now += self.monitor.library_call(Call { api: &work.function, ..call }, &library, &order);
                self.sticky = library.fault();
                Ok(Reply::default())
            }
            "launch" => self.launch(request).map(done),
            "create_stream" => Ok([self.streams.create_stream(first, second, false)].into()),
            "create_thread_stream" => Ok([self.streams.create_stream(0, 0, true)].into()),
            "destroy_stream" => self.streams.destroy_stream(first).map(done),
            "stream_info" => self.streams.info(first).map(Reply::from),
            "create_event" => Ok([self.streams.create_event(first != 0)].into()),
            "destroy_event" => self.streams.destroy_event(first).map(done),
            "is_recorded" => Ok([self.streams.is_recorded(first)?.into()].into()),
            "record_event" => self.streams.record(first, second).map(done),
            "wait_for_event" => self.streams.wait(first, second).map(done),
            "elapsed_time" => Ok([self.streams.elapsed(first, second)? as u64].into()),
            "synchronize" => {
                self.streams.synchronize();
                Ok(Reply::default())
            }
            "synchronize_stream" => self.streams.synchronize_stream(first).map(done),
            "synchronize_event" => self.streams.synchronize_event(first).map(done),
            unknown => Err(Failure::Unsupported(format!("the request `{unknown}`"))),
        }
    }

    fn limit(&mut self, which: u64) -> Result<&mut u64, Failure> {
        self.limits
            .get_mut(which as usize)
            .map_or_else(|| Status::UNSUPPORTED_LIMIT.because("there is no such limit"), Ok)
    }

    fn reset(&mut self, request: &Request) {
        let is_buffer = |kind: &AllocationKind| !matches!(kind, AllocationKind::Variable(_));
        let buffers = self.memory.live().filter(|it| is_buffer(&it.kind)).map(|it| it.start);
        let buffers: Vec<_> = buffers.filter(|start| !self.reservations.contains(start)).collect();
        for start in buffers {
            self.memory.free(start);
            self.tell(request, Event::Freed { start, ordered: None });
        }
        self.modules.iter().for_each(|loaded| loaded.module.initialize(&self.memory));
        self.kernels.iter_mut().for_each(LoadedKernel::forget_settings);
        self.memory.reset_objects();

        self.streams.reset();
        self.bank_sizes = Default::default();
        self.cache_preference = CachePreference::default();
        (self.sticky, self.limits) = (None, DEFAULT_LIMITS);
    }
}
