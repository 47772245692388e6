//! Gives coalesced or tiled accesses new, contiguous addresses that need the same data.
//!
//! A trace does not say which bytes of a sector a lane wanted, so the new addresses are made up. What they keep is how
//! often an access brings data that is new to the SM, and how often that comes from DRAM.

use super::events::{Event, Quota};
use super::site_changes::SiteChange;
use crate::Estimate;
use crate::hash::AddressMap;
use crate::step::{Kind, Step};
use crate::trace::{BlockTrace, Detail, FILL_BYTES, Touch};
use crate::workload::Workload;
use warpsight_gpu::sectors::{LINE_BYTES, SECTOR_BYTES};

const SECTORS_IN_LINE: u32 = LINE_BYTES / SECTOR_BYTES;
/// No allocation has these lines, and the stacks lie above them.
const FIRST_LINES: [u64; 2] = [1 << 45, 1 << 46];

/// The loads that an experiment moves, or the stores.
pub struct Stream {
    /// By site, the sectors of an access. 0 where the site is not in the stream.
    sectors: Vec<u32>,
    is_tiled: Vec<bool>,
    /// The share of the accesses that are new to the SM, and the share of those that come from DRAM.
    new_share: f64,
    fetched_share: f64,
    new: Quota,
    fetched: Quota,
    next_line: u64,
}

/// Also changes the traffic that the workload expects of the whole grid.
pub fn of(workload: &mut Workload, estimate: &Estimate, changes: &[SiteChange]) -> Vec<Stream> {
    let kinds = [Kind::Load, Kind::Store].into_iter().zip(FIRST_LINES);
    kinds.filter_map(|(kind, first_line)| Stream::new(workload, estimate, changes, kind, first_line)).collect()
}

impl Stream {
    fn new(
        workload: &mut Workload,
        estimate: &Estimate,
        changes: &[SiteChange],
        kind: Kind,
        first_line: u64,
    ) -> Option<Stream> {
        let sectors_of = |(step, change): (&Step, &SiteChange)| match change.coalesced_sectors {
            _ if step.kind != kind => 0,
            _ if change.is_tiled => SECTORS_IN_LINE,
            sectors => sectors.map_or(0, |sectors| sectors.round().max(1.0) as u32),
        };
        let sectors: Vec<_> = workload.steps.iter().zip(changes).map(sectors_of).collect();
        let sites: Vec<_> = (0..sectors.len()).filter(|&site| sectors[site] > 0).collect();
        let new_share = new_share(&workload.sms[0], &sectors)?;

        let wanted = |site: usize| workload.executed[site] as f64 * f64::from(sectors[site] * SECTOR_BYTES);
        let wanted_bytes: Vec<_> = sites.iter().map(|&site| wanted(site)).collect();
        let (mut fetched_before, mut fetched_after, mut moved_before) = (0.0, 0.0, 0.0);
        for (&site, &wanted) in sites.iter().zip(&wanted_bytes) {
            let (Some(tally), Some(traffic)) = (estimate.sites.get(&site), workload.l2.sites.get_mut(site)) else {
                continue;
            };
            let fetched = (tally.bytes_read - traffic.bytes_reread - traffic.bytes_completed).max(0.0);
            fetched_before += fetched;
            moved_before += tally.bytes_read + tally.bytes_written;
            traffic.bytes_reread = traffic.bytes_reread.min(new_share * wanted - fetched).max(0.0);
            traffic.bytes_written = traffic.bytes_written.min(wanted);
            traffic.bytes_completed = 0.0;
            fetched_after += wanted;
        }
        let all_wanted = wanted_bytes.iter().sum::<f64>().max(1.0);
        let fetched_after = fetched_before.min(fetched_after);
        let [before, after] = [fetched_before, fetched_after].map(|bytes| bytes as u64 / FILL_BYTES);
        workload.global.fetched = workload.global.fetched.saturating_sub(before) + after;

        // Contiguous accesses find DRAM's rows open.
        let all_moved = estimate.total.bytes_read + estimate.total.bytes_written;
        let untouched = (1.0 - moved_before / all_moved.max(1.0)).max(0.0);
        let cost = if kind == Kind::Load { &mut workload.l2.read_cost } else { &mut workload.l2.write_cost };
        *cost = cost.min(1.0 + (*cost - 1.0) * untouched);

        let new_share = new_share.max(fetched_after / all_wanted);
        Some(Stream {
            sectors,
            is_tiled: changes.iter().map(|change| change.is_tiled).collect(),
            new_share,
            fetched_share: fetched_after / all_wanted / new_share,
            new: Quota::eager(),
            fetched: Quota::default(),
            next_line: first_line,
        })
    }

    pub fn move_accesses(&mut self, events: &mut [Event]) {
        let mut latest = self.next_line.saturating_sub(1);
        for event in events.iter_mut().filter(|event| event.is_global() && self.sectors[event.site] > 0) {
            let sectors = self.sectors[event.site];
            let is_new = self.new.is_due(self.new_share);
            if !is_new && self.is_tiled[event.site] {
                event.detail = Detail::Shared { passes: 1 };
                event.lines.clear();
                continue;
            }
            if is_new {
                latest = self.next_line;
                self.next_line += u64::from(sectors.div_ceil(SECTORS_IN_LINE));
            }
            let is_fetched = is_new && self.fetched.is_due(self.fetched_share);
            let like = event.lines.first().copied().unwrap_or_default();
            let touch = |index: u32| {
                let sectors = (1 << (sectors - index * SECTORS_IN_LINE).min(SECTORS_IN_LINE)) - 1;
                let first = if is_fetched { Touch::halves(sectors) } else { 0 };
                Touch { line: latest + u64::from(index), sectors, turns: 0, first, ..like }
            };
            event.set_global((0..sectors.div_ceil(SECTORS_IN_LINE)).map(touch).collect());
        }
    }
}

/// The different sectors that each block touches at these sites, over those that its accesses would ask for.
fn new_share(blocks: &[BlockTrace], sectors: &[u32]) -> Option<f64> {
    let (mut different, mut asked) = (0, 0);
    for block in blocks {
        let mut seen = AddressMap::<u8>::default();
        for (note, lines) in block.warps.iter().flat_map(|warp| warp.accesses()) {
            if matches!(note.detail, Detail::Global { .. }) && sectors[note.site as usize] > 0 {
                asked += u64::from(sectors[note.site as usize]);
                lines.iter().for_each(|touch| *seen.entry(touch.line).or_default() |= touch.sectors);
            }
        }
        different += seen.values().map(|sectors| u64::from(sectors.count_ones())).sum::<u64>();
    }
    (different > 0).then(|| (different as f64 / asked as f64).min(1.0))
}
