//! Latencies, rates and queue depths. Times are in SM cycles, and a GPU's description gives each figure's source.

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timing {
    pub launch: Launch,
    pub math: Math,
    pub branch: Branch,
    pub fetch: Fetch,
    pub constant: Constant,
    pub address_unit: AddressUnit,
    pub load_store: LoadStore,
    pub memory: Memory,
    pub tensor: Tensor,
    pub texture: Texture,
    pub dram: Dram,
    pub translation: Translation,
    pub bulk_copy: BulkCopy,
    pub host_link: HostLink,
}

/// How DRAM behaves short of its peak rate, which is in [`Memory`].
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dram {
    /// A read's mean wait at half the peak rate: among reads alone, and among as many writes as reads.
    pub wait_among_reads: f64,
    pub wait_among_writes: f64,
    /// The time for a byte written among reads, over that for a byte read.
    pub write_cost: f64,
    /// An access that has to open a row takes as long as so many bytes do, at the least.
    pub row_bytes: u32,
}

/// An SM's TLB.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Translation {
    pub page_bytes: u32,
    pub pages: u32,
    /// For the whole GPU.
    pub misses_per_cycle: f64,
}

/// TMA.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BulkCopy {
    /// Between two lines that it reads.
    pub line_interval: f64,
}

/// PCIe, as a kernel meets it in mapped host memory. It has its own clock, so these are not in cycles.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HostLink {
    pub gigabytes_per_second: f64,
    /// A smaller request takes as long as one of this size.
    pub least_request_bytes: u32,
    pub latency_nanoseconds: f64,
}

/// Each scheduler has a tensor core.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tensor {
    /// What an `mma` of 16 rows takes whose rows of A have 16 bytes, and 32.
    pub short_interval: u8,
    pub long_interval: u8,
    /// How many times longer it takes if it sums in single precision, as on a GeForce.
    pub single_sum_slowdown: u8,
    /// For 8 by 8 by 4 doubles.
    pub double_interval: u16,
    pub double_latency: u64,
    /// The columns that a `wgmma` makes in a cycle.
    pub group_columns: u8,
    pub group_latency: u64,
    pub group_queue: usize,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Texture {
    /// For a warp's fetch, and if texels are blended for each word of one.
    pub interval: u8,
    /// Beyond that of L1.
    pub latency: u64,
    /// Fetches in flight per scheduler.
    pub queue: usize,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    /// What a launch takes while no SM is active.
    pub overhead: u64,
    /// Between two blocks starting anywhere on the GPU.
    pub block_interval: f64,
    /// From a block's end until another can start in its place.
    pub block_turnaround: u64,
    pub warp_start: u64,
    pub exit: u64,
    /// The least that a warp stays after its exit.
    pub drain: u64,
    /// One call, in the driver's code.
    pub printf: u64,
}

/// An interval is the time for which one instruction takes up a scheduler's pipe.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Math {
    pub interval: u8,
    /// Where double precision is slower than that.
    pub double_interval: Option<u8>,
    /// Of a scheduler. One of them also multiplies integers.
    #[serde(default = "two")]
    pub float_pipes: u8,
    pub wide_multiply_interval: u8,
    /// For how long such a multiplication stops dispatch, and its own stall count with it.
    pub wide_multiply_pause: u8,
    pub special_interval: u8,
    pub special_latency: u64,
    /// How long before the special-function pipe is free it takes the next instruction.
    pub special_backlog: u64,
    /// How far a register bank may fall behind before dispatch stops.
    pub operand_window: u64,
}

fn two() -> u8 {
    2
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Branch {
    pub taken: u64,
    pub refetch: u64,
    /// Between two jumps that one scheduler fetches for.
    pub fetch_interval: u64,
    pub rejoin: u64,
    pub diverge: u64,
    /// These two are per target of a jump through a register.
    pub indirect_latency: u64,
    pub indirect_interval: u8,
}

/// The near instruction cache is the SM's. The far one stands between it and L2.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fetch {
    pub near_bytes: u32,
    pub far_bytes: u32,
    pub first_latency: u64,
    /// Between two lines coming into the near cache.
    pub line_interval: u64,
    pub near_miss: u64,
    pub far_miss: u64,
    /// How far fetching runs ahead: at once after a jump, and in straight code.
    pub lines_after_jump: u32,
    pub lines_ahead: u32,
    /// So much of its code is brought by a launch. The rest comes from DRAM when it is first run.
    pub preloaded_bytes: u32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Constant {
    pub near_bytes: u32,
    pub line_bytes: u32,
    /// What the far cache reads from memory at a time.
    pub fill_bytes: u32,
    pub near_miss: u64,
    pub far_miss: u64,
}

/// Serves indexed constants, barriers, indirect jumps, `MATCH` and `REDUX` for the whole SM, one value at a time.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddressUnit {
    /// Instructions in flight per scheduler.
    pub queue: usize,
    pub interval: u8,
    pub latency: u64,
    /// For each value after the first.
    pub replay_latency: u64,
    pub reduce_latency: u64,
    pub barrier_latency: u64,
}

/// Shared memory and L1, which make one pass a cycle between them, and the SM's port to L2.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoadStore {
    /// These two are instructions per scheduler.
    pub shared_queue: usize,
    pub global_queue: usize,
    /// Instructions of all schedulers that have left those queues, with their operands read, and wait to be served.
    pub pipeline: usize,
    pub shared_latency: u64,
    /// For each pass after the first.
    pub pass_latency: u64,
    pub special_interval: u8,
    pub global_interval: f64,
    /// With the shared-memory carve-out.
    pub l1_bytes: u32,
    pub least_carveout: u32,
    pub l1_latency: u64,
    pub lines_per_cycle: u32,
    /// Loads wait for their data outside the pipeline, up to so many lookups of `lines_per_cycle` lines in all.
    pub waiting_lookups: u32,
    pub read_sectors_per_cycle: f64,
    pub write_request_cycles: f64,
    /// A store of up to so many sectors takes in the warp's next store, if that is to the same ones.
    pub merged_sectors: u32,
    /// On their way from one SM to L2.
    pub buffered_sectors: usize,
    /// For a request that updates one sector.
    pub atomic_request_cycles: f64,
    pub fence_latency: u64,
    pub fence_interval: f64,
}

/// Rates are for the whole GPU. A request is for sectors of one line.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    /// How much data stays in L2.
    pub l2_bytes: u64,
    /// Nothing is left in L2 once this many times `l2_bytes` of other data has been used.
    pub l2_reach: f64,
    /// So many SMs that read a line at the same time can be served as one.
    pub merged_reads: f64,
    /// These two list equally likely latencies.
    pub l2_latency: Vec<u64>,
    pub dram_latency: Vec<u64>,
    pub atomic_latency: u64,
    pub read_sectors_per_cycle: f64,
    pub read_requests_per_cycle: f64,
    pub write_sectors_per_cycle: f64,
    pub partial_sectors_per_cycle: f64,
    /// These two are of one sector: written in part, and whole.
    pub write_requests_per_cycle: f64,
    pub whole_write_requests_per_cycle: f64,
    pub atomic_sectors_per_cycle: f64,
    /// For how long one update of a sector keeps other atomics from its part of L2.
    pub atomic_turn: f64,
    /// The least that float additions take of a line, for each lane at one address.
    pub float_atomic_round: f64,
    pub dram_bytes_per_cycle: f64,
}

impl Memory {
    /// L2's time for a store to so many sectors of a line. One that `has_gaps` pays once for saying where they are.
    pub fn write_cycles(&self, sectors: u32, has_gaps: bool) -> f64 {
        let sectors = f64::from(sectors);
        if !has_gaps {
            return (sectors / self.write_sectors_per_cycle).max(1.0 / self.whole_write_requests_per_cycle);
        }
        let for_one = 1.0 / self.write_requests_per_cycle;
        let for_four = 4.0 / self.partial_sectors_per_cycle;
        for_one + (sectors - 1.0) * (for_four - for_one).max(0.0) / 3.0
    }

    /// For how long float additions keep others from their line, where they make `turns` updates of so many `sectors`.
    pub fn float_atomic_cycles(&self, turns: u8, sectors: u32) -> f64 {
        f64::from(u32::from(turns).div_ceil(sectors.max(1))) * self.float_atomic_round
    }
}
