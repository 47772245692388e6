use super::Handler;
use super::operand::{Flipped, Verdict, join, next_word, pred, pred_out};
use crate::registers::{Dst, Layout, Registers, Slot};
use warpsight_lanes::{Mask, Row, has, mask_where};
use warpsight_sass::isa::IntegerOp::*;
use warpsight_sass::isa::*;

pub fn copy(dst: Reg, value: Value, wide: bool, l: &mut Layout) -> Handler {
    let low = l.slot(value);
    if wide {
        let (high, [to_low, to_high]) = (l.slot(next_word(value)), l.wide_dst(dst));
        lanewise!((to_low, to_high), [low, high] => (low, high))
    } else {
        lanewise!(l.dst(dst), [low] => low)
    }
}

pub fn copy_four(dst: Reg, value: Value, l: &mut Layout) -> Handler {
    let [low, high] =
        [(dst, value), (dst.plus(2), next_word(next_word(value)))].map(|(to, from)| copy(to, from, true, l));
    handler!(|r, mask| {
        low(r, mask);
        high(r, mask)
    })
}

pub fn integer(op: IntegerOp, l: &mut Layout) -> Handler {
    match op {
        Move { dst, src, wide } => copy(dst, src.value, wide, l),
        Blackwell(op) => super::blackwell::blackwell(op, l),
        Select { dst, a, b, take_a } => {
            let (dst, a, b, take_a) = (l.dst(dst), l.plain(a), l.plain(b), pred(take_a));
            handler!(|r, mask| r.write(dst, mask, r.row(a).select(r.test(take_a), r.row(b))))
        }
        Add3 { dst, carry_out, terms, carry_in } => add3(dst, carry_out, terms, carry_in, l),
        Add { dst, a, b, packed } => {
            let (dst, a, b) = (l.dst(dst), l.term(a), l.term(b));
            match packed {
                false => lanewise!(dst, [a, b] => a.wrapping_add(b)),
                true => {
                    let (ones, a, b) = (a.one + b.one, Flipped(a), Flipped(b));
                    lanewise!(dst, [a, b] => a.wrapping_add(b).wrapping_add(ones) & 0xffff | ((a >> 16) + (b >> 16) + ones) << 16)
                }
            }
        }
        MultiplyAdd { dst, a, b, c, carry_in, keep: Keep::Low, .. } => {
            let moves = a == Src::ZERO && c == Src::plain(c.value);
            let (to, a, b, term, carry) = (l.dst(dst), l.plain(a), l.plain(b), l.term(c), pred(carry_in));
            match carry_in {
                Pred::FALSE if moves => copy(dst, c.value, false, l),
                Pred::FALSE if let Some(c) = term.plain() => {
                    lanewise!(to, [a, b, c] => a.wrapping_mul(b).wrapping_add(c))
                }
                Pred::FALSE => lanewise!(to, [a, b, term] => a.wrapping_mul(b).wrapping_add(term)),
                _ => {
                    lanewise!(to, [a, b, term, carry] => a.wrapping_mul(b).wrapping_add(term).wrapping_add(carry.into()))
                }
            }
        }
        MultiplyAdd { dst, carry_out, a, b, c, carry_in, signed, keep } => {
            let [low, high] = if keep == Keep::Both { l.wide_dst(dst) } else { [l.dst(Reg::Zero), l.dst(dst)] };
            if let Value::Immediate(size @ 2..0x8000_0000) = b.value
                && size.is_power_of_two()
                && (carry_out, carry_in) == (Pred::TRUE, Pred::FALSE)
                && c == Src::plain(c.value)
                && c.reg().is_some()
            {
                return element_address(
                    [low, high],
                    l.plain(a),
                    size.trailing_zeros(),
                    signed,
                    [c.value, next_word(c.value)].map(|word| l.slot(word)),
                );
            }
            let (a, b, c, carry) = (l.plain(a), l.plain(b), l.long(c), pred(carry_in));
            let one = u64::from(c.0.one);
            match (carry_out, carry_in, signed) {
                (Pred::TRUE, Pred::FALSE, true) => {
                    lanewise!([low, high], [a, b, c] => product(a, b, true).wrapping_add(c).wrapping_add(one))
                }
                (Pred::TRUE, Pred::FALSE, false) => {
                    lanewise!([low, high], [a, b, c] => product(a, b, false).wrapping_add(c).wrapping_add(one))
                }
                _ => lanewise!(([low, high], pred_out(carry_out)), [a, b, c, carry] => {
                    let partial = product(a, b, signed).wrapping_add(c);
                    let sum = partial.wrapping_add(one + u64::from(carry));
                    (sum, (partial < c) | (sum < partial))
                }),
            }
        }
        ShiftAdd { dst, carry_out, a, b, upper, shift, carry_in } => {
            let (dst, low, b) = (l.dst(dst), l.plain(a), l.term(b));
            let (flip, one) = (if a.negate || a.invert { !0 } else { 0 }, u32::from(a.negate));
            if upper.is_none() && (carry_out, carry_in) == (Pred::TRUE, Pred::FALSE) {
                if let (0, Some(b)) = (flip, b.plain()) {
                    return lanewise!(dst, [low, b] => (low << shift).wrapping_add(b));
                }
                return lanewise!(dst, [low, b] => (low << shift ^ flip).wrapping_add(one).wrapping_add(b));
            }
            let high = l.plain(if let Some(Upper::Word(word)) = upper { word } else { a });
            let sign = if matches!(upper, Some(Upper::Sign)) { 31 } else { 0 };
            let from_low = if upper.is_some() { !0 } else { 0 };
            let (ones, b, carry) = (one + b.one, Flipped(b), pred(carry_in));
            lanewise!((dst, pred_out(carry_out)), [low, high, b, carry] => {
                let shifted = ((high as i32 >> sign) as u32) << shift | low >> 1 >> (31 - shift) & from_low;
                let (sum, carries) = add_with_carries([shifted ^ flip, b, ones + u32::from(carry)]);
                (sum, carries != 0)
            })
        }
        FunnelShift { dst, low, shift, high, right, wrap, keep_high, ty } => {
            // The plain shifts by a constant.
            match (shift.value, ty.bits, right, keep_high) {
                (Value::Immediate(by @ 0..32), 32, false, false) => {
                    let low = l.plain(low);
                    return lanewise!(l.dst(dst), [low] => low << by);
                }
                (Value::Immediate(by @ 0..32), 32, true, true) => {
                    let (high, kept) = (l.plain(high), if ty.signed { !0 } else { !0 >> by });
                    return lanewise!(l.dst(dst), [high] => (high as i32 >> by) as u32 & kept);
                }
                _ => {}
            }
            let (dst, low, shift, high) = (l.dst(dst), l.plain(low), l.plain(shift), l.plain(high));
            let (wrap, most) = (if wrap { u32::from(ty.bits) - 1 } else { !0 }, u32::from(ty.bits));
            // Each result is one word of a three-word window, shifted by less than a word.
            if right {
                let (sign, skip) = (if ty.signed { !0 } else { 0 }, 32 * u32::from(keep_high));
                lanewise!(dst, [low, shift, high] => {
                    let (by, fill) = ((shift & wrap).min(most) + skip, (high as i32 >> 31) as u32 & sign);
                    let (near, far) = if by < 32 { (low, high) } else if by < 64 { (high, fill) } else { (fill, fill) };
                    near.wrapping_shr(by) | (far << 1).wrapping_shl(!by)
                })
            } else {
                let skip = 32 * u32::from(!keep_high);
                lanewise!(dst, [low, shift, high] => {
                    let by = (shift & wrap).min(most) + skip;
                    let (near, far) = if by < 32 { (high, low) } else if by < 64 { (low, 0) } else { (0, 0) };
                    near.wrapping_shl(by) | (far >> 1).wrapping_shr(!by)
                })
            }
        }
        Logic3 { dst, nonzero, inputs, table, or } => {
            let (dst, [a, b, c], table, or) = (l.dst(dst), inputs.map(|it| l.plain(it)), Table::new(table), pred(or));
            if nonzero.is_constant() {
                return lanewise!(dst, [a, b, c] => table.apply(a, b, c));
            }
            lanewise!((dst, pred_out(nonzero)), [a, b, c, or] => {
                let bits = table.apply(a, b, c);
                (bits, (bits != 0) | or)
            })
        }
        PredicateLogic3 { dsts, inputs, tables } => {
            let inputs = inputs.map(|bit| match bit {
                Bit::Pred(input) => Ok(pred(input)),
                Bit::Sign(src) => Err(l.plain(src)),
            });
            let (dsts, tables) = (dsts.map(pred_out), tables.map(Table::new));
            handler!(|r, mask| {
                let signs = |slot| mask_where(|lane| r.row(slot)[lane] >> 31 == 1);
                let [a, b, c] = inputs.map(|input| input.map_or_else(signs, |input| r.test(input)));
                r.set(dsts[1], mask, tables[1].apply(a, b, c));
                r.set(dsts[0], mask, tables[0].apply(a, b, c));
            })
        }
        Compare { dsts: dsts @ [_, second], a, b, test, signed, low_words } => {
            let (dsts, a, b, verdict) = (dsts.map(pred_out), l.plain(a), l.plain(b), Verdict::from(test));
            let (bias, low_words) = (u32::from(signed) << 31, low_words.map(pred));
            let Relation { less, equal, greater, .. } = test.relation;
            // Nearly all set one predicate from one comparison.
            if low_words.is_none()
                && second.is_constant()
                && (test.logic, test.with) == (Logic::And, Pred::TRUE)
                && !(less == equal && equal == greater)
            {
                let (a, b, flip) = if less == greater {
                    (a, b, less)
                } else if less != equal {
                    (a, b, equal)
                } else {
                    (b, a, equal)
                };
                let flip = Mask::from(flip).wrapping_neg();
                return match less == greater {
                    true => handler!(|r, mask| {
                        let (a, b) = (r.row(a), r.row(b));
                        r.set(dsts[0], mask, mask_where(|lane| a[lane] == b[lane]) ^ flip)
                    }),
                    false => handler!(|r, mask| {
                        let (a, b) = (r.row(a), r.row(b));
                        r.set(dsts[0], mask, mask_where(|lane| a[lane] ^ bias < b[lane] ^ bias) ^ flip)
                    }),
                };
            }
            handler!(|r, mask| {
                let (a, b) = (r.row(a), r.row(b));
                let (less, equal) =
                    (mask_where(|lane| a[lane] ^ bias < b[lane] ^ bias), mask_where(|lane| a[lane] == b[lane]));
                let holds = verdict.relate(less, equal, !(less | equal));
                let holds = low_words.map_or(holds, |low| holds & !equal | r.test(low) & equal);
                verdict.set(r, mask, dsts, holds)
            })
        }
        MinMax { dst, took_a, a, b, third, min, ty, relu } => {
            let (dst, a, b, min) = (l.dst(dst), l.term(a), l.term(b), pred(min));
            let (c, sums) = match third {
                Some(Third::Rival(c)) => (l.plain(c), false),
                Some(Third::RivalOfSum(c)) => (l.plain(c), true),
                None => (l.plain(Src::ZERO), false),
            };
            let how = Extreme { bias: u32::from(ty.signed) << 31, sums, three: third.is_some(), relu };
            if ty.bits == 32 && took_a == [Pred::TRUE; 2] {
                return lanewise!(dst, [a, b, c, min] => how.choose(a, b, c, min).0);
            }
            let packed = ty.bits == 16;
            lanewise!((dst, (pred_out(took_a[0]), pred_out(took_a[1]))), [a, b, c, min] => {
                let top = if packed { 0xffff_0000 } else { !0 };
                let (high, low) = (how.choose(a & top, b & top, c & top, min), how.choose(a << 16, b << 16, c << 16, min));
                if packed { (high.0 | low.0 >> 16, (low.1, high.1)) } else { (high.0, (high.1, high.1)) }
            })
        }
        Absolute { dst, src } => {
            let src = l.plain(src);
            lanewise!(l.dst(dst), [src] => (src as i32).unsigned_abs())
        }
        CountOnes { dst, src } => {
            let src = l.term(src);
            lanewise!(l.dst(dst), [src] => src.count_ones())
        }
        FindLeadingOne { dst, src, signed, as_shift } => {
            let src = l.term(src);
            lanewise!(l.dst(dst), [src] => {
                let bits = if signed && src >> 31 == 1 { !src } else { src };
                if bits == 0 { !0 } else if as_shift { bits.leading_zeros() } else { 31 - bits.leading_zeros() }
            })
        }
        ReverseBits { dst, src } => {
            let src = l.plain(src);
            lanewise!(l.dst(dst), [src] => src.reverse_bits())
        }
        BitMask { dst, start, width, wrap } => {
            let (start, width, wrap) = (l.plain(start), l.plain(width), if wrap { 31 } else { !0 });
            lanewise!(l.dst(dst), [start, width] => (!(!0u32).unbounded_shl(width & wrap)).unbounded_shl(start & wrap))
        }
        Extend { dst, src, width, signed, wrap } => {
            let (src, width, wrap) = (l.plain(src), l.plain(width), if wrap { 31 } else { !0 });
            lanewise!(l.dst(dst), [src, width] => if width & wrap == 0 { 0 } else { field(src, 0, (width & wrap).min(32), signed) as u32 })
        }
        Permute { dst, low, selector, high, mode } => {
            let (low, selector, high, fixed) = (l.plain(low), l.plain(selector), l.plain(high), selectors(mode));
            lanewise!(l.dst(dst), [low, selector, high] => {
                let nibbles = fixed.map_or(selector, |choices| (choices >> (16 * (selector & 3))) as u32);
                (0..4).fold(0, |word, place| {
                    let nibble = nibbles >> (4 * place);
                    let byte = (if nibble & 4 == 0 { low } else { high }) >> (8 * (nibble & 3)) & 0xff;
                    word | (if nibble & 8 == 0 { byte } else { (byte >> 7) * 0xff }) << (8 * place)
                })
            })
        }
        Dot { dst, a, b, c, types: [of_a, of_b], first_byte } => {
            let (a, b, c, bits) = (l.plain(a), l.plain(b), l.plain(c), u32::from(of_a.bits).min(32));
            lanewise!(l.dst(dst), [a, b, c] => (0..32 / bits).fold(c, |sum, at| {
                sum.wrapping_add((field(a, at * bits, bits, of_a.signed) * field(b, 8 * (first_byte + at), 8, of_b.signed)) as u32)
            }))
        }
        Distance { dst, a, b, c, ty, sum } => {
            let (a, b, c, bits) = (l.plain(a), l.plain(b), l.plain(c), u32::from(ty.bits).min(32));
            lanewise!(l.dst(dst), [a, b, c] => (0..32 / bits).fold(if sum { c } else { 0 }, |all, at| {
                let apart = field(a, at * bits, bits, ty.signed).abs_diff(field(b, at * bits, bits, ty.signed)) as u32;
                all.wrapping_add(if sum { apart } else { apart << (at * bits) })
            }))
        }
        ClampPack { dst, high, low, rest, ty } => {
            let (high, low, rest) = (l.plain(high), l.plain(low), l.plain(rest));
            let (least, most, bits) = (ty.min() as i32, ty.max() as i32, u32::from(ty.bits));
            lanewise!(l.dst(dst), [high, low, rest] => {
                let clamped = |value: u32| (value as i32).max(least).min(most) as u32 & ((1 << bits) - 1);
                (rest << bits | clamped(high)) << bits | clamped(low)
            })
        }
        PackPredicates { dst, base, chosen, byte } => {
            let (dst, base) = (l.dst(dst), l.plain(base));
            handler!(|r, mask| {
                let mut word = *r.row(base);
                for index in Pred::each_of(chosen) {
                    let (bit, holds) = (1 << (8 * byte + index.index % Pred::FIRST_UNIFORM), r.test(pred(index)));
                    word = Row::from_fn(|lane| if has(holds, lane) { word[lane] | bit } else { word[lane] & !bit });
                }
                r.write(dst, mask, word)
            })
        }
        UnpackPredicates { src, chosen } => {
            let (word, byte) = (l.plain(src), if let Part::Byte(byte) = src.part { byte } else { 0 });
            handler!(|r, mask| for index in Pred::each_of(chosen) {
                r.set(pred_out(index), mask, bit_of_each(r, word, 8 * byte + index.index % Pred::FIRST_UNIFORM));
            })
        }
    }
}

/// Most wide products scale an index, which takes only shifts.
fn element_address(
    [low, high]: [Dst; 2],
    index: Slot,
    shift: u32,
    signed: bool,
    [base_low, base_high]: [Slot; 2],
) -> Handler {
    let kept = if signed { !0 } else { (1 << shift) - 1 };
    lanewise!((low, high), [index, base_low, base_high] => {
        let sum = (index << shift).wrapping_add(base_low);
        (sum, ((index as i32 >> (32 - shift)) as u32 & kept).wrapping_add(base_high).wrapping_add((sum < base_low).into()))
    })
}

fn add3(dst: Reg, carry_out: [Pred; 2], terms: [Src; 3], carry_in: [Pred; 2], l: &mut Layout) -> Handler {
    let (dst, [a, b, c], [x, y]) = (l.dst(dst), terms.map(|term| l.term(term)), carry_in.map(pred));
    match (carry_out, carry_in) {
        ([Pred::TRUE, Pred::TRUE], [Pred::FALSE, Pred::FALSE])
            if let [Some(a), Some(b), Some(c)] = [a, b, c].map(|term| term.plain()) =>
        {
            lanewise!(dst, [a, b, c] => a.wrapping_add(b).wrapping_add(c))
        }
        ([Pred::TRUE, Pred::TRUE], [Pred::FALSE, Pred::FALSE]) => {
            lanewise!(dst, [a, b, c] => a.wrapping_add(b).wrapping_add(c))
        }
        // Its high word.
        ([Pred::TRUE, Pred::TRUE], [_, Pred::FALSE]) => {
            lanewise!(dst, [a, b, c, x] => a.wrapping_add(b).wrapping_add(c).wrapping_add(x.into()))
        }
        ([Pred::TRUE, Pred::TRUE], _) => {
            lanewise!(dst, [a, b, c, x, y] => a.wrapping_add(b).wrapping_add(c).wrapping_add(u32::from(x) + u32::from(y)))
        }
        // The low word of a 64-bit sum.
        ([carry, Pred::TRUE], [Pred::FALSE, Pred::FALSE])
            if let ([Some(a), Some(b)], Src::ZERO) = ([a.plain(), b.plain()], terms[2]) =>
        {
            lanewise!((dst, pred_out(carry)), [a, b] => (a.wrapping_add(b), a.wrapping_add(b) < a))
        }
        _ => {
            let (ones, [a, b, c]) = (a.one + b.one + c.one, [a, b, c].map(Flipped));
            lanewise!((dst, (pred_out(carry_out[0]), pred_out(carry_out[1]))), [a, b, c, x, y] => {
                let (sum, carries) = add_with_carries([a, b, c, ones + u32::from(x) + u32::from(y)]);
                (sum, (carries >= 1, carries >= 2))
            })
        }
    }
}

#[inline(always)]
fn add_with_carries<const N: usize>(terms: [u32; N]) -> (u32, u32) {
    let (mut sum, mut carries) = (0u32, 0);
    for term in terms {
        sum = sum.wrapping_add(term);
        carries += u32::from(sum < term);
    }
    (sum, carries)
}

#[inline(always)]
fn product(a: u32, b: u32, signed: bool) -> u64 {
    if signed { (i64::from(a as i32) * i64::from(b as i32)) as u64 } else { u64::from(a) * u64::from(b) }
}

#[inline(always)]
pub(super) fn field(word: u32, start: u32, bits: u32, signed: bool) -> i64 {
    let top = join(0, word.wrapping_shr(start) << (32 - bits));
    if signed { top as i64 >> (64 - bits) } else { (top >> (64 - bits)) as i64 }
}

#[inline(always)]
fn bit_of_each(registers: &Registers, slot: Slot, bit: u8) -> Mask {
    let row = registers.row(slot);
    mask_where(|lane| row[lane] >> bit & 1 == 1)
}

/// A three-input truth table, one full word per entry.
#[derive(Clone, Copy)]
struct Table([u32; 8]);

impl Table {
    fn new(bits: u8) -> Table {
        Table(std::array::from_fn(|entry| u32::from(bits >> entry & 1).wrapping_neg()))
    }

    #[inline(always)]
    fn apply(&self, a: u32, b: u32, c: u32) -> u32 {
        let pick = |by: u32, unset: u32, set: u32| by & set | !by & unset;
        let t = &self.0;
        pick(a, pick(b, pick(c, t[0], t[1]), pick(c, t[2], t[3])), pick(b, pick(c, t[4], t[5]), pick(c, t[6], t[7])))
    }
}

#[derive(Clone, Copy)]
struct Extreme {
    bias: u32,
    sums: bool,
    three: bool,
    relu: bool,
}

impl Extreme {
    /// The result, and whether `a` won.
    #[inline(always)]
    fn choose(&self, a: u32, b: u32, c: u32, min: bool) -> (u32, bool) {
        let order = if min { self.bias } else { !self.bias };
        let better = |x: u32, y: u32| (x ^ order).min(y ^ order) ^ order;
        let first = if self.sums { a.wrapping_add(b) } else { better(a, b) };
        let best = if self.three { better(first, c) } else { first };
        (if self.relu { (best as i32).max(0) as u32 } else { best }, first == a)
    }
}

/// The byte selectors that a fixed mode stands for, 16 bits for each value of its two selector bits.
fn selectors(mode: PermuteMode) -> Option<u64> {
    Some(match mode {
        PermuteMode::Index => return None,
        PermuteMode::Forward4 => 0x6543_5432_4321_3210,
        PermuteMode::Backward4 => 0x0123_7012_6701_5670,
        PermuteMode::Replicate8 => 0x3333_2222_1111_0000,
        PermuteMode::ClampLeft => 0x3333_3222_3211_3210,
        PermuteMode::ClampRight => 0x3210_2210_1110_0000,
        PermuteMode::Replicate16 => 0x3232_1010_3232_1010,
    })
}
