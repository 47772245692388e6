//! What the host gets back from the device. Versions of a program can agree on that even if their launches and their
//! scratch buffers differ.

use super::{Buffer, Difference, Snapshots, chunks, end_of, extent};
use std::collections::BTreeMap;
use warpsight_engine::{Allocation, AllocationKind, Memory};
use warpsight_runtime::Region;

/// Later copies are not compared.
const MOST_COPIES: usize = 4096;

pub(super) struct CopyToHost {
    /// The bytes that were copied, without the padding between rows.
    contents: Buffer,
    /// The last one before it.
    launch: usize,
}

pub struct OutputComparison {
    pub differences: Vec<Difference>,
    /// Both runs have outputs, and each has a partner of its size in the other run.
    pub is_whole: bool,
}

impl Snapshots {
    pub(crate) fn transfer(&mut self, memory: &Memory, to: Region, from: Region, name: impl Fn(&Allocation) -> String) {
        let is_to_host = memory.holding(to.start, 1).is_none_or(|buffer| buffer.kind == AllocationKind::Pinned);
        let Some(source) = memory.holding(from.start, from.span()) else { return };
        let Some(launch) = self.launches.len().checked_sub(1) else { return };
        if !is_to_host || self.copies_to_host.len() == MOST_COPIES {
            return;
        }
        let pieces = || {
            let rows = (0..).step_by(from.width.max(1) as usize).zip(from.rows());
            rows.flat_map(|(row_offset, row): (u64, _)| {
                let read = move |(at, bytes)| Some((row_offset + at, memory.read(row.start + at, bytes)?));
                chunks(from.width).filter_map(read)
            })
        };
        let mut hasher = blake3::Hasher::new();
        for (_, piece) in pieces() {
            hasher.update(&piece);
        }
        let contents = Buffer {
            start: from.start,
            name: name(source),
            bytes: from.bytes(),
            is_shared: false,
            digest: hasher.finalize(),
            kept_at: self.keep(from.bytes(), pieces()),
        };
        self.copies_to_host.push(CopyToHost { contents, launch });
    }

    /// Each buffer that a launch changed, as the last such launch left it.
    fn last_written(&self) -> Vec<(usize, &Buffer)> {
        let mut last = BTreeMap::new();
        for launch in (0..self.launches()).filter(|_| !self.is_full()) {
            last.extend(self.changes[end_of(launch)].iter().map(|buffer| (buffer.start, (launch, buffer))));
        }
        last.into_values().collect()
    }

    /// The copies to the host, and what kernels left in managed or mapped memory. In a program that takes nothing
    /// back, it is all that kernels wrote.
    fn outputs(&self) -> Vec<(usize, &Buffer)> {
        let copied = self.copies_to_host.iter().map(|copy| (copy.launch, &copy.contents));
        let shared = self.last_written().into_iter().filter(|(_, buffer)| buffer.is_shared);
        let outputs: Vec<_> = copied.chain(shared).collect();
        if outputs.is_empty() { self.last_written() } else { outputs }
    }

    pub fn compare_outputs(&self, other: &Snapshots) -> OutputComparison {
        let [ours, theirs] = [self, other].map(Snapshots::outputs);
        let is_whole = !ours.is_empty() && ours.len() == theirs.len();
        let mut comparison = OutputComparison { differences: Vec::new(), is_whole };
        for ((launch, ours), (_, theirs)) in ours.into_iter().zip(theirs).filter(|_| is_whole) {
            if ours.bytes != theirs.bytes {
                comparison.is_whole = false;
            } else if ours.digest != theirs.digest {
                comparison.differences.push(Difference {
                    launch,
                    kernel: self.launches[launch].kernel.clone(),
                    buffer: ours.name.clone(),
                    extent: extent([(self, ours), (other, theirs)]),
                });
            }
        }
        comparison
    }
}
