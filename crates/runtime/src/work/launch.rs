//! Runs a kernel, which may wait part of the way, and then what it has asked for.

use super::{Copy, Fill, Staging, Step, Work};
use crate::calls::devices::Limit;
use crate::protocol::{Bytes, ExecutableId, KernelId, record};
use crate::runtime::Runtime;
use crate::schedule::{Job, Resource, Wait};
use crate::status::Answer;
use crate::{Event, Launched, Region, Running, Status, Watch};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use warpsight_engine::{AllocationKind, DeviceCall, DeviceWork, Dim3, Launch, Program, Touched};
use warpsight_sass::isa::{Op, Scope, SystemOp};

/// The grid barrier's workspace: its size, then its counter.
const WORKSPACE: [u8; 8] = [8, 0, 0, 0, 0, 0, 0, 0];
/// Of the work that kernels have asked for. A GPU's own limit depends on timing, and is far lower.
const MOST_PENDING_STEPS: usize = 1 << 22;

record! {
    struct KernelLaunch {
        kernel: KernelId,
        /// What the program calls the kernel.
        function: u64,
        grid: [u32; 3],
        block: [u32; 3],
        /// All zeros if the launch asks for none.
        cluster: [u32; 3],
        dynamic_shared: u64,
        is_cooperative: bool,
        /// Programmatic dependent launch.
        may_start_early: bool,
        priority: i32,
        parameters: Bytes,
    }
}

impl KernelLaunch {
    pub(crate) fn take_attributes(&mut self, other: &KernelLaunch) {
        self.cluster = other.cluster;
        self.is_cooperative = other.is_cooperative;
        self.may_start_early = other.may_start_early;
        self.priority = other.priority;
    }
}

/// Whether it may tell the host how far it has got, or hear from it.
fn talks_to_host(program: &Program, touched: &Touched, is_visible: impl Fn(u64) -> bool) -> bool {
    let op = |site: usize| &program.code.sites[site].instruction.op;
    let visible: Vec<_> = touched.by_site().filter(|(_, extent)| is_visible(extent.range.start)).collect();
    let has_fence = || {
        (0..program.code.sites.len())
            .any(|site| matches!(op(site), Op::System(SystemOp::Fence { scope: Scope::System })))
    };
    visible.iter().any(|&(site, _)| matches!(op(site), Op::Memory(access) if access.scope == Some(Scope::System)))
        || visible.iter().any(|(_, extent)| extent.writes) && has_fence()
}

impl<'a> Runtime<'a> {
    /// Returns the shape of its clusters.
    pub(crate) fn check_launch(&mut self, launch: &KernelLaunch) -> Answer<Option<Dim3>> {
        let (loaded, grid) = (self.modules.kernel(launch.kernel)?, Dim3(launch.grid));
        loaded.check_launch(self.gpu, grid, Dim3(launch.block), launch.dynamic_shared, launch.is_cooperative)?;
        loaded.clusters.shape(self.gpu, loaded.kernel.cluster, Dim3(launch.cluster), grid)
    }

    pub(super) fn start_launch(&mut self, job: &mut Job<'a>, step: &Step, asked: &Rc<KernelLaunch>) -> Answer<()> {
        let loaded = self.modules.kernel(asked.kernel)?;
        let cluster = loaded.clusters.shape(self.gpu, loaded.kernel.cluster, Dim3(asked.cluster), Dim3(asked.grid))?;
        let (module, preferred_carveout) =
            (loaded.module, loaded.preferred_carveout(self.devices[step.device].cache_preference));
        let (module, program) = (self.module_on(module, step.device)?, self.program(asked.kernel, step.device)?);
        let limits = self.devices[step.device].limits;
        if !self.memory.has_provided_for(&program) {
            self.memory_mut().provide_for(&program, limits.get(Limit::Heap));
        }
        let workspace = AllocationKind::Variable("the grid barrier".into());
        let workspace = asked.is_cooperative.then(|| self.memory_mut().allocate(WORKSPACE.len() as u64, workspace));
        job.grid_workspace = workspace.flatten().unwrap_or(0);
        self.memory.write(job.grid_workspace, &WORKSPACE);

        let Runtime { gpu, monitor, host, waiter, .. } = *self;
        let (memory, asked, origin, point) =
            (self.memory.clone(), asked.clone(), step.origin.clone(), job.point.clone());
        let (rules, grid_workspace) =
            (self.devices[step.device].bank_sizes.rules(gpu, asked.kernel.0), job.grid_workspace);
        let running = Box::pin(async move {
            let launch = Launch {
                gpu,
                memory: &memory,
                module: &module,
                program: &program,
                grid: Dim3(asked.grid),
                block: Dim3(asked.block),
                cluster,
                dynamic_shared_bytes: asked.dynamic_shared as u32,
                preferred_carveout,
                rules,
                parameters: &asked.parameters.0,
                stack_limit: limits.get(Limit::Stack) as u32,
                printf_limit: limits.get(Limit::Printf) as usize,
                grid_workspace,
            };
            monitor.launch(origin.call(host, &memory), &program, &launch, &point.order, waiter).await
        });
        let outcome = self.go_on_with_launch(job, step, running);
        if job.wait.is_some() {
            self.note_signal(job, step);
        }
        outcome
    }

    pub(super) fn go_on_with_launch(&mut self, job: &mut Job<'a>, step: &Step, mut running: Running<'a>) -> Answer<()> {
        let Poll::Ready(launched) = running.as_mut().poll(&mut Context::from_waker(Waker::noop())) else {
            job.wait = Some(Wait::Kernel(running));
            return Ok(());
        };
        drop(running);
        match &step.work {
            Work::Launch(asked) => self.finish_launch(job, step, asked, launched),
            _ => Ok(()),
        }
    }

    /// As on a GPU, a fault in the kernel shows only in later calls.
    fn finish_launch(&mut self, job: &mut Job, step: &Step, asked: &KernelLaunch, launched: Launched) -> Answer<()> {
        if let workspace @ 1.. = std::mem::take(&mut job.grid_workspace) {
            self.memory_mut().free(workspace);
        }
        let program = self.program(asked.kernel, step.device)?;
        let fault = launched.faults.iter().find_map(|fault| Status::of_fault(&fault.kind));
        self.sticky = self.sticky.or(fault).or_else(|| self.check_peers(step, &program, &launched.touched));
        let fills_gpu = Dim3(asked.grid).count() >= self.gpu.attributes.multi_processor_count.into();
        self.place(job, step, fills_gpu.then_some(Resource::Multiprocessors), launched.duration);
        self.print(step, &program.kernel.name, &launched.stdout);
        self.printed[1].extend(launched.stderr);
        if self.monitor.watches_host() {
            self.watch_launch(job, step, &program, &launched.touched);
        }
        self.add_device_calls(job, step, asked.kernel, launched.device_calls)
    }

    fn check_peers(&self, step: &Step, program: &Program, touched: &Touched) -> Option<Status> {
        let device = step.device;
        let (site, address, owner) =
            touched.by_site().filter(|_| self.devices.len() > 1).find_map(|(site, extent)| {
                Some((site, extent.range.start, self.forbidding_owner(device, extent.range.start)?))
            })?;
        self.tell_of(&step.origin, Event::NoPeerAccess { program, site, address, device, owner });
        Some(Status::ILLEGAL_ADDRESS)
    }

    fn watch_launch(&mut self, job: &Job, step: &Step, program: &Arc<Program>, touched: &Touched) {
        if talks_to_host(program, touched, |address| self.host_memory.is_visible(address)) {
            return self.note_signal(job, step);
        }
        for (site, extent) in touched.by_site() {
            if self.host_memory.is_visible(extent.range.start) {
                self.host_memory.watch(Watch {
                    region: Region::linear(extent.range.start, extent.range.end - extent.range.start),
                    writes: extent.writes,
                    order: job.point.order.clone(),
                    origin: step.origin.clone(),
                    site: Some((program.clone(), site)),
                });
            }
        }
    }

    /// Of what a launch printed, it keeps the lines that fit in the buffer.
    fn print(&mut self, step: &Step, kernel: &str, mut text: &[u8]) {
        let limit = self.devices[step.device].limits.get(Limit::Printf) as usize;
        if text.len() > limit {
            let last_newline = text[..limit].iter().rposition(|&byte| byte == b'\n');
            text = &text[..last_newline.map_or(limit, |at| at + 1)];
            self.tell_of(&step.origin, Event::PrintfDropped { kernel, limit });
        }
        self.printed[0].extend(text);
    }

    /// They come next in the parent's job, each with all its own children before the next, and tail launches last.
    fn add_device_calls(
        &mut self,
        job: &mut Job,
        step: &Step,
        parent: KernelId,
        mut calls: Vec<DeviceCall>,
    ) -> Answer<()> {
        if job.steps.len() + calls.len() > MOST_PENDING_STEPS {
            self.sticky = Some(Status::LAUNCH_FAILURE);
            return Status::LAUNCH_FAILURE
                .because(format!("kernels have more than {MOST_PENDING_STEPS} launches pending"));
        }
        calls.sort_by_key(|call| call.is_tail);
        for call in calls.into_iter().rev() {
            match self.work_of_device(step.device, parent, call.work) {
                Ok(work) => job.steps.push_front(Step { work, ..step.clone() }),
                Err(failure) => drop(self.report(&step.origin, failure)),
            }
        }
        Ok(())
    }

    fn work_of_device(&mut self, device: usize, parent: KernelId, work: DeviceWork) -> Answer<Work> {
        Ok(match work {
            DeviceWork::Launch { shape, parameters } => {
                let module_id = self.modules.kernel(parent)?.module;
                let module = self.module_on(module_id, device)?;
                let launch = KernelLaunch {
                    kernel: self.modules.kernel_id(module_id, &module, shape.kernel)?,
                    grid: shape.grid.0,
                    block: shape.block.0,
                    dynamic_shared: shape.dynamic_shared_bytes.into(),
                    parameters: Bytes(parameters),
                    ..KernelLaunch::default()
                };
                self.check_launch(&launch)?;
                Work::Launch(launch.into())
            }
            DeviceWork::Graph { handle } => Work::Graph(self.graphs.executable(ExecutableId(handle))?.graph),
            DeviceWork::Copy { to, from, bytes } => {
                let [to, from] = [to, from].map(|start| Region::linear(start, bytes));
                Work::Copy(Copy { to, from, staging: Staging::HelperThread })
            }
            DeviceWork::Fill { to, value, bytes } => {
                Work::Fill(Fill { to: Region::linear(to, bytes), value: value.into(), element_bytes: 1 })
            }
        })
    }
}
