//! Devices: their limits and settings, waiting for them, and their access to each other.

use super::bank_size::BankSizes;
use super::cache_preference::CachePreference;
use crate::Status;
use crate::costs::{self, CallKind};
use crate::protocol::calls;
use crate::runtime::{Buffer, Runtime};
use crate::status::{Answer, Failure, require};
use std::collections::BTreeSet;
use warpsight_engine::AllocationKind;

const LARGEST_STACK: u64 = 512 << 10;
const MAP_HOST: u32 = 8;
const ALL_DEVICE_FLAGS: u32 = 0xff;

calls!(
    synchronize_device,
    limit,
    set_limit,
    cache_preference,
    prefer_cache,
    bank_size,
    set_bank_size,
    enable_peer_access,
    disable_peer_access;
    survive_faults: check_device, reset, device_flags, set_device_flags, can_access_peer, peer_attribute
);

/// The first of `cudaLimit`. The others change nothing here.
pub(crate) enum Limit {
    Stack,
    Printf,
    Heap,
}

#[derive(Clone, Copy)]
pub(crate) struct Limits([u64; 7]);

impl Default for Limits {
    /// As an H100 starts.
    fn default() -> Self {
        Limits([1024, 8_650_752, 8 << 20, 2, 2048, 64, 0])
    }
}

impl Limits {
    pub fn get(&self, limit: Limit) -> u64 {
        self.0[limit as usize]
    }

    fn numbered(&mut self, number: u32) -> Answer<&mut u64> {
        self.0.get_mut(number as usize).map_or_else(|| Status::INVALID_VALUE.because("there is no such limit"), Ok)
    }
}

#[derive(Default)]
pub(crate) struct Device {
    pub limits: Limits,
    pub bank_sizes: BankSizes,
    pub cache_preference: CachePreference,
    flags: u32,
    /// The devices whose memory its kernels may reach.
    peers: BTreeSet<usize>,
    /// The bytes of its buffers.
    pub allocated: u64,
}

impl Runtime<'_> {
    fn device(&mut self) -> &mut Device {
        &mut self.devices[self.caller.device]
    }

    pub(crate) fn device_numbered(&self, number: i32) -> Answer<usize> {
        match (usize::try_from(number), self.devices.len()) {
            (Ok(device), count) if device < count => Ok(device),
            (_, 1) => Status::INVALID_DEVICE
                .because(format!("there is no device {number}, only device 0 (--devices gives more)")),
            (_, count) => {
                Status::INVALID_DEVICE.because(format!("there is no device {number}, only 0 to {}", count - 1))
            }
        }
    }

    fn check_device(&mut self, number: i32) -> Answer<()> {
        self.device_numbered(number).map(drop)
    }

    pub(crate) fn wait_for_device(&mut self, device: usize) -> Answer<()> {
        self.wait_for(|runtime| runtime.streams.frontier_of_device(device))
    }

    pub(crate) fn synchronize_device(&mut self) -> Answer<()> {
        if self.caller.awaits.is_none() {
            self.refuse_on_capturing_device()?;
        }
        self.charge(CallKind::Wait, 0, costs::IDLE_WAIT);
        self.wait_for_device(self.caller.device)
    }

    fn limit(&mut self, which: u32) -> Answer<u64> {
        self.device().limits.numbered(which).copied()
    }

    fn set_limit(&mut self, which: u32, value: u64) -> Answer<()> {
        let is_too_large = which == Limit::Stack as u32 && value > LARGEST_STACK;
        require(!is_too_large, &format!("a stack of {value} bytes is more than the limit of {LARGEST_STACK}"))?;
        *self.device().limits.numbered(which)? = value;
        Ok(())
    }

    fn device_flags(&mut self) -> Answer<u32> {
        Ok(self.device().flags | MAP_HOST)
    }

    /// They are remembered, and change nothing.
    fn set_device_flags(&mut self, flags: u32) -> Answer<()> {
        require(flags <= ALL_DEVICE_FLAGS, "it has a flag that does not exist")?;
        self.device().flags = flags;
        Ok(())
    }

    fn cache_preference(&mut self) -> Answer<u64> {
        Ok(self.device().cache_preference.number())
    }

    fn prefer_cache(&mut self, preference: u64) -> Answer<()> {
        self.device().cache_preference = CachePreference::new(preference)?;
        Ok(())
    }

    fn bank_size(&mut self) -> Answer<u64> {
        let gpu = self.gpu;
        Ok(self.device().bank_sizes.of_device(gpu))
    }

    fn set_bank_size(&mut self, size: u64) -> Answer<()> {
        self.device().bank_sizes.set(None, size)
    }

    fn can_access_peer(&mut self, device: i32, peer: i32) -> Answer<bool> {
        Ok(self.device_numbered(device)? != self.device_numbered(peer)?)
    }

    /// By `cudaDeviceP2PAttr`. All pairs are alike, and as if joined by NVLink.
    fn peer_attribute(&mut self, attribute: u32, device: i32, peer: i32) -> Answer<i32> {
        if !self.can_access_peer(device, peer)? {
            return Status::INVALID_DEVICE.because("the two devices are the same");
        }
        match attribute {
            1 | 5 => Ok(0),
            2..=4 => Ok(1),
            _ => Status::INVALID_VALUE.because("there is no such attribute"),
        }
    }

    pub(crate) fn enable_peer_access(&mut self, peer: i32, flags: u32) -> Answer<()> {
        let peer = self.device_numbered(peer)?;
        require(flags == 0, "its flags must be 0")?;
        if peer == self.caller.device {
            return Status::PEER_ACCESS_UNSUPPORTED.because("a device is not its own peer");
        }
        // Libraries enable it without knowing whether another has, so that is no finding.
        if self.device().peers.insert(peer) { Ok(()) } else { Err(Failure::Quiet(Status::PEER_ACCESS_ALREADY_ENABLED)) }
    }

    fn disable_peer_access(&mut self, peer: i32) -> Answer<()> {
        let peer = self.device_numbered(peer)?;
        if self.device().peers.remove(&peer) {
            Ok(())
        } else {
            Status::PEER_ACCESS_NOT_ENABLED.because("it was not enabled")
        }
    }

    pub(crate) fn buffer_holding(&self, address: u64) -> Option<&Buffer> {
        self.buffers.get(&self.memory.holding(address, 1)?.start)
    }

    /// The device that owns an address, if this one's kernels may not reach it.
    pub(crate) fn forbidding_owner(&self, device: usize, address: u64) -> Option<usize> {
        let allocation = self.memory.holding(address, 1).filter(|it| it.kind == AllocationKind::Device)?;
        let buffer = self.buffers.get(&allocation.start)?;
        // Enabling a peer does nothing for a pool's memory.
        let is_allowed =
            self.pools.grants(allocation.start, device).unwrap_or(self.devices[device].peers.contains(&buffer.device));
        (buffer.device != device && !is_allowed && !buffer.guests.contains(&device)).then_some(buffer.device)
    }

    fn reset(&mut self, number: i32) -> Answer<()> {
        let device = self.device_numbered(number)?;
        self.wait_for_device(device)?;
        let is_own = |buffer: &Buffer| buffer.device == device && !buffer.is_reservation;
        let own = self.buffers.iter().filter(|(_, buffer)| is_own(buffer)).map(|(&start, _)| start);
        for start in own.collect::<BTreeSet<_>>() {
            self.release(start, &self.caller.origin.clone(), None);
        }
        for module in self.modules.all.iter().filter_map(|loaded| loaded.copies.get(&device)) {
            module.initialize(&self.memory);
        }
        self.streams.reset(device);
        self.events.retain(|_, event| event.device != device);
        self.devices[device] = Device::default();
        self.devices.iter_mut().for_each(|other| _ = other.peers.remove(&device));
        if self.devices.iter().all(|other| other.allocated == 0) {
            self.modules.kernels.iter_mut().for_each(|kernel| kernel.forget_settings());
            self.memory_mut().reset_objects();
        }
        self.sticky = None;
        Ok(())
    }
}
