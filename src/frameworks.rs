//! What PyTorch and other Python programs need around a run. The rest is in `warpsight_frameworks.py`.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use warpsight_report::{Location, Report, test_among};

/// With this allocator, PyTorch asks CUDA for each tensor by itself, in stream order.
const PYTORCH_ALLOCATOR: (&str, &str) = ("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync");

/// `build_root` is a toolkit for extensions that the program builds.
pub fn prepare(command: &mut Command, build_root: Option<&Path>) {
    let (variable, value) = PYTORCH_ALLOCATOR;
    if [variable, "PYTORCH_ALLOC_CONF"].iter().all(|name| std::env::var_os(name).is_none()) {
        command.env(variable, value);
    }
    command.envs(build_root.map(|root| ("WARPSIGHT_CUDA_HOME", root)));
}

/// The checks know which launch met each error. Any other finding is about all of its kernel's launches.
pub fn add_origins(report: &mut Report) {
    let mut origins = HashMap::<&str, (Option<&Location>, Vec<String>)>::new();
    for operation in &report.timeline.operations {
        let Some(launch) = operation.launch.and_then(|index| report.launches.get(index)) else { continue };
        let (line, tests) = origins.entry(&launch.kernel).or_default();
        *line = line.or(operation.call.as_ref().filter(|call| call.file.ends_with(".py")));
        let test = test_among(&launch.ranges).filter(|test| tests.last().is_none_or(|last| last != test));
        tests.extend(test.map(String::from));
    }
    for finding in &mut report.findings {
        if let Some((line, tests)) = finding.kernel.as_deref().and_then(|kernel| origins.get(kernel)) {
            finding.add_origin(*line, tests);
        }
    }
}
