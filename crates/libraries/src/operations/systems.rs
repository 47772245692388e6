//! Linear systems: triangular ones, and LU factorisation with partial pivoting.

use super::{Operation, flops_on, in_double, plain_units, shape_of};
use crate::dense::{Dense, Number};
use crate::operand::{Entry, Operand, Scalar, Uses};
use crate::{Units, Workers};

#[derive(Clone, Copy)]
enum Triangle {
    Lower { unit: bool },
    Upper { unit: bool },
}

/// Solves for each column of `sides`. The other triangle of `matrix` is not looked at.
fn substitute<T: Number>(matrix: &Dense<T>, triangle: Triangle, sides: Dense<T>, workers: Workers) -> Dense<T> {
    let size = matrix.rows();
    let matrix = matrix.clone().by_columns();
    let mut sides = sides.by_columns();
    workers.for_each(sides.values_mut().chunks_mut(size.max(1)), |side| {
        for step in 0..size {
            let (at, others, unit) = match triangle {
                Triangle::Lower { unit } => (step, step + 1..size, unit),
                Triangle::Upper { unit } => (size - 1 - step, 0..size - 1 - step, unit),
            };
            let column = &matrix.values()[at * size..][..size];
            if !unit {
                side[at] /= column[at];
            }
            let known = side[at];
            for (value, &factor) in side[others.clone()].iter_mut().zip(&column[others]) {
                *value -= factor * known;
            }
        }
    });
    sides
}

/// Replaces the matrix by its factors. Returns the row that each was swapped with, and the first zero pivot's number
/// from 1, or 0.
fn factorize<T: Number>(matrix: &mut Dense<T>, may_pivot: bool, workers: Workers) -> (Vec<usize>, usize) {
    let size = matrix.rows();
    let mut pivots: Vec<_> = (0..size).collect();
    let mut first_zero = None;
    for step in (0..size).take_while(|_| !workers.is_cancelled()) {
        for row in (step..size).filter(|_| may_pivot) {
            if matrix[(row, step)].size() > matrix[(pivots[step], step)].size() {
                pivots[step] = row;
            }
        }
        matrix.swap_rows(step, pivots[step]);
        let pivot = matrix[(step, step)];
        if pivot.is_zero() {
            first_zero.get_or_insert(step + 1);
            continue;
        }
        for row in step + 1..size {
            matrix[(row, step)] /= pivot;
        }
        for column in step + 1..size {
            for row in step + 1..size {
                let change = matrix[(row, step)] * matrix[(step, column)];
                matrix[(row, column)] -= change;
            }
        }
    }
    (pivots, first_zero.unwrap_or(0))
}

fn solve_factored<T: Number>(factors: &Dense<T>, pivots: &[usize], mut sides: Dense<T>, workers: Workers) -> Dense<T> {
    for (row, &pivot) in pivots.iter().enumerate() {
        sides.swap_rows(row, pivot);
    }
    let sides = substitute(factors, Triangle::Lower { unit: true }, sides, workers);
    substitute(factors, Triangle::Upper { unit: false }, sides, workers)
}

/// Counting from 0. One that names no row is taken as no swap.
fn load_pivots(pivots: Option<&Operand>, entry: Entry) -> Vec<usize> {
    let numbers = pivots.map_or(Vec::new(), |pivots| pivots.load::<f64>(entry).values().to_vec());
    let row_of = |(row, &number): (usize, &f64)| {
        if (1.0..=numbers.len() as f64).contains(&number) { number as usize - 1 } else { row }
    };
    numbers.iter().enumerate().map(row_of).collect()
}

fn store_number(place: &Operand, entry: Entry, number: usize) {
    place.store(entry, Dense::from_fn(1, 1, |_, _| number as f64));
}

/// Replaces B by the X of A X = alpha B.
pub struct TriangularSolve {
    pub alpha: Scalar,
    pub a: Operand,
    pub b: Operand,
}

impl TriangularSolve {
    fn compute_in<T: Number>(&self, entry: Entry) {
        if self.alpha.is_zero(entry.memory) {
            let (rows, columns) = self.b.sizes();
            return self.b.store(entry, Dense::<T>::zeros(rows as usize, columns as usize));
        }
        let alpha = self.alpha.load::<T>(entry);
        let mut sides = self.b.load::<T>(entry);
        sides.update(|_, _, value| alpha * value);
        let is_lower = (self.a.diagonals.1 == 0) != self.a.transposed;
        let triangle = if is_lower { Triangle::Lower { unit: false } } else { Triangle::Upper { unit: false } };
        self.b.store(entry, substitute(&self.a.load(entry), triangle, sides, entry.workers));
    }
}

impl Operation for TriangularSolve {
    fn declare(&self, uses: &mut Uses) {
        if !self.b.is_empty() {
            uses.scaled(&self.alpha, &[&self.a, &self.b]);
            uses.writes(&self.b);
        }
    }

    fn compute(&self, entry: Entry) {
        if !self.b.is_empty() {
            in_double!(self.b, self.compute_in(entry))
        }
    }

    fn flops(&self) -> f64 {
        flops_on(&self.a, self.b.sizes().1 as f64)
    }

    fn units(&self) -> Units {
        plain_units(&self.b)
    }

    fn shape(&self) -> String {
        shape_of(&self.b)
    }
}

pub struct Factorization {
    pub a: Operand,
    pub pivots: Option<Operand>,
    pub info: Option<Operand>,
}

impl Factorization {
    fn compute_in<T: Number>(&self, entry: Entry) {
        let mut matrix = self.a.load::<T>(entry);
        let (pivots, first_zero) = factorize(&mut matrix, self.pivots.is_some(), entry.workers);
        self.a.store(entry, matrix);
        if let Some(place) = &self.pivots {
            place.store(entry, Dense::from_fn(pivots.len(), 1, |row, _| pivots[row] as f64 + 1.0));
        }
        self.info.iter().for_each(|info| store_number(info, entry, first_zero));
    }
}

impl Operation for Factorization {
    fn declare(&self, uses: &mut Uses) {
        uses.updates(&self.a);
        self.pivots.iter().chain(&self.info).for_each(|result| uses.writes(result));
    }

    fn compute(&self, entry: Entry) {
        in_double!(self.a, self.compute_in(entry))
    }

    fn flops(&self) -> f64 {
        flops_on(&self.a, self.a.rows as f64 / 3.0)
    }

    fn units(&self) -> Units {
        plain_units(&self.a)
    }

    fn shape(&self) -> String {
        shape_of(&self.a)
    }
}

/// Replaces B by the X of A X = B, given the factors of A or of its transpose.
pub struct LuSolve {
    pub factors: Operand,
    pub pivots: Option<Operand>,
    pub b: Operand,
}

impl LuSolve {
    fn compute_in<T: Number>(&self, entry: Entry) {
        let factors = self.factors.load::<T>(entry);
        let pivots = load_pivots(self.pivots.as_ref(), entry);
        let sides = self.b.load::<T>(entry);
        if !self.factors.transposed {
            return self.b.store(entry, solve_factored(&factors, &pivots, sides, entry.workers));
        }
        let sides = substitute(&factors, Triangle::Lower { unit: false }, sides, entry.workers);
        let mut solution = substitute(&factors, Triangle::Upper { unit: true }, sides, entry.workers);
        for (row, &pivot) in pivots.iter().enumerate().rev() {
            solution.swap_rows(row, pivot);
        }
        self.b.store(entry, solution);
    }
}

impl Operation for LuSolve {
    fn declare(&self, uses: &mut Uses) {
        uses.reads(&self.factors);
        self.pivots.iter().for_each(|pivots| uses.reads(pivots));
        uses.updates(&self.b);
    }

    fn compute(&self, entry: Entry) {
        in_double!(self.b, self.compute_in(entry))
    }

    fn flops(&self) -> f64 {
        flops_on(&self.b, self.factors.rows as f64)
    }

    fn units(&self) -> Units {
        plain_units(&self.b)
    }

    fn shape(&self) -> String {
        shape_of(&self.b)
    }
}

pub struct Inverse {
    pub a: Operand,
    /// Whether `a` holds factors already, which the pivots belong to.
    pub is_factored: bool,
    pub pivots: Option<Operand>,
    pub result: Operand,
    pub info: Operand,
}

impl Inverse {
    fn compute_in<T: Number>(&self, entry: Entry) {
        let mut factors = self.a.load::<T>(entry);
        let size = factors.rows();
        let pivots = if self.is_factored {
            load_pivots(self.pivots.as_ref(), entry)
        } else {
            factorize(&mut factors, true, entry.workers).0
        };
        let first_zero = (0..size).position(|at| factors[(at, at)].is_zero());
        store_number(&self.info, entry, first_zero.map_or(0, |at| at + 1));
        let identity = Dense::from_fn(size, size, |row, column| if row == column { T::one() } else { T::zero() });
        self.result.store(entry, solve_factored(&factors, &pivots, identity, entry.workers));
    }
}

impl Operation for Inverse {
    fn declare(&self, uses: &mut Uses) {
        uses.reads(&self.a);
        self.pivots.iter().for_each(|pivots| uses.reads(pivots));
        uses.writes(&self.result);
        uses.writes(&self.info);
    }

    fn compute(&self, entry: Entry) {
        in_double!(self.a, self.compute_in(entry))
    }

    fn flops(&self) -> f64 {
        flops_on(&self.a, self.a.rows as f64)
    }

    fn units(&self) -> Units {
        plain_units(&self.a)
    }

    fn shape(&self) -> String {
        shape_of(&self.a)
    }
}
