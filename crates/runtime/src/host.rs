//! Lines and addresses of the host program.

use std::path::PathBuf;
use std::sync::Arc;
use warpsight_sass::SourceLine;

/// Return addresses within the program, innermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostStack(pub(crate) Arc<[u64]>);

pub struct HostProcess<'a> {
    id: u64,
    executable: PathBuf,
    compiler: &'a dyn crate::Compiler,
    /// Reading debugging data takes time, so it waits until a line is needed.
    debugging: std::cell::OnceCell<Option<addr2line::Loader>>,
}

impl<'a> HostProcess<'a> {
    pub(crate) fn new(id: u64, compiler: &'a dyn crate::Compiler) -> Self {
        let executable = std::fs::read_link(format!("/proc/{id}/exe")).unwrap_or_default();
        HostProcess { id, executable, compiler, debugging: Default::default() }
    }

    /// The user's lines on a stack, innermost first.
    pub fn lines(&self, stack: &HostStack) -> Vec<SourceLine> {
        let Some(debugging) = self.debugging.get_or_init(|| addr2line::Loader::new(&self.executable).ok()) else {
            return Vec::new();
        };
        let (mut lines, mut after_stub) = (Vec::new(), false);
        for mut frames in stack.0.iter().filter_map(|address| debugging.find_frames(address.wrapping_sub(1)).ok()) {
            while let Ok(Some(frame)) = frames.next() {
                // A launch goes through a stub, called by a function that has the line of the kernel's definition.
                let is_stub =
                    frame.function.is_some_and(|it| it.raw_name().is_ok_and(|name| name.contains("__device_stub")));
                let generated = std::mem::replace(&mut after_stub, is_stub) || is_stub;
                if let Some(addr2line::Location { file: Some(file), line: Some(line), .. }) = frame.location
                    && !generated
                    && self.compiler.is_users(file)
                {
                    lines.push(SourceLine { file: file.into(), line });
                }
            }
        }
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
