use super::replay::Replay;
use super::site_changes::SiteFacts;
use crate::Estimate;
use crate::step::Step;
use crate::trace::{BlockTrace, Detail, Note, WarpTrace};
use crate::workload::Workload;
use std::sync::Arc;
use warpsight_gpu::Gpu;
use warpsight_report::Space;
use warpsight_report::experiment::{Change, Target};
use warpsight_sass::SourceLine;
use warpsight_sass::isa::{Instruction, Schedule};

const ROUNDS: u32 = 200;
const WARPS: usize = 8;

fn line(line: u32) -> Target {
    Target { file: "k.cu".into(), line, offset: None }
}

/// A loop with a shared load on line 1 and, on line 2, products that need it.
fn workload(gpu: &Gpu, wavefronts: u8, products: usize, blocks_an_sm: usize) -> (Vec<SiteFacts>, Workload) {
    let load = ("LDS R0, [R2]", Schedule { stall: 1, write_barrier: Some(0), ..Schedule::default() });
    let product =
        |index| ("FFMA R0, R0, R1, 0.5", Schedule { stall: 4, wait_mask: u8::from(index == 0), ..Schedule::default() });
    let end = ("@P0 BRA 0x0", Schedule { stall: 1, ..Schedule::default() });
    let code: Vec<_> = [load].into_iter().chain((0..products).map(product)).chain([end]).collect();
    let step = |(index, &(text, schedule)): (usize, &(&str, Schedule))| {
        Step::new(&Instruction { schedule, ..warpsight_sass::decode(text, 0, 0) }, None, 16 * index as u32, &gpu.timing)
    };
    let facts = |index: usize| SiteFacts {
        line: Some(SourceLine { file: "k.cu".into(), line: if index == 0 { 1 } else { 2 } }),
        is_arithmetic: (1..=products).contains(&index),
        ..SiteFacts::default()
    };
    let warp = WarpTrace {
        runs: vec![0..code.len() as u32; ROUNDS as usize],
        notes: (0..ROUNDS).map(|run| Note { run, site: 0, detail: Detail::Shared { passes: wavefronts } }).collect(),
        instructions: code.len() as u64 * u64::from(ROUNDS),
        ..WarpTrace::default()
    };
    let blocks = vec![BlockTrace { warps: vec![warp; WARPS], ..BlockTrace::default() }; blocks_an_sm];
    let workload = Workload {
        steps: code.iter().enumerate().map(step).collect(),
        executed: vec![132 * (blocks_an_sm * WARPS) as u64 * u64::from(ROUNDS); code.len()],
        blocks: 132 * blocks_an_sm as u64,
        threads: 32 * WARPS as u32,
        registers: 32,
        busiest_sm: blocks.iter().map(BlockTrace::instructions).sum(),
        sms: vec![blocks],
        ..Workload::default()
    };
    ((0..code.len()).map(facts).collect(), workload)
}

fn saving(wavefronts: u8, products: usize, change: Change) -> f64 {
    let gpu = Gpu::named("h100").unwrap();
    let (sites, workload) = workload(&gpu, wavefronts, products, 4);
    let estimate = Arc::new(Estimate::new(&gpu, &workload));
    Replay::of_sites(sites, workload, estimate).unwrap().saving(&gpu, &[change]).unwrap()
}

fn true_saving(before: (u8, usize), after: (u8, usize)) -> f64 {
    let gpu = Gpu::named("h100").unwrap();
    let cycles = |(wavefronts, products)| Estimate::new(&gpu, &workload(&gpu, wavefronts, products, 4).1).cycles;
    1.0 - cycles(after) / cycles(before)
}

#[test]
fn an_experiment_saves_what_the_changed_program_does() {
    let fewer_wavefronts = saving(32, 8, Change::FewerWavefronts { at: line(1), kept: 1.0 / 32.0 });
    assert!((fewer_wavefronts - true_saving((32, 8), (1, 8))).abs() < 0.02, "{fewer_wavefronts}");
    let less_arithmetic = saving(1, 32, Change::LessArithmetic { at: line(2), removed: 0.5 });
    assert!((less_arithmetic - true_saving((1, 32), (1, 16))).abs() < 0.05, "{less_arithmetic}");
}

#[test]
fn where_one_block_has_the_work_the_experiment_is_on_that_block() {
    let gpu = Gpu::named("h100").unwrap();
    let (sites, mut workload) = workload(&gpu, 32, 8, 1);
    let estimate = Arc::new(Estimate::new(&gpu, &workload));
    let mut longest = workload.sms[0][0].clone();
    longest.work = longest.traced_work();
    workload.long_blocks = vec![longest.into()];
    let exits = WarpTrace { runs: std::iter::once(9..10).collect(), instructions: 1, ..WarpTrace::default() };
    workload.sms[0][0].warps.fill(exits);
    let change = Change::FewerWavefronts { at: line(1), kept: 1.0 / 32.0 };
    assert!(Replay::of_sites(sites, workload, estimate).unwrap().saving(&gpu, &[change]).unwrap() > 0.5);
}

#[test]
fn a_problem_that_hides_behind_another_is_promised_nothing() {
    assert!(saving(32, 8, Change::LessArithmetic { at: line(2), removed: 0.9 }) < 0.02);
    assert!(saving(2, 64, Change::FewerWavefronts { at: line(1), kept: 0.5 }) < 0.02);
    assert_eq!(saving(32, 8, Change::FewerAccesses { at: line(1), space: Space::Global, removed: 1.0 }), 0.0);
}
