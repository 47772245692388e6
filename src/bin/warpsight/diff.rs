//! `warpsight diff`

use crate::pending_file::{self, PendingFile};
use crate::{output, saved};
use anyhow::Result;
use clap::ValueEnum;
use std::path::PathBuf;
use warpsight_render::diff::{Comparison, Format, Gate, Limit};
use warpsight_report::Severity;

#[derive(clap::Args)]
pub struct Arguments {
    /// The run to compare against, saved by `warpsight run --json`
    old: PathBuf,
    /// The run to judge
    new: PathBuf,
    /// Exit with status 1 if a kernel's instructions, wavefronts or sectors grow by more than this. `sectors=2` sets
    /// one limit, and `time=10` one on the modelled time
    #[arg(long, value_delimiter = ',', value_name = "PERCENT")]
    fail_above: Vec<Limit>,
    /// Exit with status 1 if there is a new finding of this severity, or a graver one
    #[arg(long, value_name = "SEVERITY")]
    fail_on_new: Option<Graveness>,
    /// Print Markdown, as for a pull request
    #[arg(long)]
    markdown: bool,
    /// Write the comparison as a page that works offline, with the new run's own views
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Graveness {
    Error,
    Warning,
}

pub fn diff(arguments: &Arguments) -> Result<u8> {
    let (old, new) = (saved::read(&arguments.old)?, saved::read(&arguments.new)?);
    let new_findings = arguments.fail_on_new.map(|least| match least {
        Graveness::Error => Severity::Error,
        Graveness::Warning => Severity::Warning,
    });
    let (comparison, gate) = (Comparison::new(&old, &new), Gate { limits: arguments.fail_above.clone(), new_findings });
    if let Some(path) = &arguments.html {
        let file = PendingFile::new(path, pending_file::Format::Html, &[arguments.old.clone(), arguments.new.clone()])?;
        file.finish(comparison.page(&gate, &|name| output::explanation(&new, name)).as_bytes())?;
    }
    output::print(&comparison.render(&gate, if arguments.markdown { Format::Markdown } else { Format::Terminal }))?;
    Ok((!comparison.failures(&gate).is_empty()).into())
}
