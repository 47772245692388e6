//! `warpsight why`

use crate::arguments::Program;
use crate::output;
use crate::session::Session;
use crate::signals;
use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use warpsight_report::Analysis;
use warpsight_sass::names;
use warpsight_values::Element;
use warpsight_values::why::{Inquiry, Request};

#[derive(Args)]
#[command(
    override_usage = "warpsight why [OPTIONS] [FILE]... 'KERNEL:PARAMETER[INDEX]' [-- ARGS]...",
    after_help = "The element is written as in its language, such as 'flip:out[298]', 'step:u[3, 4]' or 'step:u(4,5)'. \
                  A parameter may be given by its position, from 0."
)]
pub struct Arguments {
    #[command(flatten)]
    pub program: Program,
    /// Ask about this launch of the kernel, from 1 [default: the last]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    launch: Option<u64>,
    /// Go back through this many writes
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = clap::value_parser!(u32).range(1..=64))]
    depth: u32,
    /// Read the array as this type, such as double, int or half
    #[arg(long = "as", value_name = "TYPE", value_parser = element)]
    element: Option<Element>,
}

/// Options of `run` that choose among launches, which `why` must see all of.
pub const UNUSED_OPTIONS: [&str; 7] =
    ["kernel_name", "framework_kernels", "launch_skip", "launch_count", "kill", "budget", "cache_control"];

fn element(name: &str) -> Result<Element, &'static str> {
    Element::named(name).ok_or("it must be a number's type, such as float, double, half, bfloat16, int or uint8")
}

pub fn why(arguments: &Arguments) -> Result<u8> {
    let mut program = arguments.program.clone();
    let target = program.inputs.pop().context("name an element, such as 'flip:out[298]'")?;
    let target = target.to_string_lossy().parse().map_err(anyhow::Error::msg)?;
    let request = Request { target, launch: arguments.launch, depth: arguments.depth, element: arguments.element };

    let session = Session::new(&program, vec![Analysis::Counters])?;
    let executable = session.build(&session.job)?;
    let inquirer = session.inquirer(Inquiry::new(request));
    loop {
        let mut command = session.command(&executable);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let status = inquirer.run(command, &signals::new_interrupt()).context("can't run the program")?;
        ensure!(!session.is_interrupted(), "interrupted");
        let needs_another = inquirer.inquiry.lock().expect("no holder panics").end_run();
        if !needs_another.map_err(|error| anyhow!("{error}{}", ending(status)))? {
            break;
        }
    }
    let mut tree = inquirer.inquiry.into_inner().expect("no holder panics").into_tree();
    if let Some(kernel) = inquirer.failure.get() {
        tree.add_footnote(&format!("a launch of `{}` failed, and `warpsight run` says why", names::readable(kernel)));
    }
    output::print(&tree.to_string())
}

/// What to add to an error if the program did not end well. We end it ourselves with SIGKILL.
fn ending(status: ExitStatus) -> String {
    if status.success() || status.signal() == Some(signal_hook::consts::SIGKILL) {
        return String::new();
    }
    format!(". The program failed ({status}); it gets no stdin here, and `warpsight run` shows its output")
}
