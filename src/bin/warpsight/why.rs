//! `warpsight why`

use crate::arguments::Program;
use crate::output::{self, Reports};
use anyhow::{Context, Result};
use clap::Args;
use warpsight::{Element, Question};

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
    #[command(flatten)]
    outputs: Reports,
}

/// Options of `run` that choose among launches, which `why` must see all of.
pub const UNUSED_OPTIONS: [&str; 8] =
    ["kernel_name", "framework_kernels", "launch_skip", "launch_count", "kill", "sample", "budget", "cache_control"];

fn element(name: &str) -> Result<Element, &'static str> {
    Element::named(name).ok_or("it must be a number's type, such as float, double, half, bfloat16, int or uint8")
}

pub fn why(arguments: &Arguments) -> Result<u8> {
    let mut program = arguments.program.clone();
    let target = program.inputs.pop().context("name an element, such as 'flip:out[298]'")?;
    let target = target.to_string_lossy().parse().map_err(anyhow::Error::msg)?;
    let question = Question { target, launch: arguments.launch, depth: arguments.depth, element: arguments.element };
    let files = arguments.outputs.prepare(&program.inputs)?;
    let report = warpsight::why(&program.job(), question)?;
    let printed = output::print(&output::answer(&report));
    files.write(&report)?;
    printed
}
