//! Kepler's choice of bank size. Other GPUs accept it and ignore it.

use crate::Status;
use crate::status::Answer;
use std::collections::HashMap;
use warpsight_gpu::Gpu;
use warpsight_gpu::rules::Rules;

/// `cudaSharedMemConfig`
const DEFAULT: u64 = 0;
const FOUR_BYTES: u64 = 1;
const EIGHT_BYTES: u64 = 2;

/// What was asked for each kernel's handle, and under `None` for the device.
#[derive(Default)]
pub(crate) struct BankSizes(HashMap<Option<u64>, u64>);

impl BankSizes {
    pub fn set(&mut self, kernel: Option<u64>, size: u64) -> Answer<()> {
        match size {
            DEFAULT => self.0.remove(&kernel),
            FOUR_BYTES | EIGHT_BYTES => self.0.insert(kernel, size),
            _ => return Status::INVALID_VALUE.because(format!("{} is no cudaSharedMemConfig", size as i64)),
        };
        Ok(())
    }

    pub fn of_device(&self, gpu: &Gpu) -> u64 {
        if gpu.rules(self.0.get(&None) == Some(&EIGHT_BYTES)).bank_bytes() == 8 { EIGHT_BYTES } else { FOUR_BYTES }
    }

    /// A kernel's own choice comes before the device's.
    pub fn rules(&self, gpu: &Gpu, kernel: u64) -> Rules {
        gpu.rules(self.0.get(&Some(kernel)).or(self.0.get(&None)) == Some(&EIGHT_BYTES))
    }
}
