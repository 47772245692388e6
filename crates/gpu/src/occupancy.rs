//! How many blocks fit on an SM at once.

use crate::Gpu;
use warpsight_lanes::LANES;

/// A P100 has two schedulers, but refuses a block that the other Pascals' four could not hold.
const LAUNCH_CHECK_SHARES: u32 = 4;

#[derive(Clone, Copy, Debug, Default)]
pub struct BlockNeeds {
    pub threads: u32,
    pub registers_per_thread: u32,
    /// Static and dynamic, without the driver's reserve.
    pub shared_bytes: u32,
    /// Named barriers, up to the highest that it uses.
    pub barriers: u32,
    /// The percentage of the SM's most shared memory that the program prefers.
    pub carveout: Option<u32>,
}

/// The blocks per SM that each resource allows.
#[derive(Clone, Copy, Debug)]
pub struct Occupancy {
    pub by_warps: u32,
    pub by_registers: u32,
    pub by_shared_memory: u32,
    pub by_block_slots: u32,
    pub by_barriers: u32,
}

impl Occupancy {
    pub fn blocks(&self) -> u32 {
        self.by_warps.min(self.by_registers).min(self.by_shared_memory).min(self.by_block_slots).min(self.by_barriers)
    }
}

impl Gpu {
    pub fn occupancy(&self, needs: BlockNeeds) -> Occupancy {
        let warps = needs.threads.div_ceil(LANES as u32).max(1);
        let fits = needs.threads <= self.attributes.max_threads_per_block;
        Occupancy {
            by_warps: if fits { self.max_warps_per_sm() / warps } else { 0 },
            by_registers: self.blocks_by_registers(needs.registers_per_thread, warps),
            by_shared_memory: self.blocks_by_shared_memory(needs),
            by_block_slots: self.attributes.max_blocks_per_multiprocessor,
            by_barriers: self.blocks_by_barriers(needs.barriers),
        }
    }

    fn blocks_by_shared_memory(&self, needs: BlockNeeds) -> u32 {
        if needs.shared_bytes > self.attributes.max_shared_memory_per_block_optin {
            return 0;
        }
        let most = self.attributes.max_shared_memory_per_multiprocessor;
        let footprint = self.shared_footprint(needs.shared_bytes);
        let preferred = needs.carveout.map_or(most, |percent| (u64::from(most) * u64::from(percent) / 100) as u32);
        let mut sizes = self.allocation.shared_carveouts_kib.iter().map(|kib| kib << 10);
        let chosen = match self.capability() {
            70.. => sizes.find(|&bytes| bytes >= preferred.max(footprint)),
            // Fermi and Kepler have one size for each cache preference, and take the largest if it is too small.
            _ => sizes.nth(needs.carveout.map_or(usize::MAX, |percent| self.older_size(percent))),
        };
        let bytes = chosen.filter(|&bytes| bytes >= footprint).map_or(most, |bytes| bytes.min(most));
        bytes.checked_div(footprint).unwrap_or(u32::MAX)
    }

    /// Its place among the sizes, which lie evenly from 0% to 100%.
    fn older_size(&self, percent: u32) -> usize {
        (self.allocation.shared_carveouts_kib.len().saturating_sub(1) * percent as usize).div_ceil(100)
    }

    /// As the toolkit's `cuda_occupancy.h` has it, barriers are a limit only since sm_90.
    fn blocks_by_barriers(&self, barriers: u32) -> u32 {
        let for_each_slot = match self.capability() {
            ..90 => return u32::MAX,
            101 | 110 | 120.. => 1,
            _ => 2,
        };
        self.attributes
            .max_blocks_per_multiprocessor
            .saturating_mul(for_each_slot)
            .checked_div(barriers)
            .unwrap_or(u32::MAX)
    }

    /// The shared memory that a block takes from its SM.
    pub fn shared_footprint(&self, shared_bytes: u32) -> u32 {
        let with_reserve = shared_bytes.saturating_add(self.attributes.reserved_shared_memory_per_block);
        with_reserve.checked_next_multiple_of(self.allocation.shared_unit).unwrap_or(u32::MAX)
    }

    /// The most warps that a block may have. Before Kepler none is refused, as the registers of sm_75 code say too
    /// little of what that GPU's own compiler would have used.
    pub fn warps_by_registers(&self, registers_per_thread: u32) -> u32 {
        match self.capability() {
            ..30 => self.max_warps_per_sm(),
            _ => self.warps_in_shares(registers_per_thread, self.allocation.schedulers.max(LAUNCH_CHECK_SHARES)),
        }
    }

    fn blocks_by_registers(&self, registers_per_thread: u32, warps: u32) -> u32 {
        let in_schedulers = |registers| self.warps_in_shares(registers, self.allocation.schedulers) / warps;
        match self.capability() {
            ..20 => {
                let block = warps.next_multiple_of(2).saturating_mul(LANES as u32 * registers_per_thread.clamp(1, 124));
                let units = block.div_ceil(self.allocation.register_unit);
                (self.attributes.max_registers_per_multiprocessor / self.allocation.register_unit / units).max(1)
            }
            20..30 => in_schedulers(registers_per_thread.min(63)).max(1),
            _ if warps > self.warps_by_registers(registers_per_thread) => 0,
            _ => in_schedulers(registers_per_thread),
        }
    }

    /// Each scheduler has its own share of the register file.
    fn warps_in_shares(&self, registers_per_thread: u32, shares: u32) -> u32 {
        let per_warp =
            (registers_per_thread.clamp(1, 256) * LANES as u32).next_multiple_of(self.allocation.register_unit);
        self.attributes.max_registers_per_multiprocessor / shares / per_warp * shares
    }
}
