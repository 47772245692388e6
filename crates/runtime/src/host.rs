//! Lines and addresses of the host program.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::sync::Arc;
use warpsight_sass::SourceLine;

/// A frame has a file's number above this many bits, and below them an address in that file.
const PLACE_BITS: u32 = 48;
/// The file is Python source, and the place is a line.
const IS_A_LINE: u64 = 1 << (PLACE_BITS - 1);

/// The frames of a call, innermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostStack(pub(crate) Arc<[u64]>);

pub struct HostProcess<'a> {
    id: u64,
    executable: PathBuf,
    compiler: &'a dyn crate::Compiler,
    /// Reading debugging data takes time, so it waits until a line is needed.
    files: Vec<(PathBuf, OnceCell<Option<addr2line::Loader>>)>,
}

impl<'a> HostProcess<'a> {
    pub(crate) fn new(id: u64, compiler: &'a dyn crate::Compiler) -> Self {
        let executable = std::fs::read_link(format!("/proc/{id}/exe")).unwrap_or_default();
        HostProcess { id, executable, compiler, files: Vec::new() }
    }

    pub(crate) fn add_files(&mut self, files: &[PathBuf]) {
        self.files.extend(files.iter().map(|file| (file.clone(), OnceCell::new())));
    }

    pub fn files<'s>(&'s self, stack: &'s HostStack) -> impl Iterator<Item = &'s std::path::Path> {
        stack.0.iter().filter_map(|frame| self.files.get((frame >> PLACE_BITS) as usize)).map(|(path, _)| &**path)
    }

    /// The user's lines on a stack, innermost first.
    pub fn lines(&self, stack: &HostStack) -> Vec<SourceLine> {
        let (mut lines, mut after_stub) = (Vec::new(), false);
        for &frame in stack.0.iter() {
            let Some((path, debugging)) = self.files.get((frame >> PLACE_BITS) as usize) else { continue };
            let place = frame % IS_A_LINE;
            if frame & IS_A_LINE != 0 {
                lines.push(SourceLine { file: path.to_string_lossy().into(), line: place as u32 });
                continue;
            }
            let debugging = debugging.get_or_init(|| addr2line::Loader::new(path).ok()).as_ref();
            let Some(mut frames) = debugging.and_then(|it| it.find_frames(place.wrapping_sub(1)).ok()) else {
                continue;
            };
            while let Ok(Some(frame)) = frames.next() {
                // A launch goes through a stub, called by a function that has the line of the kernel's definition.
                let is_stub =
                    frame.function.is_some_and(|it| it.raw_name().is_ok_and(|name| name.contains("__device_stub")));
                let generated = std::mem::replace(&mut after_stub, is_stub) || is_stub;
                if let Some(addr2line::Location { file: Some(file), line: Some(line), .. }) = frame.location
                    && !generated
                {
                    lines.push(SourceLine { file: file.into(), line });
                }
            }
        }
        lines.retain(|line| self.compiler.is_users(&line.file));
        lines
    }

    /// Says what an address is to the host, such as "on the host's stack".
    pub fn describe(&self, address: u64) -> Option<&'static str> {
        let maps = std::fs::read(format!("/proc/{}/maps", self.id)).ok()?;
        let maps = String::from_utf8_lossy(&maps);
        let mapping = maps.lines().find(|line| {
            let mut bounds = line.split(['-', ' ']).map(|hex| u64::from_str_radix(hex, 16).unwrap_or(0));
            (bounds.next().unwrap_or(0)..bounds.next().unwrap_or(0)).contains(&address)
        })?;
        Some(match mapping {
            _ if mapping.ends_with("[stack]") => "on the host's stack",
            _ if mapping.ends_with("[heap]") => "on the host's heap",
            _ if mapping.ends_with(&*self.executable.to_string_lossy()) => "in the host program's static data",
            _ => "in the host's memory",
        })
    }
}
