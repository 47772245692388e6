//! Which bytes of shared and global memory have been written, and with what.

use super::taint::{Place, Taint};
use super::{Carried, From, Tracker, matrices};
use crate::calls::host_locations;
use crate::scene::memory_op;
use crate::shadow::{Shadow, Shadows};
use crate::{Findings, History};
use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use warpsight_engine::{Access, Touched};
use warpsight_lanes::shadow::{load_bytes, store_bytes};
use warpsight_lanes::{LANES, Mask, each, first, vectorized};
use warpsight_report::{Finding, Severity, kind};
use warpsight_runtime::{Call, Region};
use warpsight_sass::isa::{Action, Reg, Route, Update};

/// A word's state is a bit for each written byte, or this if it holds a copy of an undefined value.
const POISON: u8 = 0x10;
const WRITTEN: u8 = 0xf;
/// Loads of one line that lie this close together are taken to be copying one record.
const RECORD_BYTES: u32 = 32;

/// Calls `visit` with each lane, the word of its value, that word's index from `start`, and its bytes.
#[inline(always)]
fn each_word(access: &Access, start: u64, mut visit: impl FnMut(usize, usize, usize, u8)) {
    let bytes = (1u8 << access.op.bytes.min(4)) - 1;
    for lane in each(access.pattern.mask) {
        let at = (access.address(lane) - start) as usize;
        (0..access.op.words()).for_each(|word| visit(lane, word, at / 4 + word, bytes << (at % 4)));
    }
}

#[inline(always)]
fn words_under(access: &Access, start: u64) -> Range<usize> {
    (access.origin - start) as usize / 4..(access.origin - start + u64::from(access.pattern.span)).div_ceil(4) as usize
}

#[inline(always)]
fn fills_whole_words(access: &Access) -> bool {
    access.pattern.is_contiguous() && access.origin.is_multiple_of(4)
}

#[inline(always)]
fn are_all_written(states: &[AtomicU8]) -> bool {
    let (chunks, rest) = states.as_chunks();
    chunks.iter().all(|chunk| load_bytes(chunk) == [WRITTEN; LANES])
        && rest.iter().fold(WRITTEN, |all, state| all & state.load(Relaxed)) == WRITTEN
}

#[inline(always)]
fn mark_all_written(states: &[AtomicU8]) {
    let (chunks, rest) = states.as_chunks();
    chunks.iter().for_each(|chunk| store_bytes(chunk, [WRITTEN; LANES]));
    rest.iter().for_each(|state| state.store(WRITTEN, Relaxed));
}

pub fn mark_written(shadows: &Shadows, region: Region) {
    let Some(shadow) = shadows.holding(region.start).filter(|shadow| !shadow.initialized.load(Relaxed)) else { return };
    if region.start == shadow.range.start && region.bytes() == shadow.range.end - region.start {
        shadow.initialized.store(true, Relaxed);
    } else {
        region.rows().for_each(|row| mark_all_written(&shadow.states()[shadow.words_of(&row)]));
    }
}

/// Whether every word that a lane touches is wholly written. `states` start at the access's origin.
#[inline(always)]
fn finds_all_written(access: &Access, states: &[AtomicU8]) -> bool {
    let (words, skew) = (access.op.words(), access.origin as usize % 4);
    let under = (skew + access.pattern.span as usize).div_ceil(4);
    if under <= 2 * LANES * words {
        // Looking a little further is quicker than looking at the last few one by one.
        let rounded = states.get(..under.next_multiple_of(LANES));
        if rounded.is_some_and(are_all_written) || are_all_written(&states[..under]) {
            return true;
        }
    }
    let mut all = WRITTEN;
    for lane in each(access.pattern.mask) {
        let first = (skew + access.pattern.offsets[lane] as usize) / 4;
        all = states[first..first + words].iter().fold(all, |all, state| all & state.load(Relaxed));
    }
    all == WRITTEN
}

/// Finds the buffers that a launch has finished filling, whose later reads then need no check.
pub fn settle(touched: &Touched, shadows: &Shadows) {
    for extent in touched.joined().iter().filter(|extent| extent.writes) {
        let covers = |shadow: &&Shadow| shadow.range == extent.range && !shadow.initialized.load(Relaxed);
        if let Some(shadow) = shadows.holding(extent.range.start).filter(covers) {
            let is_full = are_all_written(shadow.states());
            shadow.initialized.store(is_full, Relaxed);
            shadow.was_settled.store(is_full, Relaxed);
        }
    }
}

impl Tracker<'_> {
    #[inline(always)]
    pub fn shared(&mut self, access: &Access) {
        if !self.tools.uninitialized {
            return;
        }
        let has_taints = !self.shared_taints.is_empty();
        let states = &self.shared_states[access.origin as usize / 4..];
        if let Action::Store { .. } = access.op.action {
            if !self.is_shared_written {
                self.mark_shared(access);
            }
            if self.follows(access.at.warp) || has_taints {
                self.store_shared_taints(access);
            }
        } else if has_taints
            || access.op.route == Route::Bulk && self.follows(access.at.warp)
            || !self.is_shared_written && !finds_all_written(access, states)
        {
            self.read_shared(access);
        }
    }

    #[inline(always)]
    fn mark_shared(&mut self, access: &Access) {
        self.shared_stores += 1;
        if fills_whole_words(access) {
            mark_all_written(&self.shared_states[words_under(access, 0)]);
        } else {
            each_word(access, 0, |_, _, at, bytes| *self.shared_states[at].get_mut() |= bytes);
        }
    }

    /// Many kernels have filled all their shared memory by now, and then its reads need no check.
    pub fn barrier_opened(&mut self) {
        if std::mem::take(&mut self.shared_stores) > 0 {
            let range = self.launch.shared_range();
            self.is_shared_written =
                are_all_written(&self.shared_states[range.start as usize / 4..range.end.div_ceil(4) as usize]);
        }
    }

    pub(super) fn take_outgoing(&mut self, access: &Access) -> [Taint; 4] {
        match access.op.action {
            _ if !self.follows(access.at.warp) => Default::default(),
            Action::Store { src: src @ Reg::Hidden(_) } => {
                [0, 1, 2, 3].map(|word| self.get(access.at.warp, Place::Reg(src.plus(word))))
            }
            _ => self.outgoing,
        }
    }

    pub fn written_by_peer(&mut self, bytes: Range<u32>) {
        let words = bytes.start / 4..bytes.end.div_ceil(4);
        mark_all_written(&self.shared_states[words.start as usize..words.end as usize]);
        self.shared_taints.retain(|word, _| !words.contains(word));
    }

    #[cold]
    fn store_shared_taints(&mut self, access: &Access) {
        let outgoing = self.take_outgoing(access);
        each_word(access, 0, |lane, word, at, bytes| match outgoing[word].gathered(|_| lane) {
            taint if taint.lanes != 0 && bytes == WRITTEN => drop(self.shared_taints.insert(at as u32, taint)),
            taint if taint.lanes != 0 => {
                *self.shared_states[at].get_mut() &= !bytes;
                self.is_shared_written = false;
            }
            _ => drop(self.shared_taints.remove(&(at as u32))),
        });
    }

    #[inline(never)]
    fn read_shared(&mut self, access: &Access) {
        let (mut unwritten, mut held) = ([0; 4], [Taint::default(); 4]);
        each_word(access, 0, |lane, word, at, bytes| {
            unwritten[word] |= Mask::from(*self.shared_states[at].get_mut() & bytes == 0) << lane
        });
        if !self.shared_taints.is_empty() {
            each_word(access, 0, |lane, word, at, _| {
                held[word] = self
                    .shared_taints
                    .get(&(at as u32))
                    .map_or(held[word], |taint| held[word].or(taint.within(1 << lane)));
            });
        }
        self.deliver(access, From::Shared, unwritten, held);
        if access.op.is_atomic() {
            each_word(access, 0, |_, _, at, bytes| *self.shared_states[at].get_mut() |= bytes);
        }
    }

    #[inline(always)]
    pub fn global(&mut self, access: &Access, shadow: &Shadow) {
        let is_defined = shadow.initialized.load(Relaxed) && !shadow.poisoned.load(Relaxed);
        if self.marks && !is_defined || self.follows(access.at.warp) {
            self.check_global(access, shadow);
        }
    }

    #[inline(never)]
    fn check_global(&mut self, access: &Access, shadow: &Shadow) {
        vectorized(
            #[inline(always)]
            || self.check_and_mark_global(access, shadow),
        )
    }

    #[inline(always)]
    fn check_and_mark_global(&mut self, access: &Access, shadow: &Shadow) {
        let (initialized, poisoned, start) =
            (shadow.initialized.load(Relaxed), shadow.poisoned.load(Relaxed), shadow.range.start);
        let is_store = matches!(access.op.action, Action::Store { .. });
        if self.marks && (!initialized || poisoned) {
            let states = shadow.states();
            let is_plainly_defined = || {
                access.op.route != Route::Bulk
                    && finds_all_written(access, &states[(access.origin - start) as usize / 4..])
            };
            if !is_store && self.tools.uninitialized && !is_plainly_defined() {
                let (mut unwritten, mut copied) = ([0; 4], [0; 4]);
                each_word(access, start, |lane, word, at, bytes| {
                    let state = states[at].load(Relaxed);
                    copied[word] |= Mask::from(state == POISON) << lane;
                    unwritten[word] |= Mask::from(!initialized && state & (bytes | POISON) == 0) << lane;
                });
                self.deliver(access, From::Global, unwritten, Default::default());
                self.deliver(access, From::Poisoned(start), copied, Default::default());
            }
            if access.op.writes() && fills_whole_words(access) {
                mark_all_written(&states[words_under(access, start)]);
            } else if access.op.writes() {
                each_word(access, start, |_, _, at, bytes| match states[at].load(Relaxed) {
                    WRITTEN => {}
                    state if bytes == WRITTEN || state == POISON => states[at].store(WRITTEN, Relaxed),
                    _ => drop(states[at].fetch_or(bytes, Relaxed)),
                });
            }
        }
        if is_store && self.follows(access.at.warp) {
            self.store_global_taints(access, shadow);
        }
    }

    #[cold]
    fn store_global_taints(&mut self, access: &Access, shadow: &Shadow) {
        let outgoing = self.take_outgoing(access).map(|taint| taint.within(access.pattern.mask));
        let copied = outgoing.map(|taint| taint.within(!taint.computed & !taint.incidental));
        for word in 0..access.op.words() {
            self.blame(access.at, outgoing[word].within(outgoing[word].computed), None);
            self.blame(access.at, copied[word], (!shadow.host_visible).then_some(shadow.range.start));
        }
        each_word(access, shadow.range.start, |lane, word, at, _| {
            if warpsight_lanes::has(copied[word].lanes, lane) && !shadow.host_visible {
                shadow.poisoned.store(true, Relaxed);
                shadow.states()[at].store(POISON, Relaxed);
            }
        });
    }

    /// Taints the registers that a load fills from undefined words. An atomic uses such a word at once.
    #[inline(always)]
    pub(super) fn deliver(&mut self, access: &Access, from: From, undefined: [Mask; 4], held: [Taint; 4]) {
        // The pieces of a bulk copy pass through one set of registers.
        let overwrites =
            access.op.route == Route::Bulk && self.follows(access.at.warp) && !matches!(from, From::Poisoned(_));
        if undefined != [0; 4] || held != [Taint::default(); 4] || overwrites {
            self.deliver_taints(access, from, undefined, held);
        }
    }

    #[cold]
    fn deliver_taints(&mut self, access: &Access, from: From, undefined: [Mask; 4], held: [Taint; 4]) {
        let wholly = undefined[..access.op.words()].iter().fold(!0, |all, lanes| all & lanes);
        let incidental = if self.copies_record(access) { !0 } else { !wholly };
        let mut words = held;
        for (word, lanes) in undefined.into_iter().enumerate().filter(|&(_, lanes)| lanes != 0) {
            let new = self.originate(access.at, from, lanes, access.address(first(lanes)) + 4 * word as u64);
            words[word] = words[word].or(Taint { incidental: lanes & incidental, ..new });
        }
        let (at, sites) = (access.at, &self.launch.program.code.sites);
        let mut set = |dst, lanes, taint: Taint| self.set(at.warp, Place::Reg(dst), taint.lanes | lanes, taint);
        match (access.op.action, access.op.route) {
            (Action::Load { dst, .. }, Route::Tiles(tiles)) => {
                (0..tiles.count.into())
                    .for_each(|tile| set(dst.plus(tile), 0, matrices::of_loaded_tile(tiles, tile, &words)));
            }
            (Action::Load { .. }, Route::Texture) => {
                sites[at.site].instruction.uses.writes.iter().for_each(|&dst| set(dst, 0, words[0]));
            }
            (Action::Load { dst, .. }, route) => {
                let stale = if route == Route::Bulk && !matches!(from, From::Poisoned(_)) { !0 } else { 0 };
                words.into_iter().enumerate().for_each(|(word, taint)| set(dst.plus(word), stale, taint));
            }
            (Action::Atomic { update: Update::Exchange, .. } | Action::Store { .. }, _) => {}
            (Action::Atomic { .. }, _) => words.into_iter().for_each(|taint| self.blame(at, taint, None)),
        }
    }

    /// Lanes that are a small step apart each take one field of a record, and so do neighbouring loads of one line.
    fn copies_record(&self, access: &Access) -> bool {
        if access.op.route != Route::Lanes {
            return false;
        }
        let step =
            access.pattern.span.saturating_sub(access.op.bytes.into()) / (access.pattern.mask.count_ones() - 1).max(1);
        if (2 * u32::from(access.op.bytes)..=RECORD_BYTES).contains(&step) {
            return true;
        }
        let (sites, own) = (&self.launch.program.code.sites, access.op.address);
        let nearby = &sites[access.at.site.saturating_sub(RECORD_BYTES as usize)
            ..sites.len().min(access.at.site + RECORD_BYTES as usize)];
        nearby.iter().filter(|site| site.line() == sites[access.at.site].line()).filter_map(memory_op).any(|op| {
            !op.writes()
                && op.address.base == own.base
                && (1..=RECORD_BYTES).contains(&op.address.offset.abs_diff(own.offset))
        })
    }
}

/// A copy takes its source's states along. One to the host is a use of what was copied there.
/// Returns whether memory that was defined no longer is.
pub fn transfer(
    call: Call,
    to: Region,
    from: Option<Region>,
    shadows: &Shadows,
    carried: &mut Carried,
    history: &History,
    findings: &mut Findings,
) -> bool {
    let mut undefines = false;
    let doubtful = |shadow: &&Shadow| !shadow.initialized.load(Relaxed) || shadow.poisoned.load(Relaxed);
    let source = from.and_then(|from| Some((from, shadows.holding(from.start).filter(doubtful)?)));
    let state_of = |shadow: &Shadow, word: usize| match shadow.states()[word].load(Relaxed) {
        POISON => POISON,
        state => {
            if shadow.initialized.load(Relaxed) {
                WRITTEN
            } else {
                state
            }
        }
    };
    let Some(target) = shadows.holding(to.start).filter(|shadow| !shadow.host_visible) else {
        let Some((from, shadow)) = source else { return false };
        let find =
            |wanted| from.rows().flat_map(|row| shadow.words_of(&row)).find(|&word| state_of(shadow, word) == wanted);
        if shadow.poisoned.load(Relaxed) && find(POISON).is_some() {
            carried.0.get(&shadow.range.start).into_iter().flatten().for_each(|cause| findings.add(cause.clone()));
        } else if let Some(word) = find(0) {
            findings.add(Finding {
                kind: kind::UNINIT_GLOBAL.into(),
                severity: Severity::Note,
                message: format!("{} brings the host memory that nothing has written", call.api),
                locations: host_locations(call, call.stack, ""),
                notes: vec![format!(
                    "the first such word is {}",
                    history.describe(call, shadow.range.start + 4 * word as u64, 1)
                )],
                help: Some("this is fine if the host never looks at that part".into()),
                count: 1,
                ..Finding::default()
            });
        }
        return false;
    };
    match source.filter(|(from, _)| from.start % 4 == to.start % 4 && from.pitch % 4 == to.pitch % 4) {
        None if to.start == target.range.start
            && to.width * to.height * to.depth == target.range.end - to.start
            && !target.poisoned.load(Relaxed) =>
        {
            target.initialized.store(true, Relaxed);
            target.was_settled.store(false, Relaxed);
        }
        None if !doubtful(&target) => {}
        None => to.rows().for_each(|row| mark_all_written(&target.states()[target.words_of(&row)])),
        Some((from, shadow)) => {
            if target.was_settled.swap(false, Relaxed) {
                target.initialized.store(false, Relaxed);
            }
            let words =
                to.rows().zip(from.rows()).flat_map(|(to, from)| target.words_of(&to).zip(shadow.words_of(&from)));
            for (to, from) in words {
                let (old, new) = (state_of(target, to), state_of(shadow, from));
                undefines |= new != WRITTEN && new != old;
                target.states()[to].store(new, Relaxed);
            }
            if let Some(causes) = carried.0.get(&shadow.range.start).cloned() {
                target.poisoned.store(true, Relaxed);
                carried.0.insert(target.range.start, causes);
            }
        }
    }
    undefines
}
