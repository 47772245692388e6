//! The command line.

use clap::builder::{FalseyValueParser, PossibleValuesParser};
use clap::{Args, CommandFactory, Parser, ValueEnum};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// A CUDA profiler, sanitizer and advisor that needs no GPU.
#[derive(Parser)]
#[command(name = "warpsight", version)]
pub enum Command {
    /// Run CUDA sources, a binary, a command or one kernel on the CPU, and report on the kernels
    #[command(after_help = "Any other flag, such as -I, -D, -G, -O2 or --use_fast_math, goes to nvcc.")]
    Run(Box<Run>),
    /// Report on a profile that Nsight Compute took
    Import(crate::measure::Import),
    /// Run the timing model's microbenchmarks on this machine's GPU, and write its description
    Calibrate(crate::measure::Calibrate),
    /// Try each repair on a copy, keep those that work, and print them as a diff
    #[command(after_help = "Any other flag, such as -I, -D, -G, -O2 or --use_fast_math, goes to nvcc.")]
    Fix(crate::fix::Arguments),
    /// Build and run each combination of some macros or block sizes, and rank them by time
    #[command(after_help = "Any other flag, such as -I, -D, -G, -O2 or --use_fast_math, goes to nvcc.")]
    Tune(crate::tune::Arguments),
    /// Trace one element of an array back to where its value began
    #[command(mut_args = |option| {
        let is_hidden = option.is_hide_set() || crate::why::UNUSED_OPTIONS.contains(&option.get_id().as_str());
        option.hide(is_hidden)
    })]
    Why(crate::why::Arguments),
    /// Show a saved run, or write it in other formats
    Report(crate::saved::Arguments),
    /// Compare two saved runs by kernel and line, and fail if a kernel got worse
    Diff(crate::diff::Arguments),
    /// Print the JSON Schema of a saved run
    Schema,
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Explain a kind of finding, a stall reason, a metric or a common doubt
    Explain {
        /// Leave it out for a list of the names
        name: Vec<String>,
        /// Print the whole reference, as Markdown
        #[arg(long, conflicts_with = "name")]
        all: bool,
    },
    /// List the GPUs that can be simulated
    Gpus,
    /// List the metrics and events, with their definitions
    #[command(long_flag = "query-metrics", long_flag_alias = "query-events")]
    Metrics(crate::metrics::Query),
    /// Show which tools were found, and how to get those that are missing
    Doctor(Tools),
    /// Run a command, or print shell settings, with which nvcc, Make and CMake find a CUDA toolkit
    Env(crate::environment::Environment),
    /// The host program of `run --kernel`
    #[command(hide = true)]
    Launch(crate::lone_kernel::Launch),
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub program: Program,
    /// Run only these analyses
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    pub only: Vec<Only>,
    #[command(flatten)]
    pub viewing: crate::viewing::Viewing,
    #[command(flatten)]
    pub outputs: crate::output::Outputs,
    /// Run only the checks of these compute-sanitizer tools
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    pub tool: Vec<Tool>,
    /// Exit with this status if there is an error, or if the run was incomplete or had nothing to check
    #[arg(long, value_name = "N")]
    pub error_exitcode: Option<u8>,
    /// Exit with status 1, or that of --error-exitcode, if there is an error or a warning of one of these kinds, or if the run could not tell
    #[arg(long, value_delimiter = ',', value_name = "KIND", value_parser = PossibleValuesParser::new(warpsight_advice::manual::kinds()), hide_possible_values = true)]
    pub deny: Vec<String>,
    #[command(flatten)]
    pub measuring: crate::measure::Measuring,
    /// Run again under this many legal orders of lanes, warps and blocks, and compare the results
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(2..=1000), conflicts_with_all = ["budget", "sample"])]
    pub schedules: Option<u64>,
    /// Run under the order that this seed chooses, on one thread
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub printing: crate::print::Printing,
    #[command(flatten)]
    pub metrics: crate::metrics::Wanted,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Tool {
    Memcheck,
    Racecheck,
    Initcheck,
    Synccheck,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Only {
    Counters,
    Checks,
    Stalls,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum CacheControl {
    /// Empty the caches before each launch, as Nsight Compute does
    All,
    /// Keep what earlier launches left in them
    None,
}

impl From<CacheControl> for warpsight::CacheControl {
    fn from(control: CacheControl) -> Self {
        if control == CacheControl::All { Self::Flush } else { Self::Keep }
    }
}

/// What to build, and how to run it.
#[derive(Args, Clone)]
pub struct Program {
    /// Source files, and objects or libraries to link with them; or an executable or a Python script
    #[arg(required_unless_present = "arguments", value_name = "FILE")]
    pub inputs: Vec<PathBuf>,
    /// The GPU to simulate: a name from `warpsight gpus`, an sm_XX or a description file. A list compares them
    #[arg(long, default_value = "h100", value_parser = crate::gpus::checked)]
    pub gpu: String,
    /// How many such GPUs the program finds
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    pub devices: u8,
    /// Analyse only the kernels whose name matches this regular expression
    #[arg(long, short = 'k', value_name = "REGEX")]
    pub kernel_name: Option<regex_lite::Regex>,
    /// Analyse PyTorch's and CuPy's own kernels too, and not only sum them by operator
    #[arg(long)]
    pub framework_kernels: bool,
    /// Leave out this many of the matching launches first
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub launch_skip: u64,
    /// Analyse at most this many launches
    #[arg(long, value_name = "N")]
    pub launch_count: Option<u64>,
    /// End the program after the last of those
    #[arg(long, requires = "launch_count")]
    pub kill: bool,
    /// Run about this many blocks of each launch and extrapolate; the program's output is then not valid
    #[arg(long, value_name = "BLOCKS", num_args = 0..=1, require_equals = true, default_missing_value = "64")]
    #[arg(value_parser = clap::value_parser!(u64).range(2..=1024), conflicts_with = "budget")]
    pub sample: Option<u64>,
    /// Give the best report that this time allows, sampling and skipping launches if need be, and then end the program
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub budget: Option<Duration>,
    /// Run every launch, even one that would do exactly what an earlier one did
    #[arg(long)]
    pub no_reuse: bool,
    /// What the timing model finds in the caches when a launch starts
    #[arg(long, value_name = "MODE", default_value = "all")]
    pub cache_control: CacheControl,
    /// Threads that run blocks [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Call a kernel endless after this many warp instructions in which no block finishes
    #[arg(long, value_name = "N", default_value_t = warpsight::Job::MAX_INSTRUCTIONS)]
    pub max_instructions: u64,
    /// Pass a flag to nvcc, even one that warpsight would take as its own
    #[arg(long = "nvcc", value_name = "FLAG", allow_hyphen_values = true)]
    pub compiler_flags: Vec<OsString>,
    /// Put findings in this folder's code on the lines that call it, as for CUTLASS and -isystem folders
    #[arg(long, value_name = "DIR")]
    pub library_folder: Vec<PathBuf>,
    /// Keep findings on this folder's own lines, even if it would pass for a library's
    #[arg(long, value_name = "DIR")]
    pub own_folder: Vec<PathBuf>,
    #[command(flatten)]
    pub tools: Tools,
    /// The program's or the kernel's arguments; with no FILE, the command to run
    #[arg(last = true, value_name = "ARGS")]
    pub arguments: Vec<OsString>,
    #[command(flatten)]
    pub lone_kernel: crate::lone_kernel::LoneKernel,
}

#[derive(Args, Clone)]
pub struct Tools {
    /// The CUDA toolkit to use: the folder that holds bin/nvcc, or `fetched` for the one that warpsight fetches
    #[arg(long, value_name = "DIR", env = "WARPSIGHT_TOOLKIT")]
    pub toolkit: Option<PathBuf>,
    /// Never fetch NVIDIA's compiler or libraries
    #[arg(long, env = "WARPSIGHT_NO_DOWNLOAD", value_parser = FalseyValueParser::new())]
    pub no_download: bool,
    /// Where the compiler and builds are kept [default: ~/.cache/warpsight]
    #[arg(long, value_name = "DIR", env = "WARPSIGHT_CACHE")]
    pub cache: Option<PathBuf>,
    /// Keep at most this many MiB of builds and listings in the cache
    #[arg(long, value_name = "MIB", env = "WARPSIGHT_CACHE_LIMIT", default_value_t = warpsight::Tools::CACHE_LIMIT)]
    pub cache_limit: u32,
}

impl Program {
    pub fn job(&self) -> warpsight::Job {
        warpsight::Job {
            inputs: self.inputs.clone(),
            compiler_flags: self.compiler_flags.clone(),
            library_folders: self.library_folder.clone(),
            own_folders: self.own_folder.clone(),
            arguments: self.arguments.clone(),
            lone_kernel: self.lone_kernel.chosen(),
            gpu: self.gpu.clone(),
            devices: self.devices.into(),
            filter: warpsight::Filter {
                name: self.kernel_name.clone(),
                skip: self.launch_skip,
                count: self.launch_count,
                kills: self.kill,
                includes_frameworks: self.framework_kernels,
            },
            sample: self.sample,
            budget: self.budget,
            reuses_launches: !self.no_reuse,
            cache_control: self.cache_control.into(),
            threads: self.threads.map(usize::from),
            max_instructions: self.max_instructions,
            shows_progress: true,
            tools: self.tools.chosen(),
            stop: crate::signals::STOP.clone(),
        }
    }
}

impl Tools {
    pub fn chosen(&self) -> warpsight::Tools {
        warpsight::Tools {
            toolkit: self.toolkit.clone(),
            may_download: !self.no_download,
            cache: self.cache.clone(),
            cache_limit: self.cache_limit,
            executable: std::env::current_exe().ok(),
        }
    }
}

impl Command {
    pub fn runs_a_job(&self) -> bool {
        matches!(self, Command::Run(_) | Command::Fix(_) | Command::Tune(_) | Command::Why(_))
    }

    /// The options of a command that runs NVIDIA's tools without a job.
    pub fn own_tools(&self) -> Option<&Tools> {
        match self {
            Command::Import(import) => Some(&import.tools),
            Command::Calibrate(calibrate) => Some(&calibrate.tools),
            Command::Env(environment) => Some(&environment.tools),
            _ => None,
        }
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    const YEAR: f64 = 365.0 * 24.0 * 3600.0;
    let seconds = text.parse().ok().filter(|seconds| (0.01..=YEAR).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("it must be a number of seconds, from 0.01 to a year".into())
}

/// `--help` and `--version` are errors too.
pub fn parse() -> Result<Command, clap::Error> {
    crate::defaults::parse(with_compiler_flags_marked(std::env::args_os()))
}

/// Turns each flag that is not ours into `--nvcc=FLAG`.
fn with_compiler_flags_marked(mut words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut marked: Vec<_> = words.by_ref().take(2).collect();
    let mut command = Command::command();
    command.build();
    let builds = |it: &&clap::Command| it.get_arguments().any(|argument| argument.get_long() == Some("nvcc"));
    if let Some(subcommand) = marked.get(1).and_then(|name| command.find_subcommand(name)).filter(builds) {
        let for_nvcc = |word: OsString| OsString::from_iter(["--nvcc=".into(), word]);
        while let Some(word) = words.next() {
            let text = word.to_string_lossy().into_owned();
            let name = text.split('=').next().unwrap_or_default();
            let ours = subcommand.get_arguments().find(|it| {
                it.get_long().is_some_and(|long| name == format!("--{long}"))
                    || it.get_short().is_some_and(|short| name == format!("-{short}"))
            });
            if ours.is_some() || !text.starts_with('-') || text == "--" {
                marked.push(word);
                let takes_next = |it: &clap::Arg| it.get_action().takes_values() && !it.is_require_equals_set();
                let has_value = name == text && ours.is_some_and(takes_next);
                marked.extend(words.by_ref().take(if text == "--" { usize::MAX } else { has_value.into() }));
            } else {
                marked.push(for_nvcc(word));
                marked
                    .extend(words.by_ref().take(warpsight_toolchain::takes_separate_value(&text).into()).map(for_nvcc));
            }
        }
    }
    marked.extend(words);
    crate::metrics::with_query_first(crate::measure::with_local_gpu(crate::gpus::with_gpu_of_architecture(marked)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_that_are_not_ours_go_to_nvcc() {
        let line =
            "warpsight run -I inc a.cu -DN=4 --json out b.cu --use_fast_math -Xcompiler -O2 --nvcc --threads -- -G x";
        let Command::Run(run) = Command::parse_from(with_compiler_flags_marked(line.split(' ').map(OsString::from)))
        else {
            panic!()
        };
        assert_eq!(
            run.program.compiler_flags,
            ["-I", "inc", "-DN=4", "--use_fast_math", "-Xcompiler", "-O2", "--threads"]
        );
        assert_eq!(run.program.inputs, ["a.cu", "b.cu"].map(PathBuf::from));
        assert_eq!((run.program.arguments, run.outputs.json), (vec!["-G".into(), "x".into()], Some("out".into())));
    }
}
