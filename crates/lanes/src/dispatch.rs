//! Chooses the widest SIMD instructions of this processor at run time.
//!
//! Only code that is inlined into the given closure gains them, so mark it `#[inline(always)]`.
//! `WARPSIGHT_SIMD` caps the level, so that one machine can test them all.

use crate::{LANES, Mask};

pub const SIMD_VARIABLE: &str = "WARPSIGHT_SIMD";
/// From the narrowest to the widest.
pub const SIMD_LEVELS: [&str; 3] = ["baseline", "avx2", "avx512"];

/// The level in use, or `None` if the variable names no level.
pub fn simd_level() -> Option<&'static str> {
    cap()?;
    #[cfg(target_arch = "x86_64")]
    if *x86::avx512::PRESENT {
        return Some("avx512");
    } else if *x86::avx2::PRESENT {
        return Some("avx2");
    }
    Some("baseline")
}

/// An index into [`SIMD_LEVELS`].
fn cap() -> Option<usize> {
    match std::env::var_os(SIMD_VARIABLE).filter(|name| !name.is_empty()) {
        Some(name) => SIMD_LEVELS.iter().position(|level| name == *level),
        None => Some(SIMD_LEVELS.len() - 1),
    }
}

pub type LaneFn<T> = Box<dyn Fn(&mut T, Mask) + Send + Sync>;

/// Moves data between some state and the memory at a pointer.
pub type MoveFn<T, A, B> = Box<dyn Fn(&mut T, &A, &B, *mut u8, usize) + Send + Sync>;

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::{LaneFn, Mask, MoveFn};
    use std::sync::LazyLock;

    fn is_allowed(level: &str) -> bool {
        super::cap().is_some_and(|cap| super::SIMD_LEVELS[..=cap].contains(&level))
    }

    macro_rules! level {
        ($name:ident: $($feature:tt),*) => {
            pub mod $name {
                use super::*;

                pub static PRESENT: LazyLock<bool> =
                    LazyLock::new(|| is_allowed(stringify!($name)) $(&& is_x86_feature_detected!($feature))*);

                $(#[target_feature(enable = $feature)])*
                pub fn call<R>(work: impl FnOnce() -> R) -> R {
                    work()
                }

                #[inline(never)]
                $(#[target_feature(enable = $feature)])*
                pub fn call_apart<R>(work: impl FnOnce() -> R) -> R {
                    work()
                }

                $(#[target_feature(enable = $feature)])*
                pub fn boxed<T>(work: impl Fn(&mut T, Mask) + Send + Sync + 'static) -> LaneFn<T> {
                    // The new closure inherits the target features.
                    Box::new(move |state, mask| work(state, mask))
                }

                $(#[target_feature(enable = $feature)])*
                pub fn boxed_move<T, A, B>(
                    work: impl Fn(&mut T, &A, &B, *mut u8, usize) + Send + Sync + 'static,
                ) -> MoveFn<T, A, B> {
                    Box::new(move |state, a, b, memory, number| work(state, a, b, memory, number))
                }
            }
        };
    }

    level!(avx512: "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "fma", "bmi1", "bmi2", "lzcnt", "popcnt");
    level!(avx2: "avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt");
}

macro_rules! widest {
    ($function:ident($work:ident)) => {
        #[cfg(target_arch = "x86_64")]
        if *x86::avx512::PRESENT {
            // SAFETY: the processor has every feature of this level.
            return unsafe { x86::avx512::$function($work) };
        } else if *x86::avx2::PRESENT {
            // SAFETY: as above.
            return unsafe { x86::avx2::$function($work) };
        }
    };
}

/// Runs `work` with the widest instructions.
#[inline]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    widest!(call(work));
    work()
}

/// As [`vectorized`], in a function of its own even where the caller has the same instructions.
#[inline(always)]
pub fn vectorized_apart<R>(work: impl FnOnce() -> R) -> R {
    #[inline(never)]
    fn call_apart<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    widest!(call_apart(work));
    call_apart(work)
}

/// Compiles `work` for the widest instructions, so that calling it needs no further choice.
pub fn boxed<T>(work: impl Fn(&mut T, Mask) + Send + Sync + 'static) -> LaneFn<T> {
    widest!(boxed(work));
    Box::new(work)
}

/// As [`boxed`].
pub fn boxed_move<T, A, B>(work: impl Fn(&mut T, &A, &B, *mut u8, usize) + Send + Sync + 'static) -> MoveFn<T, A, B> {
    widest!(boxed_move(work));
    Box::new(work)
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn sign_bits(flags: [u8; LANES]) -> Mask {
    use std::arch::x86_64::{__m128i, _mm_movemask_epi8};
    // SAFETY: the two types have one size and no invalid values, and every x86-64 has SSE2.
    unsafe {
        let [low, high] = std::mem::transmute::<[u8; LANES], [__m128i; 2]>(flags);
        _mm_movemask_epi8(low) as Mask | (_mm_movemask_epi8(high) as Mask) << 16
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub(crate) fn sign_bits(flags: [u8; LANES]) -> Mask {
    (0..LANES).fold(0, |mask, lane| mask | Mask::from(flags[lane] >> 7) << lane)
}
