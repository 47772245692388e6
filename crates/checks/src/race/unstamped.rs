//! Accesses that left no stamps, which is safe while no other stream can run beside their launch.
//!
//! They are the reads of buffers that a launch does not write, and all accesses of a reused launch. Only the two ends
//! of each instruction's addresses are known. If a later stream does overlap the launch, those ends are stamped, which
//! finds most races. Any other overlap of addresses is reported as a gap.

use super::stamp::{LAUNCH_SHIFT, WRITE};
use super::streams::Record;
use crate::calls::host_locations;
use crate::shadow::Shadows;
use std::sync::atomic::Ordering::Relaxed;
use warpsight_engine::Extent;
use warpsight_report::Gap;
use warpsight_runtime::Call;
use warpsight_sass::names;

impl Record {
    /// Each with its site.
    fn unstamped(&self) -> &[(usize, Extent)] {
        self.unstamped.get().map_or(&[], |all| all)
    }

    /// `matters` says whether a stamp of some launch must stay.
    pub fn stamp_ends(&self, shadows: &Shadows, matters: impl Fn(u64) -> bool) {
        let Some(layout) = self.layout else { return };
        for (site, extent) in self.unstamped() {
            let shadow = shadows.holding(extent.range.start).filter(|shadow| shadows.has_room_for(shadow));
            let (Some(shadow), Ok(number)) = (shadow, self.sites.binary_search_by_key(site, |memory| memory.site))
            else {
                continue;
            };
            let stamp = layout.stamp(self.number, 0, 0, 0, number as u32) | if extent.writes { WRITE } else { 0 };
            shadow.note_reader();
            for offset in [extent.range.start, extent.range.end - 1].map(|address| address - shadow.range.start) {
                if offset >= shadow.range.end - shadow.range.start {
                    continue;
                }
                let slot = shadow.stamps().slots_of(offset as usize / 4)[usize::from(!extent.writes)];
                if !matters(slot.load(Relaxed) >> LAUNCH_SHIFT) {
                    slot.store(stamp | 1 << (offset % 4), Relaxed);
                }
            }
        }
    }

    pub fn may_conflict_unseen(&self, other: &Extent) -> bool {
        self.unstamped().iter().any(|(_, extent)| extent.conflicts_with(other))
    }

    pub fn gap(&self, call: Call, why: &str) -> Gap {
        let kernel = &self.program.kernel.name;
        Gap {
            message: format!("`{}` was not fully checked for races: {why}", names::readable(kernel)),
            kernel: Some(kernel.clone()),
            locations: host_locations(call, &self.stack, ""),
        }
    }
}

pub const LATE_STREAM: &str = "work on a non-blocking stream that was created after its launch may overlap it, within the same \
                               buffer; create the streams first, and it is checked";
pub const STRAY_STORE: &str = "it writes to a buffer that it also reads, through a pointer that warpsight could not \
                               trace to a parameter";
