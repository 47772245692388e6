//! Tells a framework's own kernels from the user's, and sums their launches by operator.

mod names;

use crate::analysis::Done;
use crate::roofline::Roofline;
use std::collections::HashMap;
use std::time::Duration;
use warpsight_gpu::Gpu;
use warpsight_report::{Framework, Operator, Report};
use warpsight_runtime::Call;

/// How `torch.compile` names what it generates: pointwise kernels, reductions of two kinds, templates and so on.
const GENERATED_BY_PYTORCH: [&str; 7] =
    ["triton_poi_", "triton_red_", "triton_per_", "triton_tem_", "triton_for_", "triton_spl_", "triton_unk_"];

/// By who launches it, or for generated code by its name.
pub fn owner(call: Call, kernel: &str) -> Option<Framework> {
    if GENERATED_BY_PYTORCH.iter().any(|start| kernel.starts_with(start)) {
        return Some(Framework::PyTorch);
    }
    let launcher = call.host.innermost_file(call.stack);
    let is_in = |folder: &str| launcher.as_ref().is_some_and(|file| file.to_string_lossy().contains(folder));
    if is_in("/libtorch_cuda") || is_in("/libc10_cuda") || is_in("-packages/torch/lib/") {
        Some(Framework::PyTorch)
    } else if is_in("-packages/cupy/") || is_in("-packages/cupyx/") || names::is_cupys(kernel) {
        Some(Framework::CuPy)
    } else {
        None
    }
}

pub struct Operators {
    roofline: Roofline,
    operators: Vec<Operator>,
    index_of_kernel: HashMap<String, usize>,
}

impl Operators {
    pub fn new(gpu: &Gpu) -> Self {
        Operators { roofline: Roofline::of(gpu), operators: Vec::new(), index_of_kernel: HashMap::new() }
    }

    /// Returns the launch's estimated time.
    pub fn add(&mut self, framework: Framework, kernel: &str, done: &Done) -> Duration {
        if !self.index_of_kernel.contains_key(kernel) {
            let index = index_in(&mut self.operators, framework, &names::operator(kernel));
            self.index_of_kernel.insert(kernel.into(), index);
        }
        let bytes = done.touched.joined().iter().map(|extent| extent.range.end - extent.range.start).sum();
        let duration = self.roofline.of_launch(done.instructions, bytes);
        let operator = &mut self.operators[self.index_of_kernel[kernel]];
        operator.launches += 1;
        operator.instructions += done.instructions;
        operator.nanoseconds += duration.as_nanos() as f64;
        duration
    }

    pub fn add_to(self, report: &mut Report) {
        for operator in self.operators {
            let index = index_in(&mut report.operators, operator.framework, &operator.name);
            let sum = &mut report.operators[index];
            sum.launches += operator.launches;
            sum.instructions += operator.instructions;
            sum.nanoseconds += operator.nanoseconds;
        }
    }
}

/// Adds it if it is new.
fn index_in(operators: &mut Vec<Operator>, framework: Framework, name: &str) -> usize {
    operators.iter().position(|known| known.framework == framework && known.name == name).unwrap_or_else(|| {
        operators.push(Operator { framework, name: name.into(), ..Operator::default() });
        operators.len() - 1
    })
}
