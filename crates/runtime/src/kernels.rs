//! Modules, their kernels and variables, and launches.

use crate::cache_preference::CachePreference;
use crate::clusters::ClusterSettings;
use crate::device::{Device, HEAP_LIMIT, PRINTF_LIMIT, STACK_LIMIT};
use crate::images::{Architectures, Loader};
use crate::listings::ModuleListing;
use crate::status::Failure;
use crate::wire::{Reply, Request};
use crate::{Event, Status};
use std::sync::Arc;
use warpsight_engine::{AllocationKind, Dim3, Launch, LoadError, Module, Program};
use warpsight_gpu::{BlockNeeds, Gpu};
use warpsight_sass::{Cubin, Kernel, names};

/// The grid barrier's workspace: its size, then its counter.
const WORKSPACE: [u8; 8] = [8, 0, 0, 0, 0, 0, 0, 0];

pub(crate) struct LoadedModule {
    pub module: Module,
    cubin: Vec<u8>,
    listed: ModuleListing,
}

pub(crate) struct LoadedKernel {
    module: usize,
    kernel: Kernel,
    program: Option<Arc<Program>>,
    allowed_dynamic_shared: Option<u32>,
    carveout: Option<u32>,
    cache_preference: CachePreference,
    clusters: ClusterSettings,
}

impl LoadedKernel {
    pub fn forget_settings(&mut self) {
        (self.allowed_dynamic_shared, self.carveout, self.cache_preference, self.clusters) = Default::default();
    }

    /// Its own carve-out comes first, then its own cache preference, and then the device's.
    fn preferred_carveout(&self, of_device: CachePreference) -> Option<u32> {
        self.carveout.or(self.cache_preference.carveout()).or(of_device.carveout())
    }

    fn static_shared(&self, gpu: &Gpu) -> u32 {
        self.kernel.shared_bytes.saturating_sub(gpu.first_shared_address())
    }

    fn dynamic_shared_limit(&self, gpu: &Gpu) -> u32 {
        self.allowed_dynamic_shared
            .unwrap_or(gpu.attributes.max_shared_memory_per_block.saturating_sub(self.static_shared(gpu)))
    }

    fn threads_by_registers(&self, gpu: &Gpu) -> u32 {
        (32 * gpu.warps_by_registers(self.kernel.registers)).min(gpu.attributes.max_threads_per_block)
    }

    fn blocks_per_sm(&self, gpu: &Gpu, threads: u64, dynamic_shared: u64, carveout: Option<u32>) -> u32 {
        let shared_bytes = self.static_shared(gpu).saturating_add(dynamic_shared.try_into().unwrap_or(u32::MAX));
        let threads = threads.try_into().unwrap_or(u32::MAX);
        let Kernel { registers, barriers, .. } = self.kernel;
        gpu.occupancy(BlockNeeds { threads, registers_per_thread: registers, shared_bytes, barriers, carveout })
            .blocks()
    }

    /// The statuses are those of CUDA 13.
    fn check_launch(
        &self,
        gpu: &Gpu,
        grid: Dim3,
        block: Dim3,
        dynamic_shared: u64,
        cooperative: bool,
    ) -> Result<(), Failure> {
        let (limits, threads) = (&gpu.attributes, block.count());
        let refuse =
            |status: Status, why: String| status.because(format!("`{}` {why}", names::readable(&self.kernel.name)));
        let grid_limits = [limits.max_grid_dim_x, limits.max_grid_dim_y, limits.max_grid_dim_z];
        let block_limits = [limits.max_block_dim_x, limits.max_block_dim_y, limits.max_block_dim_z];
        for (name, sizes, limits) in [("gridDim", grid, grid_limits), ("blockDim", block, block_limits)] {
            for ((axis, size), limit) in "xyz".chars().zip(sizes.0).zip(limits) {
                if !(1..=limit).contains(&size) {
                    return refuse(
                        Status::INVALID_VALUE,
                        format!("has {name}.{axis} = {size}, which must be from 1 to {limit}"),
                    );
                }
            }
        }
        for (limit, status, cause) in [
            (limits.max_threads_per_block, Status::INVALID_VALUE, "the GPU allows".into()),
            (self.kernel.max_threads.unwrap_or(u32::MAX), Status::INVALID_VALUE, "its __launch_bounds__ allow".into()),
            (
                self.threads_by_registers(gpu),
                Status::OUT_OF_RESOURCES,
                format!("its {} registers a thread allow", self.kernel.registers),
            ),
        ] {
            if threads > limit.into() {
                return refuse(status, format!("has {threads} threads a block, and {cause} {limit}"));
            }
        }
        let allowed = self.dynamic_shared_limit(gpu);
        if dynamic_shared > allowed.into() {
            let most = limits.max_shared_memory_per_block_optin;
            return refuse(
                Status::INVALID_VALUE,
                format!(
                    "asks for {dynamic_shared} bytes of dynamic shared memory, and may have {allowed} \
                 (cudaFuncSetAttribute can raise a block's total to {most})"
                ),
            );
        }
        let resident = u64::from(self.blocks_per_sm(gpu, threads, dynamic_shared, None) * limits.multi_processor_count);
        if cooperative && grid.count() > resident {
            return refuse(
                Status::COOPERATIVE_TOO_LARGE,
                format!("has {} blocks, and the GPU holds {resident} at once", grid.count()),
            );
        }

        Ok(())
    }
}

impl From<LoadError> for Failure {
    fn from(error: LoadError) -> Self {
        let status = match error {
            LoadError::Damaged(_) => Status::INVALID_KERNEL_IMAGE,
            LoadError::TooLarge(_) => Status::MEMORY_ALLOCATION,
            LoadError::Relocation { .. } => return Failure::Unsupported(error.to_string()),
        };
        Failure::Refused { status, reason: error.to_string() }
    }
}

fn by_handle<T>(all: &mut [T], handle: u64) -> Result<&mut T, Failure> {
    all.get_mut(handle as usize).map_or_else(|| Status::INVALID_HANDLE.because("the handle is unknown"), Ok)
}

impl Device<'_> {
    pub fn loader(&self, most_registers: u64) -> Loader<'_> {
        let most_registers = Some(most_registers).filter(|&count| count > 0);
        Loader { architecture: self.gpu.architecture(), compiler: self.compiler, most_registers }
    }

    /// Answers with its handle, and its kernels' names.
    pub fn load_module(&mut self, request: &Request) -> Result<Reply, Failure> {
        let cubin = self.loader(request.words::<1>()[0]).load(request.parts())?;
        let module = Module::load(Cubin::parse(&cubin).map_err(LoadError::from)?, &mut self.memory)?;
        let data = module.cubin.kernels.iter().flat_map(|kernel| kernel.name.bytes().chain([0])).collect();
        self.modules.push(LoadedModule { module, cubin, listed: ModuleListing::default() });
        Ok(Reply { data, values: vec![self.modules.len() as u64 - 1] })
    }

    pub fn find_variable(&mut self, request: &Request) -> Result<Reply, Failure> {
        let ([module, _, may_be_missing], name) = (request.words(), request.text());
        match by_handle(&mut self.modules, module)?.module.variable(&name) {
            Some(variable) => Ok([variable.address, variable.bytes].into()),
            None if may_be_missing != 0 => Ok([0].into()),
            None => {
                Status::INVALID_SYMBOL.because(format!("the machine code has no variable `{}`", names::readable(&name)))
            }
        }
    }

    /// Answers with its handle, and where each parameter goes.
    pub fn find_kernel(&mut self, module: u64, name: &str) -> Result<Reply, Failure> {
        let Some(kernel) =
            by_handle(&mut self.modules, module)?.module.cubin.kernels.iter().find(|it| it.name == name).cloned()
        else {
            return Status::INVALID_DEVICE_FUNCTION
                .because(format!("the machine code has no kernel `{}`", names::readable(name)));
        };
        let data = kernel.parameters.iter().flat_map(|it| [it.offset, it.bytes]).flat_map(u32::to_le_bytes).collect();
        self.kernels.push(LoadedKernel {
            module: module as usize,
            kernel,
            program: None,
            allowed_dynamic_shared: None,
            carveout: None,
            cache_preference: CachePreference::default(),
            clusters: ClusterSettings::default(),
        });
        Ok(Reply { data, values: vec![self.kernels.len() as u64 - 1] })
    }

    pub fn kernel_attributes(&mut self, handle: u64) -> Result<Reply, Failure> {
        let (loaded, gpu) = (by_handle(&mut self.kernels, handle)?, self.gpu);
        let built_for = Architectures::of(&self.modules[loaded.module].cubin).unwrap_or_default();
        let attributes = [
            loaded.static_shared(gpu),
            self.modules[loaded.module].module.constant_bytes() as u32,
            loaded.kernel.stack_bytes,
            loaded.threads_by_registers(gpu).min(loaded.kernel.max_threads.unwrap_or(u32::MAX)),
            loaded.kernel.registers,
            built_for.real,
            loaded.dynamic_shared_limit(gpu),
            loaded.carveout.unwrap_or(-1i32 as u32),
            built_for.source,
        ];
        Ok(attributes.map(u64::from).into())
    }

    pub fn allow_dynamic_shared(&mut self, handle: u64, bytes: i64) -> Result<(), Failure> {
        let loaded = by_handle(&mut self.kernels, handle)?;
        let most = self.gpu.attributes.max_shared_memory_per_block_optin.saturating_sub(loaded.static_shared(self.gpu));
        if !(0..=most.into()).contains(&bytes) {
            return Status::INVALID_VALUE
                .because(format!("the kernel can have up to {most} bytes of dynamic shared memory, not {bytes}"));
        }
        loaded.allowed_dynamic_shared = Some(bytes as u32);
        Ok(())
    }

    pub fn prefer_carveout(&mut self, handle: u64, percent: i64) -> Result<(), Failure> {
        if !(-1..=100).contains(&percent) {
            return Status::INVALID_VALUE.because(format!("a carve-out is a percentage or -1, not {percent}"));
        }
        by_handle(&mut self.kernels, handle)?.carveout = percent.try_into().ok();
        Ok(())
    }

    pub fn prefer_cache(&mut self, handle: u64, preference: u64) -> Result<(), Failure> {
        by_handle(&mut self.kernels, handle)?.cache_preference = CachePreference::new(preference)?;
        Ok(())
    }

    pub fn cluster_attributes(&mut self, handle: u64) -> Result<Reply, Failure> {
        let loaded = by_handle(&mut self.kernels, handle)?;
        Ok(loaded.clusters.attributes(self.gpu, loaded.kernel.cluster).into())
    }

    pub fn set_cluster_attribute(&mut self, request: &Request) -> Result<(), Failure> {
        let [handle, attribute, value] = request.words();
        by_handle(&mut self.kernels, handle).map(|loaded| loaded.clusters.set(attribute, value))
    }

    pub fn occupancy(&mut self, request: &Request) -> Result<Reply, Failure> {
        let [handle, threads, dynamic_shared] = request.words();
        let loaded = by_handle(&mut self.kernels, handle)?;
        if threads as i64 <= 0 {
            return Status::INVALID_VALUE.because(format!("a block can't have {} threads", threads as i64));
        }
        let allowed = dynamic_shared <= loaded.dynamic_shared_limit(self.gpu).into();
        let carveout = loaded.preferred_carveout(self.cache_preference);
        Ok([if allowed { loaded.blocks_per_sm(self.gpu, threads, dynamic_shared, carveout).into() } else { 0 }].into())
    }

    fn program(&mut self, handle: usize) -> Result<Arc<Program>, Failure> {
        let (loaded, compiler) = (&mut self.kernels[handle], self.compiler);
        if let Some(program) = &loaded.program {
            return Ok(program.clone());
        }
        let LoadedModule { module, cubin, listed } = &mut self.modules[loaded.module];
        let unlisted = |why| Failure::Refused { status: Status::INVALID_KERNEL_IMAGE, reason: why };
        let is_users = |file: &str| compiler.is_users(file);
        listed.add_kernel(&module.cubin, cubin, &loaded.kernel, compiler).map_err(unlisted)?;
        let mut program = module.program(&loaded.kernel, &listed.listing, self.gpu, &is_users);
        // Only decoding shows whether the kernel calls through a pointer.
        if program.is_err() && listed.add_functions(&module.cubin, cubin, compiler).map_err(unlisted)? {
            program = module.program(&loaded.kernel, &listed.listing, self.gpu, &is_users);
        }
        Ok(loaded.program.insert(program?).clone())
    }

    /// As on a GPU, a fault in the kernel shows only in later calls.
    pub fn launch(&mut self, request: &Request) -> Result<(), Failure> {
        let [handle, gx, gy, gz, bx, by, bz, dynamic_shared, stream, cooperative, cx, cy, cz] = request.words();
        // The cluster is all zeros if the launch asks for none.
        let [grid, block, cluster] =
            [[gx, gy, gz], [bx, by, bz], [cx, cy, cz]].map(|sizes| Dim3(sizes.map(|size| size as u32)));
        let loaded = by_handle(&mut self.kernels, handle)?;
        loaded.check_launch(self.gpu, grid, block, dynamic_shared, cooperative != 0)?;
        let cluster = loaded.clusters.shape(self.gpu, loaded.kernel.cluster, cluster, grid)?;
        let (program, order) = (self.program(handle as usize)?, self.streams.issue(stream)?);
        let workspace = AllocationKind::Variable("the grid barrier".into());
        let grid_workspace =
            (cooperative != 0).then(|| self.memory.allocate(WORKSPACE.len() as u64, workspace)).flatten().unwrap_or(0);
        self.memory.write(grid_workspace, &WORKSPACE);
        self.memory.provide_for(&program, self.limits[HEAP_LIMIT]);
        let loaded = &self.kernels[handle as usize];
        let launch = Launch {
            gpu: self.gpu,
            memory: &self.memory,
            module: &self.modules[loaded.module].module,
            program: &program,
            grid,
            block,
            cluster,
            dynamic_shared_bytes: dynamic_shared as u32,
            preferred_carveout: loaded.preferred_carveout(self.cache_preference),
            rules: self.bank_sizes.rules(self.gpu, handle),
            parameters: &request.data,
            stack_limit: self.limits[STACK_LIMIT] as u32,
            printf_limit: self.limits[PRINTF_LIMIT] as usize,
            grid_workspace,
        };
        let call = request.call(&self.host, &self.memory);
        let launched = self.monitor.launch(call, &program, &launch, &order);
        self.memory.free(grid_workspace);
        self.sticky = launched.faults.iter().find_map(|fault| Status::of_fault(&fault.kind));
        self.streams.now += launched.duration;
        self.print(request, &program.kernel.name, &launched.stdout);
        self.printed[1].extend(launched.stderr);
        Ok(())
    }

    /// Of what a launch printed, it keeps the lines that fit in the buffer.
    fn print(&mut self, request: &Request, kernel: &str, mut text: &[u8]) {
        let limit = self.limits[PRINTF_LIMIT] as usize;
        if text.len() > limit {
            let last_newline = text[..limit].iter().rposition(|&byte| byte == b'\n');
            text = &text[..last_newline.map_or(limit, |at| at + 1)];
            self.tell(request, Event::PrintfDropped { kernel, limit });
        }
        self.printed[0].extend(text);
    }
}
