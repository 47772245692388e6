//! `warpsight why`: who wrote an element, from what, and who wrote that.
//!
//! Each step back to an earlier launch takes two runs of the program. One finds the last write to each address that is
//! in question, and the next records the blocks that made those. So memory does not grow with the run.

mod explain;
mod inputs;
mod question;
mod target;
mod tree;

pub use crate::probe::Plan;
pub use target::Target;

use crate::names::Names;
use crate::number::Element;
use crate::probe::{Hit, Hits, Probe, Watched};
use crate::trace::Trace;
use crate::{place_of, thread_name};
use explain::Explainer;
use question::{Place, Question, Writer};
use std::collections::{BTreeSet, HashSet};
use tree::{Node, Tree};
use warpsight_engine::{Launch, Memory};
use warpsight_report::why::ValueTree;
use warpsight_report::words::{counted, list, place};
use warpsight_runtime::{Call, Region};
use warpsight_sass::isa::Space;
use warpsight_sass::names::readable;
use warpsight_source::Sources;

const UNREPEATABLE: &str = "the program's runs differ, as they do with a race, a clock or a random seed";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the program launched no kernel called `{kernel}`; {launched}")]
    Kernel { kernel: String, launched: String },
    #[error("`{kernel}` was launched only {}", counted(*launches, "time"))]
    Launch { kernel: String, launches: u64 },
    #[error("{0}")]
    Element(String),
}

#[derive(Clone)]
pub struct Request {
    pub target: Target,
    /// Among the kernel's, from 1. By default it is the last.
    pub launch: Option<u64>,
    /// How many writes to go back through.
    pub depth: u32,
    pub element: Option<Element>,
}

pub struct Inquiry {
    request: Request,
    tree: Tree,
    questions: Vec<Question>,
    /// For the next run.
    raised: Vec<Question>,
    asked: HashSet<(u64, u64, Option<u64>)>,
    /// In the first run, which looks for the target's launch.
    search: Option<Search>,
    now: u64,
    launches: u64,
    /// What each question's place held before the present launch.
    held_before: Vec<Place>,
    /// One is read while the other lends out names.
    sources: [Sources; 2],
}

#[derive(Default)]
struct Search {
    kernels: BTreeSet<String>,
    matching_launches: u64,
    /// In the present launch.
    target: Option<target::Resolved>,
    failure: Option<Error>,
}

impl Inquiry {
    pub fn new(request: Request) -> Inquiry {
        Inquiry {
            request,
            tree: Tree::default(),
            questions: Vec::new(),
            raised: Vec::new(),
            asked: HashSet::new(),
            search: Some(Search::default()),
            now: 0,
            launches: 0,
            held_before: Vec::new(),
            sources: Default::default(),
        }
    }

    pub fn is_about(&self, launch: &Launch) -> bool {
        self.request.target.is_kernel(&launch.program.kernel.name)
    }

    /// Whether the rest of this run would tell nothing.
    pub fn has_seen_enough(&self) -> bool {
        match &self.search {
            Some(search) => self.request.launch == Some(search.matching_launches),
            None => self.questions.iter().all(|question| question.last_moment() <= self.now),
        }
    }

    /// For a launch that is about to run.
    pub fn plan(&mut self, launch: &Launch) -> Plan {
        self.now += 1;
        self.launches += 1;
        if self.search.is_some() {
            return Plan { watched: Vec::from_iter(self.look_for_target(launch)), ..Plan::default() };
        }
        let watched = self.questions.iter().map(|question| {
            let reader = question.reader.filter(|_| question.moment == self.now && !question.is_settled);
            Watched::new(question.place.address, reader.zip(question.place.bits.map(|bits| bits as u8)))
        });
        let hits = self.questions.iter().filter_map(|question| question.hit_at(self.now));
        let recorded: Vec<_> = hits.map(|hit| (hit.write.block, hit.write.ordinal)).collect();
        if !recorded.is_empty() {
            let held = |question: &Question| Place::read(launch.memory, question.place.address, question.place.scalar);
            self.held_before = self.questions.iter().map(held).collect();
        }
        Plan { recorded, watched: watched.collect(), ..Plan::default() }
    }

    fn look_for_target(&mut self, launch: &Launch) -> Option<Watched> {
        let is_about = self.is_about(launch);
        let search = self.search.as_mut()?;
        search.kernels.insert(launch.program.kernel.name.clone());
        search.matching_launches += u64::from(is_about);
        if !is_about || self.request.launch.is_some_and(|wanted| wanted != search.matching_launches) {
            return None;
        }
        let names = Names::of(launch, &mut self.sources[0]);
        match self.request.target.resolve(launch, &names, self.request.element) {
            Ok(target) => {
                search.failure = None;
                Some(Watched::new(search.target.insert(target).address, None))
            }
            Err(failure) => {
                search.failure = Some(failure);
                None
            }
        }
    }

    /// `probes` is empty if an earlier launch has stood for this one.
    pub fn launched<'a>(&mut self, launch: &'a Launch<'a>, hits: &Hits, probes: Vec<Probe>) {
        if let Some(target) = self.search.as_mut().and_then(|search| search.target.take()) {
            self.start_over_from(launch, target);
        } else if self.search.is_some() {
            return;
        }
        let now = self.now;
        for (question, hit) in self.questions.iter_mut().zip(&hits.0) {
            if let Some(hit) = hit.filter(|_| !question.is_settled && now <= question.last_moment()) {
                question.writer = Some(Writer::Launch { moment: now, hit });
            }
        }
        for (block, recording) in probes.into_iter().flat_map(Probe::into_recordings) {
            let trace = Trace::new(launch, block, recording);
            for index in 0..self.questions.len() {
                if let Some(hit) = self.questions[index].hit_at(now).filter(|hit| hit.write.block == block) {
                    self.explain(&trace, index, hit);
                }
            }
        }
    }

    /// Each launch of the kernel may be its last.
    fn start_over_from(&mut self, launch: &Launch, target: target::Resolved) {
        let place = Place::read(launch.memory, target.address, target.scalar);
        let kernel = readable(&launch.program.kernel.name);
        let subject = format!("{} = {}, after launch {} (`{kernel}`)", target.text, place.value(), self.launches);
        self.tree = Tree { nodes: vec![Node { subject, depth: 1, ..Node::default() }], footnotes: Vec::new() };
        if target.is_type_assumed {
            self.tree.add_footnote("the array's type is not known, so it is read as float; --as gives another");
        }
        self.questions = vec![Question::new(0, place, target.text, self.now + 1, None)];
    }

    pub fn transfer(&mut self, call: Call, to: Region, from: Option<Region>) {
        self.now += 1;
        let now = self.now;
        let is_open = |question: &&mut Question| !question.is_settled && now < question.moment;
        for question in self.questions.iter_mut().filter(is_open).filter(|it| to.contains(it.place.address)) {
            let line = call.host.lines(call.stack).first().map(|at| format!(" at {}", place(&at.file, at.line)));
            let address = from.map(|from| corresponding(to, from, question.place.address));
            let source =
                address.filter(|&address| call.memory.holding(address, 1).is_some() && !call.memory.is_shared(address));
            let what = match (from, source) {
                (None, _) => "filled",
                (Some(_), None) => "copied from the host",
                (Some(_), Some(_)) => "copied",
            };
            let text = format!("{what} by {}{}", call.api, line.unwrap_or_default());
            let source =
                source.map(|address| Place::new(call.memory, address, question.place.scalar, question.place.bits));
            question.writer = Some(Writer::Transfer { moment: now, text, source });
        }
    }

    /// What an earlier buffer at these addresses held is gone.
    pub fn allocated(&mut self, memory: &Memory, start: u64) {
        let Some(buffer) = memory.holding(start, 1) else { return };
        let is_open = |question: &&mut Question| !question.is_settled && self.now + 1 < question.moment;
        let within = self.questions.iter_mut().filter(is_open).filter(|it| buffer.range().contains(&it.place.address));
        within.for_each(|question| question.writer = None);
    }

    fn explain(&mut self, trace: &Trace, index: usize, hit: Hit) {
        let Question { node, place, text, .. } = &self.questions[index];
        let (launch, write) = (trace.launch, hit.write);
        let [for_names, sources] = &mut self.sources;
        let names = Names::of(launch, for_names);
        let own_name = names.at(Space::Global, place.address, place.scalar, "").text;
        let alias = if own_name == *text || *node == 0 { String::new() } else { format!(" as {own_name}") };
        let who = thread_name(launch, write.block, write.thread());
        let line = place_of(&launch.program.code.sites[write.at.site]);
        let when = format!("in launch {} (`{}`)", self.launches, readable(&launch.program.kernel.name));
        let updates = counted(hit.atomics, "atomic update");
        let how = match hit.stored {
            Some((_, bytes)) if bytes < place.scalar.bytes() => {
                format!(
                    "made of several writes; its first {} came{alias} from {who} {when}",
                    counted(bytes.into(), "byte")
                )
            }
            Some(_) => format!("written{alias} by {who} {when}"),
            None if hit.term.is_some() => format!("{updates}{alias} {when}; the one that adds most is by {who}"),
            None => format!("{updates}{alias} {when}; the last is by {who}"),
        };
        self.tree.say(*node, format!("{how}, at {line}"));
        self.tree.locate(*node, &launch.program.code.sites[write.at.site], "written");

        let Some(mut stored) = trace.stored_like(&write, place.scalar).next_back() else {
            return self.tree.add_footnote(UNREPEATABLE);
        };
        let width = 64 - 8 * u32::from(stored.scalar().bytes());
        match (hit.stored, place.bits) {
            (Some(_), Some(seen)) if (stored.bits ^ seen) << width != 0 => self.tree.add_footnote(UNREPEATABLE),
            (None, Some(seen)) => stored.bits = seen,
            _ => {}
        }
        let (tree, questions, moment, depth) = (&mut self.tree, &mut self.raised, self.now, self.request.depth);
        let left_out = hit.stored.is_none().then_some(place.address);
        Explainer { trace, names: &names, sources, tree, questions, moment, depth }.explain(
            *node,
            stored,
            place.scalar,
            left_out,
        );
        if hit.stored.is_none() && self.tree.nodes[*node].depth < depth {
            let before = self.held_before[index].clone();
            let child = self.tree.add_child(*node, format!("{own_name} = {}, before that launch", before.value()));
            self.raised.push(Question::new(child, before, own_name, moment, None));
        }
    }

    /// Returns whether another run is needed.
    pub fn end_run(&mut self) -> Result<bool, Error> {
        let is_first = self.search.is_some();
        self.search.take().map_or(Ok(()), |search| self.conclude(search))?;
        for question in std::mem::take(&mut self.questions) {
            match question.writer.clone() {
                _ if question.is_settled && self.tree.nodes[question.node].lines.is_empty() => {
                    self.tree.add_footnote(UNREPEATABLE);
                }
                _ if question.is_settled => {}
                Some(writer) => self.settle(question, writer),
                // Only the target's own launch has been watched.
                None if is_first => self.questions.push(question),
                None => self.tree.say(question.node, question.place.otherwise),
            }
        }
        for question in std::mem::take(&mut self.raised) {
            if self.asked.insert((question.place.address, question.moment, question.reader)) {
                self.questions.push(question);
            } else {
                self.tree.say(question.node, "as elsewhere in this tree");
            }
        }
        self.now = 0;
        self.launches = 0;
        Ok(!self.questions.is_empty())
    }

    fn conclude(&self, search: Search) -> Result<(), Error> {
        /// Kernels that an error lists.
        const MOST_NAMED: usize = 12;
        let kernel = self.request.target.kernel.clone();
        if search.matching_launches == 0 {
            let names: BTreeSet<_> = search.kernels.iter().map(|name| format!("`{}`", readable(name))).collect();
            let names = if names.is_empty() { "none".into() } else { list(names.into_iter().take(MOST_NAMED)) };
            return Err(Error::Kernel { kernel, launched: format!("it launched {names}") });
        }
        if self.request.launch.is_some_and(|wanted| wanted > search.matching_launches) {
            return Err(Error::Launch { kernel, launches: search.matching_launches });
        }
        search.failure.map_or(Ok(()), Err)
    }

    fn settle(&mut self, question: Question, writer: Writer) {
        let Question { node, place, .. } = &question;
        match writer {
            Writer::Launch { hit: Hit { stored: Some((bits, bytes)), .. }, .. }
                if place.is_shared
                    && place
                        .bits
                        .is_some_and(|seen| (bits ^ seen) << (64 - 8 * bytes.min(place.scalar.bytes())) != 0) =>
            {
                self.tree.say(*node, "written by the host, after a kernel had stored another value there");
            }
            Writer::Launch { .. } => self.questions.push(Question { is_settled: true, ..question }),
            Writer::Transfer { moment, text, source } => {
                let doubt = if place.is_shared { ", unless the host has written it since" } else { "" };
                self.tree.say(*node, format!("{text}{doubt}"));
                if let Some(source) = source.filter(|_| self.tree.nodes[*node].depth < self.request.depth) {
                    let child = self.tree.add_child(*node, "the copy's source".into());
                    self.raised.push(Question::new(child, source, String::new(), moment, None));
                }
            }
        }
    }

    pub fn into_tree(self) -> ValueTree {
        self.tree.finish()
    }
}

/// The address in `from` whose byte a copy puts at one in `to`.
fn corresponding(to: Region, from: Region, address: u64) -> u64 {
    let offset = address - to.start;
    let (slice, in_slice) =
        if to.depth > 1 { (offset / to.slice.max(1), offset % to.slice.max(1)) } else { (0, offset) };
    let (row, column) = (in_slice / to.pitch.max(1), in_slice % to.pitch.max(1));
    from.start + slice * from.slice + row * from.pitch + column
}
