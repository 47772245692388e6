//! CUDA's device runtime, for dynamic parallelism.
//!
//! Nothing promises that a child grid starts before its parent has ended. So work is only noted here, in an order that
//! keeps every stream's and event's, and the launch's owner does it afterwards.

use super::access::space_of;
use super::warp::Warp;
use super::{Machine, STACK_TOP};
use crate::{At, Dim3, Observer, Sync};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use warpsight_lanes::LANES;
use warpsight_sass::isa::Space;

const SUCCESS: u32 = 0;
const INVALID_VALUE: u32 = 1;
const MEMORY_ALLOCATION: u32 = 2;
const INVALID_CONFIGURATION: u32 = 9;
const INVALID_DEVICE_FUNCTION: u32 = 98;
/// `cudaStreamTailLaunch` and `cudaStreamGraphTailLaunch`
const TAIL_STREAMS: [u64; 2] = [3, 1 << 56];
/// All streams and events get this one, as their order is kept without knowing them.
const HANDLE: u64 = 0x100;
const BUFFER_ALIGNMENT: u64 = 256;

#[derive(Clone, Copy)]
pub(crate) enum Function {
    ParameterBuffer,
    ConfiguredParameterBuffer,
    Launch,
    ConfiguredLaunch,
    LaunchGraph,
    Copy,
    Fill,
    Malloc,
    Free,
    CreateHandle,
    /// It only orders work, or ends a handle.
    Order,
    LastError {
        clears: bool,
    },
}

impl Function {
    pub fn named(name: &str) -> Option<Function> {
        let name = name.strip_prefix("__cudaCDP2").or(name.strip_prefix("cuda"))?;
        Some(match name.trim_end_matches("_ptsz") {
            "GetParameterBuffer" => Function::ParameterBuffer,
            "GetParameterBufferV2" => Function::ConfiguredParameterBuffer,
            "LaunchDevice" => Function::Launch,
            "LaunchDeviceV2" => Function::ConfiguredLaunch,
            "GraphLaunch" => Function::LaunchGraph,
            "MemcpyAsync" => Function::Copy,
            "MemsetAsync" => Function::Fill,
            "Malloc" => Function::Malloc,
            "Free" => Function::Free,
            "StreamCreateWithFlags" | "EventCreateWithFlags" => Function::CreateHandle,
            "StreamDestroy" | "EventDestroy" | "EventRecord" | "EventRecordWithFlags" | "StreamWaitEvent" => {
                Function::Order
            }
            "GetLastError" => Function::LastError { clears: true },
            "PeekAtLastError" => Function::LastError { clears: false },
            _ => return None,
        })
    }
}

/// Work that device code has asked for.
#[derive(Clone, Debug)]
pub struct DeviceCall {
    pub work: DeviceWork,
    /// It waits for all the other work that its grid has asked for.
    pub is_tail: bool,
}

#[derive(Clone, Debug)]
pub enum DeviceWork {
    Launch { shape: ChildShape, parameters: Vec<u8> },
    Graph { handle: u64 },
    Copy { to: u64, from: u64, bytes: u64 },
    Fill { to: u64, value: u8, bytes: u64 },
}

#[derive(Clone, Copy, Debug)]
pub struct ChildShape {
    /// Its index among the module's kernels.
    pub kernel: usize,
    pub grid: Dim3,
    pub block: Dim3,
    pub dynamic_shared_bytes: u32,
}

/// Where device code puts its children's arguments. Addresses come round again as late as possible.
pub(crate) struct ParameterBuffers {
    range: Range<u64>,
    state: Mutex<Handed>,
}

struct Handed {
    next: u64,
    shapes: HashMap<u64, ChildShape>,
}

impl ParameterBuffers {
    pub const BYTES: u64 = 16 << 20;

    pub fn new(start: u64) -> Self {
        let state = Mutex::new(Handed { next: start, shapes: HashMap::new() });
        ParameterBuffers { range: start..start + Self::BYTES, state }
    }

    fn take(&self, bytes: u64, shape: Option<ChildShape>) -> Option<Range<u64>> {
        let room = Some(bytes.max(1)).filter(|&bytes| bytes <= Self::BYTES)?.next_multiple_of(BUFFER_ALIGNMENT);
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let start = if state.next + room <= self.range.end { state.next } else { self.range.start };
        state.next = start + room;
        state.shapes.extend(shape.map(|shape| (start, shape)));
        Some(start..start + room)
    }

    fn shape_of(&self, buffer: u64) -> Option<ChildShape> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).shapes.remove(&buffer)
    }
}

impl<O: Observer> Machine<'_, O> {
    pub(super) fn call_device_runtime(&mut self, warp: &mut Warp, at: At, lane: usize, function: Function) {
        let thread = (self.index, at.warp * LANES + lane);
        let result = match function {
            Function::LastError { clears: true } => Ok(self.last_errors.remove(&thread).unwrap_or(SUCCESS).into()),
            Function::LastError { clears: false } => Ok(self.last_errors.get(&thread).map_or(0, |&error| error.into())),
            _ => self.serve(warp, at, lane, function),
        };
        let returns_pointer = matches!(function, Function::ParameterBuffer | Function::ConfiguredParameterBuffer);
        let value = result.unwrap_or_else(|error| {
            self.last_errors.insert(thread, error);
            if returns_pointer { 0 } else { error.into() }
        });
        self.give_result(warp, lane, &[value as u32, (value >> 32) as u32]);
    }

    fn serve(&mut self, warp: &mut Warp, at: At, lane: usize, function: Function) -> Result<u64, u32> {
        let memory = self.context.launch.memory;
        let arguments: [u64; 13] = std::array::from_fn(|word| self.argument(warp, lane, word));
        let (work, stream) = match function {
            Function::ParameterBuffer => return self.parameter_buffer(at, arguments[2], None),
            Function::ConfiguredParameterBuffer => {
                let shape = self.child_shape(arguments[0], &arguments[2..])?;
                return self.parameter_buffer(at, self.parameter_bytes(shape), Some(shape));
            }
            Function::Launch => {
                let shape = self.child_shape(arguments[0], &arguments[4..])?;
                (self.child_launch(shape, arguments[2])?, arguments[12])
            }
            Function::ConfiguredLaunch => {
                let shape = memory.child_parameters.as_ref().and_then(|buffers| buffers.shape_of(arguments[0]));
                (self.child_launch(shape.ok_or(INVALID_VALUE)?, arguments[0])?, arguments[2])
            }
            Function::LaunchGraph => (DeviceWork::Graph { handle: arguments[0] }, arguments[2]),
            Function::Copy => {
                let [to, from, bytes] = [arguments[0], arguments[2], arguments[4]];
                memory.holding(to, bytes).and(memory.holding(from, bytes)).ok_or(INVALID_VALUE)?;
                (DeviceWork::Copy { to, from, bytes }, arguments[8])
            }
            Function::Fill => {
                let [to, bytes] = [arguments[0], arguments[4]];
                memory.holding(to, bytes).ok_or(INVALID_VALUE)?;
                (DeviceWork::Fill { to, value: arguments[2] as u8, bytes }, arguments[6])
            }
            Function::Malloc => {
                let bytes = arguments[2];
                let start = memory.heap.as_ref().and_then(|heap| heap.allocate(bytes)).ok_or(MEMORY_ALLOCATION)?;
                self.observer.synchronized(at, Sync::Allocated { start, end: start + bytes });
                return self.store_result(warp, at, lane, arguments[0], start);
            }
            Function::Free => {
                let is_freed = arguments[0] == 0 || memory.heap.as_ref().is_some_and(|heap| heap.free(arguments[0]));
                return if is_freed { Ok(0) } else { Err(INVALID_VALUE) };
            }
            Function::CreateHandle => return self.store_result(warp, at, lane, arguments[0], HANDLE),
            Function::Order | Function::LastError { .. } => return Ok(0),
        };
        self.device_calls.push((self.index, DeviceCall { work, is_tail: TAIL_STREAMS.contains(&stream) }));
        Ok(0)
    }

    /// `words` are the grid, the block and the bytes of dynamic shared memory.
    fn child_shape(&self, function: u64, words: &[u64]) -> Result<ChildShape, u32> {
        let launch = self.context.launch;
        let kernel = launch.module.kernel_at(function).ok_or(INVALID_DEVICE_FUNCTION)?;
        let sizes = |first: usize| Dim3(std::array::from_fn(|axis| words[first + axis] as u32));
        let shape = ChildShape { kernel, grid: sizes(0), block: sizes(3), dynamic_shared_bytes: words[6] as u32 };
        let most_threads = launch.gpu.attributes.max_threads_per_block.into();
        let is_valid = shape.grid.count() > 0 && (1..=most_threads).contains(&shape.block.count());
        if is_valid { Ok(shape) } else { Err(INVALID_CONFIGURATION) }
    }

    fn parameter_bytes(&self, shape: ChildShape) -> u64 {
        let parameters = &self.context.launch.module.cubin.kernels[shape.kernel].parameters;
        parameters.iter().map(|parameter| u64::from(parameter.offset + parameter.bytes)).max().unwrap_or(0)
    }

    fn parameter_buffer(&mut self, at: At, bytes: u64, shape: Option<ChildShape>) -> Result<u64, u32> {
        let buffers = self.context.launch.memory.child_parameters.as_ref();
        let Range { start, end } = buffers.and_then(|buffers| buffers.take(bytes, shape)).ok_or(MEMORY_ALLOCATION)?;
        self.observer.synchronized(at, Sync::Allocated { start, end });
        Ok(start)
    }

    fn child_launch(&self, shape: ChildShape, buffer: u64) -> Result<DeviceWork, u32> {
        let parameters = match self.parameter_bytes(shape) {
            0 => Vec::new(),
            bytes => self.context.launch.memory.read(buffer, bytes).ok_or(INVALID_VALUE)?,
        };
        Ok(DeviceWork::Launch { shape, parameters })
    }

    /// Writes eight bytes through one of the thread's pointers.
    fn store_result(&mut self, warp: &mut Warp, at: At, lane: usize, pointer: u64, value: u64) -> Result<u64, u32> {
        let (space, low) = (space_of((pointer >> 32) as u32), pointer as u32);
        let bytes = value.to_le_bytes();
        let address = match space {
            _ if !pointer.is_multiple_of(8) => return Err(INVALID_VALUE),
            Space::Shared => {
                let start = (low & self.context.shared_mask) as usize;
                self.shared.get_mut(start..start + bytes.len()).ok_or(INVALID_VALUE)?.copy_from_slice(&bytes);
                start as u64
            }
            Space::Local if self.context.stack_range.contains(&low) => {
                let depth = (STACK_TOP - 1 - low) as usize / 4;
                if warp.local.len() <= depth {
                    warp.local.resize(depth + 1, Default::default());
                }
                warp.local[depth].0[lane] = value as u32;
                warp.local[depth - 1].0[lane] = (value >> 32) as u32;
                low.into()
            }
            _ => {
                self.context.launch.memory.holding(pointer, 8).ok_or(INVALID_VALUE)?;
                self.context.launch.memory.write(pointer, &bytes);
                pointer
            }
        };
        self.observer.synchronized(at, Sync::WrittenByDriver { space, lane, address });
        Ok(0)
    }
}
