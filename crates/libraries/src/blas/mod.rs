//! cuBLAS: checks a routine's arguments as the library does, and makes an operation of them.

mod arguments;
mod level1;
mod level2;
mod level3;
pub mod precision;
pub mod routines;
mod systems;

pub use arguments::Transposition;

use crate::Refusal;
use crate::message::{Decoded, Reader};

pub fn decode(symbol: &str, message: &mut Reader) -> Decoded {
    let routine = routines::ROUTINES.get(symbol).ok_or_else(|| Refusal::Unsupported(symbol.into()))?;
    (routine.decode)(&arguments::Arguments::read(*routine, message)?)
}

pub fn invalid(reason: impl Into<String>) -> Refusal {
    Refusal::Mistake { status: "CUBLAS_STATUS_INVALID_VALUE".into(), reason: reason.into() }
}

pub fn not_supported(reason: impl Into<String>) -> Refusal {
    Refusal::Mistake { status: "CUBLAS_STATUS_NOT_SUPPORTED".into(), reason: reason.into() }
}
