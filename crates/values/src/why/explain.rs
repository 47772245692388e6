//! Grows the tree below one stored value, as far as its block's trace goes.

use super::inputs::{self, Inputs, Passage};
use super::question::{Place, Question};
use super::tree::{NodeId, Tree};
use crate::datum::{Datum, Holder};
use crate::names::{Named, Names};
use crate::nan::diagnose;
use crate::number::{NonFinite, Scalar};
use crate::slice::Source;
use crate::trace::Trace;
use crate::{place_of, thread_name};
use std::collections::HashSet;
use warpsight_report::words::{list, number};
use warpsight_sass::isa::Space;
use warpsight_source::Sources;

/// More loads than this, of one array on one line, are one node.
const MOST_LISTED: usize = 4;
/// Of one node.
const MOST_CHILDREN: usize = 12;
/// Once the tree has this many nodes, no more are followed.
const MOST_NODES: usize = 32;

pub struct Explainer<'a> {
    pub trace: &'a Trace<'a>,
    pub names: &'a Names<'a>,
    pub sources: &'a mut Sources,
    pub tree: &'a mut Tree,
    pub questions: &'a mut Vec<Question>,
    /// That of the launch.
    pub moment: u64,
    pub depth: u32,
}

/// The loads of one array on one line.
struct Group {
    step: usize,
    loads: Vec<(Named, Datum)>,
}

impl Explainer<'_> {
    /// `left_out` is the address of an atomic, whose earlier value the caller deals with.
    pub fn explain(&mut self, node: NodeId, stored: Datum, scalar: Scalar, left_out: Option<u64>) {
        let trace = self.trace;
        let mut inputs = inputs::of(trace, stored, scalar);
        inputs
            .loads
            .retain(|load| left_out.is_none() || trace.address_of(load) != left_out.map(|at| (Space::Global, at)));
        let own_line = trace.step_of(&stored).filter(|_| left_out.is_some()).map(|step| place_of(trace.site(step)));
        inputs.passages.retain(|(passage, line)| (*passage, Some(line)) != (Passage::SumInMemory, own_line.as_ref()));
        self.describe(node, &inputs);
        self.name_cause(node, stored, &inputs);
        let groups = self.groups(&inputs.loads);
        let has_non_finite = inputs.loads.iter().any(|load| load.non_finite().is_some());
        let is_relevant =
            |load: &Datum| !has_non_finite || stored.non_finite().is_none() || load.non_finite().is_some();

        let mut children = Vec::new();
        for Group { step, loads } in groups {
            let shown = |(named, load): &(Named, Datum)| format!("{} = {}", named.text, named.scalar.show(load.bits));
            let line = place_of(trace.site(step));
            if loads.len() <= MOST_LISTED {
                children.extend(loads.iter().map(|load| (format!("{}, loaded at {line}", shown(load)), load.clone())));
                continue;
            }
            let size = |(named, load): &&(Named, Datum)| named.scalar.value(load.bits).abs();
            let largest = loads.iter().rev().max_by(|a, b| size(a).total_cmp(&size(b))).expect("it has several");
            let (count, array) = (number(loads.len() as u64), &largest.0.array);
            let which = if largest.1.non_finite().is_some() { "among them" } else { "the largest is" };
            children.push((
                format!("{count} elements of {array}, loaded at {line}; {which} {}", shown(largest)),
                largest.clone(),
            ));
        }
        children.sort_by_key(|(_, (_, load))| !is_relevant(load));
        let left_over = children.split_off(children.len().min(MOST_CHILDREN)).len();
        let added: Vec<_> =
            children.into_iter().map(|(subject, load)| (self.tree.add_child(node, subject), load)).collect();
        if left_over > 0 {
            self.tree.add_child(node, format!("and {left_over} more"));
        }
        for (child, (_, load)) in &added {
            trace.step_of(load).into_iter().for_each(|step| self.tree.locate(*child, trace.site(step), "loaded"));
        }
        for (child, (named, load)) in added.into_iter().filter(|(_, (_, load))| is_relevant(load)) {
            self.follow(child, &named, load);
        }
    }

    fn describe(&mut self, node: NodeId, inputs: &Inputs) {
        let trace = self.trace;
        let passage = |(passage, line): &(Passage, String)| {
            let how = match passage {
                Passage::Shuffle => "shuffles",
                Passage::SumInMemory => "partial results in memory",
                Passage::TensorCores => "a tensor-core product",
            };
            format!("{how} at {line}")
        };
        if !inputs.passages.is_empty() {
            self.tree.say(node, format!("by way of {}", list(inputs.passages.iter().map(passage))));
        }
        let mut parameters: Vec<_> =
            inputs.parameters.iter().filter_map(|it| self.names.parameter(trace, it)).collect();
        parameters.sort();
        parameters.dedup();
        if !parameters.is_empty() {
            self.tree.say(node, format!("with {}", list(parameters)));
        }
        if inputs.is_cut {
            self.tree.say(node, "the block is too long to keep, so its earliest inputs are missing");
        } else if inputs.loads.is_empty() {
            self.tree.say(node, "from no loaded value; branches and addresses are not followed");
        }
    }

    /// Says where a NaN or an infinity was made, unless an input has it already.
    fn name_cause(&mut self, node: NodeId, stored: Datum, inputs: &Inputs) {
        if stored.non_finite().is_none() {
            return;
        }
        let diagnosis = diagnose(self.trace, stored, self.sources, &mut { usize::MAX });
        let kinds: Vec<_> = inputs.loads.iter().filter_map(Datum::non_finite).collect();
        let origin = diagnosis.origin.filter(|_| kinds.is_empty());
        let became_nan = diagnosis.became_nan.filter(|_| !kinds.contains(&NonFinite::Nan));
        for cause in origin.into_iter().chain(became_nan) {
            let operands =
                cause.operands_in_words(self.trace, self.names).map_or(String::new(), |text| format!(": {text}"));
            let line = place_of(self.trace.site(cause.step));
            self.tree.say(node, format!("at {line}, {}{operands}", cause.summary()));
            self.tree.locate(node, self.trace.site(cause.step), &cause.summary());
        }
    }

    fn groups(&self, loads: &[Datum]) -> Vec<Group> {
        let trace = self.trace;
        let mut groups: Vec<Group> = Vec::new();
        let mut seen = HashSet::new();
        for load in loads {
            let Some(((named, load), step)) = self.names.in_memory(trace, load).zip(trace.step_of(load)) else {
                continue;
            };
            let is_its = |group: &Group| group.loads[0].0.array == named.array && trace.is_on_line_of(group.step, step);
            let place = groups.iter().position(is_its).unwrap_or(groups.len());
            // A tile's element is used again for other values.
            let writer = match trace.source(&load) {
                Source::Copied(store) => Some(store.holder),
                _ => None,
            };
            if !seen.insert((place, named.address, writer)) {
                continue;
            }
            match groups.get_mut(place) {
                Some(group) => group.loads.push((named, load)),
                None => groups.push(Group { step, loads: vec![(named, load)] }),
            }
        }
        groups
    }

    fn follow(&mut self, node: NodeId, named: &Named, load: Datum) {
        let trace = self.trace;
        if self.tree.nodes[node].depth > self.depth {
            return self.tree.add_footnote("a larger --depth goes further back");
        }
        if self.tree.nodes.len() >= MOST_NODES && load.non_finite().is_none() {
            return self.tree.add_footnote("the tree is kept short; ask about one of its elements to go further back");
        }
        let Holder::Load { transfer } = load.holder else { return };
        if let Some(&store) = trace.source(&load).into_list().first()
            && let Some(step) = trace.step_of(&store)
        {
            let thread = thread_name(trace.launch, trace.block, trace.thread(step, store.lane));
            self.tree.say(node, format!("written by {thread}, at {}", place_of(trace.site(step))));
            self.tree.locate(node, trace.site(step), "written");
            return self.explain(node, store, named.scalar, None);
        }
        let transfer = trace.transfer(transfer);
        let why_not = match transfer.space {
            Space::Global => {
                let place = Place::new(trace.launch.memory, named.address, named.scalar, Some(load.bits));
                let reader = Some(trace.block).filter(|_| trace.launch.grid.count() > 1);
                return self.questions.push(Question::new(node, place, named.text.clone(), self.moment, reader));
            }
            Space::Constant(0) => "a parameter",
            Space::Constant(bank) if trace.launch.module.constant_at(bank, named.address).is_some() => {
                let address = trace.launch.constant_memory().start + named.address;
                let place = Place::new(trace.launch.memory, address, named.scalar, Some(load.bits));
                return self.questions.push(Question::new(node, place, named.text.clone(), self.moment, None));
            }
            Space::Constant(_) => "in one of the compiler's tables",
            _ if transfer.peer.is_some() => "in another block's shared memory, which is not followed",
            _ if trace.is_cut() => "written before the part of the block that could be kept",
            _ if trace.launch.cluster_shape().count() > 1 => "not written by this block",
            _ => "never written",
        };
        self.tree.say(node, why_not);
    }
}
