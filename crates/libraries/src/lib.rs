//! Stand-ins for NVIDIA's closed libraries, through their public interfaces.
//!
//! The C++ in `stand-in` runs in the program. It keeps handles and descriptors, and turns each call that computes into a
//! message. Here a message becomes [`Work`], which says what it reads and writes, and computes that on the host.

mod blas;
mod dense;
mod element;
mod fft;
mod lt;
mod message;
mod operand;
mod operations;
mod stand_in;
mod workers;

pub use operand::{Access, Footprint};
pub use stand_in::stand_in_sources;
pub use workers::Workers;

use message::{Kind, Reader};
use operand::Uses;
use operations::Operation;
use std::sync::Arc;

/// More entries of a batch than any GPU's memory would be useful for.
const MOST_ENTRIES: u64 = 1 << 24;

/// The device's memory.
pub trait Memory: Sync {
    /// Whether one allocation has all these bytes.
    fn holds(&self, address: u64, bytes: u64) -> bool;
    fn read(&self, address: u64, bytes: u64) -> Option<Vec<u8>>;
    fn write(&self, address: u64, bytes: &[u8]);
}

/// Why a call is not made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// NVIDIA's library refuses it too, with the status of this name.
    Mistake { status: String, reason: String },
    /// Our gap. It holds what is missing.
    Unsupported(String),
}

/// The units of a GPU that would do the arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Units {
    Single,
    Double,
    TensorDouble,
    TensorTf32,
    Tensor16Bit,
    Tensor8Bit,
}

/// One call that has been accepted.
#[derive(Clone)]
pub struct Work {
    /// As the program wrote it, such as `cublasSgemm`.
    pub function: String,
    operation: Arc<dyn Operation>,
    entries: u64,
    message: Arc<[u8]>,
}

/// Equal work does the same to the same memory.
impl PartialEq for Work {
    fn eq(&self, other: &Work) -> bool {
        self.message == other.message
    }
}

/// The function that a message is about, as the program wrote it.
pub fn function_of(message: &[u8]) -> String {
    let symbol = Reader::new(message).text().unwrap_or_default();
    symbol.replace("_v2", "")
}

impl Work {
    pub fn decode(message: &[u8]) -> Result<Work, Refusal> {
        let function = function_of(message);
        let mut reader = Reader::new(message);
        let symbol = reader.text()?;
        let (operation, entries) = match reader.kind()? {
            Kind::Blas => blas::decode(&symbol, &mut reader)?,
            Kind::LtMatmul => lt::decode_product(&mut reader)?,
            Kind::LtTransform => lt::decode_transform(&mut reader)?,
            Kind::Fft => fft::decode(&mut reader)?,
            Kind::Numbers => operations::Numbers::decode(&mut reader)?,
            Kind::Mistake => return Err(Refusal::Mistake { status: reader.text()?, reason: reader.text()? }),
            Kind::Unsupported => return Err(Refusal::Unsupported(reader.text()?)),
        };
        if entries > MOST_ENTRIES {
            return Err(Refusal::Unsupported(format!("a batch of {entries} in {function}")));
        }
        Ok(Work { function, operation, entries, message: message.into() })
    }

    /// What it would read and write if it ran now, which scalars and pointers on the device have a say in. An operand's
    /// list ends at its first access that no allocation holds.
    pub fn accesses(&self, memory: &dyn Memory) -> Vec<Access> {
        let mut uses = Uses::new(memory, self.entries);
        if self.entries > 0 {
            self.operation.declare(&mut uses);
        }
        uses.into_accesses()
    }

    /// Call it only if the memory holds all its accesses. If it is cancelled, what it writes is undefined.
    pub fn compute(&self, memory: &dyn Memory, workers: Workers) {
        let (across, within) = workers.share(self.entries, self.flops());
        across.for_each(0..self.entries, |index| {
            self.operation.compute(operand::Entry { memory, index, workers: within });
        });
    }

    /// By the textbook count. A multiply-add is two.
    pub fn flops(&self) -> f64 {
        self.operation.flops() * self.entries as f64
    }

    pub fn units(&self) -> Units {
        self.operation.units()
    }

    /// Its sizes and types in a few words, such as "3 of 64x32x16, f16".
    pub fn shape(&self) -> String {
        match self.entries {
            1 => self.operation.shape(),
            entries => format!("{entries} of {}", self.operation.shape()),
        }
    }
}
