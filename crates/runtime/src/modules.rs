//! Loaded modules and their kernels. Each device has its own copy of a module's variables.

use crate::Status;
use crate::calls::cache_preference::CachePreference;
use crate::calls::clusters::ClusterSettings;
use crate::listings::ModuleListing;
use crate::protocol::{KernelId, ModuleId};
use crate::runtime::Runtime;
use crate::status::{Answer, Failure};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use warpsight_engine::{Dim3, LoadError, Module, Program};
use warpsight_gpu::{BlockNeeds, Gpu};
use warpsight_sass::{Cubin, Kernel, names};

#[derive(Default)]
pub(crate) struct Modules {
    pub all: Vec<LoadedModule>,
    pub kernels: Vec<LoadedKernel>,
}

#[derive(Default)]
pub(crate) struct LoadedModule {
    pub cubin: Vec<u8>,
    /// By device.
    pub copies: BTreeMap<usize, Rc<Module>>,
    /// The addresses of its `__managed__` variables, which all devices share.
    pub managed: HashMap<String, u64>,
    listed: ModuleListing,
    /// By their indices in the cubin.
    kernels: HashMap<usize, KernelId>,
}

pub(crate) struct LoadedKernel {
    pub module: ModuleId,
    pub kernel: Kernel,
    /// By device.
    programs: BTreeMap<usize, Arc<Program>>,
    pub allowed_dynamic_shared: Option<u32>,
    pub carveout: Option<u32>,
    pub cache_preference: CachePreference,
    pub clusters: ClusterSettings,
}

impl LoadedKernel {
    pub fn forget_settings(&mut self) {
        self.allowed_dynamic_shared = None;
        self.carveout = None;
        self.cache_preference = CachePreference::default();
        self.clusters = ClusterSettings::default();
    }

    /// Its own carve-out comes first, then its own cache preference, and then the device's.
    pub fn preferred_carveout(&self, of_device: CachePreference) -> Option<u32> {
        self.carveout.or(self.cache_preference.carveout()).or(of_device.carveout())
    }

    pub fn static_shared(&self, gpu: &Gpu) -> u32 {
        self.kernel.shared_bytes.saturating_sub(gpu.first_shared_address())
    }

    pub fn dynamic_shared_limit(&self, gpu: &Gpu) -> u32 {
        self.allowed_dynamic_shared
            .unwrap_or(gpu.attributes.max_shared_memory_per_block.saturating_sub(self.static_shared(gpu)))
    }

    pub fn threads_by_registers(&self, gpu: &Gpu) -> u32 {
        (32 * gpu.warps_by_registers(self.kernel.registers)).min(gpu.attributes.max_threads_per_block)
    }

    pub fn blocks_per_sm(&self, gpu: &Gpu, threads: u64, dynamic_shared: u64, carveout: Option<u32>) -> u32 {
        let shared_bytes = self.static_shared(gpu).saturating_add(dynamic_shared.try_into().unwrap_or(u32::MAX));
        let threads = threads.try_into().unwrap_or(u32::MAX);
        let Kernel { registers, barriers, .. } = self.kernel;
        gpu.occupancy(BlockNeeds { threads, registers_per_thread: registers, shared_bytes, barriers, carveout })
            .blocks()
    }

    /// The statuses are those of CUDA 13.
    pub fn check_launch(
        &self,
        gpu: &Gpu,
        grid: Dim3,
        block: Dim3,
        dynamic_shared: u64,
        cooperative: bool,
    ) -> Answer<()> {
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

fn by_handle<T>(all: &mut [T], handle: u64) -> Answer<&mut T> {
    let unknown = || Status::INVALID_HANDLE.because("the handle is unknown");
    all.get_mut((handle as usize).wrapping_sub(1)).map_or_else(unknown, Ok)
}

impl Modules {
    pub fn add(&mut self, cubin: Vec<u8>) -> ModuleId {
        self.all.push(LoadedModule { cubin, ..LoadedModule::default() });
        ModuleId(self.all.len() as u64)
    }

    pub fn module(&mut self, id: ModuleId) -> Answer<&mut LoadedModule> {
        by_handle(&mut self.all, id.0)
    }

    pub fn kernel(&mut self, id: KernelId) -> Answer<&mut LoadedKernel> {
        by_handle(&mut self.kernels, id.0)
    }

    /// `index` is its place in the cubin.
    pub fn kernel_id(&mut self, id: ModuleId, module: &Module, index: usize) -> Answer<KernelId> {
        let next = KernelId(self.kernels.len() as u64 + 1);
        let known = *self.module(id)?.kernels.entry(index).or_insert(next);
        if known == next {
            self.kernels.push(LoadedKernel {
                module: id,
                kernel: module.cubin.kernels[index].clone(),
                programs: BTreeMap::new(),
                allowed_dynamic_shared: None,
                carveout: None,
                cache_preference: CachePreference::default(),
                clusters: ClusterSettings::default(),
            });
        }
        Ok(known)
    }
}

impl Runtime<'_> {
    /// Loads it there if need be.
    pub fn module_on(&mut self, id: ModuleId, device: usize) -> Answer<Rc<Module>> {
        let loaded = self.modules.module(id)?;
        if let Some(module) = loaded.copies.get(&device) {
            return Ok(module.clone());
        }
        let cubin = Cubin::parse(&loaded.cubin).map_err(LoadError::from)?;
        let shared = |name: &str| loaded.managed.get(name).copied();
        let module = Rc::new(Module::load_sharing(cubin, Rc::make_mut(&mut self.memory), &shared)?);
        loaded.copies.insert(device, module.clone());
        Ok(module)
    }

    /// Decodes a kernel, once for each device.
    pub fn program(&mut self, id: KernelId, device: usize) -> Answer<Arc<Program>> {
        let loaded = self.modules.kernel(id)?;
        if let Some(program) = loaded.programs.get(&device) {
            return Ok(program.clone());
        }
        let (module_id, kernel, compiler) = (loaded.module, loaded.kernel.clone(), self.compiler);
        let module = self.module_on(module_id, device)?;
        let LoadedModule { cubin, listed, .. } = self.modules.module(module_id)?;
        let unlisted = |why| Failure::Refused { status: Status::INVALID_KERNEL_IMAGE, reason: why };
        let is_users = |file: &str| compiler.is_users(file);
        listed.add_kernel(&module.cubin, cubin, &kernel, compiler).map_err(unlisted)?;
        let mut program = module.program(&kernel, &listed.listing, self.gpu, &is_users);
        // Only decoding shows whether the kernel calls through a pointer.
        if program.is_err() && listed.add_functions(&module.cubin, cubin, compiler).map_err(unlisted)? {
            program = module.program(&kernel, &listed.listing, self.gpu, &is_users);
        }
        let program = program?;
        self.modules.kernel(id)?.programs.insert(device, program.clone());
        Ok(program)
    }
}
