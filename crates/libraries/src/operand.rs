//! Matrices, vectors and scalars in device memory: where their elements lie, and how they are loaded and stored.

use crate::dense::{Dense, Number};
use crate::element::Type;
use crate::message::Pointee;
use crate::{Memory, Refusal, Workers};
use num_complex::Complex64;
use std::ops::Range;

const POINTER_BYTES: u64 = 8;
/// The host holds each operand as a full matrix, however few of its elements are stored.
const MOST_ELEMENTS: u64 = 1 << 32;
const MOST_ELEMENTS_OF_A_BAND: u64 = 1 << 28;

/// Runs of bytes: `height` of them `pitch` apart, and that `depth` times `slice` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    pub start: u64,
    pub width: u64,
    pub height: u64,
    pub pitch: u64,
    pub depth: u64,
    pub slice: u64,
}

impl Footprint {
    pub(crate) fn run(start: u64, width: u64) -> Self {
        Footprint { start, width, height: 1, pitch: width, depth: 1, slice: width }
    }

    /// From the first byte to past the last.
    pub fn span(&self) -> u64 {
        let rows = (self.height - 1).saturating_mul(self.pitch);
        (self.depth - 1).saturating_mul(self.slice).saturating_add(rows).saturating_add(self.width)
    }

    /// As one footprint if the copies do not interleave.
    fn repeated(self, count: u64, step: i64) -> Option<Footprint> {
        if count == 1 || step == 0 {
            return Some(self);
        }
        let distance = step.unsigned_abs();
        let start = self.start.wrapping_add((count - 1).wrapping_mul(step.min(0) as u64));
        let whole = distance.saturating_mul(count);
        match (self.height, self.depth) {
            _ if distance < self.span() => None,
            (1, 1) if distance == self.width => Some(Footprint::run(start, whole)),
            (1, 1) => Some(Footprint { start, height: count, pitch: distance, slice: whole, ..self }),
            (_, 1) => Some(Footprint { start, depth: count, slice: distance, ..self }),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Access {
    /// The argument's name in NVIDIA's documents.
    pub operand: &'static str,
    /// Such as "4 by 3, with lda = 7".
    pub layout: std::sync::Arc<str>,
    pub footprint: Footprint,
    pub reads: bool,
    pub writes: bool,
}

/// One entry of a batch, as it is computed.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub memory: &'a dyn Memory,
    pub index: u64,
    pub workers: Workers<'a>,
}

/// Where a batch's entries are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Batch {
    /// So many elements apart.
    Strided(i64),
    /// The operand's address is that of an array of pointers.
    Pointers,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Full,
    /// Each diagonal is a row.
    Band,
    /// A triangle's columns follow each other with no gap.
    Packed,
}

/// What stands for the elements that are not stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Structure {
    Zeros,
    Symmetric,
    Hermitian,
    /// Zeros, and ones on the diagonal, which is not read.
    UnitDiagonal,
}

/// A matrix stored by columns. A vector is one row of that, transposed.
#[derive(Clone, PartialEq)]
pub struct Operand {
    pub name: &'static str,
    pub ty: Type,
    pub address: u64,
    pub batch: Batch,
    /// As stored, before `transposed` applies.
    pub rows: u64,
    pub columns: u64,
    /// The leading dimension or the increment, and its name.
    pub step: i64,
    pub step_name: &'static str,
    /// How many diagonals below and above the main one are stored.
    pub diagonals: (u64, u64),
    pub storage: Storage,
    pub structure: Structure,
    pub transposed: bool,
    pub conjugated: bool,
}

impl Operand {
    pub const ALL: u64 = u64::MAX;

    pub fn matrix(name: &'static str, ty: Type, address: u64, rows: u64, columns: u64) -> Operand {
        Operand {
            name,
            ty,
            address,
            batch: Batch::Strided(0),
            rows,
            columns,
            step: rows as i64,
            step_name: "",
            diagonals: (Operand::ALL, Operand::ALL),
            storage: Storage::Full,
            structure: Structure::Zeros,
            transposed: false,
            conjugated: false,
        }
    }

    /// A column whose elements follow each other.
    pub fn vector(name: &'static str, ty: Type, address: u64, length: u64) -> Operand {
        Operand::matrix(name, ty, address, 1, length).transpose()
    }

    pub fn transpose(self) -> Operand {
        Operand { transposed: !self.transposed, ..self }
    }

    pub fn conjugate(self) -> Operand {
        Operand { conjugated: !self.conjugated, ..self }
    }

    pub fn strided(self, stride: i64) -> Operand {
        Operand { batch: Batch::Strided(stride), ..self }
    }

    /// Its rows and columns as it is used.
    pub fn sizes(&self) -> (u64, u64) {
        if self.transposed { (self.columns, self.rows) } else { (self.rows, self.columns) }
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0 || self.columns == 0
    }

    /// The share of its elements that are stored, roughly.
    pub fn density(&self) -> f64 {
        match self.diagonals {
            (Operand::ALL, Operand::ALL) => 1.0,
            (Operand::ALL, _) | (_, Operand::ALL) => 0.5,
            (below, above) => ((below as f64 + above as f64 + 1.0) / self.rows.max(1) as f64).min(1.0),
        }
    }

    pub fn checked(self) -> Result<Operand, Refusal> {
        let most = if self.storage == Storage::Band { MOST_ELEMENTS_OF_A_BAND } else { MOST_ELEMENTS };
        if self.rows.max(1).saturating_mul(self.columns.max(1)) > most {
            return Err(Refusal::Unsupported(format!("an operand of {} by {} elements", self.rows, self.columns)));
        }
        let alignment = self.ty.real_part().bytes().max(1);
        if !self.is_empty() && !self.address.is_multiple_of(alignment) {
            return Err(crate::blas::invalid(format!("`{}` is not aligned to {alignment} bytes", self.name)));
        }
        Ok(self)
    }

    fn is_general(&self) -> bool {
        self.diagonals == (Operand::ALL, Operand::ALL)
    }

    fn is_contiguous(&self) -> bool {
        self.is_general() && (self.step == self.rows as i64 || self.columns == 1)
    }

    fn in_bytes(&self, elements: i64) -> i64 {
        elements.saturating_mul(self.ty.bytes() as i64)
    }

    fn start(&self, memory: &dyn Memory, entry: u64) -> u64 {
        match self.batch {
            Batch::Strided(stride) => self.address.wrapping_add(entry.wrapping_mul(self.in_bytes(stride) as u64)),
            Batch::Pointers => {
                let pointer = memory.read(self.address.wrapping_add(entry * POINTER_BYTES), POINTER_BYTES);
                pointer.and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_le_bytes)
            }
        }
    }

    /// The rows of a column that are stored, and the address of the first.
    fn column(&self, start: u64, column: u64) -> (Range<u64>, u64) {
        let (below, above) = self.diagonals;
        let mut rows = column.saturating_sub(above)..column.saturating_add(below).saturating_add(1).min(self.rows);
        if self.structure == Structure::UnitDiagonal && above == 0 {
            rows.start += 1;
        } else if self.structure == Structure::UnitDiagonal {
            rows.end -= 1;
        }
        // With a negative increment, a vector starts at its far end.
        let steps = if self.step < 0 { self.columns - 1 - column } else { column };
        let column_start = steps.wrapping_mul(self.step.unsigned_abs());
        let offset = match self.storage {
            Storage::Full => column_start.wrapping_add(rows.start),
            Storage::Band => column_start.wrapping_add(above + rows.start - column),
            Storage::Packed if below == 0 => column * (column + 1) / 2 + rows.start,
            Storage::Packed => column * (2 * self.rows - column - 1) / 2 + rows.start,
        };
        (rows, start.wrapping_add(offset.wrapping_mul(self.ty.bytes())))
    }

    /// Each run of stored elements: where it goes among the values by columns, and its address.
    fn runs(&self, start: u64) -> impl Iterator<Item = (Range<usize>, u64)> {
        let whole = self.is_contiguous().then_some((0..(self.rows * self.columns) as usize, start));
        let columns = (0..if whole.is_some() { 0 } else { self.columns }).map(move |column| {
            let (rows, address) = self.column(start, column);
            let first = column * self.rows;
            ((first + rows.start) as usize..(first + rows.end) as usize, address)
        });
        whole.into_iter().chain(columns).filter(|(values, _)| !values.is_empty())
    }

    /// One entry's bytes, if they have a regular shape.
    fn footprint(&self, start: u64) -> Option<Footprint> {
        let first = Footprint::run(start, self.rows * self.ty.bytes());
        first.repeated(self.columns, self.in_bytes(self.step).saturating_abs()).filter(|_| self.is_general())
    }

    fn layout(&self) -> String {
        let sizes = match self.rows {
            1 if self.columns == 1 => format!("one {}", self.ty),
            1 => format!("{} elements of {}", self.columns, self.ty),
            rows => format!("{rows} by {} elements of {}", self.columns, self.ty),
        };
        if self.step_name.is_empty() { sizes } else { format!("{sizes}, with {} = {}", self.step_name, self.step) }
    }

    pub fn load<T: Number>(&self, entry: Entry) -> Dense<T> {
        let mut matrix = Dense::<T>::zeros(self.rows as usize, self.columns as usize);
        for (values, address) in self.runs(self.start(entry.memory, entry.index)) {
            let bytes = entry.memory.read(address, values.len() as u64 * self.ty.bytes()).unwrap_or_default();
            self.ty.decode(&bytes, &mut matrix.values_mut()[values]);
        }
        self.fill_in(&mut matrix);
        if self.conjugated && self.ty.is_complex {
            matrix = matrix.conjugated();
        }
        if self.transposed { matrix.transposed() } else { matrix }
    }

    fn fill_in<T: Number>(&self, matrix: &mut Dense<T>) {
        if self.structure == Structure::Zeros {
            return;
        }
        let is_hermitian = self.structure == Structure::Hermitian;
        for column in 0..matrix.columns() {
            if self.structure == Structure::UnitDiagonal {
                matrix[(column, column)] = T::one();
                continue;
            }
            for row in 0..column {
                let (upper, lower) = ((row, column), (column, row));
                let (stored, mirrored) = if self.diagonals.0 == 0 { (upper, lower) } else { (lower, upper) };
                matrix[mirrored] = if is_hermitian { matrix[stored].conjugate() } else { matrix[stored] };
            }
            if is_hermitian {
                matrix[(column, column)] = T::from_real(matrix[(column, column)].real());
            }
        }
    }

    /// Only the stored elements are written.
    pub fn store<T: Number>(&self, entry: Entry, matrix: Dense<T>) {
        let mut matrix = if self.transposed { matrix.transposed() } else { matrix }.by_columns();
        if self.structure == Structure::Hermitian {
            matrix.update(|row, column, value| if row == column { T::from_real(value.real()) } else { value });
        }
        for (values, address) in self.runs(self.start(entry.memory, entry.index)) {
            entry.memory.write(address, &self.ty.encode(&matrix.values()[values]));
        }
    }
}

/// A factor such as `alpha`.
#[derive(Clone)]
pub enum Scalar {
    Value(Complex64),
    /// It is read when the call runs. It may have an element for each row of the result.
    OnDevice(Operand),
}

impl Scalar {
    pub const ZERO: Scalar = Scalar::Value(Complex64::ZERO);
    pub const ONE: Scalar = Scalar::Value(Complex64::ONE);

    /// Of the values behind a pointer, the one at `index`.
    pub fn behind(
        name: &'static str,
        pointee: &Pointee,
        ty: Type,
        index: u64,
        is_on_device: bool,
    ) -> Result<Scalar, String> {
        if pointee.address == 0 {
            return Err(format!("`{name}` is a null pointer"));
        }
        let offset = index * ty.bytes();
        if is_on_device {
            return Ok(Scalar::OnDevice(Operand::vector(name, ty, pointee.address.wrapping_add(offset), 1)));
        }
        let Some(bytes) = pointee.on_host.get(offset as usize..(offset + ty.bytes()) as usize) else {
            return Err(format!(
                "the pointer mode is HOST, and the host can't read `{name}`; if it is on the device, set the mode to DEVICE"
            ));
        };
        let mut value = [Complex64::ZERO];
        ty.decode(bytes, &mut value);
        Ok(Scalar::Value(value[0]))
    }

    pub fn is_zero(&self, memory: &dyn Memory) -> bool {
        match self {
            Scalar::Value(value) => *value == Complex64::ZERO,
            Scalar::OnDevice(operand) => {
                let mut value = [Complex64::ONE];
                operand.ty.decode(&memory.read(operand.address, operand.ty.bytes()).unwrap_or_default(), &mut value);
                operand.columns == 1 && operand.batch == Batch::Strided(0) && value[0] == Complex64::ZERO
            }
        }
    }

    pub fn load<T: Number>(&self, entry: Entry) -> T {
        self.load_for::<T>(entry, 1)[0]
    }

    /// Its value for each of so many rows or columns.
    pub fn load_for<T: Number>(&self, entry: Entry, count: usize) -> Vec<T> {
        match self {
            Scalar::Value(value) => vec![T::from_parts(value.re, value.im); count],
            Scalar::OnDevice(operand) => operand.load(entry).values().iter().copied().cycle().take(count).collect(),
        }
    }
}

/// Gathers what an operation reads and writes, over its whole batch.
pub struct Uses<'a> {
    pub memory: &'a dyn Memory,
    entries: u64,
    accesses: Vec<Access>,
}

impl<'a> Uses<'a> {
    pub fn new(memory: &'a dyn Memory, entries: u64) -> Self {
        Uses { memory, entries, accesses: Vec::new() }
    }

    pub fn into_accesses(self) -> Vec<Access> {
        self.accesses
    }

    pub fn reads(&mut self, operand: &Operand) {
        self.add(operand, true, false);
    }

    pub fn writes(&mut self, operand: &Operand) {
        self.add(operand, false, true);
    }

    pub fn updates(&mut self, operand: &Operand) {
        self.add(operand, true, true);
    }

    pub fn scalar(&mut self, scalar: &Scalar) {
        if let Scalar::OnDevice(operand) = scalar {
            self.reads(operand);
        }
    }

    /// An operand that is multiplied by zero is not read.
    pub fn scaled(&mut self, scalar: &Scalar, operands: &[&Operand]) {
        self.scalar(scalar);
        if !scalar.is_zero(self.memory) {
            operands.iter().for_each(|operand| self.reads(operand));
        }
    }

    /// Returns whether the memory holds it.
    pub fn push(&mut self, access: Access) -> bool {
        let is_held = self.memory.holds(access.footprint.start, access.footprint.span());
        self.accesses.push(access);
        is_held
    }

    fn add(&mut self, operand: &Operand, reads: bool, writes: bool) {
        if operand.is_empty() {
            return;
        }
        let mut layout = operand.layout();
        let mut entries = self.entries;
        let mut whole_batch = None;
        match operand.batch {
            Batch::Strided(stride) => {
                if stride == 0 {
                    entries = 1;
                } else if entries > 1 {
                    layout += &format!(", {entries} times {stride} elements apart");
                }
                let first = operand.footprint(operand.address);
                whole_batch = first.and_then(|first| first.repeated(entries, operand.in_bytes(stride)));
            }
            Batch::Pointers => {
                let footprint = Footprint::run(operand.address, entries * POINTER_BYTES);
                let layout = format!("an array of {entries} pointers, which must be on the device").into();
                if !self.push(Access { operand: operand.name, layout, footprint, reads: true, writes: false }) {
                    return;
                }
            }
        }
        let layout: std::sync::Arc<str> = layout.into();
        let access = |footprint| Access { operand: operand.name, layout: layout.clone(), footprint, reads, writes };
        if let Some(footprint) = whole_batch {
            self.push(access(footprint));
            return;
        }
        for entry in 0..entries {
            let start = operand.start(self.memory, entry);
            let is_held = match operand.footprint(start) {
                Some(footprint) => self.push(access(footprint)),
                None => operand.runs(start).all(|(values, address)| {
                    self.push(access(Footprint::run(address, values.len() as u64 * operand.ty.bytes())))
                }),
            };
            if !is_held {
                return;
            }
        }
    }
}
