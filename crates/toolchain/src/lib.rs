//! Finds or installs NVIDIA's compiler, and builds programs through a cache.

mod assemble;
mod binary;
mod build;
mod cache;
mod dependencies;
mod entry_points;
mod environment;
mod eviction;
mod flags;
mod fortran;
mod hardware;
mod headers;
mod install;
mod libraries;
mod library_needs;
mod library_stand_in;
mod listing;
mod machine_lines;
mod manifest;
mod stand_in;
mod tool;
mod toolkit;

pub use binary::{Binary, find_command};
pub use build::Job;
pub use cache::Cache;
pub use environment::is_fortran_commands;
pub use eviction::Lease;
pub use flags::takes_separate_value;
pub use fortran::fortran_compiler;
pub use install::installer;
pub use libraries::{Library, Supply};
pub use library_needs::libraries_needed_by;
pub use library_stand_in::LibraryStandIn;
pub use machine_lines::is_machine_listing;
pub use tool::cancel;
pub use toolkit::{Origin, Search, Toolkit, host_compiler};

use tool::run;
