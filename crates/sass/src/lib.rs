//! NVIDIA machine code as typed instructions.
//!
//! A [`Cubin`] is the ELF file: kernels, data and relocations. `nvdisasm` turns its code into a
//! [`Listing`]. [`Code::link`] decodes one kernel and all that it calls. Nothing here does I/O, and
//! no string is matched after decoding.

mod code;
pub mod cubin;
mod decode;
pub mod fatbin;
mod idioms;
mod info;
pub mod isa;
mod listing;
pub mod names;
mod ptx;
mod shared_layout;
mod swaps;

pub use code::{Code, INSTRUCTION_BYTES, Linker, Site};
pub use cubin::Cubin;
pub use decode::decode;
pub use info::{Kernel, Parameter};
pub use listing::{Listing, SourceLine};
pub use ptx::Qualifier;
pub use shared_layout::SharedVariable;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("damaged cubin: {0}")]
    Cubin(String),
    #[error("damaged fatbin: {0}")]
    Fatbin(&'static str),
    #[error("can't read nvdisasm's listing: {0}")]
    Listing(String),
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Error::Cubin(error.to_string())
    }
}
