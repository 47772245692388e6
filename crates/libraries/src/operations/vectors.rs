//! Reductions of a vector, and rotations of two.

use super::{Operation, flops_on, in_double, plain_units, shape_of};
use crate::Units;
use crate::dense::{Dense, Number};
use crate::operand::{Entry, Operand, Scalar, Uses};

#[derive(Clone, Copy)]
pub enum Statistic {
    Norm,
    SumOfSizes,
    /// These two count from 1, and give 0 for no elements.
    IndexOfLargest,
    IndexOfSmallest,
}

pub struct Reduction {
    pub statistic: Statistic,
    pub x: Operand,
    pub result: Operand,
}

impl Reduction {
    fn compute_in<T: Number>(&self, entry: Entry) {
        let x = self.x.load::<T>(entry);
        let sizes = || x.values().iter().map(|value| value.size());
        let first_index = |is_better: fn(f64, f64) -> bool| {
            let best = sizes().zip(1u64..).reduce(|best, next| if is_better(next.0, best.0) { next } else { best });
            best.map_or(0.0, |(_, index)| index as f64)
        };
        let value = match self.statistic {
            Statistic::Norm => {
                // Scaled, so that no square overflows.
                let scale = sizes().fold(f64::MIN_POSITIVE, f64::max).min(f64::MAX);
                let parts = x.values().iter().flat_map(|value| [value.real(), value.imaginary()]);
                scale * parts.fold(0.0, |sum, part| sum + (part / scale).powi(2)).sqrt()
            }
            Statistic::SumOfSizes => sizes().fold(0.0, |sum, size| sum + size),
            Statistic::IndexOfLargest => first_index(|next, best| next > best),
            Statistic::IndexOfSmallest => first_index(|next, best| next < best),
        };
        self.result.store(entry, Dense::from_fn(1, 1, |_, _| value));
    }
}

impl Operation for Reduction {
    fn declare(&self, uses: &mut Uses) {
        uses.reads(&self.x);
        uses.writes(&self.result);
    }

    fn compute(&self, entry: Entry) {
        in_double!(self.x, self.compute_in(entry))
    }

    fn flops(&self) -> f64 {
        flops_on(&self.x, 1.0)
    }

    fn units(&self) -> Units {
        plain_units(&self.x)
    }

    fn shape(&self) -> String {
        shape_of(&self.x)
    }
}

/// What is done to each pair of elements.
pub enum Turn {
    Swap,
    Givens {
        cosine: Scalar,
        sine: Scalar,
    },
    /// A flag that says which of the others count, and then a matrix by columns.
    Modified(Vec<Scalar>),
}

pub struct Rotation {
    pub turn: Turn,
    pub x: Operand,
    pub y: Operand,
}

impl Rotation {
    /// By rows. `None` for a swap.
    fn matrix<T: Number>(&self, entry: Entry) -> Option<[T; 4]> {
        let (zero, one) = (T::zero(), T::one());
        match &self.turn {
            Turn::Swap => None,
            Turn::Givens { cosine, sine } => {
                let cosine = T::from_real(cosine.load(entry));
                let sine = sine.load::<T>(entry);
                Some([cosine, sine, zero - sine.conjugate(), cosine])
            }
            Turn::Modified(parameters) => {
                let [flag, h11, h21, h12, h22] = std::array::from_fn(|at| parameters[at].load::<T>(entry));
                Some(match flag.real() as i32 {
                    -2 => [one, zero, zero, one],
                    ..0 => [h11, h12, h21, h22],
                    0 => [one, h12, h21, one],
                    1.. => [h11, one, zero - one, h22],
                })
            }
        }
    }

    fn compute_in<T: Number>(&self, entry: Entry) {
        let mut xs = self.x.load::<T>(entry);
        let mut ys = self.y.load::<T>(entry);
        match self.matrix::<T>(entry) {
            None => std::mem::swap(&mut xs, &mut ys),
            Some([h11, h12, h21, h22]) => {
                for (x, y) in xs.values_mut().iter_mut().zip(ys.values_mut()) {
                    let turned = h11 * *x + h12 * *y;
                    *y = h21 * *x + h22 * *y;
                    *x = turned;
                }
            }
        }
        self.x.store(entry, xs);
        self.y.store(entry, ys);
    }
}

impl Operation for Rotation {
    fn declare(&self, uses: &mut Uses) {
        if self.x.is_empty() {
            return;
        }
        match &self.turn {
            Turn::Swap => {}
            Turn::Givens { cosine, sine } => {
                uses.scalar(cosine);
                uses.scalar(sine);
            }
            // The flag says which of the others have been set.
            Turn::Modified(parameters) => uses.scalar(&parameters[0]),
        }
        uses.updates(&self.x);
        uses.updates(&self.y);
    }

    fn compute(&self, entry: Entry) {
        in_double!(self.x, self.compute_in(entry))
    }

    fn flops(&self) -> f64 {
        flops_on(&self.x, if matches!(self.turn, Turn::Swap) { 0.0 } else { 3.0 })
    }

    fn units(&self) -> Units {
        plain_units(&self.x)
    }

    fn shape(&self) -> String {
        shape_of(&self.x)
    }
}
