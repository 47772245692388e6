//! The loads and parameters that a stored value was computed from.
//!
//! Shuffles, the stack and sums that are kept in memory are looked through, so a whole reduction has just its terms.

use crate::datum::{Datum, Holder};
use crate::number::Scalar;
use crate::place_of;
use crate::slice::Source;
use crate::trace::Trace;
use std::collections::{BTreeSet, HashMap, HashSet};
use warpsight_sass::isa::{ExchangeOp, Op, Space};

/// How a value has passed between threads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Passage {
    Shuffle,
    SumInMemory,
    TensorCores,
}

#[derive(Default)]
pub struct Inputs {
    pub loads: Vec<Datum>,
    pub parameters: Vec<Datum>,
    /// Each with its line.
    pub passages: BTreeSet<(Passage, String)>,
    /// Some were loaded before the trace begins.
    pub is_cut: bool,
}

pub fn of(trace: &Trace, stored: Datum, scalar: Scalar) -> Inputs {
    let mut words = vec![stored];
    // The two words of a long integer may have different sources.
    if let Holder::Store { transfer } = stored.holder
        && (scalar.bytes(), scalar.format()) == (8, None)
        && stored.offset + 4 < trace.transfer(transfer).op.bytes
    {
        words.push(trace.in_transfer(transfer, stored.lane, stored.offset + 4, Scalar::integer(4, false)));
    }
    let mut is_sum = HashMap::new();
    gather(trace, words, &mut |store| {
        let site = trace.step_of(store).map(|step| trace.step(step).site);
        *is_sum.entry(site).or_insert_with(|| adds_to_own_array(trace, store))
    })
}

fn gather(trace: &Trace, mut pending: Vec<Datum>, is_sum: &mut dyn FnMut(&Datum) -> bool) -> Inputs {
    let mut inputs = Inputs::default();
    let mut seen = HashSet::new();
    while let Some(datum) = pending.pop() {
        if !seen.insert(datum.key()) {
            continue;
        }
        let Some(step) = trace.step_of(&datum) else {
            inputs.is_cut |= trace.is_cut();
            continue;
        };
        let source = trace.source(&datum);
        let passage = match (datum.holder, trace.op(step), &source) {
            (Holder::Constant { .. }, ..) => {
                inputs.parameters.extend(Some(datum).filter(|datum| trace.is_named(datum)));
                continue;
            }
            (Holder::Load { transfer }, ..) if trace.transfer(transfer).space == Space::Local => None,
            (Holder::Load { .. }, _, Source::Copied(store)) if is_sum(store) => Some(Passage::SumInMemory),
            (Holder::Load { .. }, ..) => {
                inputs.loads.push(datum);
                continue;
            }
            (_, Op::Exchange(ExchangeOp::Shuffle { .. } | ExchangeOp::Reduce { .. }), _) => Some(Passage::Shuffle),
            (_, Op::Matrix(_), _) => Some(Passage::TensorCores),
            _ => None,
        };
        inputs.passages.extend(passage.map(|passage| (passage, place_of(trace.site(step)))));
        pending.extend(source.into_list());
    }
    inputs.loads.sort_by_key(|load| (trace.step_of(load), load.lane, load.offset));
    inputs
}

/// Whether a store's value was computed from the array that it goes to.
fn adds_to_own_array(trace: &Trace, store: &Datum) -> bool {
    let array_of = |datum: &Datum| match trace.address_of(datum)? {
        (Space::Shared, address) => {
            Some(trace.launch.program.shared_variable_at(address as u32).map_or(0, |it| it.start.into()))
        }
        (_, address) => trace.launch.memory.holding(address, 1).map(|buffer| buffer.start),
    };
    let loads = gather(trace, vec![*store], &mut |_| false).loads;
    let is_atomic = matches!(store.holder, Holder::Store { transfer } if trace.transfer(transfer).op.is_atomic());
    (is_atomic || loads.len() > 1) && loads.iter().any(|load| array_of(load) == array_of(store))
}
