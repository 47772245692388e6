//! How each figure of a description follows from the microbenchmarks. The counts here are those of their launches.

use warpsight_gpu::timing::Timing;

/// What the microbenchmarks measured on one GPU. What is missing is NaN, and so is all that follows from it.
pub struct Readings<'a> {
    /// By kernel and by the name that `microbenchmarks/*.txt` use.
    pub get: &'a dyn Fn(&'static str, &'static str) -> f64,
    pub sms: f64,
    /// How much the tests of L2's read rates read.
    pub l2_test_bytes: f64,
    pub has_64_warps: bool,
    pub has_redux: bool,
}

const CHAIN: f64 = 2048.0;
/// Of one instruction, on an SM with 32 warps, and on one of its schedulers.
const PER_SM: f64 = 32.0 * 256.0;
const PER_SCHEDULER: f64 = PER_SM / 4.0;

impl Readings<'_> {
    fn active(&self, kernel: &'static str) -> f64 {
        (self.get)(kernel, "active")
    }

    /// With the time in which SMs wait for blocks or memory drains.
    fn running(&self, kernel: &'static str) -> f64 {
        (self.get)(kernel, "cycles") - (self.get)("empty", "cycles")
    }

    /// The cycles that an SM's warps spend in a state.
    fn spent(&self, kernel: &'static str, state: &'static str) -> f64 {
        (self.get)(kernel, state) * (self.get)(kernel, "instructions")
    }

    fn latency(&self, kernel: &'static str) -> f64 {
        (self.active(kernel) - self.active("nothing_latency")) / CHAIN
    }

    /// Of a load whose chain has other instructions too: its issue, its fixed pause and the wait for its result.
    fn load_latency(&self, kernel: &'static str, scoreboard: &'static str) -> f64 {
        1.0 + (self.get)(kernel, "wait") + self.spent(kernel, scoreboard) / CHAIN
    }

    /// Of the warps, those that wait for a result and so have a place in a queue.
    fn share_served(&self, kernel: &'static str) -> f64 {
        let states =
            ["short_scoreboard", "mio_throttle", "wait", "not_selected"].map(|state| (self.get)(kernel, state));
        states[0] / (1.0 + states.iter().sum::<f64>())
    }

    fn interval(&self, kernel: &'static str, count: f64) -> f64 {
        (self.active(kernel) - self.active("nothing_rate")) / count
    }

    /// Those of a sweep over memory: 8 blocks of 256 for each SM.
    fn threads(&self) -> f64 {
        self.sms * 2048.0
    }

    fn per_cycle(&self, kernel: &'static str, per_thread: f64) -> f64 {
        per_thread * self.threads() / self.active(kernel)
    }

    fn dram_bytes_per_cycle(&self) -> f64 {
        // No data moves until the first load has been answered.
        128.0 * 4.0 * self.threads() / (self.active("dram_read") - self.active("one_load"))
    }

    fn jump(&self, kernel: &'static str, jumps: f64) -> f64 {
        self.active(kernel) / jumps - self.active("jumps_8_kib") / (257.0 * 8.0)
    }

    /// From the second round on, for each constant.
    fn constant_wait(&self, kernel: &'static str, first_round: f64, reads: f64) -> f64 {
        (self.spent(kernel, "short_scoreboard") - first_round) / reads
    }

    fn atomic_turn(&self) -> f64 {
        // A request has 4 turns in the first two. In the third, 32 random lanes reach 10.2 sectors of each half.
        let turn = |kernel, turns: f64| self.running(kernel) / (turns * self.threads() / 32.0);
        (turn("atomic_one_line", 32.0) + turn("atomic_one_sector", 32.0) + turn("atomic_8_lines_random", 20.4)) / 3.0
    }

    /// An SM's time for an instruction in double precision, which a description gives only if it is slow.
    pub fn double_interval(&self) -> f64 {
        self.interval("dfma_rate", PER_SCHEDULER)
    }
}

fn only_if(holds: bool, figure: f64) -> f64 {
    if holds { figure } else { f64::NAN }
}

pub struct Figure {
    pub section: &'static str,
    pub key: &'static str,
    /// Whether a description gives it with decimals.
    pub is_real: bool,
    pub described: fn(&Timing) -> f64,
    pub measured: fn(&Readings) -> f64,
}

macro_rules! figures {
    ($($section:ident . $key:ident : $kind:ident = $measured:expr;)*) => {
        pub const FIGURES: &[Figure] = &[$(Figure {
            section: stringify!($section),
            key: stringify!($key),
            is_real: matches!(stringify!($kind).as_bytes(), b"f64"),
            described: |timing| <$kind as Described>::value(timing.$section.$key),
            measured: $measured,
        }),*];
    };
}

trait Described {
    fn value(self) -> f64;
}

macro_rules! described {
    ($($kind:ty)*) => { $(impl Described for $kind { fn value(self) -> f64 { self as _ } })* };
}
described!(u8 u32 u64 usize f64);

figures! {
    launch.overhead: u64 = |r| only_if(r.spent("one_store", "wait") > 0.0, (r.get)("one_store", "cycles") - r.active("one_store"));
    launch.block_interval: f64 = |r| r.running("empty_blocks_of_256") / (256.0 * r.sms);
    launch.drain: u64 = |r| 2.0 * (r.get)("block_turnaround", "drain");
    launch.printf: u64 = |r| (r.active("print_four_times") - r.active("print_once")) / 3.0;

    math.interval: u8 = |r| r.interval("alu_rate", PER_SCHEDULER);
    math.wide_multiply_interval: u8 = |r| r.interval("imad_wide_rate", PER_SCHEDULER);
    math.special_interval: u8 = |r| r.interval("popc_rate", PER_SCHEDULER);
    math.special_latency: u64 = |r| r.latency("mufu_latency");

    branch.taken: u64 = |r| r.spent("loop_latency", "branch_resolving") / CHAIN;
    branch.refetch: u64 = |r| r.spent("loop_latency", "no_instruction") / CHAIN;
    branch.fetch_interval: u64 = |r| r.interval("loop_rate", 512.0 * 8.0).floor();

    fetch.line_interval: u64 = |r| r.active("code_64_kib") / (17.0 * 512.0);
    fetch.near_miss: u64 = |r| r.jump("jumps_64_kib_one_sm", 33.0 * 64.0);
    fetch.far_miss: u64 = |r| r.jump("jumps_256_kib", 9.0 * 256.0);

    constant.near_miss: u64 = |r| {
        r.constant_wait("indexed_8_kib", r.spent("indexed_cold", "short_scoreboard"), 16.0 * 128.0)
            - r.constant_wait("indexed_1_kib", 0.0, 129.0 * 16.0)
    };
    constant.far_miss: u64 = |r| r.active("operands_cold_256_bytes") / 128.0;

    address_unit.queue: usize = |r| only_if(r.has_64_warps, 16.0 * r.share_served("constant_queue"));
    address_unit.interval: u8 = |r| r.interval("constant_rate", PER_SM);
    address_unit.latency: u64 = |r| r.latency("constant_latency");
    address_unit.replay_latency: u64 = |r| (r.latency("match_distinct_latency") - r.latency("match_same_latency")) / 31.0;
    address_unit.reduce_latency: u64 = |r| only_if(r.has_redux, r.latency("redux_latency") - 2.0 * r.latency("alu_latency"));
    address_unit.barrier_latency: u64 = |r| r.latency("barrier_latency");

    load_store.shared_latency: u64 = |r| r.load_latency("shared_load_latency", "short_scoreboard");
    load_store.pass_latency: u64 = |r| {
        (r.latency("shared_8_ways_latency") - r.latency("shared_load_latency") - r.latency("alu_latency")) / 7.0
    };
    load_store.special_interval: u8 = |r| r.interval("special_rate", PER_SM);
    load_store.global_interval: f64 = |r| r.interval("l1_fixed_rate", 32.0 * 1024.0);
    load_store.l1_latency: u64 = |r| r.load_latency("l1_hit_latency", "long_scoreboard");
    load_store.lines_per_cycle: u32 = |r| 32.0 / r.interval("l1_32_lines_rate", PER_SM);
    load_store.write_request_cycles: f64 = |r| r.active("l2_write_lines_one_sm") / (64.0 * 1024.0);
    load_store.fence_latency: u64 = |r| r.latency("fence_latency");
    load_store.fence_interval: f64 = |r| r.interval("fence_rate", PER_SM);

    memory.read_sectors_per_cycle: f64 = |r| {
        32.0 * r.threads() / (r.active("l2_read_16_mib") - r.l2_test_bytes / r.dram_bytes_per_cycle())
    };
    memory.read_requests_per_cycle: f64 = |r| r.per_cycle("l2_read_random", 32.0);
    memory.write_sectors_per_cycle: f64 = |r| r.per_cycle("l2_write", 128.0 / 8.0);
    memory.partial_sectors_per_cycle: f64 = |r| r.per_cycle("l2_write_partial", 16.0);
    memory.write_requests_per_cycle: f64 = |r| r.per_cycle("l2_write_lines", 16.0);
    memory.atomic_sectors_per_cycle: f64 = |r| r.per_cycle("atomic_spread", 32.0 / 8.0);
    memory.atomic_turn: f64 = |r| r.atomic_turn();
    memory.float_atomic_round: f64 = |r| r.running("atomic_one_address") / r.threads();
    memory.dram_bytes_per_cycle: f64 = |r| r.dram_bytes_per_cycle();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_h100s_recorded_readings_give_its_description() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../timing/microbenchmarks");
        let read = |name| std::fs::read_to_string(format!("{folder}/{name}.h100.txt")).unwrap();
        let recorded = ["front_end", "memory", "mixes", "units"].map(read).concat();
        let get = |kernel: &str, name: &str| {
            let line = recorded.lines().find(|line| line.split(' ').next() == Some(kernel)).unwrap();
            line.split(' ').find_map(|it| it.strip_prefix(name)?.strip_prefix('=')?.parse().ok()).unwrap()
        };
        let readings =
            Readings { get: &get, sms: 132.0, l2_test_bytes: 16_777_216.0, has_64_warps: true, has_redux: true };
        let shipped = warpsight_gpu::Gpu::named("h100").unwrap().timing;
        for figure in FIGURES {
            let (measured, described) = ((figure.measured)(&readings), (figure.described)(&shipped));
            let allowed = 0.03 * described + if figure.is_real { 0.0 } else { 0.5 };
            assert!((measured - described).abs() <= allowed, "{}: {measured} for {described}", figure.key);
        }
        assert_eq!(readings.double_interval().round(), 2.0);
    }
}
