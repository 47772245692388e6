//! Modules that are compiled apart from their users.
//!
//! gfortran's module file knows nothing of CUDA, so ours also holds a description: the module's statements, after
//! preprocessing. A user of the module reads its device data and device procedures from that.

use crate::reader::Line;
use crate::symbols::{Program, ScopeId};
use crate::syntax::{Kind, Statement};
use crate::{Error, Extent, Options, parse};
use std::collections::BTreeSet;
use std::rc::Rc;

const DEEPEST_USE: usize = 200;
/// NVIDIA's modules that we lack, by how their names start.
const MISSING_LIBRARIES: [&str; 8] =
    ["cusparse", "cusolver", "cutensor", "cublasxt", "cufftxt", "nccl", "nvshmem", "wmma"];

/// What is known of a module that no given file defines.
#[derive(Clone, Debug)]
pub enum Module {
    /// We compiled it, and this is its description.
    Described(String),
    /// gfortran compiled it, so it has no device data.
    Foreign,
    /// A library's, which is not installed. The `use` is dropped, so only a program that needs it fails.
    Omitted,
    Missing,
}

pub type FindModule<'a> = &'a dyn Fn(&str) -> Module;

/// Statements, with the options that they are compiled under.
pub type Part = (Vec<Statement>, Options);

#[derive(Default)]
pub struct Imports {
    /// Each after the modules that it uses.
    pub parts: Vec<Part>,
    pub omitted: BTreeSet<String>,
    seen: BTreeSet<String>,
}

/// The module that a statement needs.
pub fn needed(statement: &Statement) -> Option<&String> {
    match &statement.kind {
        Kind::Use(used) => Some(&used.module),
        Kind::Header(header) if header.keyword == "submodule" => header.dummies.first(),
        _ => None,
    }
}

pub fn defined(statement: &Statement) -> Option<&String> {
    match &statement.kind {
        Kind::Header(header) if header.keyword == "module" => Some(&header.name),
        _ => None,
    }
}

impl Imports {
    pub fn of(own: &[Statement], built_in: &[Statement], extent: Extent, find: FindModule) -> Result<Imports, Error> {
        let mut imports = Imports::default();
        // A program may have its own module with the name of a library's.
        let built_in: Vec<_> = built_in.iter().filter_map(defined).collect();
        let find: FindModule = &|name| match find(name) {
            own @ Module::Described(_) => own,
            _ if built_in.iter().any(|known| *known == name) => Module::Foreign,
            other => other,
        };
        for statement in own {
            imports.seen.extend(defined(statement).cloned());
            let Some(name) = needed(statement).filter(|name| !imports.seen.contains(*name)) else { continue };
            match find(name) {
                Module::Missing => return Err(statement.line.error(why_missing(name, extent))),
                Module::Described(_) if extent == Extent::Program => {
                    let message = format!(
                        "the module `{name}` was compiled apart: name its source too, or link with `nvfortran` \
                         under `warpsight env` and run the executable"
                    );
                    return Err(statement.line.error(message));
                }
                found => imports.add(name, found, find, 0).map_err(|message| statement.line.error(message))?,
            }
        }
        Ok(imports)
    }

    fn add(&mut self, name: &str, module: Module, find: FindModule, depth: usize) -> Result<(), String> {
        if depth == DEEPEST_USE {
            return Err(format!("modules may use each other at most {DEEPEST_USE} deep"));
        }
        self.seen.insert(name.into());
        match module {
            Module::Described(text) => {
                let damaged = || format!("the file of the module `{name}` is damaged: compile its source again");
                let part = read(&text).ok_or_else(damaged)?;
                for inner in part.0.iter().filter_map(needed) {
                    if !self.seen.contains(inner) {
                        self.add(inner, find(inner), find, depth + 1)?;
                    }
                }
                self.parts.push(part);
            }
            Module::Omitted => drop(self.omitted.insert(name.into())),
            Module::Foreign | Module::Missing => {}
        }
        Ok(())
    }
}

fn why_missing(name: &str, extent: Extent) -> String {
    if MISSING_LIBRARIES.iter().any(|library| name.starts_with(library)) {
        return format!("warpsight does not support the library module `{name}`");
    }
    match extent {
        Extent::Program => format!("no file defines the module `{name}` before this: name its file too, or give -I"),
        Extent::Unit => format!("can't find `{name}.mod`: compile that module first, or name its folder with -I"),
    }
}

/// A line of options, then a statement a line: its line number, label, file and text. An empty file is the last one.
pub fn describe(program: &Program, module: ScopeId, options: Options) -> String {
    let scope = &program.scopes[module];
    let mut text = format!("{} {}\n", options.managed, options.doubles);
    let mut last_file = "";
    for Statement { line, .. } in &program.statements[scope.first..=scope.last] {
        let label = line.label.map(|label| label.to_string()).unwrap_or_default();
        let file = if *line.file == *last_file { "" } else { &line.file };
        text += &format!("{}\t{label}\t{}\t{}\n", line.number, file.replace(['\t', '\n'], " "), line.text);
        last_file = &line.file;
    }
    text
}

fn read(description: &str) -> Option<Part> {
    let mut lines = description.lines();
    let (managed, doubles) = lines.next()?.split_once(' ')?;
    let options = Options { managed: managed.parse().ok()?, doubles: doubles.parse().ok()?, ..Options::default() };
    let mut statements = Vec::new();
    let mut file: Rc<str> = "".into();
    for row in lines {
        let [number, label, name, text] = row.splitn(4, '\t').collect::<Vec<_>>()[..] else { return None };
        if !name.is_empty() {
            file = name.into();
        }
        let line = Line {
            file: file.clone(),
            number: number.parse().ok()?,
            label: label.parse().ok(),
            text: text.into(),
            origins: Vec::new(),
        };
        statements.push(parse::statement(line));
    }
    let is_whole = statements.first().and_then(defined).is_some() && matches!(statements.last()?.kind, Kind::End(_));
    is_whole.then_some((statements, options))
}
