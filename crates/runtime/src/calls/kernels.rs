//! Loading modules, and questions about their kernels and variables.

use super::cache_preference::CachePreference;
use crate::Status;
use crate::images::{Architectures, Loader};
use crate::protocol::{Bytes, KernelId, ModuleId, calls, record};
use crate::runtime::Runtime;
use crate::status::{Answer, Failure, require};
use warpsight_sass::names;

/// `cudaFuncAttribute`
const MOST_DYNAMIC_SHARED: u32 = 8;
const PREFERRED_CARVEOUT: u32 = 9;
const CLUSTER_ATTRIBUTES: std::ops::Range<u32> = 10..16;

calls!(
    load_module,
    link_module,
    find_kernel,
    find_variable,
    manage_variable,
    place_in_variable,
    kernel_attributes,
    set_kernel_attribute,
    prefer_kernel_cache,
    set_kernel_bank_size,
    occupancy,
    best_dynamic_shared,
    active_clusters
);

record! {
    struct LoadedCode {
        module: ModuleId,
        kernels: Vec<String>,
    }
}

record! {
    struct Parameter {
        offset: u32,
        bytes: u32,
    }
}

record! {
    struct FoundKernel {
        kernel: KernelId,
        parameters: Vec<Parameter>,
    }
}

record! {
    struct Variable {
        start: u64,
        bytes: u64,
    }
}

record! {
    struct KernelAttributes {
        shared_bytes: u32,
        constant_bytes: u32,
        local_bytes: u32,
        most_threads: u32,
        registers: u32,
        binary_version: u32,
        ptx_version: u32,
        most_dynamic_shared: u32,
        carveout: i32,
        largest_cluster: u32,
        required_cluster: [u32; 3],
        allows_large_clusters: bool,
    }
}

impl Runtime<'_> {
    /// `most_registers` is 0 for no limit.
    fn loader(&self, most_registers: u32) -> Loader<'_> {
        let most_registers = Some(most_registers.into()).filter(|&count| count > 0);
        Loader { architecture: self.gpu.architecture(), compiler: self.compiler, most_registers }
    }

    fn load_module(&mut self, images: Vec<Bytes>, most_registers: u32) -> Answer<LoadedCode> {
        let cubin = self.loader(most_registers).load(images.into_iter().map(|image| image.0).collect())?;
        let module = self.modules.add(cubin);
        let loaded = self.module_on(module, self.caller.device)?;
        Ok(LoadedCode { module, kernels: loaded.cubin.kernels.iter().map(|kernel| kernel.name.clone()).collect() })
    }

    fn link_module(&mut self, inputs: Vec<Bytes>, most_registers: u32) -> Answer<Bytes> {
        self.loader(most_registers).link(inputs.into_iter().map(|input| input.0).collect()).map(Bytes)
    }

    fn find_kernel(&mut self, id: ModuleId, name: String) -> Answer<FoundKernel> {
        let module = self.module_on(id, self.caller.device)?;
        let Some(index) = module.cubin.kernels.iter().position(|kernel| kernel.name == name) else {
            return Status::INVALID_DEVICE_FUNCTION
                .because(format!("the machine code has no kernel `{}`", names::readable(&name)));
        };
        let parameters = module.cubin.kernels[index].parameters.iter();
        let parameters = parameters.map(|parameter| Parameter { offset: parameter.offset, bytes: parameter.bytes });
        Ok(FoundKernel { kernel: self.modules.kernel_id(id, &module, index)?, parameters: parameters.collect() })
    }

    /// A program that loads its own modules looks for variables that they `may_lack`, so that is no finding.
    fn find_variable(&mut self, module: ModuleId, name: String, may_lack: bool) -> Answer<Variable> {
        match self.module_on(module, self.caller.device)?.variable(&name) {
            Some(variable) => Ok(Variable { start: variable.address, bytes: variable.bytes }),
            None if may_lack => Err(Failure::Negative(Status::NOT_FOUND)),
            None => {
                Status::INVALID_SYMBOL.because(format!("the machine code has no variable `{}`", names::readable(&name)))
            }
        }
    }

    /// Makes a `__managed__` variable appear to the host.
    fn manage_variable(&mut self, module: ModuleId, name: String, may_lack: bool) -> Answer<Variable> {
        let variable = self.find_variable(module, name.clone(), may_lack)?;
        self.modules.module(module)?.managed.insert(name, variable.start);
        self.memory_mut().note_sharing(variable.start);
        self.host_memory.expose(variable.start..variable.start + variable.bytes);
        Ok(variable)
    }

    /// The address of a copy's bytes in a variable.
    fn place_in_variable(&mut self, module: ModuleId, name: String, offset: u64, bytes: u64) -> Answer<u64> {
        let variable = self.find_variable(module, name, false)?;
        let fits = offset.checked_add(bytes).is_some_and(|end| end <= variable.bytes);
        require(fits, &format!("{bytes} bytes at offset {offset} do not fit the symbol's {} bytes", variable.bytes))?;
        Ok(variable.start + offset)
    }

    fn kernel_attributes(&mut self, id: KernelId) -> Answer<KernelAttributes> {
        let (gpu, module) = (self.gpu, self.modules.kernel(id)?.module);
        let constant_bytes = self.module_on(module, self.caller.device)?.constant_bytes() as u32;
        let built_for = Architectures::of(&self.modules.module(module)?.cubin).unwrap_or_default();
        let loaded = self.modules.kernel(id)?;
        let [largest_cluster, x, y, z, allows_large] =
            loaded.clusters.attributes(gpu, loaded.kernel.cluster).map(|it| it as u32);
        Ok(KernelAttributes {
            shared_bytes: loaded.static_shared(gpu),
            constant_bytes,
            local_bytes: loaded.kernel.stack_bytes,
            most_threads: loaded.threads_by_registers(gpu).min(loaded.kernel.max_threads.unwrap_or(u32::MAX)),
            registers: loaded.kernel.registers,
            binary_version: built_for.real,
            ptx_version: built_for.source,
            most_dynamic_shared: loaded.dynamic_shared_limit(gpu),
            carveout: loaded.carveout.map_or(-1, |percent| percent as i32),
            largest_cluster,
            required_cluster: [x, y, z],
            allows_large_clusters: allows_large != 0,
        })
    }

    fn set_kernel_attribute(&mut self, id: KernelId, attribute: u32, value: i32) -> Answer<()> {
        let loaded = self.modules.kernel(id)?;
        match attribute {
            MOST_DYNAMIC_SHARED => {
                let most = self
                    .gpu
                    .attributes
                    .max_shared_memory_per_block_optin
                    .saturating_sub(loaded.static_shared(self.gpu));
                let reason = format!("the kernel can have up to {most} bytes of dynamic shared memory, not {value}");
                require((0..=most as i32).contains(&value), &reason)?;
                loaded.allowed_dynamic_shared = Some(value as u32);
            }
            PREFERRED_CARVEOUT => {
                require((-1..=100).contains(&value), &format!("a carve-out is a percentage or -1, not {value}"))?;
                loaded.carveout = value.try_into().ok();
            }
            _ if CLUSTER_ATTRIBUTES.contains(&attribute) => loaded.clusters.set(attribute.into(), value as u64),
            _ => return Status::INVALID_VALUE.because("there is no such attribute"),
        }
        Ok(())
    }

    fn prefer_kernel_cache(&mut self, id: KernelId, preference: u64) -> Answer<()> {
        self.modules.kernel(id)?.cache_preference = CachePreference::new(preference)?;
        Ok(())
    }

    fn set_kernel_bank_size(&mut self, id: KernelId, size: u64) -> Answer<()> {
        self.devices[self.caller.device].bank_sizes.set(Some(id.0), size)
    }

    /// In blocks on one SM.
    fn occupancy(&mut self, id: KernelId, threads: i32, dynamic_shared: u64) -> Answer<i32> {
        let loaded = self.modules.kernel(id)?;
        require(threads > 0, &format!("a block can't have {threads} threads"))?;
        if dynamic_shared > loaded.dynamic_shared_limit(self.gpu).into() {
            return Ok(0);
        }
        let carveout = loaded.preferred_carveout(self.devices[self.caller.device].cache_preference);
        Ok(loaded.blocks_per_sm(self.gpu, threads as u64, dynamic_shared, carveout) as i32)
    }

    /// The most dynamic shared memory with which an SM holds so many blocks.
    fn best_dynamic_shared(&mut self, id: KernelId, blocks: i32, threads: i32) -> Answer<u64> {
        let mut fits = 0;
        let mut too_much = u64::from(self.modules.kernel(id)?.dynamic_shared_limit(self.gpu)) + 1;
        while too_much - fits > 1 {
            let middle = fits.midpoint(too_much);
            if self.occupancy(id, threads, middle)? >= blocks {
                fits = middle;
            } else {
                too_much = middle;
            }
        }
        Ok(fits)
    }

    /// The GPU's description does not say how its SMs are grouped, so every SM counts.
    fn active_clusters(&mut self, id: KernelId, threads: i32, dynamic_shared: u64, asked: [u32; 3]) -> Answer<i32> {
        let shape = if asked == [0; 3] { self.kernel_attributes(id)?.required_cluster } else { asked };
        let blocks = warpsight_engine::Dim3(shape).count();
        if blocks == 0 {
            return Status::INVALID_CLUSTER_SIZE.because("neither the kernel nor the launch gives the cluster's size");
        }
        let resident =
            self.occupancy(id, threads, dynamic_shared)? as u64 * u64::from(self.gpu.attributes.multi_processor_count);
        Ok((resident / blocks) as i32)
    }
}
