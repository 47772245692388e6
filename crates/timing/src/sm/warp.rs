//! A resident warp: its place in its trace and its scoreboards.

use crate::contest::Contest;
use crate::step::Step;
use crate::trace::{Detail, Touch, WarpTrace};
use std::collections::VecDeque;
use warpsight_report::stalls::Reason;

/// A result that is on its way.
#[derive(Clone, Copy)]
pub struct Pending {
    pub until: u64,
    pub site: u32,
    pub reason: Reason,
}

impl Pending {
    pub fn extend(&mut self, other: Pending) {
        if other.until > self.until {
            *self = other;
        }
    }
}

pub struct Warp<'a> {
    trace: &'a WarpTrace,
    run: usize,
    note: usize,
    line: usize,
    /// The instruction to issue next, or the last once the trace has ended.
    pub site: u32,
    /// Its block's place on the SM.
    pub block: usize,
    pub started: u64,
    /// The instruction that it issued last. It has been charged for its waiting up to `charged_until`.
    pub issued: u32,
    pub charged_until: u64,
    /// The encoding has room for 8, of which 6 exist.
    pub scoreboards: [Pending; 8],
    /// The last results on those scoreboards that are awaited by count.
    pub counted: VecDeque<(u8, Pending)>,
    /// Its asynchronous copies so far.
    pub copies: Pending,
    /// What it must see finished before it can leave.
    pub draining: Pending,
    /// The lines of its last global access if that was a store, and when it is past merging.
    pub last_store: (&'a [Touch], u64),
    /// The scoreboards that removed instructions would have waited for.
    pub waits_passed_on: u8,
    /// By site, when the data of its last prefetch is there.
    prefetched: Vec<(u32, u64)>,
    pub contest: Contest<'a>,
    /// The first and last sites of a loop that it goes round once more than its trace says. The trace waits meanwhile.
    pub detour: Option<(u32, u32)>,
    pub has_ended: bool,
}

impl<'a> Warp<'a> {
    pub fn new(trace: &'a WarpTrace, block: usize, started: u64) -> Self {
        let site = trace.runs.first().map_or(0, |run| run.start);
        let nothing = Pending { until: 0, site, reason: Reason::Drain };
        Warp {
            trace,
            run: 0,
            note: 0,
            line: 0,
            site,
            block,
            started,
            issued: site,
            charged_until: started,
            scoreboards: [nothing; 8],
            counted: VecDeque::new(),
            copies: nothing,
            draining: nothing,
            last_store: (&[], 0),
            waits_passed_on: 0,
            prefetched: Vec::new(),
            contest: Contest::default(),
            detour: None,
            has_ended: trace.runs.is_empty(),
        }
    }

    /// The next note on the instruction at `site`, with its lines.
    pub fn peek_note(&self) -> Option<(Detail, &'a [Touch])> {
        let note =
            self.trace.notes.get(self.note).filter(|note| (note.run as usize, note.site) == (self.run, self.site))?;
        if self.detour.is_some() {
            return None;
        }
        Some((note.detail, self.trace.lines.get(self.line..self.line + note.detail.lines())?))
    }

    pub fn take_note(&mut self) -> Option<(Detail, &'a [Touch])> {
        let (detail, lines) = self.peek_note()?;
        (self.note, self.line) = (self.note + 1, self.line + lines.len());
        Some((detail, lines))
    }

    /// Notes a prefetch that is `done` then, and returns when the data for this round is there.
    pub fn swap_prefetch(&mut self, site: u32, done: u64) -> u64 {
        match self.prefetched.iter_mut().find(|(known, _)| *known == site) {
            Some((_, earlier)) => std::mem::replace(earlier, done),
            None => {
                self.prefetched.push((site, done));
                done
            }
        }
    }

    #[inline(always)]
    pub fn skip_removed(&mut self, steps: &[Step]) {
        while !self.has_ended && matches!(self.peek_note(), Some((Detail::Removed, _))) {
            let issued = self.issued;
            self.waits_passed_on |= steps[self.site as usize].wait_mask;
            while self.take_note().is_some() {}
            self.advance();
            self.issued = issued;
        }
    }

    pub fn advance(&mut self) {
        self.issued = self.site;
        if let Some((first, last)) = self.detour {
            self.site = if self.site == last { first } else { self.site + 1 };
            return;
        }
        if self.site + 1 < self.trace.runs[self.run].end {
            self.site += 1;
            return;
        }
        self.run += 1;
        // An instruction that had to wait for other lanes may have left a note before it ran.
        while let Some(stale) = self.trace.notes.get(self.note).filter(|note| (note.run as usize) < self.run) {
            (self.note, self.line) = (self.note + 1, self.line + stale.detail.lines());
        }
        match self.trace.runs.get(self.run) {
            Some(run) => self.site = run.start,
            None => self.has_ended = true,
        }
    }
}
