//! Which of a launch's parameters may reach the same memory by another name.

use warpsight_engine::{AllocationKind, Launch};

const POINTER_BYTES: usize = 8;

/// Their positions. Any word of a struct may be a pointer.
pub fn aliased_parameters(launch: &Launch) -> Vec<u32> {
    let mut pointers = Vec::new();
    for (position, parameter) in launch.program.kernel.parameters.iter().enumerate() {
        let start = parameter.offset as usize;
        let bytes = launch.parameters.get(start..start + parameter.bytes as usize).unwrap_or_default();
        let words = bytes.as_chunks::<POINTER_BYTES>().0.iter().map(|word| u64::from_le_bytes(*word));
        let allocations = words.filter_map(|address| launch.memory.holding(address, 1));
        pointers.extend(allocations.map(|allocation| (position as u32, allocation)));
    }
    let mut aliased = Vec::new();
    for &(position, allocation) in &pointers {
        let is_shared = pointers.iter().any(|(other, held)| *other != position && held.start == allocation.start);
        if is_shared || matches!(allocation.kind, AllocationKind::Variable(_)) {
            aliased.push(position);
        }
    }
    aliased
}
