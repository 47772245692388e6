//! How long copies take, and what CUDA's calls cost the host.
//!
//! The figures are those of `microbenchmarks/copy_times.cu` and `call_times.cu` on an H100 with CUDA 13.0 and a Xeon.
//! They depend on the host as much as on the GPU.

use std::time::Duration;
use warpsight_gpu::Gpu;

const TRANSFER_LATENCY: Duration = Duration::from_nanos(3500);
const PINNED_BYTES_PER_SECOND: f64 = 55e9;
const PAGEABLE_BYTES_PER_SECOND: f64 = 13e9;
const SHARE_OF_PEAK: f64 = 0.91;

/// These are in nanoseconds.
pub const LAUNCH: u64 = 3510;
pub const GRAPH_LAUNCH: u64 = 1850;
/// What the timing model gives a kernel that does nothing, which is mostly the start that a graph makes shorter.
pub const EMPTY_KERNEL: u64 = 2000;
/// From one empty kernel of a graph to the next.
pub const KERNEL_IN_GRAPH: u64 = 850;
pub const ASYNCHRONOUS_COPY: u64 = 1800;
pub const FILL: u64 = 1060;
pub const POOLED_ALLOCATION: u64 = 640;
pub const IDLE_WAIT: u64 = 410;
/// What a launch and a wait take beyond a launch alone.
pub const WAIT: u64 = 5570;

/// The driver serves smaller allocations from blocks that it has.
const SMALL_ALLOCATION: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Pageable,
    Pinned,
    OnDevice,
    Fill,
}

pub fn transfer_time(gpu: &Gpu, route: Route, bytes: u64) -> Duration {
    let attribute = |name: &str| f64::from(gpu.attributes.others.get(name).copied().unwrap_or(0));
    // The clock is in kHz, the width in bits, and data moves on both edges.
    let peak = 2e3 * attribute("MemoryClockRate") * attribute("GlobalMemoryBusWidth") / 8.0;
    let memory = (SHARE_OF_PEAK * peak).max(PINNED_BYTES_PER_SECOND);
    let rate = match route {
        Route::Pageable => PAGEABLE_BYTES_PER_SECOND,
        Route::Pinned => PINNED_BYTES_PER_SECOND,
        Route::OnDevice => memory / 2.0,
        Route::Fill => memory,
    };
    TRANSFER_LATENCY + Duration::from_secs_f64(bytes as f64 / rate)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    Device,
    Pinned,
    Managed,
    Registered,
}

/// In nanoseconds: to allocate, and to free.
pub fn allocation_times(kind: MemoryKind, bytes: u64) -> [u64; 2] {
    let (fixed, per_mebibyte) = match kind {
        MemoryKind::Device if bytes < SMALL_ALLOCATION => ([1270, 1120], [0, 0]),
        MemoryKind::Device => ([37_000, 32_000], [42, 284]),
        MemoryKind::Pinned if bytes < SMALL_ALLOCATION => ([1540, 1280], [0, 0]),
        MemoryKind::Pinned => ([0, 0], [418_000, 110_000]),
        MemoryKind::Managed => ([8260, 8180], [8, 9]),
        MemoryKind::Registered => ([45_000, 30_500], [45_200, 17_900]),
    };
    [0, 1].map(|side| fixed[side] + per_mebibyte[side] * (bytes >> 20))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CallKind {
    Allocation,
    Free,
    /// A stream-ordered allocation or free.
    Pooled,
    Launch,
    GraphLaunch,
    Copy,
    PageableCopy,
    Fill,
    Wait,
}

/// One call's part of the host's time.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub kind: CallKind,
    pub bytes: u64,
    /// In nanoseconds: what the call itself takes, and how long it then waits for the GPU.
    pub overhead: u64,
    pub waited: u64,
    /// It found unfinished work, and waited for that.
    pub has_waited: bool,
}
