//! The lanes of a warp read different addresses of constant memory.
//!
//! Constant memory serves one address at a time, to all the lanes that want it. It is fast when a warp
//! agrees, and up to 32 times slower when it does not. An array among a kernel's parameters is there too.
//!
//! ```cuda
//! __constant__ float table[256];
//! y = table[key[i]];  // a request for each different key
//! ```
//!
//! Copy the table into shared memory at the start of the block, or keep it in global memory and read it
//! through a `const __restrict__` pointer.

use crate::case::{Case, Traffic, finding};
use warpsight_report::{Finding, Space};

pub(crate) fn check(case: &Case, _: &[Finding]) -> Vec<Finding> {
    // The compiler's own tables, for switches and math functions, have no name and can't be moved.
    let is_users = |access: &warpsight_report::Access| access.patterns.first().is_some_and(|it| it.variable.is_some());
    let lines = Traffic::by_line(case.accesses(Space::Constant).filter(|(place, access)| {
        access.actual > access.ideal
            && (is_users(access)
                || place.expressions().any(|it| it.kind == warpsight_source::ExprKind::Index && it.array().is_none()))
    }));
    let explain = |line: &Traffic| {
        let name = line.worst.patterns.first().and_then(|it| it.variable.as_deref());
        let what = name.map_or("constant memory".into(), |name| format!("`{name}`"));
        let location =
            line.location(|it| name.is_none() || it.array() == name, "the subscript differs within a warp".into());
        Finding {
            notes: vec!["constant memory serves one address at a time".into()],
            help: Some(format!("copy {what} into shared memory, or keep it in global memory")),
            ..finding(
                format!("each read of {what} is served in {} parts where 1 would do", line.each()[0]),
                Traffic::with_callers([line].into_iter(), |_| location.clone()),
                case.gain_from_ideal(Space::Constant, std::slice::from_ref(line)),
            )
        }
    };
    lines.iter().map(explain).collect()
}
