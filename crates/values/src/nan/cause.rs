//! Why an operation made a NaN or an infinity, in words.

use crate::datum::Datum;
use crate::names::Names;
use crate::number::{NonFinite, name_of};
use crate::trace::Trace;
use warpsight_report::words::list;

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Sum,
    Product,
    MultiplyAdd,
    MatrixProduct,
    Division,
    Reciprocal,
    Root,
    Logarithm,
    Conversion,
    /// By the names that the source has for it, if any.
    Exponential(Vec<String>),
    /// One of the math library's functions, likewise.
    Function(Vec<String>),
}

/// One thread's operation.
#[derive(Clone)]
pub struct Cause {
    pub step: usize,
    pub operation: Operation,
    pub result: Datum,
    pub operands: Vec<Datum>,
    /// It is a math routine, and `operands` are the values that its line starts from.
    pub is_routine: bool,
}

fn quoted(names: &[String], otherwise: &str) -> String {
    let names: Vec<_> = names.iter().map(|name| format!("`{name}`")).collect();
    if names.is_empty() { otherwise.into() } else { names.join(" or ") }
}

impl Cause {
    pub fn new(step: usize, operation: Operation, result: Datum, operands: Vec<Datum>) -> Cause {
        Cause { step, operation, result, operands, is_routine: false }
    }

    fn operand(&self, index: usize) -> f64 {
        self.operands.get(index).and_then(Datum::float).unwrap_or(f64::NAN)
    }

    fn divides_by_zero(&self) -> bool {
        match self.operation {
            Operation::Division => self.operand(1) == 0.0,
            Operation::Reciprocal => self.operand(0) == 0.0,
            _ => false,
        }
    }

    /// "`expf` overflows to inf"
    pub fn summary(&self) -> String {
        use Operation::*;
        let made = self.result.non_finite().unwrap_or(NonFinite::Nan);
        let is_nan = made == NonFinite::Nan;
        let multiplies_zero = [0, 1].iter().any(|&index| self.operand(index) == 0.0)
            && [0, 1].iter().any(|&index| self.operand(index).is_infinite());
        let subject = match &self.operation {
            Sum if is_nan => "inf - inf".into(),
            Product if is_nan => "0 * inf".into(),
            MultiplyAdd if is_nan => if multiplies_zero { "0 * inf" } else { "inf - inf" }.into(),
            Division if is_nan => if self.divides_by_zero() { "0 / 0" } else { "inf / inf" }.into(),
            Division | Reciprocal if self.divides_by_zero() => "a division by zero".into(),
            Root if is_nan => "the square root of a negative number".into(),
            Root => "the reciprocal square root of zero".into(),
            Logarithm if is_nan => "the logarithm of a negative number".into(),
            Logarithm => "the logarithm of zero".into(),
            Function(names) => quoted(names, "a math function"),
            MatrixProduct if is_nan => "a matrix product".into(),
            _ => return format!("{} overflows to {}", self.overflowing(), made.name()),
        };
        format!("{subject} makes {}", made.name())
    }

    fn overflowing(&self) -> String {
        match &self.operation {
            Operation::Exponential(names) => quoted(names, "an exponential"),
            Operation::Conversion => format!("a conversion to {}", self.result.format.map_or("a float", name_of)),
            operation => {
                let noun = match operation {
                    Operation::Sum => "sum",
                    Operation::Product => "product",
                    Operation::MultiplyAdd => "multiply-add",
                    Operation::MatrixProduct => "matrix product",
                    _ => "quotient",
                };
                format!("a {} {noun}", self.result.format.map_or("", name_of))
            }
        }
    }

    /// "the operands are x[3] = 1e30 and 1e10"
    pub fn operands_in_words(&self, trace: &Trace, names: &Names) -> Option<String> {
        /// More than these are a long sum's terms.
        const MOST_SHOWN: usize = 4;
        let mut shown: Vec<_> = self.operands.iter().map(|operand| names.with_value(trace, operand)).collect();
        if self.is_routine {
            shown.dedup();
        }
        let subject = match (self.is_routine, shown.len()) {
            (_, count) if count == 0 || count > MOST_SHOWN => return None,
            (true, _) => "the line starts from",
            (false, 1) => "the operand is",
            (false, _) => "the operands are",
        };
        Some(format!("{subject} {}", list(shown)))
    }

    pub fn help(&self) -> &'static str {
        let is_nan = self.result.non_finite() == Some(NonFinite::Nan);
        match self.operation {
            Operation::Exponential(_) => "keep the argument small: a softmax subtracts its row's maximum first",
            _ if self.divides_by_zero() => "handle a zero divisor apart, or add a small constant to it",
            Operation::Root | Operation::Logarithm | Operation::Function(_) => {
                "keep the argument within the function's range; rounding can take it just outside"
            }
            _ if is_nan => "handle the infinite case apart, or use a large finite number in its place",
            _ => "scale the values down, or compute in a wider type",
        }
    }
}
