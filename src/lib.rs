//! A CUDA profiler, sanitizer and advisor that needs no GPU.
//!
//! Describe a program as a [`Job`], and give that to [`run()`], [`fix()`], [`tune()`] or [`why()`]. The answer is a
//! typed [`Report`], the same that `warpsight run --json` saves.
//!
//! ```
//! use warpsight::report::{Analysis, Metric};
//! use warpsight::{Job, RunOptions};
//!
//! let mut job = Job::new(["examples/transpose.cu"]);
//! job.compiler_flags.push("-O2".into());
//! # job.tools.toolkit = Some("fetched".into());
//! # job.tools.cache.get_or_insert("target/tmp/cache".into());
//! let report = warpsight::run(&job, &RunOptions::default())?;
//!
//! assert!(report.analyses.contains(&Analysis::Checks) && !report.kernels.is_empty());
//! assert_eq!(report.shortfall(), None);
//! assert!(report.findings.iter().any(|finding| finding.kind == "bank-conflict"));
//! for kernel in &report.kernels {
//!     println!("{}: {} ns, modelled", kernel.name, kernel.metrics.get(Metric::Duration));
//! }
//! # anyhow::Ok(())
//! ```
//!
//! # What a job does to the calling process
//!
//! - Jobs take turns, as each may use every core.
//! - The program inherits stdin, stdout and stderr under [`run()`]. The compiler's warnings go to stderr.
//! - No signal handler is installed. Another thread can end a job through its [`Stop`].
//! - To end a program early, a job kills every child process that has appeared since the job began. That happens with
//!   a budget, [`Filter::kills`], [`why()`] and a [`Stop`]. Children that the caller started earlier are left alone.

#![warn(missing_docs)]

mod draft;
mod duplicates;
mod fix;
mod frameworks;
pub mod gpus;
mod job;
mod library_folders;
mod lone_kernel;
mod measure;
mod run;
mod schedules;
mod session;
mod stop;
mod target;
mod tools;
mod trials;
mod tune;
mod why;

pub use fix::{Attempt, Evidence, FixOptions, Fixed, Objection, Obstacle, fix};
pub use job::Job;
pub use lone_kernel::{LoneKernel, parse_sizes};
pub use measure::Measuring;
pub use run::{RunOptions, run};
pub use stop::Stop;
pub use tools::{Tools, simd_level};
pub use trials::Printed;
pub use tune::{Axis, TuneOptions, tune};
pub use why::why;

pub use regex_lite::Regex;
pub use warpsight_launcher::Shape;
pub use warpsight_profile::{CacheControl, Filter, Tools as Checks};
pub use warpsight_report::{self as report, Report};
pub use warpsight_values::Element;
pub use warpsight_values::print::Request as PrintRequest;
pub use warpsight_values::why::Request as Question;
