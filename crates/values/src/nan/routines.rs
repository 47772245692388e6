//! Sees the math library's routines as single operations.
//!
//! They are inlined, or called only for unusual operands, and they give their NaNs and infinities as constants. Only the
//! source can tell those from a constant that the user wrote.

use super::cause::{Cause, Operation};
use crate::datum::Datum;
use crate::number::NonFinite;
use crate::operands::{moved_operand, result_format};
use crate::trace::Trace;
use std::collections::HashSet;
use warpsight_sass::isa::{Arithmetic, FloatOp, Format, Op, SpecialFunction, Value};
use warpsight_source::{Sources, Storage, words};

const EXPONENTIALS: &str = "exp exp2 exp10 expm1 pow sinh cosh";
const PARTIAL_FUNCTIONS: &str = "log log2 log10 log1p logb sqrt rsqrt rcbrt asin acos acosh atanh erfinv erfcinv \
    normcdfinv gamma tgamma lgamma fmod remainder hypot sin cos tan sinpi cospi sincos y0 y1";
/// The routines that give each of these as a constant.
const GIVE_INFINITY: &str = "exp exp2 exp10 expm1 pow sinh cosh atanh erfinv erfcinv normcdfinv gamma tgamma lgamma";
const GIVE_MINUS_INFINITY: &str = "log log2 log10 log1p logb pow sinh atanh erfinv erfcinv normcdfinv y0 y1";
const GIVE_NAN: &str = "pow fmod remainder gamma tgamma erfinv erfcinv normcdfinv y0 y1";
/// A line with one of these words, or with a name that has it between underscores, may choose a constant itself.
const DELIBERATE: &str = "inf infinity infty ninf nan nanf qnan huge where merge else";
/// A routine is taken to be at most this many instructions long.
const LONGEST: usize = 512;

fn is_among(names: &str, word: &str) -> bool {
    let word = word.trim_start_matches('_').to_lowercase();
    let forms = [Some(&*word), word.strip_suffix('f'), word.strip_prefix(['h', 'd'])];
    names.split_whitespace().any(|name| forms.contains(&Some(name)))
}

/// What the source says of a step's line.
#[derive(Default)]
pub struct LineText {
    code: String,
    /// Of the macros and constants that it names.
    definitions: String,
}

fn without_comment(text: &str) -> &str {
    text.split("//").next().unwrap_or_default()
}

impl LineText {
    pub fn of(trace: &Trace, step: usize, sources: &mut Sources) -> LineText {
        let found = trace.site(step).line().and_then(|at| Some((sources.get(&at.file)?, at.line)));
        let Some((source, line)) = found else { return LineText::default() };
        let code = without_comment(source.line(line));
        let declarations = words(code).filter_map(|word| source.variable(word, source.line_span(line).start));
        let constants =
            declarations.filter(|(_, variable)| variable.is_constant && variable.storage != Storage::Parameter);
        let definitions: Vec<_> =
            constants.map(|(statement, _)| without_comment(source.slice(&statement.span))).collect();
        LineText { code: code.into(), definitions: definitions.join(" ") }
    }

    fn calls(&self, names: &str) -> Vec<String> {
        let before_brackets = self.code.rmatch_indices('(').map(|(at, _)| self.code[..at].trim_end());
        let called = before_brackets.filter_map(|text| words(text).last().filter(|word| text.ends_with(word)));
        let mut calls: Vec<_> = called.filter(|word| is_among(names, word)).map(String::from).collect();
        calls.sort();
        calls.dedup();
        calls
    }

    pub fn exponentials(&self) -> Vec<String> {
        self.calls(EXPONENTIALS)
    }

    pub fn partial_functions(&self) -> Vec<String> {
        self.calls(PARTIAL_FUNCTIONS)
    }

    /// It calls a math routine that can give this constant, and shows no sign of choosing one itself.
    pub fn has_routine_that_gives(&self, constant: NonFinite) -> bool {
        let routines = match constant {
            NonFinite::Infinity => GIVE_INFINITY,
            NonFinite::MinusInfinity => GIVE_MINUS_INFINITY,
            NonFinite::Nan => GIVE_NAN,
        };
        !self.calls(routines).is_empty() && !self.may_choose_constant()
    }

    fn may_choose_constant(&self) -> bool {
        let mut parts = words(&self.code).chain(words(&self.definitions)).flat_map(|word| word.split('_'));
        self.code.contains('?') || parts.any(|part| DELIBERATE.split(' ').any(|word| word.eq_ignore_ascii_case(part)))
    }
}

impl Trace<'_> {
    pub fn is_on_line_of(&self, step: usize, other: usize) -> bool {
        self.site(step).line() == self.site(other).line()
    }

    fn steps_leading_to(&self, step: usize, lane: usize) -> impl Iterator<Item = usize> {
        self.steps_before(step, self.thread(step, lane)).rev().take(LONGEST)
    }

    /// The dividend and the divisor, for a step in a division's subroutine.
    pub fn division_operands(&self, step: usize, lane: usize) -> Option<Vec<Datum>> {
        let mut before_call = self.steps_leading_to(step, lane).skip_while(|&step| self.site(step).operation.is_some());
        let mut products = Vec::new();
        before_call.find_map(|earlier| match *self.op(earlier) {
            _ if !self.is_on_line_of(earlier, step) => None,
            Op::Float(FloatOp::CheckDivision { .. }) => Some(self.operands(earlier, lane, 0)),
            Op::Float(FloatOp::Double { what: Arithmetic::Multiply(..), .. }) => {
                products.push(earlier);
                None
            }
            Op::Float(FloatOp::Special { function: SpecialFunction::ReciprocalOfDouble, .. }) => {
                self.operands_of_double_division(earlier, &products, lane)
            }
            _ => None,
        })
    }

    /// The divisor's reciprocal is refined, and then multiplied by the dividend.
    fn operands_of_double_division(&self, reciprocal: usize, products: &[usize], lane: usize) -> Option<Vec<Datum>> {
        let divisor = *self.operands(reciprocal, lane, 0).first()?;
        let dividend = products.iter().find_map(|&product| {
            let [a, b] = self.operands(product, lane, 0)[..] else { return None };
            let is_refined = |factor: &Datum| self.depends_on(factor, reciprocal);
            is_refined(&a).then_some(b).or(is_refined(&b).then_some(a))
        });
        Some(vec![dividend?, divisor])
    }

    fn depends_on(&self, datum: &Datum, earlier: usize) -> bool {
        let mut pending = vec![*datum];
        let mut seen = HashSet::new();
        while let Some(datum) = pending.pop() {
            match self.step_of(&datum) {
                Some(step) if step == earlier => return true,
                Some(step) if step > earlier && seen.insert(datum.key()) => {
                    pending.extend(self.source(&datum).into_list())
                }
                _ => {}
            }
        }
        false
    }

    /// The exponential that a step makes or scales. Some are made with no special instruction, and are then known by a
    /// factor whose exponent is put together as an integer, on a line that `names_one`.
    pub fn exponential_in(&self, cause: &Cause, names_one: bool) -> Option<Datum> {
        let maker =
            |datum: &Datum| Some(self.op(self.step_of(datum).filter(|&own| self.is_on_line_of(own, cause.step))?));
        let is_exponential = |datum: &&Datum| match maker(datum) {
            Some(Op::Float(FloatOp::Special { function, .. })) => *function == SpecialFunction::Exp2,
            Some(Op::Float(FloatOp::SpecialOfHalf { .. })) => true,
            _ => false,
        };
        let is_assembled = |datum: &&Datum| {
            names_one && maker(datum).is_some_and(|op| matches!(op, Op::Integer(_)) && moved_operand(op).is_none())
        };
        let is_product = matches!(cause.operation, Operation::Product | Operation::MultiplyAdd);
        let factors = || cause.operands.iter().take(if is_product { 2 } else { 0 });
        let found = [&cause.result].into_iter().chain(factors()).find(is_exponential);
        found.or_else(|| factors().find(is_assembled)).copied()
    }

    /// `log` gives `x * inf + inf` for an argument that it can't take.
    pub fn argument_of_failing_logarithm(&self, step: usize, operands: &[Datum]) -> Option<Datum> {
        let is_moved_literal = |step| matches!(moved_operand(self.op(step)), Some(Value::Immediate(_)));
        let is_constant_infinity = |operand: &Datum| {
            let is_constant =
                self.as_constant(operand).is_some() || self.step_of(operand).is_some_and(is_moved_literal);
            operand.float() == Some(f64::INFINITY) && is_constant
        };
        let is_arithmetic = matches!(self.op(step), Op::Float(FloatOp::Single { .. } | FloatOp::Double { .. }));
        match *operands {
            [argument, factor, addend] | [factor, argument, addend]
                if is_arithmetic && is_constant_infinity(&factor) && is_constant_infinity(&addend) =>
            {
                Some(argument)
            }
            _ => None,
        }
    }

    /// The floats that a line starts from, to compute a datum on it.
    pub fn inputs_of_line(&self, datum: &Datum) -> Vec<Datum> {
        let Some(step) = self.step_of(datum) else { return Vec::new() };
        let inputs = self.inputs_behind(step, *datum, datum.format);
        if !inputs.is_empty() {
            return inputs;
        }
        // A branch has chosen it.
        let test = self.last_test_on_line(step, datum.lane);
        test.map_or(Vec::new(), |test| self.inputs_behind(step, test, datum.format))
    }

    /// The last comparison of floats that a lane has made on a step's line.
    pub fn last_test_on_line(&self, step: usize, lane: usize) -> Option<Datum> {
        let is_test = |&earlier: &usize| {
            matches!(self.op(earlier), Op::Float(FloatOp::Compare { .. })) && self.is_on_line_of(earlier, step)
        };
        self.steps_leading_to(step, lane).find(is_test).map(|test| Datum::outcome(test, lane))
    }

    fn inputs_behind(&self, line_step: usize, start: Datum, result: Option<Format>) -> Vec<Datum> {
        let mut inputs = Vec::new();
        let mut pending = vec![start];
        let mut seen = HashSet::new();
        while let Some(datum) = pending.pop().filter(|_| seen.len() < LONGEST) {
            let Some(step) = self.step_of(&datum) else { continue };
            let is_input = match self.as_constant(&datum) {
                Some(constant) if self.is_named(&constant) => true,
                Some(_) => continue,
                None => !self.is_on_line_of(step, line_step) || self.op(step).access(None).is_some(),
            };
            if !is_input && seen.insert(datum.key()) {
                pending.extend(self.source(&datum).into_list());
            } else if is_input && self.is_whole_float(&datum, step, result) && seen.insert(datum.key()) {
                inputs.push(datum);
            }
        }
        inputs
    }

    /// Routines for doubles also test a high word as if it were a float.
    fn is_whole_float(&self, datum: &Datum, step: usize, result: Option<Format>) -> bool {
        let is_high_word = datum.format == Some(Format::F32)
            && result == Some(Format::F64)
            && result_format(self.op(step)) != Some(Format::F32);
        datum.format.is_some() && !is_high_word
    }
}
