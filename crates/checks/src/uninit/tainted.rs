//! The taints of one warp's registers and predicates.

use super::taint::{Place, Taint};
use warpsight_sass::isa::{Pred, Reg, Uses};

/// Each kind of place has this many.
const NUMBERS: usize = 256;
const PLACES: usize = 4 * NUMBERS;

#[derive(Clone, Default)]
pub(super) struct Tainted {
    /// A bit for each place that has a taint.
    present: [u64; PLACES / 64],
    count: u32,
    /// By place. Empty until the first taint.
    taints: Vec<Taint>,
}

#[inline(always)]
fn index_of(place: Place) -> Option<usize> {
    let (kind, number) = match place {
        Place::Reg(Reg::Zero) => return None,
        Place::Reg(Reg::Lane(number)) => (0, number),
        Place::Reg(Reg::Uniform(number)) => (1, number),
        Place::Reg(Reg::Hidden(number)) => (2, number),
        Place::Pred(number) => (3, number),
    };
    Some(kind * NUMBERS + usize::from(number))
}

impl Tainted {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn clear(&mut self) {
        self.present.fill(0);
        self.count = 0;
    }

    #[inline(always)]
    fn find(&self, place: Place) -> Option<usize> {
        index_of(place).filter(|index| self.present[index / 64] >> (index % 64) & 1 == 1)
    }

    #[inline(always)]
    pub fn get(&self, place: Place) -> Taint {
        self.find(place).map_or(Taint::default(), |index| self.taints[index])
    }

    #[inline(always)]
    pub fn set(&mut self, place: Place, taint: Taint) {
        if let Some(index) = self.find(place) {
            self.present[index / 64] &= !(1 << (index % 64));
            self.count -= 1;
        }
        if let Some(index) = index_of(place).filter(|_| taint.lanes != 0) {
            self.present[index / 64] |= 1 << (index % 64);
            self.count += 1;
            self.taints.resize(PLACES, Taint::default());
            self.taints[index] = taint;
        }
    }

    /// Whether an instruction reads or overwrites any of them.
    #[inline(always)]
    pub fn meets(&self, guard: &Pred, uses: &Uses) -> bool {
        let has_register = |&register: &Reg| self.find(Place::Reg(register)).is_some();
        let has_predicate = |predicate: &Pred| self.find(Place::Pred(predicate.index)).is_some();
        uses.reads.iter().any(has_register)
            || uses.writes.iter().any(has_register)
            || uses.predicate_reads.iter().any(has_predicate)
            || uses.predicate_writes.iter().any(has_predicate)
            || has_predicate(guard)
    }
}
