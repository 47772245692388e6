//! Each rule on a made-up report, with experiments that always save half.

use super::*;
use crate::repairs::fixture::{FILE, Fixture};
use std::cell::RefCell;
use warpsight_report::AccessKind::{Load, Store};
use warpsight_report::experiment::{Change, Experiments};
use warpsight_report::limits::Flops;
use warpsight_report::stalls::Reason;
use warpsight_report::timing::{Bound, Occupancy, Timing, Unit};
use warpsight_report::{Branch, Instruction, Location, Metric, Space};

const LOAD: &str = "LDG.E R0, desc[UR4][R2.64]";
const STORE: &str = "STG.E desc[UR4][R4.64], R0";
const STEP: &str = "IADD3 R2, R2, 0x80, RZ";
const TO_SECOND: &str = "@P0 BRA 0x10";

#[derive(Default)]
struct Half(RefCell<Vec<Change>>);

impl Experiments for Half {
    fn saving(&self, _: &str, changes: &[Change]) -> Option<f64> {
        self.0.borrow_mut().extend_from_slice(changes);
        Some(0.5)
    }
}

/// One warp, which waits for memory for 100 µs. `line` is the body's.
fn kernel(line: &str) -> Fixture {
    let mut fixture = Fixture::new("k", &format!("__global__ void k(float *out, float *in, int n) {{\n{line}\n}}\n"));
    fixture.launch().grid = [1; 3];
    fixture.launch().block = [32, 1, 1];
    fixture.launch().metrics.add(Metric::Duration, 1e5);
    let kernel = fixture.kernel();
    kernel.block = [32, 1, 1];
    kernel.metrics.add(Metric::Duration, 1e5);
    kernel.metrics.add(Metric::Instructions, 1000.0);
    for reason in [Reason::LongScoreboard, Reason::ShortScoreboard, Reason::Barrier] {
        kernel.lines[1].metrics.add(Metric::StallCyclesCaused(reason), 1e4);
    }
    kernel.lines[1].metrics.add(Metric::Instructions, 1000.0);
    kernel.timing = Some(Timing {
        bound: Bound::Latency(Reason::LongScoreboard),
        stalls: [(Reason::LongScoreboard, 0.9)].into(),
        occupancy: Occupancy { blocks_per_sm: 1, waves: 1.0, sms_used: 1.0, theoretical: 1.0, ..Occupancy::default() },
        ..Timing::default()
    });
    fixture
}

/// The first runs once, and the rest a hundred times. The accesses so far are the memory instructions, in order.
fn set_code(fixture: &mut Fixture, code: &[&str]) {
    let kernel = fixture.kernel();
    let mut accesses = kernel.accesses.iter_mut();
    for (index, sass) in ["NOP"].iter().chain(code).enumerate() {
        let offset = Some(16 * index as u64);
        let mut instruction = Instruction {
            offset,
            sass: sass.to_string(),
            file: Some(FILE.into()),
            line: Some(2),
            ..Instruction::default()
        };
        instruction.metrics.count(Metric::Instructions, if index == 0 { 1 } else { 100 });
        kernel.instructions.push(instruction);
        if sass.starts_with("LD") || sass.starts_with("ST") {
            accesses.next().unwrap().offset = offset;
        }
    }
}

fn timing(fixture: &mut Fixture) -> &mut Timing {
    fixture.kernel().timing.as_mut().unwrap()
}

fn found(fixture: &Fixture, kind: &str) -> (Vec<Finding>, Vec<Change>) {
    let (rule, half) = (ALL.iter().find(|rule| rule.kind == kind).unwrap(), Half::default());
    let findings = fixture.with_case(|case| {
        (rule.check)(&Case::new(case.report, case.kernel, case.gpu, case.sources).with_experiments(&half), &[])
    });
    (findings, half.0.into_inner())
}

fn text(fixture: &Fixture, kind: &str) -> String {
    format!("{:?}", found(fixture, kind).0)
}

fn copy_loop(code: &[&str]) -> Fixture {
    let mut fixture = kernel("for (int k = 0; k < n; k++) out[threadIdx.x] += in[32 * k + threadIdx.x];");
    fixture.access(2, Space::Global, Load, 4, |lane| 4 * lane);
    fixture.access(2, Space::Global, Store, 4, |lane| 4 * lane);
    set_code(&mut fixture, code);
    fixture
}

#[test]
fn a_store_to_one_address_in_a_loop_is_redundant_unless_a_barrier_or_a_new_address_comes_between() {
    let (findings, changes) = found(&copy_loop(&[LOAD, STEP, STORE, TO_SECOND]), "redundant-access");
    assert_eq!(findings[0].message, "a running result is kept in global memory");
    assert!(matches!(changes[..], [Change::FewerAccesses { ref at, removed: 0.99, .. }] if at.offset == Some(48)));
    for between in ["BAR.SYNC.DEFER_BLOCKING 0x0", "IADD3 R4, R4, 0x80, RZ"] {
        assert_eq!(text(&copy_loop(&[LOAD, STEP, STORE, between, TO_SECOND]), "redundant-access"), "[]");
    }
}

#[test]
fn only_a_load_whose_address_is_known_ahead_can_be_prefetched() {
    assert!(text(&copy_loop(&[LOAD, STEP, STORE, TO_SECOND]), "exposed-latency").contains("a round earlier"));
    let follows_links = [LOAD, "IMAD.WIDE R2, R0, 0x4, R6", STORE, TO_SECOND];
    assert_eq!(text(&copy_loop(&follows_links), "exposed-latency"), "[]");
}

#[test]
fn a_spill_is_told_from_a_run_time_subscript_by_its_address() {
    let local = |load| {
        let mut fixture = kernel("float own[8]; for (int k = 0; k < 8; k++) out[k] = own[k];");
        fixture.access(2, Space::Local, Load, 4, |_| 0);
        set_code(&mut fixture, &[load]);
        text(&fixture, "local-memory")
    };
    assert!(local("LDL R0, [R1+0x8]").contains("values spill"));
    assert!(local("LDL R0, [R7+0x8]").contains("`own` is in local memory"));
}

#[test]
fn the_lanes_addresses_tell_why_an_access_is_uncoalesced() {
    let cause = |offset: fn(u64) -> u64| {
        let mut fixture = kernel("out[n] = 0;");
        fixture.access(2, Space::Global, Store, 4, offset);
        found(&fixture, "uncoalesced").0[0].notes[0].clone()
    };
    assert!(cause(|lane| lane / 4 * 512 + lane % 4 * 4).contains("pieces of only 16 bytes"));
    assert!(cause(|lane| 4 + 4 * lane).contains("off a 32-byte boundary"));
    assert!(cause(|lane| 256 * lane).contains("256 bytes apart"));
    assert!(cause(|lane| lane * lane * 64).contains("gather"));
}

#[test]
fn a_finding_in_a_helper_names_only_the_call_that_is_at_fault() {
    let mut fixture = kernel("return in[n];");
    for (stride, call) in [(4, 7), (128, 8)] {
        fixture.access(2, Space::Global, Load, 4, |lane| stride * lane);
        fixture.kernel().accesses.last_mut().unwrap().callers = vec![Location::new(FILE, call, "")];
    }
    let lines: Vec<_> = found(&fixture, "uncoalesced").0[0].locations.iter().map(|at| at.line).collect();
    assert_eq!(lines, [2, 8]);
}

#[test]
fn a_narrow_access_is_widened_over_rounds_or_over_threads() {
    let change = |line: &str, code: &[&str]| {
        let mut fixture = kernel(line);
        fixture.access(2, Space::Global, Load, 2, |lane| 2 * lane);
        set_code(&mut fixture, code);
        found(&fixture, "narrow-access").1.pop()
    };
    assert_eq!(change("out[n] = in[n];", &[LOAD]), Some(Change::ElementsPerThread(8)));
    let along_row = change("for (int k = threadIdx.x; k < n; k += 32) *out += in[k];", &[LOAD, STEP, TO_SECOND]);
    assert!(matches!(along_row, Some(Change::Widened { joins_any: true, .. })));
    let down_column = change("for (int k = 0; k < n; k++) *out += in[k * n + threadIdx.x];", &[LOAD, STEP, TO_SECOND]);
    assert_eq!(down_column, None);
}

#[test]
fn a_column_of_a_tile_is_worth_transposing_only_if_lanes_share_its_words() {
    let column = |lanes_a_word: u64| {
        let mut fixture = kernel("for (int k = 0; k < 4; k++) own[k] = tile[k][n];");
        (0..4).for_each(|row| fixture.access(2, Space::Shared, Load, 4, |lane| 512 * row + lane / lanes_a_word * 4));
        set_code(&mut fixture, &["LDS R0, [R2]"; 4]);
        text(&fixture, "narrow-access")
    };
    assert!(column(16).contains("store `tile` transposed"));
    assert_eq!(column(1), "[]");
}

#[test]
fn a_line_that_fills_a_tile_is_not_told_to_use_one() {
    let mut fixture = kernel("tile[threadIdx.x] = in[n];");
    fixture.kernel().metrics.add(Metric::BytesRead, 128.0);
    timing(&mut fixture).l1_hit_rate = 0.9;
    fixture.access(2, Space::Global, Load, 4, |lane| 4 * lane);
    set_code(&mut fixture, &[LOAD, STEP, TO_SECOND]);
    assert!(text(&fixture, "low-reuse").contains("tile it") && text(&fixture, "stall").contains("keep it in shared"));
    fixture.access(2, Space::Shared, Store, 4, |lane| 4 * lane);
    assert_eq!(text(&fixture, "low-reuse"), "[]");
    assert!(text(&fixture, "stall").contains("while it fills a shared tile"));
}

#[test]
fn a_tile_is_told_to_give_more_results_a_thread_until_each_word_feeds_several_products() {
    let with_products = |products: u64| {
        let mut fixture = kernel("out[n] += tile[n] * tile[threadIdx.x];");
        fixture.access(2, Space::Shared, Load, 4, |lane| 4 * lane);
        set_code(&mut fixture, &["LDS R0, [R2]", STEP, TO_SECOND]);
        fixture.access(1, Space::Shared, Store, 4, |lane| 4 * lane);
        fixture.kernel().accesses[1].requests = 1;
        fixture.kernel().flops = Some(Flops { single: 100 * 64 * products, ..Flops::default() });
        text(&fixture, "low-reuse")
    };
    assert!(with_products(1).contains("more results a thread"));
    assert_eq!(with_products(4), "[]");
}

#[test]
fn an_elected_thread_is_no_divergence_but_a_rare_case_in_the_data_is() {
    let one_lane = |line| {
        let mut fixture = kernel(line);
        let branch = Branch { divergent: 1, instructions: 900, waiting: 31 * 900, ..Branch::default() };
        fixture.kernel().branches.push(Branch { file: Some(FILE.into()), line: Some(2), ..branch });
        found(&fixture, "divergent-branch").0.len()
    };
    assert_eq!(one_lane("if (threadIdx.x == 0) out[0] = n;"), 0);
    assert_eq!(one_lane("if (in[threadIdx.x] == 0) out[0] = n;"), 1);
}

#[test]
fn waiting_for_wgmma_is_no_imbalance() {
    let at_barrier = |sass| {
        let mut fixture = kernel("wait();");
        timing(&mut fixture).stalls = [(Reason::Barrier, 0.9)].into();
        set_code(&mut fixture, &[sass]);
        text(&fixture, "stall")
    };
    assert!(at_barrier("WARPGROUP.DEPBAR.LE gsb0, 0x0").contains("wait for their wgmma"));
    assert!(at_barrier("BAR.SYNC.DEFER_BLOCKING 0x0").contains("at different times"));
}

#[test]
fn a_tail_needs_a_few_blocks_left_over() {
    let findings = |blocks| {
        let mut fixture = kernel("out[0] = n;");
        fixture.launch().grid = [blocks, 1, 1];
        found(&fixture, "tail-effect").0.len()
    };
    assert_eq!([100, 132, 136, 260, 264].map(findings), [0, 0, 1, 0, 0]);
}

#[test]
fn a_small_grid_speaks_only_if_there_is_work_to_split_and_time_to_save() {
    let findings = |instructions: f64, nanoseconds: f64| {
        let mut fixture = kernel("out[0] = n;");
        fixture.kernel().metrics.set(Metric::Instructions, instructions);
        fixture.launch().metrics.set(Metric::Duration, nanoseconds);
        timing(&mut fixture).occupancy = Occupancy { waves: 0.01, sms_used: 0.01, ..Occupancy::default() };
        found(&fixture, "small-grid").0.len()
    };
    assert_eq!([findings(1e4, 1e5), findings(50.0, 1e5), findings(1e4, 5e3)], [1, 0, 0]);
}

#[test]
fn short_blocks_are_named_only_while_the_sms_have_room() {
    let findings = |achieved| {
        let mut fixture = kernel("out[0] = n;");
        timing(&mut fixture).bound = Bound::Throughput(Unit::BlockLaunch);
        timing(&mut fixture).occupancy.achieved = achieved;
        found(&fixture, "short-blocks").0.len()
    };
    assert_eq!([0.3, 0.8].map(findings), [1, 0]);
}

#[test]
fn a_gain_counts_only_for_the_launches_that_have_the_problem() {
    let mut fixture = kernel("out[32 * threadIdx.x] = 0;");
    fixture.access(2, Space::Global, Store, 4, |lane| 128 * lane);
    fixture.launch().metrics.add(Metric::GlobalSectors, 3200.0);
    fixture.kernel().metrics.add(Metric::GlobalSectors, 3200.0);
    fixture.kernel().lines[1].metrics.add(Metric::GlobalSectors, 3200.0);
    fixture.kernel().metrics.set(Metric::Duration, 4e5);
    assert_eq!(found(&fixture, "uncoalesced").0[0].gain.unwrap().nanoseconds, 5e4);
}

#[test]
fn a_block_of_one_thread_is_told_of_its_empty_lanes() {
    let mut fixture = kernel("out[blockIdx.x] = 0;");
    fixture.kernel().block = [1; 3];
    assert!(found(&fixture, "low-occupancy").0[0].gain.unwrap().share > 0.9);
}

#[test]
fn a_gain_is_a_share_of_the_whole_time() {
    let mut fixture = kernel("out[0] = n;");
    timing(&mut fixture).launch_overhead = 0.5;
    timing(&mut fixture).utilisation.insert(Unit::Lsu, 0.5);
    let gain = fixture.with_case(|case| case.gain_of(0.4));
    assert_eq!((gain.share, gain.nanoseconds), (0.2, 2e4));
}

#[test]
fn a_python_literal_is_bare_unless_it_is_converted() {
    let fixture = Fixture::new("k", "y = x * 0.75 + float32(1.0) - a2.b + 1e-3  # 2.5\n");
    let literals = fixture.with_case(|case| {
        let place = Fixture::line(case, 1);
        Vec::from_iter(crate::python::bare_float_literals(place).iter().map(|span| place.source.slice(span).to_owned()))
    });
    assert_eq!(literals, ["0.75", "1e-3"]);
}
