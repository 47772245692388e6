//! Takes wavefronts and accesses out of a warp's trace.

use super::events::{Event, Quota};
use super::site_changes::SiteChange;
use crate::trace::Detail;
use warpsight_report::Space;

pub fn wavefronts(events: &mut [Event], changes: &[SiteChange]) {
    let mut fraction = Quota::default();
    for event in events {
        let Some(kept) = changes[event.site].kept_wavefronts else { continue };
        if let Detail::Shared { passes } | Detail::Constant { passes, .. } = &mut event.detail {
            let left = f64::from(*passes) * kept;
            *passes = (left as u8 + u8::from(fraction.is_due(left.fract()))).max(1);
        }
    }
}

pub fn accesses(events: &mut [Event], changes: &[SiteChange]) {
    let mut removals = Quota::default();
    for event in events {
        let Some((space, removed)) = changes[event.site].removed_accesses else { continue };
        let is_in_space = match event.detail {
            Detail::Global { .. } => space == Space::Global,
            Detail::Shared { .. } => space == Space::Shared,
            Detail::Local { .. } => space == Space::Local,
            _ => false,
        };
        let brings_new_data = event.lines.iter().any(|touch| touch.first != 0);
        if is_in_space && removals.is_due(removed) && !brings_new_data {
            event.remove();
        }
    }
}
