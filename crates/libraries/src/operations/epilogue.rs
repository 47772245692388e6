//! What cuBLASLt does around a product: scales, a bias, an activation, or their gradients.

use super::Product;
use crate::dense::{Dense, Number};
use crate::operand::{Entry, Operand, Scalar, Uses};

/// Of GELU's approximation by tanh.
const GELU_SLOPE: f64 = 0.797_884_560_802_865_4;
const GELU_CUBIC: f64 = 0.044715;

/// A mask has a bit for each element of the result, in bytes that follow its columns.
pub enum Activation {
    None,
    Relu { mask: Option<Operand> },
    Gelu { saved_input: Option<Operand> },
    ReluGradient { mask: Operand },
    GeluGradient { saved_input: Operand },
}

/// What is summed to give the gradient of a bias.
#[derive(Clone, Copy)]
pub enum BiasGradient {
    RowsOfResult,
    RowsOfA,
    ColumnsOfB,
}

pub struct Epilogue {
    /// For each row of A, and each column of B.
    pub a_scale: Scalar,
    pub b_scale: Scalar,
    pub c_scale: Scalar,
    pub d_scale: Scalar,
    pub saved_input_scale: Scalar,
    pub bias: Option<Operand>,
    pub activation: Activation,
    pub bias_gradient: Option<(BiasGradient, Operand)>,
    /// Where the largest magnitudes go, before scaling.
    pub largest_result: Option<Operand>,
    pub largest_saved_input: Option<Operand>,
}

/// (1 + tanh) / 2 of GELU's polynomial.
fn gelu_gate(x: f64) -> f64 {
    1.0 / (1.0 + (-2.0 * GELU_SLOPE * (x + GELU_CUBIC * x * x * x)).exp())
}

fn gelu_derivative(x: f64) -> f64 {
    let gate = gelu_gate(x);
    gate + x * gate * (1.0 - gate) * 2.0 * GELU_SLOPE * (1.0 + 3.0 * GELU_CUBIC * x * x)
}

fn row_sums<T: Number>(matrix: &Dense<T>) -> Dense<f64> {
    let mut sums = Dense::zeros(matrix.rows(), 1);
    for column in 0..matrix.columns() {
        sums.update(|row, _, sum| sum + matrix[(row, column)].real());
    }
    sums
}

fn scale_and_measure<T: Number>(entry: Entry, matrix: &mut Dense<T>, scale: &Scalar, largest: Option<&Operand>) {
    if let Some(largest) = largest {
        let magnitude = matrix.values().iter().map(|value| value.size()).fold(0.0, f64::max);
        largest.store(entry, Dense::from_fn(1, 1, |_, _| magnitude));
    }
    if let Scalar::OnDevice(_) = scale {
        let scale = scale.load::<T>(entry);
        matrix.update(|_, _, value| scale * value);
    }
}

impl Epilogue {
    pub(super) fn declare(&self, uses: &mut Uses) {
        for scale in [&self.a_scale, &self.b_scale, &self.c_scale, &self.d_scale, &self.saved_input_scale] {
            uses.scalar(scale);
        }
        self.bias.iter().for_each(|bias| uses.reads(bias));
        match &self.activation {
            Activation::Relu { mask: Some(saved) } | Activation::Gelu { saved_input: Some(saved) } => {
                uses.writes(saved)
            }
            Activation::ReluGradient { mask: saved } | Activation::GeluGradient { saved_input: saved } => {
                uses.reads(saved)
            }
            _ => {}
        }
        let gradient = self.bias_gradient.iter().map(|(_, gradient)| gradient);
        for result in gradient.chain(&self.largest_result).chain(&self.largest_saved_input) {
            uses.writes(result);
        }
    }

    pub(super) fn scale_product<T: Number>(&self, entry: Entry, product: &mut Dense<T>) {
        if matches!((&self.a_scale, &self.b_scale), (Scalar::Value(_), Scalar::Value(_))) {
            return;
        }
        let by_row = self.a_scale.load_for::<T>(entry, product.rows());
        let by_column = self.b_scale.load_for::<T>(entry, product.columns());
        product.update(|row, column, value| by_row[row] * by_column[column] * value);
    }

    pub(super) fn finish<T: Number>(&self, entry: Entry, product: &Product, result: &mut Dense<T>) {
        if let Some(bias) = &self.bias {
            let bias = bias.load::<T>(entry);
            result.update(|row, _, value| value + bias.values()[row]);
        }
        self.activate(entry, result);
        if let Some((source, gradient)) = &self.bias_gradient {
            let sums = match source {
                BiasGradient::RowsOfResult => row_sums(result),
                BiasGradient::RowsOfA => row_sums(&product.a.load::<T>(entry)),
                BiasGradient::ColumnsOfB => row_sums(&product.b.load::<T>(entry).transposed()),
            };
            gradient.store(entry, sums);
        }
        scale_and_measure(entry, result, &self.d_scale, self.largest_result.as_ref());
    }

    fn activate<T: Number>(&self, entry: Entry, result: &mut Dense<T>) {
        match &self.activation {
            Activation::None => {}
            Activation::Relu { mask } => {
                if let Some(mask) = mask {
                    let is_kept = |row, column| row < result.rows() && result[(row, column)].real() >= 0.0;
                    let byte = |at: usize, column| {
                        (0..8).filter(|bit| is_kept(8 * at + bit, column)).map(|bit| f64::from(1 << bit)).sum()
                    };
                    mask.store(entry, Dense::<f64>::from_fn(mask.rows as usize, result.columns(), byte));
                }
                result.update(|_, _, value| if value.real() < 0.0 { T::zero() } else { value });
            }
            Activation::Gelu { saved_input } => {
                if let Some(saved_input) = saved_input {
                    let mut input = result.clone();
                    scale_and_measure(entry, &mut input, &self.saved_input_scale, self.largest_saved_input.as_ref());
                    saved_input.store(entry, input);
                }
                result.update(|_, _, value| T::from_real(value.real() * gelu_gate(value.real())));
            }
            Activation::ReluGradient { mask } => {
                let mask = mask.load::<f64>(entry);
                let is_kept = |row: usize, column| mask[(row / 8, column)] as u8 >> (row % 8) & 1 == 1;
                result.update(|row, column, value| if is_kept(row, column) { value } else { T::zero() });
            }
            Activation::GeluGradient { saved_input } => {
                let input = saved_input.load::<T>(entry);
                result.update(|row, column, value| value * T::from_real(gelu_derivative(input[(row, column)].real())));
            }
        }
    }
}
