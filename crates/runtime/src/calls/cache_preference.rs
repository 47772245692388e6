//! `cudaFuncCache`: the older way to say how much of the L1 cache should be shared memory.

use crate::Status;
use crate::status::Failure;

/// For no preference, shared memory, the L1 cache, and equal parts.
const CARVEOUTS: [Option<u32>; 4] = [None, Some(100), Some(0), Some(50)];

#[derive(Clone, Copy, Default)]
pub(crate) struct CachePreference(u64);

impl CachePreference {
    pub fn new(number: u64) -> Result<Self, Failure> {
        if number >= CARVEOUTS.len() as u64 {
            return Status::INVALID_VALUE.because(format!("{} is no cudaFuncCache", number as i64));
        }
        Ok(CachePreference(number))
    }

    pub fn number(self) -> u64 {
        self.0
    }

    /// In percent.
    pub fn carveout(self) -> Option<u32> {
        CARVEOUTS[self.0 as usize]
    }
}
