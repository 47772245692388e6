//! Shuffles, votes, matches and reductions across a warp.

use super::Machine;
use super::warp::{Manner, Split, Wait, Warp};
use crate::registers::{Dst, Layout, PredIn, PredOut, Registers, Slot};
use crate::{At, Observer, Sync};
use warpsight_lanes::{ALL, Mask, Row, each, has, mask_where, vectorized};
use warpsight_sass::isa::{ExchangeOp, Logic, Pred, Reduction, ShuffleMode, Src, Value, VoteMode};

pub(crate) struct ExchangeStep {
    dst: Dst,
    flag: PredOut,
    /// What each lane puts in.
    offer: [Slot; 2],
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Shuffle { lane: Slot, bounds: Slot, mode: ShuffleMode },
    Vote { vote: PredIn, mode: VoteMode },
    Match { all: bool },
    Reduce(Reduction),
    ToUniform { also: PredIn },
}

impl ExchangeStep {
    pub fn new(op: ExchangeOp, l: &mut Layout) -> Self {
        let mut high = Src::ZERO.value;
        let (dst, flag, src, kind) = match op {
            ExchangeOp::Shuffle { dst, in_range, src, lane, bounds, mode } => {
                (dst, in_range, src, Kind::Shuffle { lane: l.slot(lane.value), bounds: l.slot(bounds.value), mode })
            }
            ExchangeOp::Vote { ballot, holds, vote, mode } => {
                (ballot, holds, Src::ZERO, Kind::Vote { vote: vote.into(), mode })
            }
            ExchangeOp::Match { dst, all_same, src, wide, all } => {
                high = src.reg().filter(|_| wide).map_or(high, |reg| Value::Reg(reg.plus(1)));
                (dst, all_same, src, Kind::Match { all })
            }
            ExchangeOp::Reduce { dst, src, how } => (dst, Pred::TRUE, src, Kind::Reduce(how)),
            ExchangeOp::ToUniformChecked { dst, differs, src, also } => {
                (dst, differs, src, Kind::ToUniform { also: also.into() })
            }
            ExchangeOp::ToUniform { dst, src } => (dst, Pred::TRUE, src, Kind::ToUniform { also: Pred::FALSE.into() }),
        };
        ExchangeStep { dst: l.dst(dst), flag: flag.into(), offer: [l.slot(src.value), l.slot(high)], kind }
    }
}

impl<O: Observer> Machine<'_, O> {
    /// Returns false if the lanes must first wait for members at other addresses, and will come again.
    #[inline(always)]
    pub(super) fn exchange(
        &mut self,
        warp: &mut Warp,
        split: Split,
        step: &ExchangeStep,
        lanes: Mask,
        sync: Option<Option<Slot>>,
    ) -> bool {
        let at = At { warp: warp.index, site: split.site };
        let mut offers = match step.kind {
            Kind::Vote { vote, .. } => [Row::splat(1).select(warp.registers.test(vote), &Row::ZERO), Row::ZERO],
            _ => [*warp.registers.row(step.offer[0]), *warp.registers.row(step.offer[1])],
        };
        let mut present = lanes;
        if split.manner == Manner::Collective && warp.members.first(lanes) & warp.live & !lanes != 0 {
            present |= warp.members.first(lanes) & warp.live;
            if !pool_offers(warp, split, present, &offers) {
                return false;
            }
            offers = warp.offers;
        }
        self.note_warp_operation(warp, at, lanes, present, sync);

        let sources = step.apply(&mut warp.registers, &offers, lanes, present);
        match step.kind {
            Kind::Shuffle { .. } => {
                self.observer.synchronized(at, Sync::Shuffled { lanes, sources: &sources, present })
            }
            Kind::ToUniform { .. } => warp.made_uniform = lanes,
            _ => {}
        }
        true
    }
}

impl ExchangeStep {
    /// Returns the lane that a shuffle reads for each lane.
    #[inline(never)]
    fn apply(&self, registers: &mut Registers, offers: &[Row; 2], lanes: Mask, present: Mask) -> Row {
        vectorized(
            #[inline(always)]
            || {
                let (result, flag, sources) = self.outcome(registers, offers, present);
                registers.write(self.dst, lanes, result);
                registers.set(self.flag, lanes, flag);
                sources
            },
        )
    }

    #[inline(always)]
    fn outcome(&self, registers: &Registers, [values, high]: &[Row; 2], present: Mask) -> (Row, Mask, Row) {
        let all_or_none = |holds: bool| if holds { ALL } else { 0 };
        let (result, flag) = match self.kind {
            Kind::Shuffle { lane, bounds, mode } => {
                let (sources, in_range) = shuffle_sources(registers.row(lane), registers.row(bounds), mode);
                // A GPU gives an absent lane's stale register. Zero keeps runs repeatable.
                let values = values.select(present, &Row::ZERO);
                return (sources.map(|source| values[source as usize]), in_range, sources);
            }
            Kind::Vote { mode, .. } => {
                let ayes = values.equal_to(1) & present;
                let holds = match mode {
                    VoteMode::Any => ayes != 0,
                    VoteMode::All => ayes == present,
                    VoteMode::Same => ayes == 0 || ayes == present,
                };
                (Row::splat(ayes), all_or_none(holds))
            }
            Kind::Match { all } => {
                let mut peers = Row::ZERO;
                for lane in each(present) {
                    peers[lane] = values.equal_to(values[lane]) & high.equal_to(high[lane]) & present;
                }
                let same = all_or_none(peers.first(present) == present);
                (if all { Row::splat(present & same) } else { peers }, same)
            }
            Kind::Reduce(how) => (Row::splat(reduce(values, present, how)), 0),
            Kind::ToUniform { also } => {
                let first = values.first(present);
                (Row::splat(first), !values.equal_to(first) | registers.test(also))
            }
        };
        (result, flag, Row::ZERO)
    }
}

/// Whether all `members` have made their offers. The last to do so wakes the others.
#[cold]
fn pool_offers(warp: &mut Warp, split: Split, members: Mask, offers: &[Row; 2]) -> bool {
    if !has(warp.offered, warpsight_lanes::first(split.lanes)) {
        warp.offers = [0, 1].map(|word| offers[word].select(split.lanes, &warp.offers[word]));
        warp.offered |= split.lanes;
        if members & !warp.offered != 0 {
            warp.wait(split, Wait::Exchange);
            return false;
        }
        warp.release(members & warp.lanes_waiting(|wait| wait == Wait::Exchange));
    }
    warp.offered &= !split.lanes;
    true
}

/// The lane that each lane reads, and where that was within its segment.
#[inline(always)]
fn shuffle_sources(operand: &Row, bounds: &Row, mode: ShuffleMode) -> (Row, Mask) {
    let segment = bounds.map(|bounds| bounds >> 8 & 31);
    let limit = Row::from_fn(|lane| lane as u32 & segment[lane] | bounds[lane] & 31 & !segment[lane]);
    let wanted = match mode {
        ShuffleMode::Up => Row::from_fn(|lane| (lane as u32).wrapping_sub(operand[lane] & 31)),
        ShuffleMode::Down => Row::from_fn(|lane| lane as u32 + (operand[lane] & 31)),
        ShuffleMode::Butterfly => Row::from_fn(|lane| lane as u32 ^ operand[lane] & 31),
        ShuffleMode::Index => Row::from_fn(|lane| lane as u32 & segment[lane] | operand[lane] & 31 & !segment[lane]),
    };
    let in_range = match mode {
        ShuffleMode::Up => mask_where(|lane| wanted[lane] as i32 >= limit[lane] as i32),
        _ => mask_where(|lane| wanted[lane] <= limit[lane]),
    };
    (wanted.select(in_range, &Row::from_fn(|lane| lane as u32)), in_range)
}

fn reduce(values: &Row, lanes: Mask, how: Reduction) -> u32 {
    let values = each(lanes).map(|lane| values[lane]);
    let bias = |signed| u32::from(signed) << 31;
    let result = match how {
        Reduction::Sum => values.reduce(u32::wrapping_add),
        Reduction::Min { signed } => values.min_by_key(|value| value ^ bias(signed)),
        Reduction::Max { signed } => values.max_by_key(|value| value ^ bias(signed)),
        Reduction::Bits(Logic::And) => values.reduce(|a, b| a & b),
        Reduction::Bits(Logic::Or) => values.reduce(|a, b| a | b),
        Reduction::Bits(Logic::Xor) => values.reduce(|a, b| a ^ b),
    };
    result.unwrap_or(0)
}
