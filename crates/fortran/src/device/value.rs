//! Typed pieces of C++.

use super::place::Place;
use crate::symbols::Type;
use std::fmt;

/// An integer, folded while it is constant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Number {
    Known(i64),
    Code(String),
}

use Number::{Code, Known};

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Known(number @ 0..) => write!(f, "{number}"),
            Known(number) => write!(f, "({number})"),
            Code(code) => f.write_str(code),
        }
    }
}

impl Number {
    pub fn known(&self) -> Option<i64> {
        if let Known(number) = self { Some(*number) } else { None }
    }

    fn combine(&self, symbol: char, other: &Number, fold: fn(i64, i64) -> Option<i64>) -> Number {
        let folded = self.known().zip(other.known()).and_then(|(left, right)| fold(left, right));
        folded.map_or_else(|| Code(format!("({self} {symbol} {other})")), Known)
    }

    pub fn plus(&self, other: &Number) -> Number {
        match (self, other) {
            (Known(0), same) | (same, Known(0)) => same.clone(),
            _ => self.combine('+', other, i64::checked_add),
        }
    }

    pub fn minus(&self, other: &Number) -> Number {
        if *other == Known(0) { self.clone() } else { self.combine('-', other, i64::checked_sub) }
    }

    pub fn times(&self, other: &Number) -> Number {
        match (self, other) {
            (Known(1), same) | (same, Known(1)) => same.clone(),
            _ => self.combine('*', other, i64::checked_mul),
        }
    }

    /// How many values `start:end:step` has. It is negative for some empty ranges.
    pub fn count(start: &Number, end: &Number, step: &Number) -> Number {
        let count = match step {
            Known(1) => end.minus(&start.minus(step)),
            _ => end.minus(start).plus(step).combine('/', step, i64::checked_div),
        };
        count.known().map_or(count, |count| Known(count.max(0)))
    }

    pub fn product<'a>(factors: impl IntoIterator<Item = &'a Number>) -> Number {
        factors.into_iter().fold(Known(1), |product, factor| product.times(factor))
    }

    pub fn at_least_zero(&self) -> Number {
        self.known().map_or_else(|| Code(format!("ws::at_least_zero({self})")), |number| Known(number.max(0)))
    }
}

/// Stands in an array's code for its index along an axis, counted from 0.
pub fn index_mark(axis: usize) -> String {
    format!("@{axis}@")
}

#[derive(Clone, Debug, Default)]
pub struct Value {
    pub ty: Type,
    /// For an array, one element, in terms of `index_mark`s.
    pub code: String,
    /// Empty for a scalar. `None` is the last of an assumed-size array.
    pub extents: Vec<Option<Number>>,
    /// Statements that must run before an array's elements are read.
    pub setup: String,
    /// Where it is, if it is a variable.
    pub place: Option<Place>,
}

impl Value {
    pub fn scalar(ty: Type, code: String) -> Value {
        Value { ty, code, ..Value::default() }
    }

    pub fn is_array(&self) -> bool {
        !self.extents.is_empty()
    }

    /// The same shape, with other elements.
    pub fn with(self, ty: Type, code: String) -> Value {
        Value { ty, code, place: None, ..self }
    }

    pub fn constant_count(&self) -> Option<i64> {
        Number::product(&self.extents.iter().cloned().collect::<Option<Vec<_>>>()?).known()
    }
}
