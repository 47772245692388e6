//! Follows a NaN or an infinity back through a trace, to where ordinary operands made it.

use super::cause::{Cause, Operation};
use super::routines::LineText;
use crate::datum::{Datum, Holder, View};
use crate::number::NonFinite;
use crate::operands::{result_format, terms};
use crate::slice::Source;
use crate::trace::Trace;
use std::collections::HashSet;
use warpsight_sass::isa::*;
use warpsight_source::Sources;

#[derive(Default)]
pub struct Diagnosis {
    /// Where ordinary operands first made it, or the infinity that it comes from.
    pub origin: Option<Cause>,
    /// Where infinities made a NaN.
    pub became_nan: Option<Cause>,
    /// The global addresses of the infinities that the block found there.
    pub loaded: Vec<u64>,
    /// The trail leads to before the trace's start.
    pub is_lost: bool,
}

/// It gives up when it has used the `steps_left`.
pub fn diagnose(trace: &Trace, datum: Datum, sources: &mut Sources, steps_left: &mut usize) -> Diagnosis {
    let mut search = Search::new(trace, sources);
    // An infinity that is meant would have been there whatever else happened.
    let is_meant = |search: &Search| search.is_deliberate && !is_nan(&datum);
    search.follow(vec![datum], steps_left, is_meant);
    if is_meant(&search) {
        return Diagnosis::default();
    }
    let Search { origins, transitions, is_lost, .. } = search;
    let origin = earliest(origins);
    let became_nan = earliest(transitions).filter(|_| origin.is_none());
    let Some(transition) = &became_nan else { return Diagnosis { origin, is_lost, ..Diagnosis::default() } };

    let mut search = Search::new(trace, sources);
    let infinities = transition.operands.iter().filter(|operand| operand.non_finite().is_some());
    search.follow(infinities.copied().collect(), steps_left, |_| false);
    Diagnosis { origin: earliest(search.origins), became_nan, loaded: search.loaded, is_lost: search.is_lost }
}

fn earliest(causes: Vec<Cause>) -> Option<Cause> {
    causes.into_iter().min_by_key(|cause| (cause.step, cause.result.lane))
}

fn is_nan(datum: &Datum) -> bool {
    datum.non_finite() == Some(NonFinite::Nan)
}

/// Both are NaNs, or both are infinite.
fn are_alike(result: &Datum, operand: &Datum) -> bool {
    operand.non_finite().is_some() && is_nan(operand) == is_nan(result)
}

struct Search<'a> {
    trace: &'a Trace<'a>,
    sources: &'a mut Sources,
    origins: Vec<Cause>,
    transitions: Vec<Cause>,
    loaded: Vec<u64>,
    /// Some trail ends at a constant of the user's.
    is_deliberate: bool,
    is_lost: bool,
}

impl<'a> Search<'a> {
    fn new(trace: &'a Trace<'a>, sources: &'a mut Sources) -> Self {
        Search {
            trace,
            sources,
            origins: Vec::new(),
            transitions: Vec::new(),
            loaded: Vec::new(),
            is_deliberate: false,
            is_lost: false,
        }
    }

    fn follow(&mut self, mut pending: Vec<Datum>, steps_left: &mut usize, is_done: impl Fn(&Self) -> bool) {
        let mut seen = HashSet::new();
        while let Some(datum) = pending.pop().filter(|_| !is_done(self)) {
            if *steps_left == 0 {
                self.is_lost = true;
                return;
            }
            if seen.insert(datum.key()) {
                *steps_left -= 1;
                pending.extend(self.step_back(datum));
            }
        }
    }

    /// Returns the values that have passed it on.
    fn step_back(&mut self, datum: Datum) -> Vec<Datum> {
        let trace = self.trace;
        let Some(step) = trace.step_of(&datum) else {
            self.is_lost |= trace.is_cut();
            return Vec::new();
        };
        if trace.site(step).operation == Some("division")
            && matches!(datum.holder, Holder::Register { .. })
            && let Some(operands) = trace.division_operands(step, datum.lane)
        {
            return self.judge(Cause::new(step, Operation::Division, datum, operands));
        }
        match trace.source(&datum) {
            Source::Outside => self.reach_outside(&datum),
            Source::Copied(source) if self.is_set_by_routine(step, &source) => self.judge_routine(step, datum),
            Source::Copied(source) => vec![source],
            Source::Computed(operands) => self.computed(step, datum, operands),
        }
    }

    fn reach_outside(&mut self, datum: &Datum) -> Vec<Datum> {
        match self.trace.address_of(datum) {
            Some((Space::Global, address)) => self.loaded.push(address),
            Some((Space::Shared | Space::Local, _)) => self.is_lost |= self.trace.is_cut(),
            _ => self.is_deliberate = true,
        }
        Vec::new()
    }

    fn computed(&mut self, step: usize, result: Datum, operands: Vec<Datum>) -> Vec<Datum> {
        let trace = self.trace;
        let operation = self.operation_of(step, &result);
        let operands: Vec<_> = match operation {
            Some(_) => operands,
            None => operands.into_iter().flat_map(|operand| taken_as(&result, operand)).collect(),
        };
        if let Some(argument) = trace.argument_of_failing_logarithm(step, &operands) {
            return match are_alike(&result, &argument) {
                true => vec![argument],
                false => self.judge_line(step, Operation::Logarithm, result, &result),
            };
        }
        let (constants, passed): (Vec<_>, Vec<_>) = operands
            .iter()
            .filter(|operand| are_alike(&result, operand))
            .partition(|operand| self.is_plain_constant(operand));
        if !passed.is_empty() {
            self.is_deliberate |= !constants.is_empty() && !self.is_routines_constant(step, &constants, &operands);
            return passed;
        }
        match operation.filter(|_| constants.is_empty()) {
            Some(operation) => self.judge_arithmetic(Cause::new(step, operation, result, operands)),
            None if self.is_routines_constant(step, &constants, &operands) => self.judge_routine(step, result),
            None => {
                self.is_deliberate = true;
                Vec::new()
            }
        }
    }

    /// It is a constant, and not the result of a routine that has given one.
    fn is_plain_constant(&mut self, operand: &Datum) -> bool {
        let Some(constant) = self.trace.as_constant(operand) else { return false };
        let mover = self.trace.step_of(&constant).filter(|_| constant.holder != operand.holder);
        !mover.is_some_and(|mover| self.is_set_by_routine(mover, &constant))
    }

    /// The operands of a step within a math routine would mean nothing to the user.
    fn judge_arithmetic(&mut self, cause: Cause) -> Vec<Datum> {
        let Cause { step, result, .. } = cause;
        let line = LineText::of(self.trace, step, self.sources);
        let exponentials = line.exponentials();
        let functions = line.partial_functions();
        let is_in_routine = match cause.operation {
            Operation::Root => !functions.is_empty() && functions.iter().all(|name| !name.contains("sqrt")),
            Operation::Reciprocal => false,
            _ => self.trace.site(step).operation.is_some(),
        };
        match self.trace.exponential_in(&cause, !exponentials.is_empty()).filter(|_| !is_nan(&result)) {
            _ if is_in_routine => self.judge_routine(step, result),
            Some(power) => self.judge_line(step, Operation::Exponential(exponentials), result, &power),
            None => self.judge(cause),
        }
    }

    /// Whether a routine has moved a constant into its result, as it does on a branch for unusual arguments.
    fn is_set_by_routine(&mut self, step: usize, source: &Datum) -> bool {
        /// The NaNs that the math library gives, which the `NAN` of C is not.
        const LIBRARYS_NANS: [u64; 2] = [0x7fff_ffff, 0xfff8_0000_0000_0000];
        let Holder::Constant { .. } = source.holder else { return false };
        let is_librarys_nan = LIBRARYS_NANS.contains(&source.bits) && !self.trace.is_named(source);
        self.trace.site(step).operation.is_some()
            || is_librarys_nan && LineText::of(self.trace, step, self.sources).has_routine_that_gives(NonFinite::Nan)
    }

    /// `None` for what only moves or chooses bits.
    fn operation_of(&self, step: usize, result: &Datum) -> Option<Operation> {
        use SpecialFunction::*;
        let op = self.trace.op(step);
        if let Holder::Store { transfer } = result.holder {
            let Action::Atomic { update, .. } = self.trace.transfer(transfer).op.action else { return None };
            return matches!(update, Update::AddSingle | Update::AddDouble | Update::AddHalves(_))
                .then_some(Operation::Sum);
        }
        result_format(op).filter(|&format| Some(format) == result.format)?;
        Some(match *op {
            Op::Float(FloatOp::Single { what, .. } | FloatOp::Double { what, .. })
            | Op::Half(HalfOp::Arithmetic { what, .. }) => match what {
                Arithmetic::Add(..) => Operation::Sum,
                _ if terms(what).len() == 2 => Operation::Product,
                _ => Operation::MultiplyAdd,
            },
            Op::Float(FloatOp::Special { function: Reciprocal | ReciprocalOfDouble, .. }) => Operation::Reciprocal,
            Op::Float(FloatOp::Special { function: Root | ReciprocalRoot | ReciprocalRootOfDouble, .. }) => {
                Operation::Root
            }
            Op::Float(FloatOp::Special { function: Log2, .. }) => Operation::Logarithm,
            Op::Matrix(_) => Operation::MatrixProduct,
            Op::Convert(_) | Op::Half(_) => Operation::Conversion,
            _ => Operation::Function(Vec::new()),
        })
    }

    /// Whether a math routine has chosen these constants, and not the user.
    fn is_routines_constant(&mut self, step: usize, constants: &[Datum], operands: &[Datum]) -> bool {
        let trace = self.trace;
        if trace.site(step).operation.is_some() {
            return true;
        }
        let is_from_line = |constant: &Datum| {
            let literal = trace.as_constant(constant).filter(|literal| !trace.is_named(literal));
            literal.and_then(|literal| trace.step_of(&literal)).is_some_and(|own| trace.is_on_line_of(own, step))
        };
        let tests_float = |operand: &Datum| match operand.holder {
            Holder::Predicate { step: test } => {
                trace.is_on_line_of(test, step) && matches!(trace.op(test), Op::Float(_))
            }
            _ => false,
        };
        // `exp` of a double adds an infinity to an argument that is too large.
        let adds_infinity = matches!(trace.op(step), Op::Float(FloatOp::Double { what: Arithmetic::Add(..), .. }));
        let depends_on_argument = adds_infinity || operands.iter().any(tests_float);
        let Some(given) = constants.first().and_then(Datum::non_finite) else { return false };
        depends_on_argument
            && constants.iter().all(is_from_line)
            && LineText::of(trace, step, self.sources).has_routine_that_gives(given)
    }

    fn judge_routine(&mut self, step: usize, result: Datum) -> Vec<Datum> {
        let line = LineText::of(self.trace, step, self.sources);
        let (exponentials, others) = (line.exponentials(), line.partial_functions());
        let is_power = exponentials.iter().any(|name| name.contains("pow"));
        let operation = match self.trace.site(step).operation {
            Some("sqrt" | "rsqrt") => Operation::Root,
            Some("division" | "reciprocal") => Operation::Function(vec!["/".into()]),
            _ if others.is_empty() && !is_power && !is_nan(&result) => Operation::Exponential(exponentials),
            _ => Operation::Function([exponentials, others].concat()),
        };
        self.judge_line(step, operation, result, &result)
    }

    /// For a routine, whose operands are what its line starts from to compute `within`.
    fn judge_line(&mut self, step: usize, operation: Operation, result: Datum, within: &Datum) -> Vec<Datum> {
        let inputs = self.trace.inputs_of_line(within);
        self.judge(Cause { is_routine: true, ..Cause::new(step, operation, result, inputs) })
    }

    /// Returns the operands that were like its result already. If none was, this is a cause.
    fn judge(&mut self, cause: Cause) -> Vec<Datum> {
        let passed: Vec<_> =
            cause.operands.iter().filter(|operand| are_alike(&cause.result, operand)).copied().collect();
        if !passed.is_empty() {
            return passed;
        }
        let is_literal =
            |operand| self.trace.as_constant(operand).is_some_and(|constant| !self.trace.is_named(&constant));
        if !cause.is_routine && cause.operands.iter().all(is_literal) {
            // `1.0f / 0.0f` is a way to write an infinity.
            self.is_deliberate = true;
        } else if cause.operands.iter().any(|operand| operand.holder == Holder::Unknown) && self.trace.is_cut() {
            self.is_lost = true;
        } else if is_nan(&cause.result) && cause.operands.iter().any(|operand| operand.non_finite().is_some()) {
            self.transitions.push(cause);
        } else {
            self.origins.push(cause);
        }
        Vec::new()
    }
}

/// The ways in which an operand of an integer instruction may hold a float that its result does.
fn taken_as(result: &Datum, operand: Datum) -> Vec<Datum> {
    let Some(format) = result.format.filter(|_| operand.format.is_none() && operand.bytes == 4) else {
        return vec![operand];
    };
    let mut views = vec![View::float(format, 0)];
    match format {
        Format::F16 | Format::BF16 => views.push(View::float(format, 1)),
        // A shift widens a bfloat16.
        Format::F32 if operand.bits & 0xffff == result.bits >> 16 => views.push(View::float(Format::BF16, 0)),
        Format::F32 | Format::F64 => {}
    }
    views.into_iter().map(|view| operand.viewed(view)).collect()
}
