//! The functions that the driver gives to device code.

use super::access::space_of;
use super::warp::{Split, Warp};
use super::{Function, Machine, Next, STACK_TOP, printf};
use crate::memory::Bytes;
use crate::{At, FaultKind, Observer, Sync};
use warpsight_lanes::{LANES, Row, each};
use warpsight_sass::isa::{Reg, Space, Value};

/// Arguments and the result start at this register.
const FIRST_ARGUMENT: Reg = Reg::Lane(4);
const LONGEST_TEXT: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Service {
    Printf,
    AssertFail,
    Malloc,
    Free,
    SetConditional,
    Runtime(Function),
}

impl Service {
    pub fn named(name: &str) -> Option<Service> {
        match name {
            "vprintf" => Some(Service::Printf),
            "__assertfail" => Some(Service::AssertFail),
            "malloc" => Some(Service::Malloc),
            "free" => Some(Service::Free),
            "cudaGraphSetConditional" => Some(Service::SetConditional),
            _ => Function::named(name).map(Service::Runtime),
        }
    }
}

/// One thread's view of generic memory.
pub(super) struct Thread<'a> {
    read_byte: &'a dyn Fn(u64) -> Option<u8>,
}

impl Thread<'_> {
    pub fn number(&self, address: u64, bytes: u64) -> Option<u64> {
        (0..bytes)
            .try_fold(0, |number, at| Some(number | u64::from((self.read_byte)(address.wrapping_add(at))?) << (8 * at)))
    }

    pub fn text(&self, address: u64) -> Vec<u8> {
        (address..=u64::MAX).map_while(self.read_byte).take_while(|&byte| byte != 0).take(LONGEST_TEXT).collect()
    }
}

impl<O: Observer> Machine<'_, O> {
    #[cold]
    pub(super) fn call_external(&mut self, warp: &mut Warp, at: At, onward: Split, address: u64) -> Next {
        self.called_driver = true;
        let fault = match self.context.launch.module.external(address) {
            Some(Ok(Service::Printf)) => {
                each(onward.lanes).for_each(|lane| self.print(warp, lane));
                return Next::Go(onward);
            }
            Some(Ok(Service::AssertFail)) => {
                each(onward.lanes).for_each(|lane| self.fail_assertion(warp, at, lane));
                return Next::Stop;
            }
            Some(Ok(Service::Malloc)) => {
                each(onward.lanes).for_each(|lane| self.allocate(warp, at, lane));
                return Next::Go(onward);
            }
            Some(Ok(Service::Free)) => {
                let heap = self.context.launch.memory.heap.as_ref();
                let frees = |address| address == 0 || heap.is_some_and(|heap| heap.free(address));
                if each(onward.lanes).all(|lane| frees(self.argument(warp, lane, 0))) {
                    return Next::Go(onward);
                }
                FaultKind::Misuse {
                    what: "the pointer to free is not from malloc or new in device code, or is freed already".into(),
                }
            }
            Some(Ok(Service::SetConditional)) => {
                // A handle is the address of its value.
                for [handle, value] in each(onward.lanes).map(|lane| [0, 2].map(|word| self.argument(warp, lane, word)))
                {
                    self.context.launch.memory.write(handle, &(value as u32).to_le_bytes());
                }
                return Next::Go(onward);
            }
            Some(Ok(Service::Runtime(function))) => {
                each(onward.lanes).for_each(|lane| self.call_device_runtime(warp, at, lane, function));
                return Next::Go(onward);
            }
            Some(Err(name)) => FaultKind::Unsupported { what: format!("a call of `{name}` in device code") },
            None => FaultKind::BadJump { address },
        };
        self.fault(at, onward.lanes, fault);
        Next::Stop
    }

    fn print(&mut self, warp: &mut Warp, lane: usize) {
        let [format, arguments] = [0, 2].map(|word| self.argument(warp, lane, word));
        let read_byte = |address| self.read_byte(warp, lane, address);
        let (text, consumed) = printf::format(&Thread { read_byte: &read_byte }, format, arguments);
        // The text that crosses the limit is kept, so that the runtime sees the overflow, and cuts at the same place
        // however the blocks were shared out.
        if self.printed_bytes <= self.context.launch.printf_limit {
            self.printed_bytes += text.len();
            self.printed.push((self.index, text));
        }
        self.give_result(warp, lane, &[consumed]);
    }

    fn allocate(&mut self, warp: &mut Warp, at: At, lane: usize) {
        let bytes = self.argument(warp, lane, 0);
        let start = self.context.launch.memory.heap.as_ref().and_then(|heap| heap.allocate(bytes)).unwrap_or(0);
        if start != 0 {
            self.observer.synchronized(at, Sync::Allocated { start, end: start + bytes });
        }
        self.give_result(warp, lane, &[start as u32, (start >> 32) as u32]);
    }

    pub(super) fn give_result(&self, warp: &mut Warp, lane: usize, words: &[u32]) {
        for (index, &word) in words.iter().enumerate() {
            if let Some(result) = self.context.launch.program.layout.existing_dst(FIRST_ARGUMENT.plus(index)) {
                warp.registers.write(result, 1 << lane, Row::splat(word));
            }
        }
    }

    fn fail_assertion(&mut self, warp: &Warp, at: At, lane: usize) {
        let read_byte = |address| self.read_byte(warp, lane, address);
        let text = |word| {
            String::from_utf8_lossy(&Thread { read_byte: &read_byte }.text(self.argument(warp, lane, word)))
                .into_owned()
        };
        let [condition, file, function] = [0, 2, 6].map(text);
        let line = self.argument(warp, lane, 4) as u32;
        let [x, y, z] = self.coordinates;
        let [i, j, k] = self.context.launch.block.coordinates((at.warp * LANES + lane) as u64);
        let message = format!(
            "{file}:{line}: {function}: block: [{x},{y},{z}], thread: [{i},{j},{k}] Assertion `{condition}` failed.\n"
        );
        self.complaints.push((self.index, message.into_bytes()));
        self.fault(at, 1 << lane, FaultKind::Assertion { condition });
    }

    pub(super) fn argument(&self, warp: &Warp, lane: usize, word: usize) -> u64 {
        let half =
            |word| self.view(warp).value(Value::Reg(FIRST_ARGUMENT.plus(word))).map_or(0, |row| u64::from(row[lane]));
        half(word + 1) << 32 | half(word)
    }

    fn read_byte(&self, warp: &Warp, lane: usize, address: u64) -> Option<u8> {
        let (memory, low) = (self.context.launch.memory, address as u32);
        match space_of((address >> 32) as u32) {
            Space::Shared => self.shared.get((low & self.context.shared_mask) as usize).copied(),
            Space::Local => {
                Some((warp.local.get((STACK_TOP - 1).checked_sub(low)? as usize / 4)?[lane] >> (8 * (low % 4))) as u8)
            }
            _ => memory.holding(address, 1).map(|_| memory.window(address, 1).word(0, 1) as u8),
        }
    }
}

#[cfg(test)]
impl<'a> Thread<'a> {
    pub fn reading(read_byte: &'a dyn Fn(u64) -> Option<u8>) -> Self {
        Thread { read_byte }
    }
}
