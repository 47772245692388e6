//! `--print`: what one thread loads, computes and stores on one line.

use crate::datum::{Datum, Holder};
use crate::names::Names;
use crate::number::{Element, Scalar};
use crate::operands::result_format;
use crate::slice::Source;
use crate::trace::Trace;
use crate::{rerun, thread_name};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use warpsight_engine::{Dim3, Launch};
use warpsight_lanes::{LANES, has};
use warpsight_report::words::place;
use warpsight_sass::Site;
use warpsight_sass::isa::{ControlOp, JumpKind, Op, Route, Space};
use warpsight_source::{Expr, Sources, Variable};

/// In one process.
const MOST_ROWS: usize = 200;

#[derive(Clone, Debug)]
pub struct Request {
    /// The end of its path.
    pub file: String,
    pub line: u32,
    pub thread: [u32; 3],
    pub block: [u32; 3],
}

/// How far the launches have come towards the line.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    #[default]
    NoCode,
    NoThread,
    NotRun,
    SignalsHost,
    Printed,
}

pub struct Printer<'a> {
    request: &'a Request,
    pub reach: Reach,
    rows: usize,
    sources: [Sources; 2],
}

impl Request {
    fn has(&self, site: &Site) -> bool {
        site.lines.iter().any(|at| at.line == self.line && Path::new(&*at.file).ends_with(&self.file))
    }

    /// Why nothing was printed.
    pub fn excuse(&self, reach: Reach) -> Option<String> {
        let why = match reach {
            Reach::NoCode => {
                "no analysed launch has code for that line. The compiler may have merged it with another; -G keeps every line"
            }
            Reach::NoThread => "no launch with that line has such a --thread and --block-index",
            Reach::NotRun => {
                "that thread loads, computes and stores nothing there. Choose another with --thread and --block-index"
            }
            Reach::SignalsHost => {
                "its kernel may signal the host through pinned or managed memory, so a block can't run twice"
            }
            Reach::Printed => return None,
        };
        Some(format!("--print {}:{} printed nothing: {why}", self.file, self.line))
    }
}

fn index_in(shape: Dim3, coordinates: [u32; 3]) -> Option<u64> {
    (0..3).all(|axis| coordinates[axis] < shape.0[axis]).then(|| shape.index(coordinates))
}

impl<'a> Printer<'a> {
    pub fn new(request: &'a Request) -> Self {
        Printer { request, reach: Reach::NoCode, rows: 0, sources: Default::default() }
    }

    /// For a launch that is about to run. Returns what to show.
    pub fn launch<'l>(&mut self, launch: &'l Launch<'l>, number: u64) -> Option<String> {
        let request = self.request;
        if self.rows > MOST_ROWS || !launch.program.code.sites.iter().any(|site| request.has(site)) {
            return None;
        }
        self.reach = self.reach.max(Reach::NoThread);
        let block = index_in(launch.grid, request.block)?;
        let thread = index_in(launch.block, request.thread)? as u32;
        self.reach = self.reach.max(Reach::NotRun);

        let Some(trace) = rerun::before(launch, block) else {
            self.reach = self.reach.max(Reach::SignalsHost);
            return None;
        };
        let [for_names, sources] = &mut self.sources;
        let call_depths = call_depths(&trace, thread);
        let mut line =
            Line { request, trace: &trace, names: Names::of(launch, for_names), thread, sources, call_depths };
        let rows = line.rows(MOST_ROWS + 1 - self.rows);
        if rows.is_empty() && !trace.is_cut() {
            return None;
        }
        self.reach = Reach::Printed;
        let kernel = warpsight_sass::names::readable(&launch.program.kernel.name);
        let thread = thread_name(launch, block, thread);
        let mut text = format!("{}, {thread}, in launch {number} (`{kernel}`):\n", place(&request.file, request.line));
        if trace.is_cut() {
            text += "  (the block is too long to keep, so only its end is shown)\n";
        }
        for (verb, value) in rows {
            self.rows += 1;
            if self.rows > MOST_ROWS {
                text += "  (no more is printed; --launch-skip chooses a later launch)\n";
            } else {
                text += &format!("  {verb:<8} {value}\n");
            }
        }
        Some(text)
    }
}

struct Line<'a> {
    request: &'a Request,
    trace: &'a Trace<'a>,
    names: Names<'a>,
    thread: u32,
    sources: &'a mut Sources,
    /// Of each of the thread's steps.
    call_depths: HashMap<usize, i32>,
}

fn call_depths(trace: &Trace, thread: u32) -> HashMap<usize, i32> {
    let mut depths = HashMap::new();
    let mut depth = 0;
    for step in trace.steps_of(thread) {
        depths.insert(step, depth);
        match trace.op(step) {
            Op::Control(ControlOp::Call { .. } | ControlOp::Jump { kind: JumpKind::Call, .. }) => depth += 1,
            Op::Control(ControlOp::Jump { kind: JumpKind::Return, .. }) => depth -= 1,
            _ => {}
        }
    }
    depths
}

impl Line<'_> {
    fn has(&self, step: usize) -> bool {
        self.request.has(self.trace.site(step))
    }

    fn lane(&self) -> usize {
        self.thread as usize % LANES
    }

    /// What a step takes from registers as data, and not as an address.
    fn data_of(&self, step: usize) -> Vec<Datum> {
        let trace = self.trace;
        match trace.op(step) {
            Op::Memory(_) => {
                let stored = self.moved_by(step).into_iter().filter(|it| matches!(it.holder, Holder::Store { .. }));
                stored.flat_map(|stored| trace.source(&stored).into_list()).collect()
            }
            Op::Control(_) | Op::Copy(_) | Op::System(_) => Vec::new(),
            _ => trace.operands(step, self.lane(), 0).into_iter().filter(|it| it.lane == self.lane()).collect(),
        }
    }

    /// Each word that the thread loads or stores in a step.
    fn moved_by(&self, step: usize) -> Vec<Datum> {
        let trace = self.trace;
        let mut moved = Vec::new();
        for index in trace.transfers_of(step) {
            let transfer = trace.transfer(index);
            if has(transfer.lanes, self.lane()) && transfer.op.route != Route::Bulk {
                let bytes = transfer.op.bytes.min(4);
                let offsets = (0..transfer.op.bytes).step_by(bytes.into());
                moved.extend(
                    offsets.map(|offset| trace.in_transfer(index, self.lane(), offset, Scalar::integer(bytes, true))),
                );
            }
        }
        moved
    }

    /// In the order in which they happen.
    fn rows(&mut self, most: usize) -> Vec<(&'static str, String)> {
        let trace = self.trace;
        let steps: Vec<_> = trace.steps_of(self.thread).collect();
        let mut rows = BTreeMap::<usize, Vec<(&'static str, String)>>::new();
        let mut shown = HashSet::new();
        for &step in steps.iter().skip_while(|&&step| !self.request.has(trace.site(step))) {
            if rows.len() > 2 * most {
                break;
            }
            for operand in self.data_of(step) {
                let (at, row) = match self.made_by(&operand) {
                    Some(maker) if self.has(maker) && self.leaves(maker, step) => (maker, self.result(maker, &operand)),
                    maker if self.has(step) && !maker.is_some_and(|maker| self.has(maker)) => {
                        (step, self.input(&operand))
                    }
                    _ => continue,
                };
                let is_new = |row: &(&'static str, String)| shown.insert((self.made_by(&operand), row.clone()));
                if let Some(row) = row.filter(is_new) {
                    rows.entry(at).or_default().push(row);
                }
            }
            if self.has(step) {
                self.accesses(step).into_iter().for_each(|row| rows.entry(step).or_default().push(row));
            }
        }
        rows.into_values().flatten().take(most).collect()
    }

    /// The step that has computed or loaded a register's value, before any moves.
    fn made_by(&self, datum: &Datum) -> Option<usize> {
        let mut datum = *datum;
        while let Holder::Register { step, .. } = datum.holder {
            match self.trace.source(&datum) {
                Source::Copied(source @ Datum { holder: Holder::Register { .. }, lane, .. }) if lane == datum.lane => {
                    datum = source;
                }
                _ => return Some(step),
            }
        }
        None
    }

    /// Whether a result is used on another line, or in a later round of a loop.
    fn leaves(&self, maker: usize, reader: usize) -> bool {
        let is_later_round = self.trace.step(reader).site <= self.trace.step(maker).site;
        let is_in_routine = [maker, reader].iter().any(|&step| self.trace.step(step).site >= self.body_length());
        let is_argument = self.call_depths.get(&reader) > self.call_depths.get(&maker);
        !is_argument && (!self.has(reader) || is_later_round && !is_in_routine)
    }

    fn body_length(&self) -> usize {
        self.trace.launch.program.code.body_length()
    }

    /// "name = value", by the variable that a step's line gives this value to. Only unoptimised code keeps them apart.
    fn as_variable(&mut self, step: usize, datum: &Datum) -> Option<String> {
        let value = self.value(step, datum)?;
        let at = self.trace.site(step).line().filter(|_| self.is_debug())?;
        let is_float = datum.format.or(result_format(self.trace.op(step))).is_some();
        let source = self.sources.get(&at.file)?;
        let targets = source.expressions_on(at.line).filter_map(Expr::target);
        let variables = targets.filter_map(|target| Some(source.variable(target.name()?, target.span.start)?.1));
        // An address or a long integer is made a word at a time, and neither word is its value.
        let can_hold_it = |variable: &&Variable| match Element::named(&variable.element).map(|it| it.scalar) {
            _ if variable.is_pointer => false,
            Some(Scalar::Integer(ty)) => !is_float && ty.bits <= 32,
            Some(Scalar::Float(_)) | None => is_float,
        };
        let mut types: BTreeMap<_, _> = variables.filter(can_hold_it).map(|it| (&it.name, &it.element)).collect();
        let (name, ty) = types.pop_first().filter(|_| types.is_empty())?;
        let as_integer = Element::named(ty).filter(|_| !is_float).map(|element| element.scalar.show(datum.bits));
        Some(format!("{name} = {}", as_integer.unwrap_or(value)))
    }

    /// A register's value, typed by the instruction that made it where its reader does not say.
    fn value(&self, maker: usize, datum: &Datum) -> Option<String> {
        use warpsight_sass::isa::Format::F64;
        let made_as = result_format(self.trace.op(maker));
        match (datum.format, made_as, datum.holder) {
            (None, Some(F64), Holder::Register { .. }) => {
                let words = &self.trace.site(maker).instruction.uses.writes;
                let word = |index: usize| Some(u64::from(self.trace.result(maker, *words.get(index)?)?[datum.lane]));
                Some(Scalar::Float(F64).show(word(1)? << 32 | word(0)?))
            }
            (None, Some(format), _) => Some(Scalar::Float(format).show(datum.bits)),
            _ => Some(datum.show()),
        }
    }

    fn result(&mut self, maker: usize, datum: &Datum) -> Option<(&'static str, String)> {
        let is_float = datum.format.or(result_format(self.trace.op(maker))).is_some();
        // Unoptimised code has a variable for any integer that is worth showing.
        let is_worth_showing = !matches!(self.trace.op(maker), Op::Memory(_)) && (is_float || !self.is_debug());
        let unnamed = self.value(maker, datum).filter(|_| is_worth_showing);
        Some(("computes", self.as_variable(maker, datum).or(unnamed)?))
    }

    fn is_debug(&self) -> bool {
        self.trace.launch.program.code.is_debug
    }

    /// An operand from another line, if it is a float or has a name.
    fn input(&mut self, datum: &Datum) -> Option<(&'static str, String)> {
        let trace = self.trace;
        if let Some(constant) = trace.as_constant(datum).filter(|constant| trace.is_named(constant)) {
            return Some(("uses", self.names.parameter(trace, &constant)?));
        }
        let maker = self.made_by(datum)?;
        if let Some(variable) = self.as_variable(maker, datum) {
            return Some(("uses", variable));
        }
        let at = trace.site(maker).line().filter(|_| datum.format.is_some() && trace.as_constant(datum).is_none())?;
        Some(("uses", format!("{}, from line {}", self.names.with_value(trace, datum), at.line)))
    }

    fn accesses(&self, step: usize) -> Vec<(&'static str, String)> {
        let trace = self.trace;
        let mut rows = Vec::new();
        for moved in self.moved_by(step) {
            let (Holder::Load { transfer } | Holder::Store { transfer }) = moved.holder else { continue };
            let verb = match trace.transfer(transfer) {
                transfer if !matches!(transfer.space, Space::Global | Space::Shared) => continue,
                transfer if !transfer.writes => "loads",
                transfer if transfer.op.is_atomic() => "applies",
                _ => "stores",
            };
            let word = u64::from(moved.bytes);
            let mut done = 0;
            while done < word {
                let part = trace.in_transfer(
                    transfer,
                    moved.lane,
                    moved.offset + done as u8,
                    Scalar::integer((word - done) as u8, true),
                );
                let Some((named, number)) = self.names.in_memory(trace, &trace.typed_by_use(part)) else { break };
                let (name, value) = (&named.text, named.scalar.show(number.bits));
                let text = if verb == "applies" { format!("{value} to {name}") } else { format!("{name} = {value}") };
                rows.push((verb, text));
                done += u64::from(named.scalar.bytes());
            }
        }
        rows.dedup();
        rows
    }
}
