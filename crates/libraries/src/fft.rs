//! cuFFT's transforms, computed in double precision and rounded once.

use crate::element::Type;
use crate::message::{Decoded, Reader};
use crate::operand::{Batch, Entry, Operand, Uses};
use crate::operations::{Operation, plain_units};
use crate::{Refusal, Units};
use num_complex::Complex64;
use rustfft::{Fft, FftDirection, FftPlannerScalar};
use std::sync::{Arc, OnceLock};

/// A plan of lower rank has 1 for its first sizes.
const RANK: usize = 3;
const MOST_POINTS: u64 = 1 << 30;

/// The input or the output.
struct Signal {
    /// Together, and each by columns, they have the elements in order.
    pieces: Vec<Operand>,
    ty: Type,
    /// The elements that are stored along the last dimension.
    row: usize,
}

struct Transform {
    sizes: [usize; RANK],
    direction: FftDirection,
    input: Signal,
    output: Signal,
    plans: OnceLock<[Arc<dyn Fft<f64>>; RANK]>,
}

/// What the plan says of one side.
struct Layout {
    address: u64,
    ty: Type,
    /// `None` for the plain layout.
    embedding: Option<[u64; RANK]>,
    stride: u64,
    distance: u64,
}

impl Layout {
    fn read(message: &mut Reader) -> Result<Layout, Refusal> {
        let [address, ty, is_embedded, stride, distance] = message.words()?;
        let embedding = Some(message.words()?).filter(|_| is_embedded != 0);
        let ty = Type::numbered(ty).ok_or_else(|| Refusal::Unsupported(format!("cudaDataType {ty} in cuFFT")))?;
        Ok(Layout { address, ty, embedding, stride, distance })
    }

    fn signal(&self, name: &'static str, sizes: [u64; RANK], other: &Layout) -> Signal {
        let [planes, rows, length] = sizes;
        // A real signal's spectrum is symmetric, so half of it is stored. In place, the signal leaves room for that.
        let half = length / 2 + 1;
        let row = if self.ty.is_complex && !other.ty.is_complex { half } else { length };
        let padded = if !self.ty.is_complex && self.address == other.address { 2 * half } else { row };
        let (stride, row_step, plane_step, distance) = match self.embedding {
            None => (1, padded, rows * padded, planes * rows * padded),
            Some([_, height, width]) => {
                let row_step = width.wrapping_mul(self.stride);
                (self.stride, row_step, height.wrapping_mul(row_step), self.distance)
            }
        };
        let piece = |offset: u64, run: u64, runs: u64, step: u64| Operand {
            step: step as i64,
            batch: Batch::Strided(distance as i64),
            ..Operand::matrix(name, self.ty, self.address.wrapping_add(offset.wrapping_mul(self.ty.bytes())), run, runs)
        };
        let plane_starts = (0..planes).map(|plane| plane.wrapping_mul(plane_step));
        let pieces = if stride != 1 {
            let starts =
                plane_starts.flat_map(|plane| (0..rows).map(move |at| plane.wrapping_add(at.wrapping_mul(row_step))));
            starts.map(|start| piece(start, 1, row, stride)).collect()
        } else if planes == 1 || plane_step == rows.wrapping_mul(row_step) {
            vec![piece(0, row, planes * rows, row_step)]
        } else {
            plane_starts.map(|start| piece(start, row, rows, row_step)).collect()
        };
        Signal { pieces, ty: self.ty, row: row as usize }
    }
}

pub fn decode(message: &mut Reader) -> Decoded {
    let sizes: [u64; RANK] = message.words()?;
    let [entries, is_inverse] = message.words()?;
    let input = Layout::read(message)?;
    let output = Layout::read(message)?;
    let points = sizes.iter().fold(1u64, |points, &size| points.saturating_mul(size));
    if !(1..=MOST_POINTS).contains(&points) {
        return Err(Refusal::Unsupported(format!("a transform of {points} points")));
    }
    let transform = Transform {
        sizes: sizes.map(|size| size as usize),
        direction: if is_inverse != 0 { FftDirection::Inverse } else { FftDirection::Forward },
        input: input.signal("idata", sizes, &output),
        output: output.signal("odata", sizes, &input),
        plans: OnceLock::new(),
    };
    Ok((Arc::new(transform), entries))
}

/// Transforms each line whose elements are `step` apart.
fn transform_lines(values: &mut [Complex64], plan: &dyn Fft<f64>, step: usize, entry: Entry) {
    let mut line = vec![Complex64::ZERO; plan.len()];
    let mut scratch = vec![Complex64::ZERO; plan.get_inplace_scratch_len()];
    for block in values.chunks_mut(plan.len() * step).filter(|_| plan.len() > 1) {
        for first in (0..step).take_while(|_| !entry.workers.is_cancelled()) {
            line.iter_mut().zip(block[first..].iter().step_by(step)).for_each(|(to, from)| *to = *from);
            plan.process_with_scratch(&mut line, &mut scratch);
            block[first..].iter_mut().step_by(step).zip(&line).for_each(|(to, from)| *to = *from);
        }
    }
}

/// Gives each row another length. What is added is the mirror image of a real signal's spectrum.
fn resize_rows(values: Vec<Complex64>, from: usize, to: usize) -> Vec<Complex64> {
    if from == to {
        return values;
    }
    let element = |row: &[Complex64], at: usize| if at < from { row[at] } else { row[to - at].conj() };
    values.chunks(from).flat_map(|row| (0..to).map(move |at| element(row, at))).collect()
}

impl Operation for Transform {
    fn declare(&self, uses: &mut Uses) {
        self.input.pieces.iter().for_each(|piece| uses.reads(piece));
        self.output.pieces.iter().for_each(|piece| uses.writes(piece));
    }

    fn compute(&self, entry: Entry) {
        let [by_plane, by_row, along_row] = self.plans.get_or_init(|| {
            let mut planner = FftPlannerScalar::new();
            self.sizes.map(|size| planner.plan_fft(size, self.direction))
        });
        let [_, rows, length] = self.sizes;
        let mut values = Vec::new();
        for piece in &self.input.pieces {
            values.extend_from_slice(piece.load::<Complex64>(entry).values());
        }
        let across_rows = |values: &mut [Complex64], row: usize| {
            transform_lines(values, &**by_row, row, entry);
            transform_lines(values, &**by_plane, rows * row, entry);
        };
        // The other dimensions are done on the side where only half of each row exists.
        if !self.output.ty.is_complex {
            across_rows(&mut values, self.input.row);
        }
        values = resize_rows(values, self.input.row, length);
        transform_lines(&mut values, &**along_row, 1, entry);
        values = resize_rows(values, length, self.output.row);
        if self.output.ty.is_complex {
            across_rows(&mut values, self.output.row);
        }
        for (piece, values) in self.output.pieces.iter().zip(values.chunks(values.len() / self.output.pieces.len())) {
            let mut matrix = crate::dense::Dense::zeros(piece.rows as usize, piece.columns as usize);
            matrix.values_mut().copy_from_slice(values);
            piece.store(entry, matrix);
        }
    }

    fn flops(&self) -> f64 {
        let points = self.sizes.iter().product::<usize>() as f64;
        let each = if self.input.ty.is_complex && self.output.ty.is_complex { 5.0 } else { 2.5 };
        each * points * points.log2()
    }

    fn units(&self) -> Units {
        plain_units(&self.input.pieces[0])
    }

    fn shape(&self) -> String {
        let first = self.sizes.iter().position(|&size| size > 1).unwrap_or(RANK - 1);
        let sizes: Vec<_> = self.sizes[first..].iter().map(usize::to_string).collect();
        format!("{}, {}", sizes.join("x"), self.input.ty)
    }
}
