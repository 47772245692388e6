//! Promises the compiler that a kernel's pointers do not overlap.

use super::definition::Definition;
use super::edits::{fix, never_overlaps};
use super::reach::{BARRIER, Reach};
use crate::case::Case;
use warpsight_report::{Fix, Safety};
use warpsight_source::Variable;

/// Only for the parameters that had an allocation to themselves in every launch.
pub fn restrict(case: &Case) -> Option<Fix> {
    let kernel = Definition::of(case)?;
    let source = kernel.source();
    let reach = Reach::of(case, source, &(kernel.function.heading.end..kernel.span().end));
    // The compiler may then keep a value in a register across a fence or a barrier, while another thread changes it.
    if source.mentions(&kernel.function.heading, "volatile")
        || reach.has_any(|word| word == "volatile" || word.starts_with("__threadfence") || word == "this_grid")
    {
        return None;
    }
    let has_barrier = reach.has_any(|word| word.starts_with(BARRIER) || ["sync", "__syncwarp"].contains(&word));

    let pointers: Vec<_> = kernel.statement.declares.iter().filter(|parameter| parameter.is_pointer).collect();
    let can_promise = |parameter: &Variable| {
        !parameter.is_restricted
            && kernel.is_alone(case, parameter)
            && (!has_barrier || is_only_read(kernel, parameter))
    };
    let chosen: Vec<_> = pointers.iter().copied().filter(|parameter| can_promise(parameter)).collect();
    let edit = |parameter: &&Variable| {
        let follows_type = source.text[..parameter.span.start].ends_with('*')
            && !source.text[..parameter.span.start - 1].ends_with(char::is_whitespace);
        kernel.place.insert(parameter.span.start, if follows_type { " __restrict__ " } else { "__restrict__ " })
    };
    let fix = fix(Safety::Safe, chosen.iter().map(edit).collect()).filter(|_| pointers.len() > 1)?;
    Some(Fix { assumes: Some(never_overlaps(&chosen)), ..fix })
}

fn is_only_read(kernel: Definition, parameter: &Variable) -> bool {
    let Some(uses) = kernel.source().uses(kernel.statement, parameter) else { return parameter.is_constant };
    parameter.is_constant
        || uses.iter().all(|pointer| {
            let element = pointer.with_selectors();
            let is_passed_on = element.parent().is_some_and(|(outer, _)| {
                matches!(outer.expr.kind, warpsight_source::ExprKind::AddressOf | warpsight_source::ExprKind::Call(_))
            });
            element.expr.span != pointer.expr.span && !element.is_assigned() && !is_passed_on
        })
}

#[cfg(test)]
mod tests {
    use super::super::fixture::Fixture;
    use super::*;

    const KERNEL: &str = "__global__ void k(int, float *c, const float* a, float *b) { c[0] += a[0] * b[0]; BODY }";

    fn heading(body: &str, aliased: &[u32]) -> Option<String> {
        let mut fixture = Fixture::new("k", &KERNEL.replace("BODY", body));
        fixture.kernel().aliased_parameters = aliased.iter().copied().collect();
        Some(fixture.repaired(restrict)?.split(['(', ')']).nth(1)?.to_owned())
    }

    #[test]
    fn only_pointers_that_were_alone_get_the_promise() {
        let all = "int, float *__restrict__ c, const float* __restrict__ a, float *__restrict__ b";
        assert_eq!(heading("", &[]).unwrap(), all);
        assert_eq!(heading("", &[1, 3]).unwrap(), "int, float *c, const float* __restrict__ a, float *b");
        assert_eq!(heading("", &[1, 2, 3]), None);
    }

    #[test]
    fn what_threads_may_pass_to_each_other_gets_none() {
        let readers = "int, float *c, const float* __restrict__ a, float *__restrict__ b";
        assert_eq!(heading("__syncthreads();", &[]).unwrap(), readers);
        assert_eq!(heading("__threadfence();", &[]), None);
    }
}
