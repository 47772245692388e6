//! The meaning of the instructions that touch only registers. Each becomes a closure over its
//! operands, compiled for the host's widest SIMD. `conformance/vectors` checks them against an H100.

/// A handler with free use of the registers.
macro_rules! handler {
    (|$registers:ident, $mask:ident| $body:expr) => {
        warpsight_lanes::boxed(
            #[inline(always)]
            move |$registers: &mut $crate::registers::Registers, $mask: warpsight_lanes::Mask| $body,
        )
    };
}

/// A handler that gives `$output` the value of `$body`, in which each input stands for one lane's value.
macro_rules! lanewise {
    ($output:expr, [$($input:ident),*] => $body:expr) => {{
        use $crate::compute::operand::{Input, Output};
        let output = $output;
        handler!(|registers, mask| {
            $(let $input = $input.read(registers);)*
            output.write(registers, mask, #[inline(always)] |lane| {
                $(let $input = $input(lane);)*
                $body
            })
        })
    }};
}

/// As `lanewise!`, for a dear function of one float. Its operand is often the same in all lanes, as a divisor is.
macro_rules! once_if_uniform {
    ($dst:expr, $src:expr, $function:path) => {{
        let (dst, src) = ($dst, $src);
        handler!(|registers, mask| {
            let src = src.read(registers);
            let bits = Row::from_fn(|lane| src(lane).to_bits());
            let first = bits.first(mask);
            let results = if mask & !bits.equal_to(first) == 0 {
                Row::splat($function(first))
            } else {
                Row::from_fn(
                    #[inline(always)]
                    |lane| $function(bits[lane]),
                )
            };
            registers.write(dst, mask, results)
        })
    }};
}

/// Compiles `$body` once for each direction, with `$rounding` as a constant.
macro_rules! by_rounding {
    ($chosen:expr, $rounding:ident => $body:expr) => {
        by_rounding!($chosen, $rounding => $body, Nearest Zero Down Up)
    };
    ($chosen:expr, $rounding:ident => $body:expr, $($direction:ident)*) => {
        match $chosen {
            $(Rounding::$direction => {
                const $rounding: Rounding = Rounding::$direction;
                $body
            })*
        }
    };
}

mod blackwell;
mod convert;
pub(crate) mod dot;
mod float;
mod half;
mod integer;
pub(crate) mod matrix;
pub(crate) mod narrow;
mod operand;
mod quick_half;
pub(crate) mod rounding;

pub(crate) use convert::convert;
pub(crate) use float::{as_multiply_add, float, with_nan_payload};
pub(crate) use half::half;
pub(crate) use integer::{copy, copy_four, integer};
pub(crate) use operand::next_word;

type Handler = warpsight_lanes::LaneFn<crate::registers::Registers>;
