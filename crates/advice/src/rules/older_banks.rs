//! Bank conflicts that only Tesla's or Kepler's rules explain, and Kepler's choice of bank size.

use crate::case::{Case, addresses, stride};
use warpsight_gpu::banks::{BANK_BYTES, Direction};
use warpsight_gpu::rules::{KEPLER_ROW_BYTES, Rules};
use warpsight_report::words::{counted, lanes, number};
use warpsight_report::{Access, LanePattern, Metric};

/// Why lanes conflict that would not on today's GPUs.
pub fn cause(rules: Rules, access: &Access, pattern: &LanePattern) -> Option<String> {
    let is_contiguous = stride(pattern).map(i64::unsigned_abs) == Some(access.bytes.into());
    match rules {
        Rules::Kepler { eight_byte_mode: false } if access.bytes > BANK_BYTES && is_contiguous => {
            let (addresses, mask) = addresses(pattern, |offset| offset);
            let (_, beyond) = addresses.map(|address| rules.bank_row(address)).groups(mask).max()?;
            Some(format!(
                "the lanes are contiguous, but the access crosses a {KEPLER_ROW_BYTES}-byte row, with {} in the next: in \
                 4-byte mode a bank serves two words in one wavefront only if they lie in the same aligned row, so the {} is \
                 replayed",
                lanes(beyond),
                access.kind
            ))
        }
        Rules::Tesla { .. } if is_contiguous && access.bytes > BANK_BYTES => Some(format!(
            "this GPU splits each {}-byte value into 4-byte accesses, whose lanes are then {} words apart",
            access.bytes,
            access.bytes / BANK_BYTES
        )),
        Rules::Tesla { .. } if is_contiguous && access.bytes < BANK_BYTES => Some(
            "this GPU broadcasts one word a wavefront, so lanes that want bytes of any other word each need their own"
                .into(),
        ),
        _ => None,
    }
}

/// The cure, if one that only this generation needs removes the pattern's conflict.
pub fn help(case: &Case, access: &Access, pattern: &LanePattern) -> Option<String> {
    let eight_byte_mode = match case.rules() {
        Rules::Kepler { eight_byte_mode } => eight_byte_mode,
        rules => {
            cause(rules, access, pattern)?;
            let narrow = "give each lane a whole 4-byte word, by widening the elements or by packing them";
            let wide = "keep each 4-byte part of the values in an array of its own";
            return Some(if access.bytes < BANK_BYTES { narrow } else { wide }.into());
        }
    };
    let (addresses, mask) = addresses(pattern, |offset| offset);
    let other =
        Rules::Kepler { eight_byte_mode: !eight_byte_mode }.shared(&addresses, mask, access.bytes, Direction::Load);
    let launches = case.launches().filter(|it| (it.metrics.get(Metric::EightByteLaunches) > 0.0) == eight_byte_mode);
    let [now, then] = [Metric::Wavefronts, Metric::WavefrontsInOtherMode]
        .map(|metric| launches.clone().map(|launch| launch.metrics.get(metric) as u64).sum::<u64>());
    (other.actual == other.ideal && then < now).then(|| {
        let (bytes, size) = if eight_byte_mode { (4, "FourByte") } else { (8, "EightByte") };
        format!(
            "use {bytes}-byte mode: call cudaDeviceSetSharedMemConfig(cudaSharedMemBankSize{size}) before the launch, or \
             cudaFuncSetSharedMemConfig for this kernel alone (it then takes {}, not {})",
            counted(then, "wavefront"),
            number(now)
        )
    })
}

/// What another layout alone may leave.
pub fn reminder(rules: Rules, access: &Access) -> Option<String> {
    (rules == Rules::Kepler { eight_byte_mode: false } && access.bytes == 2 * BANK_BYTES).then(|| {
        "in 4-byte mode, 8-byte values can conflict in any layout: also call \
         cudaDeviceSetSharedMemConfig(cudaSharedMemBankSizeEightByte)"
            .into()
    })
}
