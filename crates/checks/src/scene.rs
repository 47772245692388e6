//! Names the threads and lines of a launch, for findings.

use crate::History;
use crate::calls::host_locations;
use warpsight_engine::Launch;
use warpsight_report::{Finding, Location, words};
use warpsight_runtime::Call;
use warpsight_sass::Site;
use warpsight_sass::isa::{Action, MemoryOp, Space};
use warpsight_source::Language;

pub const CALLER: &str = "called from here";

pub struct Scene<'a> {
    pub call: Call<'a>,
    pub launch: &'a Launch<'a>,
    pub history: &'a History,
}

impl Scene<'_> {
    pub fn site(&self, site: usize) -> &Site {
        &self.launch.program.code.sites[site]
    }

    pub fn finding(&self, kind: &str, message: String) -> Finding {
        Finding {
            kind: kind.into(),
            kernel: Some(self.launch.program.kernel.name.clone()),
            message,
            ..Finding::default()
        }
    }

    /// The site's line or, if the user has none there, the line that led to the launch.
    pub fn location(&self, site: usize, label: impl Into<String>) -> Option<Location> {
        if let Some(at) = self.site(site).line() {
            return Some(Location::new(&at.file, at.line, label));
        }
        let label = label.into();
        let separator = if label.is_empty() { "" } else { ", " };
        let label = format!("{label}{separator}in a library's kernel that this call launches");
        host_locations(self.call, self.call.stack, &label).into_iter().next()
    }

    /// The site's line, then the lines that it is inlined into.
    pub fn locations(&self, site: usize, label: impl Into<String>) -> Vec<Location> {
        let callers = self.site(site).lines.iter().skip(1).map(|at| Location::new(&at.file, at.line, CALLER));
        self.location(site, label).into_iter().chain(callers).collect()
    }

    /// "thread 5 of block (1,2)". In Fortran, whose indices start at 1, "thread x=6 of block x=2,y=3".
    pub fn thread(&self, block: u64, thread: u32) -> String {
        let first_line = self.launch.program.code.sites.iter().find_map(Site::line);
        if first_line.is_some_and(|at| Language::of(&at.file) == Language::Fortran) {
            let thread = fortran_indices(self.launch.block.coordinates(thread.into()));
            return format!("thread {thread} of block {}", fortran_indices(self.launch.grid.coordinates(block)));
        }
        let thread = words::coordinates(self.launch.block.coordinates(thread.into()));
        format!("thread {thread} of block {}", words::coordinates(self.launch.grid.coordinates(block)))
    }
}

fn fortran_indices(coordinates: [u32; 3]) -> String {
    let shown = coordinates.iter().rposition(|&index| index > 0).unwrap_or(0) + 1;
    let named = ["x", "y", "z"].iter().zip(coordinates).map(|(axis, index)| format!("{axis}={}", index + 1));
    named.take(shown).collect::<Vec<_>>().join(",")
}

pub fn memory_op(site: &Site) -> Option<MemoryOp> {
    site.instruction.op.access(None)
}

/// "read", "write" or "atomic update"
pub fn access_noun(site: &Site, space: Space) -> &'static str {
    match site.instruction.op.access(Some(space)).map(|op| op.action) {
        Some(Action::Store { .. }) => "write",
        Some(Action::Atomic { .. }) => "atomic update",
        _ => "read",
    }
}
