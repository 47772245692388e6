//! Takes wavefronts, lost tries and accesses out of a warp's trace.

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

pub fn lost_tries(events: &mut [Event], changes: &[SiteChange]) {
    let contests = events.iter_mut().filter(|event| matches!(event.detail, Detail::Contest { .. }));
    for event in contests.filter(|event| changes[event.site].is_private) {
        // No warp loses to a store that changes nothing.
        event.lines.iter_mut().for_each(|lane| lane.turns = 0);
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
