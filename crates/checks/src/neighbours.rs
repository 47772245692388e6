//! An index that runs from one shared array into the next. The address is valid, so only the source can tell.

use crate::scene::access_noun;
use crate::{Findings, Scene};
use warpsight_engine::Access;
use warpsight_report::kind;
use warpsight_report::words::counted;
use warpsight_sass::SharedVariable;
use warpsight_source::{ExprKind, Source, Sources, StatementKind, Storage};

/// The lowest and highest shared address at which each site has started an access.
#[derive(Clone, Default)]
pub struct Extents(Vec<(u32, u32)>);

impl Extents {
    #[inline(always)]
    pub fn note(&mut self, access: &Access) {
        let lowest = access.origin as u32;
        self.widen(access.at.site, (lowest, lowest + access.pattern.span - u32::from(access.op.bytes)));
    }

    #[inline(always)]
    fn widen(&mut self, site: usize, (lowest, highest): (u32, u32)) {
        if self.0.len() <= site {
            self.0.resize(site + 1, (u32::MAX, 0));
        }
        self.0[site] = (self.0[site].0.min(lowest), self.0[site].1.max(highest));
    }

    pub fn merge(&mut self, other: Extents) {
        other.0.into_iter().enumerate().for_each(|(site, extent)| self.widen(site, extent));
    }
}

pub fn report(scene: &Scene, extents: &Extents, sources: &mut Sources, findings: &mut Findings) {
    let program = scene.launch.program;
    for (site, &(lowest, highest)) in extents.0.iter().enumerate().filter(|(_, (lowest, highest))| lowest < highest) {
        // A narrow atomic takes its whole word, which may start before the array does.
        let leeway = if program.code.may_be_narrower(site) { 3 } else { 0 };
        let holds = |variable: &SharedVariable, address: u32| {
            address + leeway >= variable.start && variable.bytes.is_none_or(|bytes| address < variable.start + bytes)
        };
        if program.shared_variables.iter().any(|it| holds(it, lowest) && holds(it, highest)) {
            continue;
        }
        let Some(named) = scene.site(site).line().and_then(|at| shared_arrays_near(sources.get(&at.file)?, at.line))
        else {
            continue;
        };
        let is_named = |it: &&SharedVariable| named.iter().any(|name| name.eq_ignore_ascii_case(&it.name));
        let named_at = |address| program.shared_variables.iter().filter(is_named).find(|it| holds(it, address));
        let (array, stray, place) = match (named_at(lowest), named_at(highest)) {
            (Some(array), None) => (
                array,
                highest,
                format!(
                    "{} past",
                    counted((highest + 1 - array.start - array.bytes.unwrap_or(0)).next_multiple_of(4).into(), "byte")
                ),
            ),
            (None, Some(array)) => {
                (array, lowest, format!("{} before", counted((array.start - lowest).into(), "byte")))
            }
            _ => continue,
        };
        let victim =
            program.shared_variables.iter().find(|it| holds(it, stray)).map(|it| format!(", into `{}`", it.name));
        let message = format!(
            "a {} up to {place} the shared array `{}`{}",
            access_noun(scene.site(site), warpsight_sass::isa::Space::Shared),
            array.name,
            victim.unwrap_or_default()
        );
        findings.add(warpsight_report::Finding {
            locations: scene.locations(site, ""),
            ..scene.finding(kind::OUT_OF_BOUNDS, message)
        });
    }
}

/// The shared arrays that an instruction of this line may stand for, or `None` if it may go through a pointer.
/// The compiler merges the two sides of a branch, so theirs count too.
fn shared_arrays_near(source: &Source, line: u32) -> Option<Vec<String>> {
    let statement = source.statements_on(line).last()?;
    let has_two_sides = |it: &&warpsight_source::Statement| {
        it.kind == StatementKind::Branch && source.within(it).filter(|side| side.parent == Some(it.index)).count() > 1
    };
    let outer = source.ancestors(statement).filter(has_two_sides).last().unwrap_or(statement);
    let mut names = Vec::new();
    for expr in source.statements_on(line).chain(source.within(outer)).flat_map(|it| it.all_expressions()) {
        let variable = expr.name().or(expr.array()).and_then(|name| source.variable(name, expr.span.start));
        match variable {
            Some((_, variable)) if variable.storage == Storage::Shared && !variable.is_pointer => {
                names.push(variable.name.clone())
            }
            Some((_, variable)) if variable.is_pointer && variable.storage != Storage::Parameter => return None,
            None if expr.kind == ExprKind::Index => return None,
            _ => {}
        }
    }
    Some(names)
}
