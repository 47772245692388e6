//! Builds the microbenchmarks for the real GPU, and takes their readings.

use super::figures::Readings;
use crate::{Meter, Nsight, Output};
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::process::Command;
use warpsight_report::stalls::Reason;
use warpsight_report::{Exit, Metric};
use warpsight_toolchain::{Job, Toolkit};

macro_rules! programs {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../../../timing/microbenchmarks/", $name, ".cu")))),*] };
}

/// The first times itself.
const PROGRAMS: [(&str, &str); 5] = programs!("spread" "front_end" "memory" "mixes" "units");
const COUNTERS: [(&str, &str); 3] = [
    ("cycles", "gpc__cycles_elapsed.max"),
    ("active", "sm__cycles_active.max"),
    ("instructions", "sm__inst_executed.max"),
];
const MIB: u32 = 1 << 20;

pub struct Bench<'a> {
    pub(super) meter: &'a Meter,
    /// Those that descriptions have, by their names after `cudaDevAttr`.
    pub(super) attributes: BTreeMap<String, u32>,
    l2_test_mib: u32,
    programs: Vec<PathBuf>,
    runtime: PathBuf,
}

/// One run of every program.
#[derive(Default)]
pub struct Round {
    readings: HashMap<(String, &'static str), f64>,
    pub(super) printed: HashMap<String, Vec<f64>>,
}

impl Round {
    pub(super) fn get(&self, kernel: &str, name: &'static str) -> f64 {
        self.readings.get(&(kernel.into(), name)).copied().unwrap_or(f64::NAN)
    }
}

impl<'a> Bench<'a> {
    pub fn build(meter: &'a Meter, toolkit: &Toolkit) -> Result<Self> {
        let (device, (_, base)) = (&meter.driver.device, meter.driver.device.nearest());
        let header = std::fs::read_to_string(toolkit.root.join("include/driver_types.h"))?;
        let known = base.attribute_table();
        let attribute = |line: &str| {
            let (name, rest) = line.trim().strip_prefix("cudaDevAttr")?.split_once('=')?;
            let (name, _) = known.get_key_value(name.trim())?;
            Some((name.clone(), meter.driver.attribute(rest.split(',').next()?.trim().parse().ok()?)?))
        };
        let attributes: BTreeMap<_, _> = header.lines().filter_map(attribute).collect();
        let size =
            |name: &str| attributes.get(name).copied().with_context(|| format!("the driver does not give {name}"));
        // Where L2 has two halves, each keeps its own copy.
        let l2_test_mib = 1 << (size("L2CacheSize")? / 3 / MIB).clamp(1, 16).ilog2();
        let shared_kib = (size("MaxSharedMemoryPerBlockOptin")? >> 10).min(200);
        let flags =
            format!("-std=c++17 -w -DSMS={} -DL2_TEST_MIB={l2_test_mib} -DSHARED_KIB={shared_kib}", device.sm_count);

        let (folder, runtime) = (tempfile::tempdir()?, toolkit.real_runtime()?);
        let build = |(name, text): (&str, &str)| {
            let source = folder.path().join(name).with_extension("cu");
            std::fs::write(&source, text)?;
            let flags = flags.split(' ').map(Into::into).collect();
            toolkit.build(&Job { inputs: vec![source], flags, architecture: device.capability }, &runtime)
        };
        let programs = std::thread::scope(|scope| {
            let builds = PROGRAMS.map(|program| scope.spawn(move || build(program)));
            builds.into_iter().map(|it| it.join().expect("building does not panic")).collect::<Result<_>>()
        })?;
        Ok(Bench { meter, attributes, l2_test_mib, programs, runtime })
    }

    pub(super) fn readings<'r>(&self, get: &'r dyn Fn(&'static str, &'static str) -> f64) -> Readings<'r> {
        let device = &self.meter.driver.device;
        Readings {
            get,
            sms: device.sm_count.into(),
            l2_test_bytes: (self.l2_test_mib * MIB).into(),
            has_64_warps: self.attributes.get("MaxThreadsPerMultiProcessor") == Some(&2048),
            has_redux: device.capability >= 80,
        }
    }

    /// Without Nsight Compute, cycles follow from CUPTI's times, and there are no readings of stalls.
    pub fn round(&self, nsight: Option<&Nsight>) -> Result<Round> {
        let command = |program: &PathBuf| crate::with_libraries(Command::new(program), [self.runtime.clone()]);
        let (mut round, printed) = (Round::default(), command(&self.programs[0])?.output()?);
        ensure!(printed.status.success(), "the microbenchmarks don't run on this GPU ({})", printed.status);
        for line in String::from_utf8_lossy(&printed.stdout).lines() {
            let mut words = line.split(' ').skip(1);
            round
                .printed
                .extend(words.next().map(|name| (name.into(), words.filter_map(|it| it.parse().ok()).collect())));
        }
        for program in &self.programs[1..] {
            match nsight {
                Some(nsight) => self.count(nsight, &command(program)?, &mut round)?,
                None => self.time(&command(program)?, &mut round)?,
            }
        }
        Ok(round)
    }

    fn count(&self, nsight: &Nsight, program: &Command, round: &mut Round) -> Result<()> {
        let states = [
            Reason::BranchResolving,
            Reason::Drain,
            Reason::LongScoreboard,
            Reason::MioThrottle,
            Reason::NoInstruction,
            Reason::NotSelected,
            Reason::ShortScoreboard,
            Reason::Wait,
        ];
        let metrics: Vec<_> = COUNTERS
            .map(|(label, name)| (label, Metric::named(name)))
            .into_iter()
            .chain(states.map(|it| (it.name(), Metric::StallRatio(it))))
            .collect();
        let wanted = metrics.iter().map(|&(_, metric)| metric.name()).collect::<Vec<_>>().join(",");
        let kernels = format!("regex:^({})$", super::kernels_read().join("|"));
        let flags = ["--kernel-name".into(), kernels, "--metrics".into(), wanted];
        for launch in nsight.profile(self.meter, program, &flags)?.launches {
            round.readings.extend(
                metrics.iter().map(|&(name, metric)| ((launch.kernel.clone(), name), launch.metrics.get(metric))),
            );
        }
        Ok(())
    }

    fn time(&self, program: &Command, round: &mut Round) -> Result<()> {
        let (exit, trace) = self.meter.trace(program, Output::Hidden, true)?;
        ensure!(exit == Exit::Status(0), "the microbenchmarks don't run on this GPU ({})", crate::ending(exit));
        let per_nanosecond =
            round.printed.get("clock_khz").and_then(|it| it.first()).context("the clock was not measured")? / 1e6;
        for launch in trace.launches() {
            let (kernel, cycles) = (&trace.kernels[launch.kernel], launch.duration() as f64 * per_nanosecond);
            round.readings.insert((kernel.clone(), "cycles"), cycles);
            // The empty kernel comes first.
            round.readings.insert((kernel.clone(), "active"), cycles - round.get("empty", "cycles"));
        }
        Ok(())
    }
}
