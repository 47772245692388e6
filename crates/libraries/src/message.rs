//! What `stand-in/message.h` writes: the function's symbol, the kind of message, and then words and texts.

use crate::Refusal;
use crate::operations::Operation;
use std::sync::Arc;

/// An operation, and how many entries its batch has.
pub type Decoded = Result<(Arc<dyn Operation>, u64), Refusal>;

#[derive(Clone, Copy)]
pub enum Kind {
    Blas,
    LtMatmul,
    LtTransform,
    Fft,
    Numbers,
    Mistake,
    Unsupported,
}

/// A pointer argument, and the bytes that the host could read there when the call was made.
#[derive(Clone, Default)]
pub struct Pointee {
    pub address: u64,
    pub on_host: Vec<u8>,
}

pub struct Reader<'a>(&'a [u8]);

fn damaged() -> Refusal {
    Refusal::Unsupported("a damaged message from a library's stand-in".into())
}

impl<'a> Reader<'a> {
    pub fn new(message: &'a [u8]) -> Self {
        Reader(message)
    }

    pub fn word(&mut self) -> Result<u64, Refusal> {
        let (word, rest) = self.0.split_first_chunk().ok_or_else(damaged)?;
        self.0 = rest;
        Ok(u64::from_le_bytes(*word))
    }

    pub fn words<const N: usize>(&mut self) -> Result<[u64; N], Refusal> {
        let mut words = [0; N];
        for word in &mut words {
            *word = self.word()?;
        }
        Ok(words)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8], Refusal> {
        let length = self.word()?;
        let (bytes, rest) = self.0.split_at_checked(length as usize).ok_or_else(damaged)?;
        self.0 = rest;
        Ok(bytes)
    }

    pub fn text(&mut self) -> Result<String, Refusal> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    pub fn pointee(&mut self) -> Result<Pointee, Refusal> {
        Ok(Pointee { address: self.word()?, on_host: self.bytes()?.into() })
    }

    pub fn kind(&mut self) -> Result<Kind, Refusal> {
        use Kind::*;
        let kinds = [Blas, LtMatmul, LtTransform, Fft, Numbers, Mistake, Unsupported];
        kinds.get(self.word()? as usize).copied().ok_or_else(damaged)
    }
}
