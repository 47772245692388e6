//! Finds the 32-bit overflow that has made an address bad.
//!
//! It is a cause only if the address would have been in one of the kernel's buffers without it.

use crate::datum::{Datum, Holder, View, next_word};
use crate::rerun::{self, Until};
use crate::trace::Trace;
use crate::undo::UndoLog;
use std::collections::HashSet;
use warpsight_engine::{Fault, FaultKind, Launch};
use warpsight_lanes::LANES;
use warpsight_sass::isa::{IntegerOp, Keep, Op, Pred, Space, Src, Value};

/// An index can overflow only in a buffer of this size.
const LARGE_BYTES: u64 = 1 << 31;
const LARGEST_ELEMENT: i64 = 256;
/// Of the accesses that a thread made at the site, the last first, and of the instructions behind each.
const MOST_ACCESSES: usize = 16;
const MOST_STEPS: usize = 1 << 12;

pub struct Overflow {
    pub site: usize,
    /// Such as "529000 * 4096".
    pub expression: String,
    pub exact: i64,
    /// Where the access would have gone.
    pub intended: u64,
}

/// For a launch that has just run.
pub fn behind<'a>(launch: &'a Launch<'a>, fault: &Fault) -> Option<Overflow> {
    let FaultKind::Access(access) = fault.kind else { return None };
    if access.space != Space::Global || launch.memory.live().all(|buffer| buffer.bytes < LARGE_BYTES) {
        return None;
    }
    let until = Until { last_write: rerun::TO_THE_END, instructions: rerun::MOST_INSTRUCTIONS };
    let trace = rerun::after(launch, fault.block, until, &UndoLog::default())?;
    let accesses = trace.steps_of(fault.thread).rev().filter(|&step| trace.step(step).site == fault.site);
    accesses.take(MOST_ACCESSES).find_map(|step| {
        let wraps = wraps_behind(&trace, step, fault.thread as usize % LANES);
        wraps.into_iter().find_map(|(step, expression, exact)| {
            let intended = intended_address(launch, access.address, exact)?;
            Some(Overflow { site: trace.step(step).site, expression, exact, intended })
        })
    })
}

/// The steps behind an access's address whose results did not fit in an `int`, the earliest first.
fn wraps_behind(trace: &Trace, access: usize, lane: usize) -> Vec<(usize, String, i64)> {
    let Op::Memory(op) = trace.op(access) else { return Vec::new() };
    let words = [op.address.base, op.address.uniform].map(Value::Reg).map(|low| [low, next_word(low)]);
    let mut pending: Vec<Datum> =
        words.as_flattened().iter().map(|&word| trace.operand(access, lane, word, View::WORD)).collect();
    let mut seen = HashSet::new();
    let mut wraps = Vec::new();
    while let Some(datum) = pending.pop().filter(|_| seen.len() < MOST_STEPS) {
        if !seen.insert(datum.key()) {
            continue;
        }
        if let Holder::Register { step, .. } = datum.holder
            && let Some((expression, exact)) = in_full(trace, step, datum.lane)
            && i32::try_from(exact).is_err()
        {
            wraps.push((step, expression, exact));
        }
        pending.extend(trace.source(&datum).into_list());
    }
    wraps.sort();
    wraps
}

/// A product or a sum of `int`s, as text and with no bound on its size.
fn in_full(trace: &Trace, step: usize, lane: usize) -> Option<(String, i64)> {
    let int = |src: Src| {
        let value = i64::from(trace.operand(step, lane, src.value, View::WORD).bits as i32);
        if src.negate { -value } else { value }
    };
    let (factors, addends) = match *trace.op(step) {
        Op::Integer(IntegerOp::MultiplyAdd { a, b, c, keep: Keep::Low, carry_in: Pred::FALSE, .. }) => {
            ([int(a), int(b)], vec![int(c)])
        }
        Op::Integer(IntegerOp::ShiftAdd { a, b, upper: None, shift, carry_out: Pred::TRUE, .. }) => {
            ([int(a), 1 << shift], vec![int(b)])
        }
        Op::Integer(IntegerOp::FunnelShift { low, shift, right: false, keep_high: false, .. }) => {
            ([int(low), 1 << (int(shift) & 31)], Vec::new())
        }
        Op::Integer(IntegerOp::Add3 {
            terms: [a, b, c],
            carry_out: [Pred::TRUE, _],
            carry_in: [Pred::FALSE, _],
            ..
        }) => ([int(a), 1], vec![int(b), int(c)]),
        Op::Integer(IntegerOp::Add { a, b, packed: false, .. }) => ([int(a), 1], vec![int(b)]),
        _ => return None,
    };
    let mut expression = factors[0].to_string();
    if factors[1] != 1 {
        expression += &format!(" * {}", factors[1]);
    }
    expression.extend(addends.iter().filter(|&&addend| addend != 0).map(|addend| format!(" + {addend}")));
    Some((expression, factors[0] * factors[1] + addends.iter().sum::<i64>()))
}

fn intended_address(launch: &Launch, address: u64, exact: i64) -> Option<u64> {
    let lost = exact - i64::from(exact as i32);
    let pointers = launch.parameters.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    let given: Vec<_> = pointers.filter_map(|pointer| launch.memory.holding(pointer, 1)).collect();
    (1..=LARGEST_ELEMENT).find_map(|element_bytes| {
        let intended = address.checked_add_signed(lost.checked_mul(element_bytes)?)?;
        let buffer = launch.memory.holding(intended, 1)?;
        let is_that_far_in = intended - buffer.start >= LARGE_BYTES * element_bytes as u64;
        let is_kernels = given.is_empty() || given.iter().any(|known| known.start == buffer.start);
        (is_that_far_in && is_kernels).then_some(intended)
    })
}
