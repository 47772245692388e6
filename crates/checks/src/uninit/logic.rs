//! Conditions that a defined part settles. The compiler evaluates both sides of `i < n && a[i] < x`.

use warpsight_engine::WarpView;
use warpsight_lanes::{Mask, mask_where};
use warpsight_sass::isa::{Bit, FloatOp, IntegerOp, Logic, Op, Pred, Src, Test};

/// The lanes in which the instruction's predicate is the same whatever its undefined inputs are.
pub fn settled_lanes(
    op: &Op,
    view: WarpView,
    undefined_src: impl Fn(Src) -> Mask,
    undefined_pred: impl Fn(Pred) -> Mask,
) -> Mask {
    let by_other_predicate =
        |test: Test| settled_by(test.logic, view.predicate(test.with)) & !undefined_pred(test.with);
    match *op {
        Op::Integer(IntegerOp::Compare { dsts: [_, Pred::TRUE], a, b, test, signed, low_words: None }) => {
            let by_comparison = compare(view, [a, b], test, signed).map_or(0, |holds| settled_by(test.logic, holds));
            by_other_predicate(test) | by_comparison & !undefined_src(a) & !undefined_src(b)
        }
        Op::Integer(IntegerOp::Compare { test, .. }) | Op::Float(FloatOp::Compare { test, .. }) => {
            by_other_predicate(test)
        }
        Op::Integer(IntegerOp::PredicateLogic3 {
            dsts: [_, Pred::TRUE],
            inputs: [Bit::Pred(a), Bit::Pred(b), Bit::Pred(c)],
            tables: [table, _],
        }) => {
            let entry =
                |masks: [Mask; 3], lane: usize| masks.iter().fold(0, |bits, mask| 2 * bits + (mask >> lane & 1));
            let (values, undefined) = ([a, b, c].map(|pred| view.predicate(pred)), [a, b, c].map(undefined_pred));
            mask_where(|lane| {
                let (own, free) = (entry(values, lane), entry(undefined, lane));
                (0..8).all(|flips| table >> (own ^ flips & free) & 1 == table >> own & 1)
            })
        }
        _ => 0,
    }
}

/// The lanes in which one side, which `holds` in some, is enough.
fn settled_by(logic: Logic, holds: Mask) -> Mask {
    match logic {
        Logic::And => !holds,
        Logic::Or => holds,
        Logic::Xor => 0,
    }
}

fn compare(view: WarpView, [a, b]: [Src; 2], test: Test, signed: bool) -> Option<Mask> {
    let (a, b) = (view.value(a.value)?, view.value(b.value)?);
    let bias = u32::from(signed) << 31;
    Some(mask_where(|lane| match (a[lane] ^ bias).cmp(&(b[lane] ^ bias)) {
        std::cmp::Ordering::Less => test.relation.less,
        std::cmp::Ordering::Equal => test.relation.equal,
        std::cmp::Ordering::Greater => test.relation.greater,
    }))
}
