//! What the next run of the program is to find out.

use super::tree::NodeId;
use crate::number::{Scalar, little_endian};
use crate::probe::Hit;
use warpsight_engine::{AllocationKind, Memory};

/// A number in global memory.
#[derive(Clone)]
pub struct Place {
    pub address: u64,
    pub scalar: Scalar,
    /// What it was seen to hold.
    pub bits: Option<u64>,
    /// What has written it, if no launch or copy has.
    pub otherwise: &'static str,
    /// The host can write it unseen.
    pub is_shared: bool,
}

/// Who last wrote a place before a moment? Moments count launches, copies and fills.
pub struct Question {
    pub node: NodeId,
    pub place: Place,
    /// What the reader calls it.
    pub text: String,
    pub moment: u64,
    /// The block that read it, if others of the same launch may have written it.
    pub reader: Option<u64>,
    pub writer: Option<Writer>,
    /// The writer is final, and its block is to be recorded.
    pub is_settled: bool,
}

#[derive(Clone)]
pub enum Writer {
    Launch {
        moment: u64,
        hit: Hit,
    },
    /// `source` is the device address that it copies from, if any.
    Transfer {
        moment: u64,
        text: String,
        source: Option<Place>,
    },
}

impl Place {
    pub fn new(memory: &Memory, address: u64, scalar: Scalar, bits: Option<u64>) -> Place {
        let otherwise = match memory.holding(address, 1).map(|allocation| &allocation.kind) {
            Some(AllocationKind::Variable(_)) => "as its declaration has it",
            Some(AllocationKind::Managed) => "no kernel or copy has written it; the host can, as it is managed memory",
            Some(AllocationKind::Pinned) => "no kernel or copy has written it; the host can, as it is pinned memory",
            _ => "never written",
        };
        Place { address, scalar, bits, otherwise, is_shared: memory.is_shared(address) }
    }

    pub fn read(memory: &Memory, address: u64, scalar: Scalar) -> Place {
        let bits = memory.read(address, scalar.bytes().into()).map(|bytes| little_endian(&bytes));
        Place::new(memory, address, scalar, bits)
    }

    pub fn value(&self) -> String {
        self.bits.map_or("?".into(), |bits| self.scalar.show(bits))
    }
}

impl Question {
    pub fn new(node: NodeId, place: Place, text: String, moment: u64, reader: Option<u64>) -> Question {
        Question { node, place, text, moment, reader, writer: None, is_settled: false }
    }

    /// The write whose block is to be recorded at this moment.
    pub fn hit_at(&self, now: u64) -> Option<Hit> {
        match self.writer {
            Some(Writer::Launch { moment, hit }) if self.is_settled && moment == now => Some(hit),
            _ => None,
        }
    }

    /// After this, a run has nothing more for it.
    pub fn last_moment(&self) -> u64 {
        match self.writer {
            Some(Writer::Launch { moment, .. }) if self.is_settled => moment,
            _ if self.reader.is_some() => self.moment,
            _ => self.moment - 1,
        }
    }
}
