//! The `warpsight` command.

mod arguments;
mod defaults;
mod diff;
mod doctor;
mod draft;
mod environment;
mod fix;
mod gpus;
mod lone_kernel;
mod measure;
mod metrics;
mod output;
mod run;
mod saved;
mod schedules;
mod session;
mod target;
mod trials;

use arguments::Command;
use std::process::ExitCode;

/// warpsight itself failed. As with `env` and `timeout`, it is a status that programs rarely use.
const FAILURE: u8 = 125;

fn main() -> ExitCode {
    let status = match arguments::parse() {
        Command::Run(arguments) => run::run(&arguments),
        Command::Import(arguments) => measure::import(&arguments),
        Command::Calibrate(arguments) => measure::calibrate(&arguments),
        Command::Fix(arguments) => fix::fix(&arguments),
        Command::Report(arguments) => saved::render(&arguments),
        Command::Diff(arguments) => diff::diff(&arguments),
        Command::Schema => output::print(&warpsight_report::saved::schema()),
        Command::Completions { shell } => output::completions(shell),
        Command::Explain { name, all } => output::explain(&name.join(" "), all),
        Command::Gpus => gpus::list(),
        Command::Metrics(arguments) => metrics::list(&arguments),
        Command::Doctor(tools) => doctor::doctor(&tools),
        Command::Env(arguments) => environment::environment(&arguments),
        Command::Launch(arguments) => lone_kernel::launch(&arguments),
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        eprintln!("warpsight: error: {error:#}");
        FAILURE
    }))
}
