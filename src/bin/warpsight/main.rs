//! The `warpsight` command: arguments, signals and files around the library.

mod arguments;
mod defaults;
mod diff;
mod doctor;
mod environment;
mod fix;
mod gate;
mod gpus;
mod lone_kernel;
mod measure;
mod metrics;
mod nvfortran;
mod output;
mod pending_file;
mod print;
mod run;
mod saved;
mod signals;
mod tune;
mod viewing;
mod why;

use anyhow::Result;
use arguments::Command;
use signal_hook::low_level::signal_name;
use std::process::ExitCode;

/// warpsight itself failed. As with `env` and `timeout`, it is a status that programs rarely use.
const FAILURE: u8 = 125;

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|command| command == nvfortran::COMMAND) {
        return nvfortran::main();
    }
    let outcome = match arguments::parse() {
        Ok(command) => perform(command),
        Err(mistake) if mistake.use_stderr() => mistake.exit(),
        // clap would not notice that the help could not be written.
        Err(help) => output::print(&help.render().ansi().to_string()),
    };
    let signal = signals::received();
    if signal.is_some() {
        signals::kill();
    }
    ExitCode::from(match (outcome, signal) {
        (Ok(status), _) => status,
        // The error is only that of a tool that we killed.
        (Err(error), Some(signal)) if !error.is::<pending_file::WriteFailure>() => {
            output::tell(&format!("interrupted by {}", signal_name(signal).unwrap_or("a signal")));
            signals::exit_status(signal)
        }
        (Err(error), _) => {
            output::tell(&format!("error: {error:#}"));
            FAILURE
        }
    })
}

fn perform(command: Command) -> Result<u8> {
    if command.runs_a_job() || command.own_tools().is_some() {
        signals::watch()?;
    }
    let _lease = command.own_tools().map(|tools| tools.chosen().lease()).transpose()?;
    match command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Import(arguments) => measure::import(&arguments),
        Command::Calibrate(arguments) => measure::calibrate(&arguments),
        Command::Fix(arguments) => fix::fix(&arguments),
        Command::Tune(arguments) => tune::tune(&arguments),
        Command::Why(arguments) => why::why(&arguments),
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
    }
}
