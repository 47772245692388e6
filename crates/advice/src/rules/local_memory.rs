//! A thread's own variables live in memory, and not in registers.
//!
//! Registers can't be indexed, so an array that is subscripted with a value known only at run time goes to
//! local memory, which is as slow as global memory. So do values that the compiler spills when it runs out
//! of registers, and the frames of calls that it can't inline.
//!
//! ```cuda
//! float counts[16];
//! counts[bin] += 1;  // `bin` is not a constant
//! ```
//!
//! Make every subscript a constant, by unrolling loops of fixed length, or keep the array in shared memory
//! with the thread as its last subscript. For spills, loosen `__launch_bounds__` or `-maxrregcount`.

use crate::case::{Case, Place, Traffic, finding};
use crate::gain::Part;
use crate::repairs::rewrites::math_function;
use warpsight_report::words::counted;
use warpsight_report::{Finding, Space};
use warpsight_source::{Expr, Storage, Variable};

const MOST_LINES: usize = 5;

pub(crate) fn check(case: &Case, _: &[Finding]) -> Vec<Finding> {
    // printf's arguments and the slow path of `sin` use the stack too, which is not the user's doing.
    let is_librarys = |place: Place| {
        place.expressions().filter_map(Expr::call).any(|(name, _)| name == "printf" || math_function(name).is_some())
    };
    let mut lines = Traffic::by_line(
        case.accesses(Space::Local).filter(|&(place, _)| indexed(place).is_some() || !is_librarys(place)),
    );
    lines.sort_by_key(|line| std::cmp::Reverse((indexed(line.place).is_some(), line.actual)));
    let Some(worst) = lines.first() else { return Vec::new() };
    let gain = case.gain(
        Part::memory(Space::Local),
        lines.iter().map(|line| {
            (line.place, line.actual as f64 / (line.actual as f64 + case.metric(line.place, Space::Global.metrics().0)))
        }),
    );
    let sectors = counted(lines.iter().map(|line| line.actual).sum(), "sector");
    let found = match indexed(worst.place) {
        Some((_, array)) => {
            let subscripts = lines.iter().filter_map(|line| Some(line.place.location_of(&indexed(line.place)?.0.span, "known only at run time")));
            let locations = subscripts.take(MOST_LINES).chain([worst.place.location_of(&array.span, "so this is in local memory")]);
            Finding {
                help: Some("make every subscript a constant, by unrolling loops of fixed length, or keep the array in shared memory with one column a thread".into()),
                ..finding(format!("`{}` is in local memory, because registers can't be indexed", array.name), locations.collect(), gain)
            }
        }
        None => Finding {
            help: Some("allow more registers (__launch_bounds__, -maxrregcount), keep fewer values alive at once, or avoid recursion and pointers to local variables".into()),
            ..finding(
                format!("values are spilled to local memory: the kernel has {} registers a thread", case.needs().registers_per_thread),
                lines.iter().take(MOST_LINES).map(|line| line.place.location(counted(line.actual, "sector"))).collect(),
                gain,
            )
        },
    };
    vec![Finding { notes: vec![format!("{sectors} of local memory move")], ..found }]
}

/// A subscript on this line that is not a constant, and the thread's own array that it is applied to.
fn indexed(place: Place<'_>) -> Option<(&Expr, &Variable)> {
    place.expressions().find_map(|element| {
        let (_, array) = place.source.variable(element.array()?, element.span.start)?;
        let is_own = array.storage == Storage::Other
            && !array.extents.is_empty()
            && place.source.function_at(array.span.start).is_some();
        Some((element.operands[1..].iter().find(|it| is_own && place.source.constant(it).is_none())?, array))
    })
}
