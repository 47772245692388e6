//! Spares a launch that would do exactly what an earlier one did.
//!
//! A launch is a function of its kernel, shape, arguments and constants, and of the bytes that it touches. There are
//! two ways to know that those are as they were:
//!
//! - It changed nothing that it read, and no allocation that it touched has been written since. Then its results
//!   are still in place.
//! - Their digests are those from before it ran. Then a copy of its results is put in place. Digests and copies
//!   cost time, so they are made only for a launch that has come before, and less often after each miss.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};
use warpsight_engine::{Digest, Dim3, Extent, Launch, Memory, Touched, Version};
use warpsight_gpu::rules::Rules;
use warpsight_sass::isa::Op;

/// Past this, all recordings are forgotten.
static MOST_BYTES: LazyLock<u64> = LazyLock::new(|| (warpsight_runtime::host_memory_bytes() / 8).min(1 << 30));
/// About what the results of one instruction take.
const BYTES_A_SITE: u64 = 256;
/// Reading this many bytes for a digest takes about as long as one instruction does.
const BYTES_AN_INSTRUCTION: u64 = 32;
const MOST_RECORDINGS: usize = 4096;
/// Beside so many, a recording costs little.
const INSTRUCTIONS_WORTH_A_CHANCE: u64 = 10_000;
const MOST_MISSES: u32 = 10;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    /// Its address. The runtime keeps every program for as long as its process runs.
    program: usize,
    shape: (Dim3, Dim3, Option<Dim3>, u32),
    settings: (Option<u32>, Rules, u32),
    parameters: Vec<u8>,
    constants: Option<Digest>,
    textures_destroyed: u64,
}

impl Key {
    /// `None` for a launch that is never reused.
    pub fn of(launch: &Launch) -> Option<Key> {
        (!launch.program.reads_clock && launch.grid_workspace == 0).then(|| Key {
            program: std::ptr::from_ref(launch.program) as usize,
            shape: (launch.grid, launch.block, launch.cluster, launch.dynamic_shared_bytes),
            settings: (launch.preferred_carveout, launch.rules, launch.stack_limit),
            parameters: launch.parameters.to_vec(),
            constants: launch.memory.digest(&launch.constant_memory()),
            textures_destroyed: launch.memory.textures_destroyed(),
        })
    }
}

struct Recording<T> {
    result: Arc<T>,
    extents: Vec<Extent>,
    /// Those of the extents' allocations, when it last ended.
    versions: Vec<Option<Version>>,
    /// A new allocation at an old address may have the same bytes, but the checks know it as unwritten.
    births: Vec<Option<Version>>,
    /// Running it twice leaves what running it once does.
    is_idempotent: bool,
    contents: Option<Contents>,
    is_worth_digests: bool,
    misses: u32,
    /// How many more launches must pass before digests are tried again.
    wait: u32,
    bytes: u64,
}

struct Contents {
    before: Vec<Digest>,
    /// The extents that it changed, by their first address.
    after: Vec<(u64, Vec<u8>)>,
}

/// The state of memory before a launch that is about to run.
#[derive(Default)]
pub struct Before(Option<(Vec<Extent>, Vec<Digest>)>);

pub struct Recordings<T> {
    by_key: HashMap<Key, Recording<T>>,
    bytes: u64,
    /// Once the table has overflowed, the hashes of keys that have come once. Keeping more of those costs too much.
    newcomers: Option<HashSet<u64>>,
}

impl<T> Default for Recordings<T> {
    fn default() -> Self {
        Recordings { by_key: HashMap::new(), bytes: 0, newcomers: None }
    }
}

fn versions(memory: &Memory, extents: &[Extent]) -> Vec<Option<Version>> {
    extents.iter().map(|extent| memory.version(extent.range.start)).collect()
}

fn births(memory: &Memory, extents: &[Extent]) -> Vec<Option<Version>> {
    extents.iter().map(|extent| memory.birth(extent.range.start)).collect()
}

fn length(extent: &Extent) -> u64 {
    extent.range.end - extent.range.start
}

impl<T> Recordings<T> {
    /// If a recording `serves` and is still right, leaves memory as the launch would, and returns its result.
    pub fn reuse(&mut self, key: &Key, memory: &Memory, serves: impl Fn(&T) -> bool) -> Result<Arc<T>, Before> {
        let recording = self.by_key.get_mut(key).filter(|recording| serves(&recording.result));
        recording.ok_or_else(Before::default)?.reuse(memory)
    }

    fn is_newcomer(&mut self, key: &Key) -> bool {
        let Some(newcomers) = self.newcomers.as_mut().filter(|_| !self.by_key.contains_key(key)) else { return false };
        if newcomers.len() == MOST_RECORDINGS {
            newcomers.clear();
        }
        newcomers.insert(self.by_key.hasher().hash_one(key))
    }

    /// For a launch that has just run `instructions`.
    pub fn record(
        &mut self,
        key: Key,
        launch: &Launch,
        touched: &Touched,
        before: Before,
        instructions: u64,
        result: Arc<T>,
    ) {
        if instructions < INSTRUCTIONS_WORTH_A_CHANCE && self.is_newcomer(&key) {
            return;
        }
        let (memory, extents) = (launch.memory, touched.joined());
        let earlier = self.by_key.remove(&key);
        self.bytes -= earlier.as_ref().map_or(0, |earlier| earlier.bytes);
        // A block of the device's heap is freed with no change to any byte.
        let uses_heap = extents.iter().any(|extent| memory.heap_block(extent.range.start).is_some());
        if uses_heap || may_hear_from_host(launch, touched) {
            return;
        }
        let before = before.0.filter(|(known, _)| *known == extents);
        let contents = before.and_then(|(_, digests)| Contents::new(memory, &extents, digests));
        let copied: usize = contents.iter().flat_map(|contents| &contents.after).map(|(_, bytes)| bytes.len()).sum();
        let written: u64 = extents.iter().filter(|extent| extent.writes).map(length).sum();
        let recording = Recording {
            result,
            versions: versions(memory, &extents),
            births: births(memory, &extents),
            is_idempotent: !extents.iter().any(|extent| extent.reads && extent.writes)
                || contents.as_ref().is_some_and(|contents| contents.after.is_empty()),
            is_worth_digests: written < *MOST_BYTES / 2
                && extents.iter().map(length).sum::<u64>() / BYTES_AN_INSTRUCTION <= instructions,
            extents,
            contents,
            misses: earlier.as_ref().map_or(0, |earlier| earlier.misses),
            wait: earlier.as_ref().map_or(0, |earlier| earlier.wait),
            bytes: copied as u64 + BYTES_A_SITE * launch.program.code.sites.len() as u64,
        };
        if self.bytes + recording.bytes > *MOST_BYTES || self.by_key.len() == MOST_RECORDINGS {
            self.by_key.clear();
            self.bytes = 0;
            self.newcomers = Some(HashSet::new());
        }
        self.bytes += recording.bytes;
        self.by_key.insert(key, recording);
    }
}

/// Whether it has volatile or atomic reads of memory that another thread of the host can change while it runs.
fn may_hear_from_host(launch: &Launch, touched: &Touched) -> bool {
    touched.by_site().any(|(site, extent)| {
        let is_strong = matches!(launch.program.code.sites[site].instruction.op, Op::Memory(op) if op.scope.is_some());
        is_strong && extent.reads && launch.memory.is_shared(extent.range.start)
    })
}

impl Contents {
    fn new(memory: &Memory, extents: &[Extent], before: Vec<Digest>) -> Option<Contents> {
        let mut after = Vec::new();
        for (extent, &digest) in extents.iter().zip(&before).filter(|(extent, _)| extent.writes) {
            let bytes = memory.read(extent.range.start, length(extent))?;
            if blake3::hash(&bytes) != digest {
                after.push((extent.range.start, bytes));
            }
        }
        Some(Contents { before, after })
    }
}

impl<T> Recording<T> {
    fn reuse(&mut self, memory: &Memory) -> Result<Arc<T>, Before> {
        if births(memory, &self.extents) != self.births {
            return Err(Before::default());
        }
        let now = versions(memory, &self.extents);
        let is_unchanged = |index: usize| now[index].is_some() && now[index] == self.versions[index];
        if self.is_idempotent && (0..now.len()).all(is_unchanged) {
            return Ok(self.result.clone());
        }
        if self.wait > 0 || !self.is_worth_digests {
            self.wait = self.wait.saturating_sub(1);
            return Err(Before::default());
        }
        let digest = |(index, extent): (usize, &Extent)| match &self.contents {
            Some(contents) if !extent.writes && is_unchanged(index) => Some(contents.before[index]),
            _ => memory.digest(&extent.range),
        };
        let digests: Option<Vec<_>> = self.extents.iter().enumerate().map(digest).collect();
        let digests = digests.ok_or_else(Before::default)?;
        match &self.contents {
            Some(contents) if contents.before == digests => {
                contents.after.iter().for_each(|(start, bytes)| memory.write(*start, bytes));
                self.versions = versions(memory, &self.extents);
                self.misses = 0;
                Ok(self.result.clone())
            }
            // The first rounds of a loop often differ from the rest, so one miss costs no wait.
            Some(_) if self.misses > 0 => {
                self.misses = (self.misses + 1).min(MOST_MISSES);
                self.wait = 1 << self.misses;
                Err(Before::default())
            }
            contents => {
                self.misses += u32::from(contents.is_some());
                Err(Before(Some((self.extents.clone(), digests))))
            }
        }
    }
}
