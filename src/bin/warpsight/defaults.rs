//! `warpsight.toml`: a project's defaults. Its keys are the long options, so clap checks them as it does those.

use crate::arguments::Command;
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, CommandFactory, Parser};
use std::any::TypeId;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use toml::{Table, Value};

const FILE: &str = "warpsight.toml";
/// Names another file. If it is empty, there are no defaults.
const VARIABLE: &str = "WARPSIGHT_CONFIG";
/// The one option whose values add to those on the command line.
const COMPILER_FLAGS: &str = "nvcc";
/// As clap has for a wrong command line.
const USAGE_STATUS: i32 = 2;

pub fn parse(words: Vec<OsString>) -> Result<Command, clap::Error> {
    let matches = Command::command().try_get_matches_from(&words)?;
    let Some(file) = find() else { return Command::try_parse_from(words) };
    with_defaults(&file, words, &matches).or_else(|error| {
        eprintln!("warpsight: error: in {}: {error:#}", file.display());
        std::process::exit(USAGE_STATUS)
    })
}

/// The nearest, here or in a folder above.
fn find() -> Option<PathBuf> {
    match std::env::var_os(VARIABLE) {
        Some(named) => std::path::absolute(named).ok(),
        None => std::env::current_dir().ok()?.ancestors().map(|folder| folder.join(FILE)).find(|file| file.is_file()),
    }
}

fn option<'a>(command: &'a clap::Command, key: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|it| it.get_long() == Some(key))
}

fn with_defaults(file: &Path, mut words: Vec<OsString>, matches: &ArgMatches) -> Result<Command> {
    let (all, (name, given)) = (Command::command(), matches.subcommand().context("there is no command")?);
    let command = all.find_subcommand(name).context("the command is unknown")?;
    let mut defaults = Vec::new();
    for (key, value) in settings(&String::from_utf8_lossy(&std::fs::read(file)?), &all, name)? {
        let Some(option) = option(command, &key) else { continue };
        let source = given.value_source(option.get_id().as_str());
        if key == COMPILER_FLAGS || source.is_none_or(|source| source == ValueSource::DefaultValue) {
            defaults.extend(as_words(option, &key, value, file.parent().unwrap_or(file))?);
        }
    }
    words.splice(2..2, defaults);
    Command::try_parse_from(words).map_err(|error| {
        let text = error.to_string();
        anyhow!("{}", text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "))
    })
}

/// The keys outside any table, and over them those of the command's own. Every key must be some command's option.
fn settings(text: &str, all: &clap::Command, wanted: &str) -> Result<Table> {
    let (mut general, mut own) = (Table::new(), Table::new());
    for (key, value) in text.parse::<Table>()? {
        let Value::Table(table) = value else {
            ensure!(all.get_subcommands().any(|it| option(it, &key).is_some()), "no command has an option `{key}`");
            general.insert(key, value);
            continue;
        };
        let command = all.find_subcommand(&key).with_context(|| format!("there is no command `{key}`"))?;
        if let Some(unknown) = table.keys().find(|name| option(command, name).is_none()) {
            bail!("`warpsight {key}` has no option `{unknown}`");
        }
        own.extend(table.into_iter().filter(|_| key == wanted));
    }
    general.extend(own);
    Ok(general)
}

/// Paths start from the file's folder, so that they hold wherever in the project the command is given.
fn as_words(option: &Arg, key: &str, value: Value, folder: &Path) -> Result<Vec<OsString>> {
    if !option.get_action().takes_values() {
        let on = value.as_bool().with_context(|| format!("`{key}` must be true or false"))?;
        return Ok(Vec::from_iter(on.then(|| format!("--{key}").into())));
    }
    let is_path = option.get_value_parser().type_id() == TypeId::of::<PathBuf>();
    let (mut words, mut after_search_flag) = (Vec::new(), false);
    for value in if let Value::Array(values) = value { values } else { vec![value] } {
        let text = match value {
            Value::String(text) => text,
            Value::Integer(_) | Value::Float(_) => value.to_string(),
            _ => bail!("`{key}` must be text, a number, or a list of them"),
        };
        let search_flag = ["-I", "-L"].into_iter().find(|flag| key == COMPILER_FLAGS && text.starts_with(flag));
        let names_folder = std::mem::replace(&mut after_search_flag, search_flag == Some(&text));
        let value: OsString = match search_flag {
            Some(flag) if text != flag => OsString::from_iter([flag.into(), folder.join(&text[2..]).into_os_string()]),
            _ if names_folder || is_path && (key, &*text) != ("toolkit", "fetched") => folder.join(text).into(),
            _ => text.into(),
        };
        words.push(OsString::from_iter([format!("--{key}=").into(), value]));
    }
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str, line: &str) -> Result<(Command, PathBuf)> {
        let (folder, words) = (tempfile::tempdir()?, Vec::from_iter(line.split(' ').map(OsString::from)));
        std::fs::write(folder.path().join(FILE), text)?;
        let matches = Command::command().try_get_matches_from(&words)?;
        Ok((with_defaults(&folder.path().join(FILE), words, &matches)?, folder.path().into()))
    }

    #[test]
    fn the_command_line_wins_and_compiler_flags_add_up() {
        let text = "\u{feff}threads = 2\r\nlaunch-skip = 1\r\nfail-above = 5\r\n\
                    nvcc = ['-Iinc', '-I', '/x', '-DN=4']\r\n\
                    [run]\r\nlaunch-skip = 7\r\nhtml = 'out.html'\r\n[fix]\r\nwrite = true\r\n";
        let Ok((Command::Run(run), folder)) = parsed(text, "warpsight run a.cu --threads 3 --nvcc=-G") else {
            panic!()
        };
        assert_eq!((run.program.threads, run.program.launch_skip), (Some(3), 7));
        assert_eq!(run.program.compiler_flags, [&format!("-I{}/inc", folder.display()), "-I", "/x", "-DN=4", "-G"]);
        assert_eq!(run.outputs.html, Some(folder.join("out.html")));
    }

    #[test]
    fn mistakes_are_named() {
        for (text, cause) in [
            ("treads = 2", "no command has an option `treads`"),
            ("[diff]\nthreads = 2", "`warpsight diff` has no option `threads`"),
            ("[walk]", "no command `walk`"),
            ("threads = 0", "invalid value '0' for '--threads"),
            ("threads = true", "must be text"),
            ("threads = ", "line 1"),
        ] {
            let error = parsed(text, "warpsight run a.cu").err().unwrap();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
