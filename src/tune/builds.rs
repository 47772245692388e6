//! Builds each combination.

use super::axes;
use super::definitions::{Code, Definition, without_definition};
use crate::LoneKernel;
use crate::draft::Draft;
use crate::session::{Executable, Session};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use warpsight_report::Edit;
use warpsight_report::tuning::Setting;
use warpsight_report::words::{list, place};
use warpsight_toolchain::Job as Build;

/// Each compiler can take a gigabyte.
const MOST_BUILDS_AT_ONCE: usize = 8;

/// What makes one combination.
pub struct Recipe {
    pub settings: Vec<Setting>,
    pub draft: Draft,
    pub build: Build,
    pub lone_kernel: Option<LoneKernel>,
}

/// Returns them with a note on each name that is set by editing a copy. The copies go under `folder`.
pub fn recipes(
    session: &Session,
    combinations: Vec<Vec<Setting>>,
    folder: &Path,
) -> Result<(Vec<Recipe>, Vec<String>)> {
    let job = session.job;
    let original = Draft::new(folder, &session.build)?;
    let texts = original.texts();
    let definitions = definitions(session, &combinations[0], &Code::new(&texts))?;

    let mut recipes = Vec::new();
    for (index, settings) in combinations.into_iter().enumerate() {
        let mut build = session.build.clone();
        let mut edits = Vec::new();
        for Setting { name, value } in &settings {
            let Some(in_source) = definitions.get(name) else { continue };
            build.flags = without_definition(&build.flags, name);
            if in_source.is_empty() {
                build.flags.push(format!("-D{name}={value}").into());
            }
            for Definition { at, value: old } in in_source {
                edits.push(Edit { file: at.file.clone(), start: old.start, end: old.end, text: value.clone() });
            }
        }
        let draft = original.in_subfolder(&index.to_string()).with(&edits, &texts);
        let draft = draft.context("the definitions can't be edited")?;
        let lone_kernel = job.lone_kernel.as_ref().map(|given| axes::launched_with(given, &settings)).transpose()?;
        recipes.push(Recipe { settings, build: draft.build(&build)?, draft, lone_kernel });
    }

    let note = |(name, in_source): (&String, &Vec<Definition>)| {
        let places = list(in_source.iter().map(|Definition { at, .. }| place(&at.file, at.line)));
        (!in_source.is_empty()).then(|| format!("{name} is set at {places}, so that was edited in a copy"))
    };
    Ok((recipes, definitions.iter().filter_map(note).collect()))
}

/// For each name that is the source's.
fn definitions(session: &Session, settings: &[Setting], code: &Code) -> Result<BTreeMap<String, Vec<Definition>>> {
    let mut definitions = BTreeMap::new();
    for Setting { name, .. } in settings {
        if axes::is_of_launch(name) {
            let advice = "a program chooses its own, so vary the macro that sets it";
            ensure!(session.job.lone_kernel.is_some(), "`{name}` can be varied only with --kernel: {advice}");
            continue;
        }
        ensure!(session.has_sources(), "varying `{name}` needs the sources of the program, so that it can build them");
        let other_flags = without_definition(&session.build.flags, name);
        let is_in_flags = other_flags.iter().any(|flag| flag.to_string_lossy().ends_with(&format!("={name}")));
        ensure!(code.mentions(name) || is_in_flags, "no source or header uses `{name}`, so it would change nothing");
        definitions.insert(name.clone(), code.definitions(name));
    }
    Ok(definitions)
}

pub fn build_all(session: &Session, recipes: &[Recipe]) -> Vec<Result<Executable>> {
    let built: Vec<_> = recipes.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        for (recipe, slot) in std::iter::from_fn(|| recipes.iter().zip(&built).nth(next.fetch_add(1, Relaxed))) {
            slot.get_or_init(|| session.executable_with(&recipe.build, recipe.lone_kernel.as_ref()));
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..session.job.thread_count().min(MOST_BUILDS_AT_ONCE) {
            scope.spawn(work);
        }
    });
    built.into_iter().map(|slot| slot.into_inner().expect("each has been built")).collect()
}
