//! Atomics that the hardware lacks, and that become a load and a loop around a compare-and-swap.
//!
//! That is so for every atomic of 8 or 16 bits. Its load and its swap then cover the whole word.

use crate::Code;
use crate::isa::{Action, MemoryOp, Scope, Update};

/// From a loop's load to its compare-and-swap. A sum of bfloat16 on sm_75 is the longest.
const LONGEST_UPDATE: usize = 32;

impl MemoryOp {
    pub fn is_swap(&self) -> bool {
        use Update::{CompareAndStore, CompareAndSwap};
        matches!(self.action, Action::Atomic { update: CompareAndSwap { .. } | CompareAndStore { .. }, .. })
    }
}

impl Code {
    /// The scope of the compare-and-swap that checks this load's value.
    pub fn checking_scope(&self, load: usize) -> Option<Scope> {
        let sites = (load..).zip(&self.sites[load..]).take(LONGEST_UPDATE);
        let mut accesses = sites.filter_map(|(index, site)| Some((index, site.instruction.op.access(None)?)));
        let ((_, first), (next_site, next)) = accesses.next().zip(accesses.next())?;
        let checks = match next.action {
            // A swap of 16 bits starts with a load of its own.
            Action::Load { .. } if !first.writes() && (first.bytes, next.bytes) == (2, 4) => {
                return self.checking_scope(next_site);
            }
            Action::Atomic { update: Update::CompareAndSwap { .. }, .. } => first.address == next.address,
            // Only the compiler's own loops have this one.
            Action::Atomic { update: Update::CompareAndStore { .. }, .. } => {
                (first.space, first.bytes) == (next.space, next.bytes)
            }
            _ => false,
        };
        next.scope.filter(|_| checks && !first.writes())
    }

    /// Whether a site's access of a word may stand for an atomic on a part of it.
    pub fn may_be_narrower(&self, index: usize) -> bool {
        let site = &self.sites[index];
        let Some(op) = site.instruction.op.access(None).filter(|op| op.bytes == 4) else { return false };
        if op.writes() {
            return op.is_swap();
        }
        let is_part_of_atomic = site.qualifier.is_atomic() && (site.in_library || op.scope.is_none());
        is_part_of_atomic || self.checking_scope(index).is_some()
    }
}
