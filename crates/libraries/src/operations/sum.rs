//! Operations that work element by element.

use super::{Operation, flops_on, in_double, plain_units, shape_of};
use crate::dense::{Dense, Number};
use crate::operand::{Entry, Operand, Scalar, Uses};
use crate::{Memory, Units};

/// A sum of scaled operands, which with one term is a copy or a scaling.
pub struct Sum {
    pub terms: Vec<(Scalar, Operand)>,
    pub result: Operand,
    /// Otherwise such a term is read too, and a NaN in it stays one.
    pub drops_zero_terms: bool,
}

impl Sum {
    pub fn new(terms: Vec<(Scalar, Operand)>, result: Operand) -> Sum {
        Sum { terms, result, drops_zero_terms: true }
    }

    fn kept_terms<'a>(&'a self, memory: &'a dyn Memory) -> impl Iterator<Item = &'a (Scalar, Operand)> {
        self.terms.iter().filter(move |(scalar, _)| !(self.drops_zero_terms && scalar.is_zero(memory)))
    }

    fn compute_in<T: Number>(&self, entry: Entry) {
        let mut sum: Option<Dense<T>> = None;
        for (scalar, operand) in self.kept_terms(entry.memory) {
            let mut term = operand.load::<T>(entry);
            let factor = scalar.load::<T>(entry);
            // A complex 1 would turn an infinity into a NaN.
            if factor != T::one() {
                term.values_mut().iter_mut().for_each(|value| *value *= factor);
            }
            if let Some(earlier) = &sum {
                term.update(|row, column, value| earlier[(row, column)] + value);
            }
            sum = Some(term);
        }
        let (rows, columns) = self.result.sizes();
        self.result.store(entry, sum.unwrap_or_else(|| Dense::zeros(rows as usize, columns as usize)));
    }
}

impl Operation for Sum {
    fn declare(&self, uses: &mut Uses) {
        if !self.result.is_empty() {
            self.terms.iter().for_each(|(scalar, _)| uses.scalar(scalar));
            self.kept_terms(uses.memory).for_each(|(_, operand)| uses.reads(operand));
            uses.writes(&self.result);
        }
    }

    fn compute(&self, entry: Entry) {
        in_double!(self.result, self.compute_in(entry))
    }

    fn flops(&self) -> f64 {
        flops_on(&self.result, self.terms.len() as f64 / 2.0)
    }

    fn units(&self) -> Units {
        plain_units(&self.result)
    }

    fn shape(&self) -> String {
        shape_of(&self.result)
    }
}

/// Scales each row of a matrix by an element of a vector.
pub struct DiagonalProduct {
    pub diagonal: Operand,
    pub matrix: Operand,
    pub result: Operand,
}

impl DiagonalProduct {
    fn compute_in<T: Number>(&self, entry: Entry) {
        let diagonal = self.diagonal.load::<T>(entry);
        let mut matrix = self.matrix.load::<T>(entry);
        matrix.update(|row, _, value| diagonal.values()[row] * value);
        self.result.store(entry, matrix);
    }
}

impl Operation for DiagonalProduct {
    fn declare(&self, uses: &mut Uses) {
        if !self.result.is_empty() {
            uses.reads(&self.diagonal);
            uses.reads(&self.matrix);
            uses.writes(&self.result);
        }
    }

    fn compute(&self, entry: Entry) {
        in_double!(self.result, self.compute_in(entry))
    }

    fn flops(&self) -> f64 {
        flops_on(&self.result, 0.5)
    }

    fn units(&self) -> Units {
        plain_units(&self.result)
    }

    fn shape(&self) -> String {
        shape_of(&self.result)
    }
}
