//! Which words of each thread's stack have been written, and which of those hold an undefined value.

use super::taint::Taint;
use super::{From, Tracker};
use warpsight_engine::Access;
use warpsight_lanes::{Mask, each};

/// One word of all the lanes of a warp.
#[derive(Clone, Copy, Default)]
pub(super) struct Word {
    written: Mask,
    taint: Taint,
}

impl Tracker<'_> {
    /// For eight bytes that a function of the driver's has stored.
    pub fn written_on_stack(&mut self, warp: usize, lane: usize, address: u64) {
        let depth = (u64::from(self.stack_top) - 1 - address) as usize / 4;
        let Some(stack) = self.stacks.get_mut(warp) else { return };
        stack.resize(stack.len().max(depth + 1), Word::default());
        for word in &mut stack[depth - 1..=depth] {
            word.written |= 1 << lane;
            word.taint = word.taint.within(!(1 << lane));
        }
    }

    #[inline(never)]
    pub fn local(&mut self, access: &Access) {
        if !self.tools.uninitialized {
            return;
        }
        let outgoing = self.take_outgoing(access);
        let mut unwritten = [0; 4];
        let mut held = [Taint::default(); 4];
        // Words count down from the top, so only as many exist as are used.
        let depth_of = |lane| (u64::from(self.stack_top) - 1 - access.address(lane)) as usize / 4;
        let stack = &mut self.stacks[access.at.warp];
        let mut visit = |lanes: Mask, depth: usize| {
            if stack.len() <= depth {
                stack.resize(depth + 1, Word::default());
            }
            for index in 0..access.op.words() {
                let word = &mut stack[depth - index];
                if !access.op.writes() {
                    unwritten[index] |= lanes & !word.written;
                    held[index] = held[index].or(word.taint.within(lanes));
                } else if access.op.bytes >= 4 {
                    word.written |= lanes;
                    word.taint = word.taint.within(!lanes).or(outgoing[index].within(lanes));
                } else {
                    // A word is as defined as its best part.
                    let defined = lanes & !outgoing[0].lanes;
                    word.written |= defined;
                    word.taint = word.taint.within(!defined);
                }
            }
        };
        let lanes = access.pattern.mask;
        if access.pattern.span == u32::from(access.op.bytes) {
            visit(lanes, depth_of(warpsight_lanes::first(lanes)));
        } else {
            each(lanes).for_each(|lane| visit(1 << lane, depth_of(lane)));
        }
        self.deliver(access, From::Local, unwritten, held);
    }
}
