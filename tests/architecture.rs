//! Holds the crates to the table in `docs/architecture.md`.

use crate::common::{ROOT, command, finish};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const PAGE: &str = include_str!("../docs/architecture.md");

struct Row {
    names: Vec<String>,
    uses: BTreeSet<String>,
    must_not_know: BTreeSet<String>,
}

/// What a cell has between backticks.
fn quoted(cell: &str) -> impl Iterator<Item = String> {
    cell.split('`').skip(1).step_by(2).map(String::from)
}

fn table() -> Vec<Row> {
    let lines = PAGE.lines().skip_while(|line| !line.starts_with("| Crate |")).skip(2);
    let row = |line: &str| {
        let cells: Vec<_> = line.split('|').collect();
        Row {
            names: quoted(cells[1]).collect(),
            uses: quoted(cells[3]).collect(),
            must_not_know: quoted(cells[4]).collect(),
        }
    };
    lines.take_while(|line| line.starts_with('|')).map(row).collect()
}

/// Our own crates that each one depends on, outside its tests.
fn graph() -> BTreeMap<String, BTreeSet<String>> {
    let metadata = finish(command(env!("CARGO")).args(["metadata", "--no-deps", "--offline", "--format-version=1"]));
    let metadata: serde_json::Value = serde_json::from_str(&metadata.stdout).expect(&metadata.stderr);
    let name = |package: &serde_json::Value| package["name"].as_str().unwrap().replace("warpsight-", "");
    let entry = |package: &serde_json::Value| {
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        let ours = dependencies.filter(|dependency| dependency["path"].is_string() && dependency["kind"] != "dev");
        (name(package), ours.map(name).collect())
    };
    metadata["packages"].as_array().unwrap().iter().map(entry).collect()
}

#[test]
fn each_crate_uses_exactly_what_its_row_says_and_only_rows_below() {
    let (table, graph) = (table(), graph());
    let listed: BTreeSet<_> = table.iter().flat_map(|row| &row.names).collect();
    assert_eq!(listed, graph.keys().collect());
    // The first row may use any crate.
    for (index, row) in table.iter().enumerate().skip(1) {
        let below: BTreeSet<_> = table[index + 1..].iter().flat_map(|row| row.names.clone()).collect();
        assert!(row.uses.is_subset(&below), "{:?} uses a crate that is not below it", row.names);
        row.names.iter().for_each(|name| assert_eq!(graph[name], row.uses, "what `{name}` uses"));
    }
}

#[test]
fn no_crate_reaches_what_it_must_not_know_even_through_others() {
    let graph = graph();
    for row in table() {
        let mut pending: Vec<_> = row.names.iter().flat_map(|name| &graph[name]).collect();
        while let Some(reached) = pending.pop() {
            assert!(!row.must_not_know.contains(reached), "{:?} reaches `{reached}`", row.names);
            pending.extend(&graph[reached]);
        }
        assert!(row.must_not_know.iter().all(|name| graph.contains_key(name)), "{:?}", row.must_not_know);
    }
}

#[test]
fn the_library_neither_parses_arguments_nor_handles_signals_nor_renders() {
    let mut pending = vec![Path::new(ROOT).join("src")];
    while let Some(path) = pending.pop() {
        if path.is_file() {
            let text = std::fs::read_to_string(&path).unwrap();
            for word in ["clap::", "signal_hook", "warpsight_render", "process::exit", "eprintln!"] {
                assert!(!text.contains(word), "{} has `{word}`", path.display());
            }
        } else if !path.ends_with("src/bin") {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        }
    }
}
