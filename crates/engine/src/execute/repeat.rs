//! The short way for a load or a store whose lanes lie as they did last time, and within the same bounds.

use super::Machine;
use super::access::MemoryStep;
use super::warp::Warp;
use crate::memory::{Pattern, Window};
use crate::{At, Observer};
use std::ops::Range;
use warpsight_lanes::{Mask, Row, mask_where, vectorized_apart};
use warpsight_sass::isa::Space;

/// What an access must be like to repeat the last.
#[derive(Clone, Default)]
pub(super) struct Repeat {
    /// 0 if nothing can.
    pub lanes: Mask,
    first_lane: usize,
    lowest_origin: u64,
    /// How much higher it may be.
    leeway: u64,
}

impl Repeat {
    /// The pattern fits in the range.
    #[inline(always)]
    pub fn of(pattern: &Pattern, valid: &Range<u64>) -> Repeat {
        let (lanes, leeway) = (pattern.mask, valid.end - valid.start - u64::from(pattern.span));
        Repeat { lanes, first_lane: warpsight_lanes::first(lanes), lowest_origin: valid.start, leeway }
    }
}

impl<O: Observer> Machine<'_, O> {
    #[inline(always)]
    pub(super) fn access(&mut self, warp: &mut Warp, at: At, step: &MemoryStep, lanes: Mask) {
        let repeated = match step.repeats_in {
            Some(Space::Shared) if O::COUNTS_REPEATS => self.repeat(warp, at, step, lanes, Space::Shared),
            Some(_) if O::COUNTS_REPEATS => self.repeat(warp, at, step, lanes, Space::Global),
            Some(Space::Shared) => self.repeat_apart::<true>(warp, at, step, lanes),
            Some(_) => self.repeat_apart::<false>(warp, at, step, lanes),
            None => false,
        };
        if !repeated {
            self.access_anew(warp, at, step, lanes);
        }
    }

    /// Inlined, the observers' work would crowd the main loop's registers.
    #[inline(always)]
    fn repeat_apart<const SHARED: bool>(&mut self, warp: &mut Warp, at: At, step: &MemoryStep, lanes: Mask) -> bool {
        vectorized_apart(
            #[inline(always)]
            move || self.repeat(warp, at, step, lanes, if SHARED { Space::Shared } else { Space::Global }),
        )
    }

    /// Does nothing and returns false unless the access repeats the last.
    #[inline(always)]
    fn repeat(&mut self, warp: &mut Warp, at: At, step: &MemoryStep, lanes: Mask, space: Space) -> bool {
        let (site, registers, address) = (&mut self.sites[step.index], &warp.registers, &step.address);
        let (pattern, repeat) = (&site.pattern, &site.repeat);
        if lanes != repeat.lanes {
            return false;
        }
        let (low, lane) = (registers.row(address.base[0]), repeat.first_lane);
        let strays =
            |low: &Row, lowest: u32| mask_where(|lane| low[lane].wrapping_sub(lowest) != pattern.offsets[lane]);
        let (origin, strays) = if space == Space::Shared {
            let lowest = (low[lane] << address.shift).wrapping_sub(pattern.lead);
            let origin = lowest.wrapping_add(address.added_low(registers)) & self.context.shared_mask;
            (origin.into(), strays(&low.map(|base| base << address.shift), lowest))
        } else {
            let (high, lowest) = (registers.row(address.base[1]), low[lane].wrapping_sub(pattern.lead));
            if lowest.checked_add(pattern.span).is_none() {
                return false;
            }
            let origin = (u64::from(high[lane]) << 32 | u64::from(lowest)).wrapping_add(address.added(registers));
            (origin, strays(low, lowest) | !high.equal_to(high[lane]))
        };
        if strays & lanes != 0
            || origin.wrapping_sub(repeat.lowest_origin) > repeat.leeway
            || origin as u8 & (step.op.bytes - 1) != 0
        {
            return false;
        }
        if !O::COUNTS_REPEATS {
            self.perform(warp, at, step, space, origin);
            return true;
        }
        if self.random.is_some() || !self.observer.counts_repeat(at.site, space, origin, pattern) {
            self.perform_repeat(warp, at, step, space, origin);
            return true;
        }
        let window = if space == Space::Shared {
            Window::of(&mut self.shared[origin as usize..])
        } else {
            self.made_progress |= step.op.writes();
            self.changed_global_memory |= step.op.writes();
            self.polled |= step.op.scope.is_some();
            site.open(self.context.launch.memory, origin)
        };
        step.mover.run(&mut warp.registers, &step.operands, &site.pattern, window, 0);
        true
    }
}
