//! The 32 lanes of a warp as one SIMD value.
//!
//! Everything here is a plain loop that the compiler vectorises once it is inlined into a function
//! with wide instructions enabled. [`vectorized`] and [`boxed`] supply those functions.

mod dispatch;
pub mod shadow;

pub use dispatch::{
    LaneFn, MoveFn, SIMD_LEVELS, SIMD_VARIABLE, boxed, boxed_move, simd_level, vectorized, vectorized_apart,
};

pub const LANES: usize = 32;

/// One bit per lane.
pub type Mask = u32;
pub const ALL: Mask = !0;

/// One 32-bit value per lane.
#[derive(Clone, Copy, Debug, Default, Eq)]
#[repr(C, align(64))]
pub struct Row(pub [u32; LANES]);

impl Row {
    pub const ZERO: Row = Row([0; LANES]);

    #[inline(always)]
    pub fn splat(value: u32) -> Row {
        Row([value; LANES])
    }

    #[inline(always)]
    pub fn from_fn(mut value: impl FnMut(usize) -> u32) -> Row {
        let mut row = Row::ZERO;
        for lane in 0..LANES {
            row.0[lane] = value(lane);
        }
        row
    }

    #[inline(always)]
    pub fn map(&self, change: impl Fn(u32) -> u32) -> Row {
        Row::from_fn(
            #[inline(always)]
            |lane| change(self[lane]),
        )
    }

    /// This row in the lanes of `mask`, and `other` in the rest.
    #[inline(always)]
    pub fn select(&self, mask: Mask, other: &Row) -> Row {
        let chosen = spread(mask);
        Row::from_fn(|lane| self[lane] & chosen[lane] | other[lane] & !chosen[lane])
    }

    #[inline(always)]
    pub fn equal_to(&self, value: u32) -> Mask {
        mask_where(|lane| self[lane] == value)
    }

    /// The value of the lowest lane of `mask`.
    #[inline(always)]
    pub fn first(&self, mask: Mask) -> u32 {
        self[first(mask)]
    }

    /// The lowest lane of `mask` for each different value.
    #[inline(always)]
    pub fn distinct(&self, mask: Mask) -> Mask {
        let before = Row::from_fn(|lane| self[lane.saturating_sub(1)]);
        let gapless = mask & mask.wrapping_add(1) == 0;
        if gapless && mask_where(|lane| self[lane] < before[lane]) & mask == 0 {
            return (mask_where(|lane| self[lane] != before[lane]) | 1) & mask;
        }
        let leaders = self.leaders(mask);
        mask_where(|lane| leaders[lane] == lane as u32) & mask
    }

    /// For each lane of `mask`, the lowest one that has its value.
    #[inline(always)]
    pub fn leaders(&self, mask: Mask) -> Row {
        let mut leaders = Row::splat(LANES as u32);
        for leader in each(mask) {
            let value = self[leader];
            for lane in 0..LANES {
                leaders[lane] = leaders[lane].min(if self[lane] == value { leader as u32 } else { !0 });
            }
        }
        leaders
    }

    /// The lanes of `mask` by value, in the order of their lowest lanes.
    pub fn groups(self, mut mask: Mask) -> impl Iterator<Item = (u32, Mask)> {
        std::iter::from_fn(move || {
            let value = self.first(mask);
            let group = self.equal_to(value) & mask;
            mask &= !group;
            (group != 0).then_some((value, group))
        })
    }
}

impl PartialEq for Row {
    #[inline(always)]
    fn eq(&self, other: &Row) -> bool {
        mask_where(|lane| self[lane] != other[lane]) == 0
    }
}

impl std::ops::Index<usize> for Row {
    type Output = u32;

    #[inline(always)]
    fn index(&self, lane: usize) -> &u32 {
        &self.0[lane % LANES]
    }
}

impl std::ops::IndexMut<usize> for Row {
    #[inline(always)]
    fn index_mut(&mut self, lane: usize) -> &mut u32 {
        &mut self.0[lane % LANES]
    }
}

#[inline(always)]
pub fn has(mask: Mask, lane: usize) -> bool {
    mask & (1 << lane) != 0
}

/// All ones in the lanes of `mask`, and zero in the rest.
#[inline(always)]
pub fn spread(mask: Mask) -> Row {
    static BITS: Row = {
        let (mut bits, mut lane) = (Row::ZERO, 0);
        while lane < LANES {
            bits.0[lane] = 1 << lane;
            lane += 1;
        }
        bits
    };
    // If the compiler sees the constants, it treats the first and last lanes apart, at several times the cost.
    std::hint::black_box(&BITS).map(|bit| u32::from(mask & bit != 0).wrapping_neg())
}

/// The lowest lane of `mask`, or lane 0 if it is empty.
#[inline(always)]
pub fn first(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % LANES
}

/// The lanes of `mask`, in rising order.
#[inline(always)]
pub fn each(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        (mask != 0).then(|| {
            let lane = first(mask);
            mask &= mask - 1;
            lane
        })
    })
}

#[inline(always)]
pub fn mask_where(test: impl Fn(usize) -> bool) -> Mask {
    let mut flags = [0u8; LANES];
    for (lane, flag) in flags.iter_mut().enumerate() {
        *flag = (test(lane) as u8).wrapping_neg();
    }
    dispatch::sign_bits(flags)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn distinct_keeps_the_first_lane_of_each_value(
            mut values in prop::array::uniform32(0u32..20),
            mask in prop_oneof![any::<u32>(), (0..32).prop_map(|idle| ALL >> idle)],
            sorted: bool,
        ) {
            if sorted {
                values.sort();
            }
            let expected = Row(values).groups(mask).fold(0, |firsts, (_, group)| firsts | 1 << first(group));
            prop_assert_eq!(vectorized(|| Row(values).distinct(mask)), expected);
        }
    }
}
