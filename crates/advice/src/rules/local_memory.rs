//! A thread's own variables live in memory, and not in registers.
//!
//! Registers can't be indexed, so an array that is subscripted with a value known only at run time goes to
//! local memory, which is as slow as global memory. So do values that the compiler spills when it runs out
//! of registers, and the frames of calls that it can't inline. The machine code tells them apart: a spill has a
//! fixed place on the stack.
//!
//! ```cuda
//! float counts[16];
//! counts[bin] += 1;  // `bin` is not a constant
//! ```
//!
//! Make every subscript a constant, by unrolling loops of fixed length, or keep the array in shared memory
//! with the thread as its last subscript. For spills, loosen `__launch_bounds__` or `-maxrregcount`.

use crate::case::{Case, Place, Traffic, finding};
use crate::gain::Part;
use crate::repairs::{self, rewrites::math_function};
use std::collections::BTreeSet;
use warpsight_gpu::BlockNeeds;
use warpsight_report::experiment::Change;
use warpsight_report::words::counted;
use warpsight_report::{Access, Finding, Gain, Space};
use warpsight_source::{Expr, Storage, Variable};

const MOST_LINES: usize = 5;
const MOST_REGISTERS: u32 = 255;

pub(crate) fn check(case: &Case, _: &[Finding]) -> Vec<Finding> {
    // printf's arguments and the slow path of `sin` use the stack too, which is not the user's doing.
    let is_librarys = |place: Place| {
        place.expressions().filter_map(Expr::call).any(|(name, _)| name == "printf" || math_function(name).is_some())
    };
    let accesses = case.accesses(Space::Local).filter(|&(place, _)| subscript(place).is_some() || !is_librarys(place));
    let mut lines = Traffic::by_line(accesses);
    lines.sort_by_key(|line| std::cmp::Reverse(line.actual));
    if lines.is_empty() {
        return Vec::new();
    }
    let is_indexed = |line: &&Traffic| {
        let is_indexed = |access: &&Access| match case.code().knows(access) {
            true => case.code().stack_slot(access).is_none(),
            false => subscript(line.place).is_some(),
        };
        line.accesses.iter().any(is_indexed)
    };
    let indexed: Vec<_> = lines.iter().filter(is_indexed).collect();
    let found = if indexed.is_empty() { spills(case, &lines) } else { run_time_subscripts(case, &lines, &indexed) };
    let sectors = counted(lines.iter().map(|line| line.actual).sum(), "sector");
    vec![Finding { notes: vec![format!("{sectors} of local memory move")], ..found }]
}

/// With no local accesses, and these other changes.
fn gain(case: &Case, lines: &[Traffic], also: Option<Change>) -> Gain {
    let local_share =
        |line: &Traffic| line.actual as f64 / (line.actual as f64 + case.metric(line.place, Space::Global.metrics().0));
    let estimate = case.gain(Part::memory(Space::Local), lines.iter().map(|line| (line.place, local_share(line))));
    let removal = |line: &Traffic| Change::FewerAccesses { at: line.place.target(), space: Space::Local, removed: 1.0 };
    case.replayed(lines.iter().map(removal).chain(also), estimate)
}

fn run_time_subscripts(case: &Case, lines: &[Traffic], indexed: &[&Traffic]) -> Finding {
    let location = |line: &Traffic| match subscript(line.place) {
        Some((subscript, _)) => line.place.location_of(&subscript.span, "known only at run time"),
        None => line.place.location("its address is known only at run time"),
    };
    let mut locations = Traffic::with_callers(indexed.iter().copied().take(MOST_LINES), location);
    let array = indexed.iter().find_map(|line| Some((line.place, subscript(line.place)?.1)));
    locations.extend(array.map(|(place, array)| place.location_of(&array.span, "so this is in local memory")));
    let name = array.map_or("a thread's own array".into(), |(_, array)| format!("`{}`", array.name));
    let message = format!("{name} is in local memory, because registers can't be indexed");
    Finding {
        help: Some("make every subscript a constant, by unrolling loops of fixed length, or keep the array in shared memory with one column a thread".into()),
        ..finding(message, locations, gain(case, lines, None))
    }
}

fn spills(case: &Case, lines: &[Traffic]) -> Finding {
    let needs = case.needs();
    let words_of = |access: &&Access| {
        let slot = case.code().stack_slot(access);
        let bytes = access.bytes as i32;
        slot.into_iter().flat_map(move |slot| (slot..slot + bytes).step_by(4))
    };
    let words: BTreeSet<_> = lines.iter().flat_map(|line| &line.accesses).flat_map(words_of).collect();
    let wanted = (needs.registers_per_thread + words.len() as u32).min(MOST_REGISTERS);
    let fits =
        |&registers_per_thread: &u32| case.gpu.occupancy(BlockNeeds { registers_per_thread, ..needs }).blocks() > 0;
    let registers = (needs.registers_per_thread..=wanted).rev().find(fits);

    let fix = repairs::launch_bounds(case);
    let help = if fix.is_some() {
        "loosen __launch_bounds__, which is what caps the registers"
    } else if needs.registers_per_thread >= MOST_REGISTERS {
        "a thread can have no more registers: keep fewer values alive at once, with a smaller tile or less unrolling"
    } else {
        "allow more registers (__launch_bounds__, -maxrregcount), keep fewer values alive at once, or avoid recursion and pointers to local variables"
    };
    let location = |line: &Traffic| line.place.location(counted(line.actual, "sector"));
    let mut locations = Traffic::with_callers(lines.iter().take(MOST_LINES), location);
    if fix.is_some() {
        locations.splice(0..0, case.heading());
    }
    let message =
        format!("values spill to local memory: the kernel has {} registers a thread", needs.registers_per_thread);
    Finding {
        help: Some(help.into()),
        fix,
        ..finding(message, locations, gain(case, lines, registers.map(Change::Registers)))
    }
}

/// A subscript on this line that is not a constant, and the thread's own array that it is applied to.
fn subscript(place: Place<'_>) -> Option<(&Expr, &Variable)> {
    place.expressions().find_map(|element| {
        let (_, array) = place.source.variable(element.array()?, element.span.start)?;
        let is_own = array.storage == Storage::Other
            && !array.extents.is_empty()
            && place.source.function_at(array.span.start).is_some();
        Some((element.operands[1..].iter().find(|index| is_own && place.source.constant(index).is_none())?, array))
    })
}
