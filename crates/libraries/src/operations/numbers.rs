//! Random numbers, which cuRAND's own host generator has made in the program.

use super::Operation;
use crate::Units;
use crate::message::{Decoded, Reader};
use crate::operand::{Access, Entry, Footprint, Uses};
use std::sync::Arc;

pub struct Numbers {
    address: u64,
    count: u64,
    bytes: Vec<u8>,
}

impl Numbers {
    pub fn decode(message: &mut Reader) -> Decoded {
        let [address, count] = message.words()?;
        let bytes = message.bytes()?.to_vec();
        let entries = u64::from(!bytes.is_empty());
        Ok((Arc::new(Numbers { address, count, bytes }), entries))
    }
}

impl Operation for Numbers {
    fn declare(&self, uses: &mut Uses) {
        let footprint = Footprint::run(self.address, self.bytes.len() as u64);
        uses.push(Access { operand: "outputPtr", layout: self.shape().into(), footprint, reads: false, writes: true });
    }

    fn compute(&self, entry: Entry) {
        entry.memory.write(self.address, &self.bytes);
    }

    fn flops(&self) -> f64 {
        0.0
    }

    fn units(&self) -> Units {
        Units::Single
    }

    fn shape(&self) -> String {
        format!("{} numbers", self.count)
    }
}
