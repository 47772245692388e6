//! One kernel launch, and the constant memory that the driver would prepare for it.

use crate::compute::rounding::to_single;
use crate::execute::{LOCAL_WINDOW, SHARED_WINDOW, STACK_TOP};
use crate::module::USER_BANK;
use crate::program::ConstantRead;
use crate::{Memory, Module, Program};
use warpsight_gpu::{BlockNeeds, Gpu};
use warpsight_lanes::{ALL, LANES, Mask};
use warpsight_sass::isa::Rounding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3(pub [u32; 3]);

impl Dim3 {
    pub fn count(self) -> u64 {
        self.0.iter().fold(1, |count: u64, &size| count.saturating_mul(size.into()))
    }

    pub fn index(self, coordinates: [u32; 3]) -> u64 {
        (0..3).rev().fold(0, |index, axis| index * u64::from(self.0[axis]) + u64::from(coordinates[axis]))
    }

    /// The coordinates of an index that counts x first.
    pub fn coordinates(self, index: u64) -> [u32; 3] {
        let [x, y, _] = self.0.map(u64::from);
        [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
    }
}

pub struct Launch<'a> {
    pub gpu: &'a Gpu,
    pub memory: &'a Memory,
    pub module: &'a Module,
    pub program: &'a Program,
    pub grid: Dim3,
    pub block: Dim3,
    /// It divides the grid.
    pub cluster: Option<Dim3>,
    pub dynamic_shared_bytes: u32,
    /// The percentage of the L1 cache that the program would like as shared memory.
    pub preferred_carveout: Option<u32>,
    /// The GPU's, in the bank size that the program chose.
    pub rules: warpsight_gpu::rules::Rules,
    pub parameters: &'a [u8],
    /// `cudaLimitStackSize`
    pub stack_limit: u32,
    /// `cudaLimitPrintfFifoSize`
    pub printf_limit: usize,
    /// Where a cooperative launch keeps its grid barrier, or 0.
    pub grid_workspace: u64,
}

/// The part of the driver's shared memory that cooperative groups use, as an H100 gives it.
const USABLE_RESERVE_BYTES: u32 = 288;

/// The words of constant bank 0 that sm_90 code reads before the parameters.
pub(crate) mod driver {
    pub const BLOCK_DIM: usize = 0x0;
    pub const GRID_DIM: usize = 0xc;
    pub const SHARED_WINDOW: usize = 0x18;
    pub const LOCAL_WINDOW: usize = 0x20;
    pub const STACK_TOP: usize = 0x28;
    pub const DYNAMIC_SHARED_BYTES: usize = 0x2c;
    /// `%envreg0` to `%envreg31`. Numbers 1 and 2 are the grid workspace's high and low words.
    pub const ENVIRONMENT: usize = 0x40;
    /// `%reserved_smem_offset_end` and `%reserved_smem_offset_1`, which sm_90 keeps among those registers.
    pub const RESERVE_END: usize = 0x68;
    pub const RESERVE_START: usize = 0x6c;
    pub const USER_CONSTANTS: usize = 0xd0;
    pub const SM_COUNT: usize = 0x10c;
    pub const RESERVED_SHARED_BYTES: usize = 0x114;
    pub const SHARED_BYTES: usize = 0x13c;
    /// Whether there are clusters, their shape, its reciprocals as floats, and the grid in clusters.
    pub const CLUSTERS: usize = 0x140;
    pub const BLOCKS_IN_CLUSTER: usize = 0x188;
    /// Their generic address.
    pub const PARAMETERS: usize = 0x198;
    pub const CACHE_POLICY: usize = 0x208;
}

/// Whether we fill this word of the driver's.
pub(crate) fn is_known_driver_constant(offset: usize) -> bool {
    use driver::*;
    offset < DYNAMIC_SHARED_BYTES + 4
        || (ENVIRONMENT..ENVIRONMENT + 128).contains(&offset)
        || [USER_CONSTANTS, CACHE_POLICY, PARAMETERS].contains(&(offset & !7))
        || [SM_COUNT, RESERVED_SHARED_BYTES, SHARED_BYTES, BLOCKS_IN_CLUSTER].contains(&offset)
        || (CLUSTERS..CLUSTERS + 40).contains(&offset)
}

impl Launch<'_> {
    pub fn warps_per_block(&self) -> usize {
        (self.block.count() as usize).div_ceil(LANES)
    }

    pub fn cluster_shape(&self) -> Dim3 {
        self.cluster.unwrap_or(Dim3([1; 3]))
    }

    pub fn grid_in_clusters(&self) -> Dim3 {
        Dim3([0, 1, 2].map(|axis| self.grid.0[axis] / self.cluster_shape().0[axis]))
    }

    /// Blocks, clusters and the blocks within one all count x first.
    pub fn block_of_cluster(&self, cluster: u64, rank: u64) -> u64 {
        let Some(shape) = self.cluster else { return cluster };
        let (outer, inner) = (self.grid_in_clusters().coordinates(cluster), shape.coordinates(rank));
        self.grid.index([0, 1, 2].map(|axis| outer[axis] * shape.0[axis] + inner[axis]))
    }

    pub fn cluster_of_block(&self, block: u64) -> u64 {
        let place = self.grid.coordinates(block);
        self.grid_in_clusters().index([0, 1, 2].map(|axis| place[axis] / self.cluster_shape().0[axis]))
    }

    /// A block's place within its cluster.
    pub fn rank_of_block(&self, block: u64) -> u64 {
        let place = self.grid.coordinates(block);
        let shape = self.cluster_shape();
        shape.index([0, 1, 2].map(|axis| place[axis] % shape.0[axis]))
    }

    /// The lanes that a block's warp starts with.
    pub fn lanes_of(&self, warp: usize) -> Mask {
        ALL >> (LANES * (warp + 1)).saturating_sub(self.block.count() as usize)
    }

    /// The shared addresses that the kernel may use.
    pub fn shared_range(&self) -> std::ops::Range<u32> {
        let start = self.gpu.first_shared_address();
        start..start + self.program.static_shared_bytes + self.dynamic_shared_bytes
    }

    /// Where the driver's shared memory starts. Before sm_90 it is at the end of what the block is given.
    fn reserve_start(&self) -> u32 {
        let footprint = self.gpu.shared_footprint(self.shared_range().len() as u32);
        if self.gpu.first_shared_address() > 0 {
            0
        } else {
            footprint - self.gpu.attributes.reserved_shared_memory_per_block
        }
    }

    /// The driver's shared addresses that the kernel may use, which are none unless it asks where they are.
    pub fn reserved_range(&self) -> std::ops::Range<u32> {
        let start = self.reserve_start();
        if self.program.uses_reserve { start..start + USABLE_RESERVE_BYTES } else { 0..0 }
    }

    /// No valid shared access reaches further. It is a whole number of words.
    pub fn shared_limit(&self) -> u32 {
        self.shared_range().end.max(self.reserved_range().end).next_multiple_of(4)
    }

    /// The local addresses that a thread may use.
    pub fn stack_range(&self) -> std::ops::Range<u32> {
        let for_calls = if self.program.may_grow_stack { self.stack_limit } else { 0 };
        let bytes = self.program.kernel.stack_bytes.saturating_add(for_calls).min(STACK_TOP);
        STACK_TOP - bytes.next_multiple_of(16)..STACK_TOP
    }

    pub fn needs(&self) -> BlockNeeds {
        BlockNeeds {
            threads: self.block.count() as u32,
            registers_per_thread: self.program.kernel.registers,
            shared_bytes: self.shared_range().len() as u32,
            barriers: self.program.kernel.barriers,
            carveout: self.preferred_carveout,
        }
    }

    /// How many blocks the GPU would hold at once.
    pub fn resident_blocks(&self) -> u64 {
        // The driver is free to ignore a preferred carve-out.
        let needs = BlockNeeds { carveout: None, ..self.needs() };
        u64::from(self.gpu.occupancy(needs).blocks()) * u64::from(self.gpu.attributes.multi_processor_count)
    }

    /// Where the module's `__constant__` variables are.
    pub fn constant_memory(&self) -> std::ops::Range<u64> {
        self.module.user_constants()..self.module.user_constants() + self.module.constant_bytes()
    }

    /// The addresses of `__constant__` variables that its code reads, each with its site.
    pub fn constants_read(&self) -> Vec<(usize, std::ops::Range<u64>)> {
        let start = self.module.user_constants();
        let addresses = |read: &ConstantRead| {
            let offset = u64::from(read.offset);
            let indexed =
                || self.module.constant_at(USER_BANK, offset).and_then(|(_, first)| self.module.constant_from(first));
            let offsets = if read.is_indexed { indexed()? } else { offset..offset + 4 };
            Some((read.site, start + offsets.start..start + offsets.end))
        };
        self.program.constants_read.iter().filter_map(addresses).collect()
    }

    /// Every constant bank, by number.
    pub(crate) fn constant_banks(&self) -> Vec<Vec<u8>> {
        let mut banks = self.module.constant_banks(&self.program.kernel, self.memory);
        let base = self.program.kernel.parameter_base as usize;
        let bank = &mut banks[0];
        bank.resize(bank.len().max(base.max(driver::CACHE_POLICY + 8) + self.parameters.len()), 0);
        let mut put = |at: usize, bytes: &[u8]| bank[at..at + bytes.len()].copy_from_slice(bytes);
        let workspace = [0, (self.grid_workspace >> 32) as u32, self.grid_workspace as u32];
        for (at, words) in
            [(driver::BLOCK_DIM, self.block.0), (driver::GRID_DIM, self.grid.0), (driver::ENVIRONMENT, workspace)]
        {
            put(at, words.map(u32::to_le_bytes).as_flattened());
        }
        put(driver::SHARED_WINDOW, &SHARED_WINDOW.to_le_bytes());
        put(driver::LOCAL_WINDOW, &LOCAL_WINDOW.to_le_bytes());
        put(driver::STACK_TOP, &STACK_TOP.to_le_bytes());
        put(driver::DYNAMIC_SHARED_BYTES, &self.dynamic_shared_bytes.to_le_bytes());
        put(driver::USER_CONSTANTS, &self.module.user_constants().to_le_bytes());
        put(driver::SM_COUNT, &self.gpu.attributes.multi_processor_count.to_le_bytes());

        put(driver::SHARED_BYTES, &self.shared_range().end.to_le_bytes());
        let shape = self.cluster_shape();
        // Code divides by multiplying and cutting off, so a reciprocal must not be too small.
        let reciprocals = shape.0.map(|size| to_single(1.0 / f64::from(size), Rounding::Up).to_bits());
        let clusters = [self.cluster.is_some().into()]
            .into_iter()
            .chain(shape.0)
            .chain(reciprocals)
            .chain(self.grid_in_clusters().0);
        put(driver::CLUSTERS, &clusters.flat_map(u32::to_le_bytes).collect::<Vec<_>>());
        put(driver::BLOCKS_IN_CLUSTER, &(shape.count() as u32).to_le_bytes());
        put(driver::PARAMETERS, &self.memory.parameters.to_le_bytes());
        if self.program.takes_parameters_address {
            self.memory.write(self.memory.parameters, self.parameters);
        }

        put(driver::RESERVED_SHARED_BYTES, &self.gpu.attributes.reserved_shared_memory_per_block.to_le_bytes());
        put(driver::RESERVE_START, &self.reserve_start().to_le_bytes());
        put(driver::RESERVE_END, &(self.reserve_start() + USABLE_RESERVE_BYTES).to_le_bytes());
        crate::driver_layout::move_from_sm_90(self.gpu.architecture(), bank);
        bank[base..base + self.parameters.len()].copy_from_slice(self.parameters);
        banks
    }
}
