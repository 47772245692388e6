//! Turns a report into text, a page or a file for other tools. It reads nothing else, so a saved report
//! renders the same anywhere.

mod bounds;
pub mod diff;
mod findings;
pub mod names;
mod page;
mod repair;
mod sarif;
mod terminal;
mod timeline;
mod trace;
mod tuning;
mod why;

pub use page::page;
pub use sarif::sarif;
pub use terminal::View;
pub use trace::trace;
pub use tuning::TuningTable;
pub use why::WhyTree;

use anstyle::{AnsiColor, Style};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Yellow.on_default().bold();

/// Gives the manual's text, in Markdown, for a kind of finding.
pub type Manual<'a> = &'a dyn Fn(&str) -> Option<String>;

/// 32x8, without trailing ones.
fn dimensions(sizes: [u32; 3]) -> String {
    let axes = sizes.iter().rposition(|&size| size != 1).unwrap_or(0) + 1;
    sizes[..axes].iter().map(u32::to_string).collect::<Vec<_>>().join("x")
}

/// The user's text must not steer the terminal.
fn printable(text: &str) -> String {
    text.chars().filter(|&c| c != '\u{feff}').map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// A path as short as it can be from the current folder.
fn short_path(file: &str) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    printable(&std::path::Path::new(file).strip_prefix(here).map_or(file.into(), |rest| rest.to_string_lossy()))
}
