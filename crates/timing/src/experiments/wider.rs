//! Joins a warp's narrow global accesses into wide ones.

use super::events::Event;
use super::site_changes::{SiteChange, SiteFacts};
use crate::step::{Kind, Step};
use crate::trace::{Detail, Touch};
use std::collections::{BTreeMap, HashMap};

const WIDEST_BYTES: u32 = 16;

/// Accesses that may join.
#[derive(PartialEq, Eq, Hash)]
enum Group {
    /// One instruction in several rounds of a loop.
    Rounds(usize),
    /// The loads or the stores of a source line, in unrolled code.
    Line { line: u32, stores: bool },
    /// The loads or the stores that start at one sector.
    Sector { line: u64, sector: u32, stores: bool },
}

/// No access is moved across a barrier.
pub fn join(events: &mut [Event], steps: &[Step], sites: &[SiteFacts], changes: &[SiteChange]) {
    for stretch in events.split_mut(|event| matches!(event.detail, Detail::Arrival { .. })) {
        let mut rounds = HashMap::<usize, u32>::new();
        stretch.iter().for_each(|event| *rounds.entry(event.site).or_default() += 1);
        // Each group's first access, and its width so far.
        let mut open = HashMap::<Group, (usize, u32)>::new();
        for index in 0..stretch.len() {
            let (event, site) = (&stretch[index], stretch[index].site);
            let Some(joins_any) = changes[site].widened_joins_any.filter(|_| event.is_global()) else { continue };
            let Some(touch) = event.lines.first() else { continue };
            let (bytes, stores) = (sites[site].bytes, steps[site].kind == Kind::Store);
            let group = match joins_any {
                true if rounds[&site] > 1 => Group::Rounds(site),
                true => Group::Line { line: sites[site].line.as_ref().map_or(0, |at| at.line), stores },
                false => Group::Sector { line: touch.line, sector: touch.sectors.trailing_zeros(), stores },
            };
            match open.get_mut(&group).filter(|(_, width)| width + bytes <= WIDEST_BYTES) {
                Some((first, width)) => {
                    *width += bytes;
                    let lines = [&stretch[*first].lines[..], &stretch[index].lines].concat();
                    stretch[*first].set_global(united(lines));
                    stretch[index].remove();
                }
                None => _ = open.insert(group, (index, bytes)),
            }
        }
    }
}

/// Each thread takes `times` neighbouring elements, so each sector becomes that many.
pub fn stretch_accesses(events: &mut [Event], times: u32) {
    for event in events.iter_mut().filter(|event| event.is_global()) {
        let mut lines = Vec::new();
        for touch in &event.lines {
            for sector in (0..4u32).filter(|sector| touch.sectors >> sector & 1 == 1) {
                let is_first = touch.first >> (sector / 2) & 1 == 1;
                let start = (4 * touch.line + u64::from(sector)) * u64::from(times);
                for stretched in start..start + u64::from(times) {
                    let sectors = 1 << (stretched % 4);
                    let first = if is_first { Touch::halves(sectors) } else { 0 };
                    lines.push(Touch { line: stretched / 4, sectors, first, ..*touch });
                }
            }
        }
        event.set_global(united(lines));
    }
}

fn united(touches: Vec<Touch>) -> Vec<Touch> {
    let mut by_line = BTreeMap::<u64, Touch>::new();
    for touch in touches {
        let all = by_line.entry(touch.line).or_insert(touch);
        all.sectors |= touch.sectors;
        all.first |= touch.first;
    }
    by_line.into_values().collect()
}
