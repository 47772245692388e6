//! Accesses outside the user's memory that are valid all the same: those of the shared memory that the driver
//! reserves, and a narrow atomic's of the word in which a buffer ends.

use super::Machine;
use super::access::MemoryStep;
use super::warp::Warp;
use crate::{At, Extent, Observer};
use warpsight_lanes::{Mask, Row, first, mask_where};
use warpsight_sass::isa::Space;

const WORD_BYTES: u64 = 4;

impl<O: Observer> Machine<'_, O> {
    /// The first of `lanes` is out of bounds at `address`, which is aligned. If that is valid, serves it with the
    /// lanes that are like it, and returns those.
    #[cold]
    pub(super) fn access_margin(
        &mut self,
        warp: &mut Warp,
        at: At,
        step: &MemoryStep,
        lanes: Mask,
        (space, address): (Space, u64),
        [low, high]: &[Row; 2],
    ) -> Mask {
        let alike = if step.op.space == Some(Space::Shared) { lanes } else { lanes & high.equal_to(high.first(lanes)) };
        let reserve = self.context.launch.reserved_range();
        let bytes = u32::from(step.op.bytes);
        let in_reserve = |lane: usize| reserve.contains(&low[lane]) && low[lane].is_multiple_of(bytes);
        let group = if space == Space::Shared && in_reserve(first(lanes)) {
            alike & mask_where(in_reserve)
        } else {
            alike & low.equal_to(address as u32) & self.keeping_within_bounds(warp, at, step, space, address)
        };
        if !warpsight_lanes::has(group, first(lanes)) {
            return 0;
        }
        let launch = self.context.launch;
        if let Some(allocation) = launch.memory.holding(address, 1).filter(|_| space == Space::Global) {
            let extent = Extent { range: address..allocation.range().end, reads: true, writes: step.op.writes() };
            self.touched.add(allocation.start, at.site, &extent);
        }
        let site = &mut self.sites[step.index];
        site.leave(launch.memory, &mut self.touched);
        let lowest = site.pattern.follow(low, group, step.op.bytes);
        self.perform_repeat(warp, at, step, space, address >> 32 << 32 | u64::from(lowest));
        group
    }

    /// The lanes that would change nothing out of bounds, if the access is a narrow atomic's of a last word.
    fn keeping_within_bounds(&self, warp: &Warp, at: At, step: &MemoryStep, space: Space, address: u64) -> Mask {
        let launch = self.context.launch;
        let valid = match space {
            Space::Global => launch.memory.extent(address, 1).unwrap_or_default(),
            Space::Shared => self.context.shared_range.start.into()..self.context.shared_range.end.into(),
            Space::Local | Space::Constant(_) => return 0,
        };
        if !valid.contains(&address) || !launch.program.code.may_be_narrower(at.site) {
            return 0;
        }
        let valid_bits = 8 * (valid.end - address).min(WORD_BYTES) as u32;
        // A load has zeros for both.
        let [new, expected] = [0, 4].map(|word| warp.registers.row(step.operands.values[word]));
        mask_where(|lane| (new[lane] ^ expected[lane]).unbounded_shr(valid_bits) == 0)
    }
}
