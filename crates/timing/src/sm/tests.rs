use super::*;
use crate::trace::{Detail, Note, Touch, WarpTrace};
use warpsight_sass::isa::Schedule;

const LOAD: &str = "LDG.E R0, desc[UR4][R2.64]";
const STORE: &str = "STG.E desc[UR4][R2.64], R0";
const SHARED: &str = "LDS R0, [R2]";
const ATOMIC: &str = "REDG.E.ADD.STRONG.GPU desc[UR4][R2.64], R7";
const FLOAT: &str = "FFMA R0, R0, R1, 0.5";
const DOUBLE: &str = "DFMA R0, R0, R0, 0.5";
const BARRIER: &str = "BAR.SYNC.DEFER_BLOCKING 0x0";
const OTHERS: [&str; 4] =
    ["MUFU.EX2 R0, R0", "IMAD.WIDE R2, R5, 0x4, R2", "LDC R0, c[0x3][R2]", "ULDC UR4, c[0x3][0x40]"];

fn h100() -> Gpu {
    Gpu::named("h100").unwrap()
}

fn stalling(stall: u8) -> Schedule {
    Schedule { stall, ..Schedule::default() }
}

/// A warp that runs all the sites `rounds` times, and makes the notes that `note` gives.
fn looping(sites: usize, rounds: u32, mut note: impl FnMut(u32) -> Option<(Detail, Vec<Touch>)>) -> WarpTrace {
    let mut trace = WarpTrace { instructions: sites as u64 * u64::from(rounds), ..WarpTrace::default() };
    for run in 0..rounds {
        trace.runs.push(0..sites as u32);
        for (site, (detail, lines)) in (0..sites as u32).filter_map(|site| Some((site, note(site)?))) {
            trace.notes.push(Note { run, site, detail });
            trace.lines.extend(lines);
        }
    }
    trace
}

fn play_blocks(code: &[(&str, Schedule)], blocks: Vec<Vec<WarpTrace>>) -> Outcome {
    let gpu = h100();
    let step = |(index, &(text, schedule)): (usize, &(&str, Schedule))| {
        let instruction = warpsight_sass::isa::Instruction { schedule, ..warpsight_sass::decode(text, 0, 0) };
        assert!(!matches!(instruction.op, warpsight_sass::isa::Op::Unsupported(_)), "{text}");
        Step::new(&instruction, None, 16 * index as u32, &gpu.timing)
    };
    let blocks: Vec<_> = blocks.into_iter().map(|warps| BlockTrace { warps, ..BlockTrace::default() }).collect();
    let instructions = blocks.iter().map(BlockTrace::instructions).sum();
    let workload = Workload {
        steps: code.iter().enumerate().map(step).collect(),
        executed: vec![132 * instructions],
        blocks: 132 * blocks.len() as u64,
        threads: 32 * blocks[0].warps.len() as u32,
        registers: 32,
        busiest_sm: instructions,
        ..Workload::default()
    };
    simulate(&gpu, &workload, &blocks)
}

fn waiting(outcome: &Outcome, reason: Reason) -> f64 {
    outcome.sites.iter().map(|site| site.waiting[reason as usize]).sum()
}

#[test]
fn every_cycle_of_every_warp_is_in_exactly_one_state() {
    let texts = [&[LOAD, STORE, SHARED, ATOMIC, FLOAT, DOUBLE, BARRIER][..], &OTHERS].concat();
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let instruction = |_| {
            let [write_barrier, read_barrier] = [(); 2].map(|_| random.bool().then(|| random.u8(..6)));
            let (stall, yields, wait_mask) = (random.u8(..16), random.bool(), random.u8(..64));
            (
                texts[random.usize(..texts.len())],
                Schedule { stall, yields, write_barrier, read_barrier, wait_mask, reuse: 0 },
            )
        };
        let code: Vec<_> = (0..1 + seed % 20).map(instruction).collect();
        // Warps of unequal length, and barriers that expect any number, as traces that were cut short may have.
        let mut warp = || {
            looping(code.len(), random.u32(..4), |site| match code[site as usize].0 {
                SHARED => Some((Detail::Shared { passes: random.u8(1..=32) }, vec![])),
                BARRIER => {
                    let warps = random.bool().then(|| random.u8(..40));
                    Some((Detail::Arrival { barrier: random.u8(..2), warps }, vec![]))
                }
                LOAD | STORE | ATOMIC => {
                    let lines = random.u8(1..=32);
                    let touch =
                        |_| Touch { line: random.u64(..999), sectors: random.u8(1..16), turns: 1, ..Touch::default() };
                    Some((Detail::Global { passes: 1, lines }, (0..lines).map(touch).collect()))
                }
                _ => None,
            })
        };
        let blocks: Vec<Vec<_>> = (0..1 + seed % 11).map(|_| (0..1 + seed % 32).map(|_| warp()).collect()).collect();
        let (count, instructions) = (blocks.len(), blocks.iter().flatten().map(|it| it.instructions).sum::<u64>());
        let outcome = play_blocks(&code, blocks);
        let issued: f64 = outcome.sites.iter().map(|site| site.issued).sum();
        let stalled: f64 = Reason::ALL.into_iter().map(|reason| waiting(&outcome, reason)).sum();
        assert_eq!((issued, outcome.spans.len()), (instructions as f64, count), "seed {seed}");
        assert_eq!(issued + stalled, outcome.warp_cycles as f64, "seed {seed}");
        assert!(4 * outcome.cycles >= instructions, "seed {seed}");
    }
}

#[test]
fn one_warp_waits_out_its_stall_counts_and_many_fill_the_pipe() {
    let cycles_each = |text, stall, warps| {
        let play =
            |rounds| play_blocks(&[(text, stalling(stall)); 64], vec![vec![looping(64, rounds, |_| None); warps]]);
        ((play(20).cycles - play(10).cycles) as f64 / 640.0).round()
    };
    assert_eq!([cycles_each(FLOAT, 4, 1), cycles_each(FLOAT, 4, 4), cycles_each(DOUBLE, 8, 1)], [4.0, 4.0, 8.0]);
    // Eight warps to a scheduler.
    assert_eq!([FLOAT, DOUBLE, OTHERS[0]].map(|text| cycles_each(text, 4, 32)), [8.0, 16.0, 64.0]);
}

#[test]
fn a_warp_waits_at_the_use_and_the_load_is_blamed() {
    let load = Schedule { write_barrier: Some(2), ..stalling(1) };
    let code = [(LOAD, load), (DOUBLE, stalling(1)), (FLOAT, Schedule { wait_mask: 1 << 2, ..stalling(1) })];
    let access = (Detail::Global { passes: 1, lines: 1 }, vec![Touch { sectors: 15, ..Touch::default() }]);
    let wait = |rounds| {
        let sites =
            play_blocks(&code, vec![vec![looping(3, rounds, |site| (site == 0).then(|| access.clone()))]]).sites;
        let reason = Reason::LongScoreboard as usize;
        assert_eq!((sites[0].waiting[reason], sites[0].caused[reason]), (0.0, sites[2].waiting[reason]));
        sites[2].waiting[reason]
    };
    // The first comes from L2, and the second from L1.
    assert!((250.0..330.0).contains(&wait(1)) && (25.0..35.0).contains(&(wait(2) - wait(1))));
}

#[test]
fn shared_memory_makes_one_pass_a_cycle_and_its_queue_fills() {
    for passes in [2, 8, 32] {
        let warp = looping(16, 8, |_| Some((Detail::Shared { passes }, vec![])));
        let outcome = play_blocks(&[(SHARED, stalling(1)); 16], vec![vec![warp; 32]]);
        assert!(outcome.cycles.abs_diff(32 * 128 * u64::from(passes)) < 400);
        assert!(waiting(&outcome, Reason::MioThrottle) > 0.5 * outcome.warp_cycles as f64);
    }
}

#[test]
fn a_barrier_holds_the_early_warp_until_the_late_one_comes() {
    let code = [(FLOAT, stalling(10)), (BARRIER, stalling(1)), (FLOAT, stalling(1))];
    let warp = |rounds: u32| WarpTrace {
        runs: std::iter::repeat_n(0..1, rounds as usize).chain(std::iter::once(1..3)).collect(),
        notes: vec![Note { run: rounds, site: 1, detail: Detail::Arrival { barrier: 0, warps: None } }],
        ..WarpTrace::default()
    };
    let held = |late| play_blocks(&code, vec![vec![warp(1), warp(late)]]).sites[1].caused[Reason::Barrier as usize];
    assert!(held(1) < 40.0 && held(101) > 1000.0);
}
