//! Says what an address is, in the user's terms.

use std::collections::HashMap;
use warpsight_engine::{Allocation, AllocationKind, Launch};
use warpsight_report::words::{counted, number, place};
use warpsight_runtime::{Call, Event, HostStack};

/// Beyond this from any buffer, an address is simply wild.
const FARTHEST_MISS: u64 = 1 << 36;
/// Within this of an allocation, an address was meant for it.
const NEAR_MISS: u64 = 1 << 16;
/// Below this, an address is a null pointer plus an index.
const NULL_PAGE: u64 = 1 << 22;

/// Where each allocation was made and freed, by its start.
#[derive(Default)]
pub struct History(HashMap<u64, Life>);

struct Life {
    allocated: HostStack,
    freed: Option<HostStack>,
}

pub fn host_place(call: Call, stack: &HostStack) -> Option<String> {
    let lines = call.host.lines(stack);
    let mut places = lines.iter().map(|at| place(&at.file, at.line));
    Some(places.next()? + &places.next().map(|caller| format!(" (called from {caller})")).unwrap_or_default())
}

impl History {
    pub fn note(&mut self, call: Call, event: &Event) {
        match *event {
            Event::Allocated { start } => {
                self.0.insert(start, Life { allocated: call.stack.clone(), freed: None });
                // The engine forgets old freed allocations, and so do we.
                if self.0.len() == self.0.capacity() {
                    self.0.retain(|&start, _| call.memory.nearest(start).is_some_and(|it| it.start == start));
                    self.0.reserve(self.0.len());
                }
            }
            Event::Freed { start, .. } => {
                self.0.entry(start).and_modify(|life| life.freed = Some(call.stack.clone()));
            }
            _ => {}
        }
    }

    pub fn allocated_at(&self, start: u64) -> Option<&HostStack> {
        self.0.get(&start).map(|life| &life.allocated)
    }

    /// "the 4000-byte buffer allocated at app.cu:31"
    pub fn name(&self, call: Call, allocation: &Allocation) -> String {
        let noun = match &allocation.kind {
            AllocationKind::Variable(name) => return format!("the {}-byte variable `{name}`", allocation.bytes),
            AllocationKind::Device => "buffer",
            AllocationKind::Pinned => "pinned buffer",
            AllocationKind::Managed => "managed buffer",
            AllocationKind::Heap => {
                let freed = if allocation.freed { ", which is freed" } else { "" };
                return format!("a {}-byte block of the device heap{freed}", allocation.bytes);
            }
        };
        let life = self.0.get(&allocation.start);
        let at = |verb: &str, stack: Option<&HostStack>| Some(format!(" {verb} at {}", host_place(call, stack?)?));
        let allocated = at("allocated", life.map(|life| &life.allocated)).unwrap_or_default();
        let freed = at("and freed", life.and_then(|life| life.freed.as_ref())).unwrap_or_default();
        format!("the {}-byte {noun}{allocated}{freed}", allocation.bytes)
    }

    /// "4 bytes past the end of the 4000-byte buffer allocated at app.cu:31"
    pub fn describe(&self, call: Call, address: u64, bytes: u64) -> String {
        self.describe_from(
            call.memory.heap_block(address).as_ref().or(call.memory.nearest(address)),
            call,
            address,
            bytes,
        )
    }

    /// A far miss lands beside unrelated allocations, so it is measured from one that the kernel was given.
    pub fn describe_miss(&self, call: Call, launch: &Launch, address: u64, bytes: u64) -> String {
        if call.memory.heap_block(address).is_some() {
            return self.describe(call, address, bytes);
        }
        let distance = |it: &&Allocation| it.distance(address);
        let pointers = launch.parameters.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        let given = pointers.filter_map(|pointer| call.memory.holding(pointer, 1)).min_by_key(distance);
        let buffers = || call.memory.live().filter(|it| !matches!(it.kind, AllocationKind::Variable(_)));
        let likely = || given.or_else(|| buffers().min_by_key(distance));
        let meant = call
            .memory
            .nearest(address)
            .map(|near| if distance(&near) > NEAR_MISS { likely().unwrap_or(near) } else { near });
        self.describe_from(meant, call, address, bytes)
    }

    fn describe_from(&self, meant: Option<&Allocation>, call: Call, address: u64, bytes: u64) -> String {
        match meant.filter(|near| near.start.abs_diff(address) < near.bytes + FARTHEST_MISS) {
            Some(near) => format!(
                "{} {}",
                relative(address.wrapping_sub(near.start) as i64, bytes, near.bytes),
                self.name(call, near)
            ),
            None if address == 0 => "at a null pointer".into(),
            None if address < NULL_PAGE => format!("{} past a null pointer", counted(address, "byte")),
            None => match call.host.describe(address) {
                Some(host) => format!("{host}, which the GPU can't reach"),
                None => format!("at {address:#x}, which is in no allocation"),
            },
        }
    }
}

/// Where an access of `bytes` at `offset` lies, relative to something of this `size`.
pub fn relative(offset: i64, bytes: u64, size: u64) -> String {
    match u64::try_from(offset) {
        Err(_) => format!("{} before", counted(offset.unsigned_abs(), "byte")),
        Ok(offset) if offset == size && size > 0 => "just past the end of".into(),
        Ok(offset) if offset + bytes > size => format!("{} past", counted(offset + bytes - size, "byte")),
        Ok(0) => "at the start of".into(),
        Ok(offset) => format!("at byte {} of", number(offset)),
    }
}

pub fn describe_shared(launch: &Launch, address: u32, bytes: u64) -> String {
    let (range, variables) = (launch.shared_range(), &launch.program.shared_variables);
    // A negative index wraps around.
    let below = address >> 31 == 1 || address < range.start;
    let (start, size, name) = match if below { variables.first() } else { launch.program.shared_variable_at(address) } {
        Some(variable) => {
            let size = variable.bytes.unwrap_or(range.end.saturating_sub(variable.start));
            let sort = if variable.bytes.is_some() { "shared" } else { "dynamic shared" };
            (variable.start, size, format!("the {size}-byte {sort} variable `{}`", variable.name))
        }
        None => (range.start, range.len() as u32, format!("the block's {} bytes of shared memory", range.len())),
    };
    format!("{} {name}", relative((address.wrapping_sub(start) as i32).into(), bytes, size.into()))
}

pub fn describe_local(launch: &Launch, address: u32, bytes: u64) -> String {
    let stack = launch.stack_range();
    format!(
        "{} the thread's {}-byte stack",
        relative((address.wrapping_sub(stack.start) as i32).into(), bytes, stack.len() as u64),
        stack.len()
    )
}
