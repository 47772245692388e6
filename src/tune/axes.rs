//! What is varied, and the combinations of its values.

use crate::{LoneKernel, parse_sizes};
use anyhow::{Context, Error, Result, bail, ensure};
use std::collections::BTreeSet;
use std::str::FromStr;
use warpsight_report::tuning::Setting;
use warpsight_report::words::number;

/// These set a lone kernel's launch. Any other name is the source's.
const BLOCK: &str = "block";
const GRID: &str = "grid";
const SHARED_BYTES: &str = "shared-bytes";

/// One thing to vary, parsed from text such as `TILE=8,16,32`. In `BM:BN=64:32,128:64`, two names change together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axis {
    /// Each has a setting for every name.
    steps: Vec<Vec<Setting>>,
}

pub fn is_of_launch(name: &str) -> bool {
    [BLOCK, GRID, SHARED_BYTES].contains(&name)
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Axis> {
        let (names, steps) = text.split_once('=').context("it must be a name and its values, such as TILE=8,16,32")?;
        let names: Vec<_> = names.split(':').map(str::trim).collect();
        if let Some(name) = names.iter().find(|name| !is_identifier(name) && !is_of_launch(name)) {
            bail!("`{name}` can't be the name of a macro");
        }
        let mut axis = Axis { steps: Vec::new() };
        for step in steps.split(',') {
            // A lone value may be a name with `::`.
            let values: Vec<_> = if names.len() == 1 { vec![step] } else { step.split(':').collect() };
            ensure!(values.len() == names.len(), "`{step}` must have {} values with `:` between them", names.len());
            ensure!(values.iter().all(|value| !value.trim().is_empty()), "a value is empty");
            // nvcc passes its flags through a shell.
            ensure!(
                !step.contains(['"', '`', '$', '\\', '\n', '\r']),
                "`{step}` has a character that nvcc would change"
            );
            let setting = |(name, value): (&&str, &str)| Setting { name: name.to_string(), value: value.trim().into() };
            let settings: Vec<_> = names.iter().zip(values).map(setting).collect();
            ensure!(!axis.steps.contains(&settings), "`{step}` is given twice");
            axis.steps.push(settings);
        }
        Ok(axis)
    }
}

/// The first has each axis's first value, and the last axis changes fastest.
pub fn combinations(axes: &[Axis], most: usize) -> Result<Vec<Vec<Setting>>> {
    ensure!(!axes.is_empty(), "there is nothing to vary");
    let mut names = BTreeSet::new();
    for Setting { name, .. } in axes.iter().flat_map(|axis| &axis.steps[0]) {
        ensure!(names.insert(name), "`{name}` is varied twice");
    }
    let count = axes.iter().fold(1_u64, |count, axis| count.saturating_mul(axis.steps.len() as u64));
    ensure!(
        count <= most as u64,
        "there are {} combinations, each with a build and a run, and the limit is {most}: vary less, or raise \
         --max-variants",
        number(count)
    );
    let mut combinations = vec![Vec::new()];
    for axis in axes {
        let extended = |earlier: Vec<Setting>| axis.steps.iter().map(move |step| [&earlier[..], step].concat());
        combinations = combinations.into_iter().flat_map(extended).collect();
    }
    Ok(combinations)
}

/// Unless the grid is set too, it follows the block, so that there are as many threads along each axis as were given.
pub fn launched_with(given: &LoneKernel, settings: &[Setting]) -> Result<LoneKernel> {
    let value_of = |name: &str| settings.iter().find(|setting| setting.name == name).map(|setting| &setting.value);
    let mut shape = given.shape;
    if let Some(block) = value_of(BLOCK) {
        shape.block = parse_sizes(block).with_context(|| format!("`{block}` is no block, such as 256 or 16x16"))?;
        for axis in 0..3 {
            let threads = u64::from(given.shape.grid[axis]) * u64::from(given.shape.block[axis]);
            let blocks = threads.div_ceil(shape.block[axis].into());
            shape.grid[axis] =
                blocks.try_into().with_context(|| format!("a block of {block} needs too large a grid"))?;
        }
    }
    if let Some(grid) = value_of(GRID) {
        shape.grid = parse_sizes(grid).with_context(|| format!("`{grid}` is no grid, such as 132 or 64x64"))?;
    }
    if let Some(bytes) = value_of(SHARED_BYTES) {
        shape.shared_bytes = bytes.parse().with_context(|| format!("`{bytes}` is no number of bytes"))?;
    }
    Ok(LoneKernel { name: given.name.clone(), shape })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Shape;
    use warpsight_report::tuning::Variant;

    fn combined(axes: &[&str]) -> Result<Vec<Vec<Setting>>> {
        combinations(&axes.iter().map(|axis| axis.parse()).collect::<Result<Vec<_>>>()?, 4)
    }

    #[test]
    fn axes_multiply_and_joined_names_do_not() {
        let labels = combined(&["T=a::b, 16", "M:N=1:2,3:4"]).unwrap().into_iter();
        let labels = labels.map(|settings| Variant { settings, ..Variant::default() }.label());
        assert_eq!(Vec::from_iter(labels), ["T=a::b M=1 N=2", "T=a::b M=3 N=4", "T=16 M=1 N=2", "T=16 M=3 N=4"]);
    }

    #[test]
    fn mistakes_are_named() {
        for (axes, cause) in [
            (&["TILE"][..], "a name and its values"),
            (&["=1"], "can't be the name"),
            (&["2D=1"], "can't be the name"),
            (&["T=1,"], "empty"),
            (&["T=1,1"], "given twice"),
            (&["T=$(x)"], "nvcc would change"),
            (&["M:N=1"], "must have 2 values"),
            (&["T=1", "T=2"], "varied twice"),
            (&["A=1,2", "B=1,2,3"], "6 combinations"),
        ] {
            assert!(combined(axes).unwrap_err().to_string().contains(cause), "{axes:?}");
        }
    }

    #[test]
    fn the_grid_follows_the_block_unless_it_is_set() {
        let shape = Shape { grid: [10, 4, 1], block: [32, 8, 1], shared_bytes: 0 };
        let given = LoneKernel { name: "k".into(), shape };
        let grid = |axis| launched_with(&given, &combined(&[axis]).unwrap()[0]).unwrap().shape.grid;
        assert_eq!(["block=128x2", "block:grid=64:7", "T=1"].map(grid), [[3, 16, 1], [7, 1, 1], [10, 4, 1]]);
    }
}
