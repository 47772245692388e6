//! The contents of a run's buffers around each launch, so that two runs can be compared.

mod outputs;

pub use outputs::OutputComparison;

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use warpsight_engine::{Allocation, AllocationKind, Dim3, Launch, Memory, Touched, Version};

/// Later launches are not compared, and further contents only by their digests.
const MOST_LAUNCHES: usize = 256;
const MOST_BYTES_KEPT: u64 = 1 << 30;
const CHUNK: u64 = 1 << 20;

#[derive(Default)]
pub struct Snapshots {
    launches: Vec<Launched>,
    /// Two for each launch: the buffers that changed before it, and those that it changed.
    changes: Vec<Vec<Buffer>>,
    /// In order.
    copies_to_host: Vec<outputs::CopyToHost>,
    latest: HashMap<u64, (Option<Version>, blake3::Hash)>,
    store: Option<File>,
    stored: u64,
    has_float_arithmetic: bool,
    /// By mangled name.
    skipped: HashMap<String, Skipped>,
}

/// The chosen launches of a kernel that did not run.
#[derive(Clone, Copy, Default)]
pub struct Skipped {
    pub launches: u64,
    /// Over all of them.
    pub threads: f64,
    /// In any one of them.
    pub most_threads: f64,
}

struct Launched {
    /// Mangled.
    kernel: String,
    given: Given,
    /// Each with the start of its buffer.
    reads: Vec<(u64, Range<u64>)>,
}

/// What a launch gets, apart from global memory.
#[derive(PartialEq)]
struct Given {
    shape: (Dim3, Dim3),
    parameters: Vec<u8>,
    constants: Option<blake3::Hash>,
}

struct Buffer {
    start: u64,
    name: String,
    bytes: u64,
    /// The host can read it without a copy.
    is_shared: bool,
    digest: blake3::Hash,
    /// Where it is in the store.
    kept_at: Option<u64>,
}

/// A buffer in which two runs differ.
pub struct Difference {
    /// Counts from 0.
    pub launch: usize,
    pub kernel: String,
    pub buffer: String,
    pub extent: Option<Extent>,
}

pub struct Extent {
    pub words: u64,
    /// The largest difference, relative to the largest value that differs, if the words are read as floats and as doubles.
    pub relative: [f64; 2],
    /// That largest value, read in the same two ways.
    pub largest: [f64; 2],
}

fn chunks(bytes: u64) -> impl Iterator<Item = (u64, u64)> {
    (0..bytes).step_by(CHUNK as usize).map(move |at| (at, CHUNK.min(bytes - at)))
}

/// The compiler's strings, such as an `assert`'s file and signature, change with an edit and are no results.
fn is_literal(allocation: &Allocation) -> bool {
    let AllocationKind::Variable(name) = &allocation.kind else { return false };
    name.contains("$str") || name.contains("__unnamed_")
}

/// The index of a launch's first entry in the changes.
fn start_of(launch: usize) -> usize {
    2 * launch
}

fn end_of(launch: usize) -> usize {
    2 * launch + 1
}

impl Snapshots {
    /// A launch that is skipped has no [`Snapshots::after`], and its state stands for that before the next one.
    pub(crate) fn before(&mut self, memory: &Memory, name: impl Fn(&Allocation) -> String) {
        if self.launches.len() < MOST_LAUNCHES && self.changes.len() == start_of(self.launches.len()) {
            self.take(memory, name);
        }
    }

    pub(crate) fn after(&mut self, launch: &Launch, touched: &Touched, name: impl Fn(&Allocation) -> String) {
        self.has_float_arithmetic = self.has_float_arithmetic || crate::flops::can_round(launch.program);
        if self.launches.len() == MOST_LAUNCHES {
            return;
        }
        let memory = launch.memory;
        self.take(memory, name);
        let extents = touched.by_site().map(|(_, extent)| extent);
        let reads = extents.filter(|extent| extent.reads).map(|extent| extent.range.clone());
        let mut reads: Vec<_> =
            reads.filter_map(|range| Some((memory.holding(range.start, 1)?.start, range))).collect();
        reads.sort_by_key(|(_, range)| (range.start, range.end));
        reads.dedup();
        let given = Given {
            shape: (launch.grid, launch.block),
            parameters: launch.parameters.to_vec(),
            constants: memory.digest(&launch.constant_memory()),
        };
        self.launches.push(Launched { kernel: launch.program.kernel.name.clone(), given, reads });
    }

    pub(crate) fn skip(&mut self, launch: &Launch) {
        let threads = launch.grid.count() as f64 * launch.block.count() as f64;
        let skipped = self.skipped.entry(launch.program.kernel.name.clone()).or_default();
        skipped.launches += 1;
        skipped.threads += threads;
        skipped.most_threads = skipped.most_threads.max(threads);
    }

    pub fn skipped(&self, mangled_kernel: &str) -> Option<Skipped> {
        self.skipped.get(mangled_kernel).copied()
    }

    /// In any kernel that ran, as one may only move what another has computed.
    pub fn has_float_arithmetic(&self) -> bool {
        self.has_float_arithmetic
    }

    fn take(&mut self, memory: &Memory, name: impl Fn(&Allocation) -> String) {
        let mut changed = Vec::new();
        for allocation in memory.live().filter(|allocation| !is_literal(allocation)) {
            let &Allocation { start, bytes, .. } = allocation;
            let version = memory.version(start);
            let latest = self.latest.get(&start).copied();
            if version.is_some() && latest.is_some_and(|(known, _)| known == version) {
                continue;
            }
            let Some(digest) = memory.digest(&allocation.range()) else { continue };
            self.latest.insert(start, (version, digest));
            if latest.is_none_or(|(_, known)| known != digest) {
                let contents = chunks(bytes).filter_map(|(at, bytes)| Some((at, memory.read(start + at, bytes)?)));
                let kept_at = self.keep(bytes, contents);
                let is_shared = memory.is_shared(start);
                changed.push(Buffer { start, name: name(allocation), bytes, is_shared, digest, kept_at });
            }
        }
        self.changes.push(changed);
    }

    fn keep(&mut self, bytes: u64, mut contents: impl Iterator<Item = (u64, Vec<u8>)>) -> Option<u64> {
        let start = Some(self.stored).filter(|start| start + bytes <= MOST_BYTES_KEPT)?;
        self.store = self.store.take().or_else(|| tempfile::tempfile().ok());
        let store = self.store.as_ref()?;
        contents.try_for_each(|(at, chunk)| store.write_all_at(&chunk, start + at)).ok()?;
        self.stored += bytes;
        Some(start)
    }

    /// `None` if the buffer was not kept.
    fn read(&self, buffer: &Buffer, at: u64, bytes: u64) -> Option<Vec<u8>> {
        let mut chunk = vec![0; bytes as usize];
        let kept_at = buffer.kept_at.filter(|_| at + bytes <= buffer.bytes)?;
        self.store.as_ref()?.read_exact_at(&mut chunk, kept_at + at).ok()?;
        Some(chunk)
    }

    pub fn launches(&self) -> usize {
        self.launches.len()
    }

    /// Whether there may have been later launches, which are not compared.
    pub fn is_full(&self) -> bool {
        self.launches.len() == MOST_LAUNCHES
    }

    /// A buffer as it was at the start or the end of a launch.
    fn buffer(&self, moment: usize, start: u64) -> Option<&Buffer> {
        self.changes.get(..=moment)?.iter().rev().flatten().find(|buffer| buffer.start == start)
    }

    /// In launch order, each buffer that differs after a launch, if it has changed since the launch before.
    pub fn differences<'a>(&'a self, other: &'a Snapshots) -> impl Iterator<Item = Difference> {
        (0..self.launches().min(other.launches())).flat_map(move |launch| {
            let changed = [self, other].into_iter().flat_map(|run| &run.changes[start_of(launch)..=end_of(launch)]);
            let starts: BTreeSet<_> = changed.flatten().map(|buffer| buffer.start).collect();
            starts.into_iter().filter_map(move |start| self.difference(other, launch, start))
        })
    }

    fn difference(&self, other: &Snapshots, launch: usize, start: u64) -> Option<Difference> {
        let ours = self.buffer(end_of(launch), start)?;
        let theirs = other.buffer(end_of(launch), start)?;
        (ours.digest != theirs.digest).then(|| Difference {
            launch,
            kernel: self.launches[launch].kernel.clone(),
            buffer: ours.name.clone(),
            extent: extent([(self, ours), (other, theirs)]),
        })
    }

    /// One for each launch that had the same input in both runs, and gave other results. A launch that reads what
    /// differs already may only pass the difference on.
    pub fn origins(&self, other: &Snapshots) -> Vec<Difference> {
        let pairs = self.launches.iter().zip(&other.launches);
        let in_step = pairs.take_while(|(ours, theirs)| ours.kernel == theirs.kernel).count();
        let origin = |launch: usize| {
            let changed = [self, other].into_iter().flat_map(|run| &run.changes[end_of(launch)]);
            let starts: BTreeSet<_> = changed.map(|buffer| buffer.start).collect();
            let start = starts.into_iter().find(|&start| self.has_new_difference(other, launch, start))?;
            self.difference(other, launch, start).filter(|_| self.had_same_input(other, launch))
        };
        (0..in_step).filter_map(origin).collect()
    }

    fn had_same_input(&self, other: &Snapshots, launch: usize) -> bool {
        let [ours, theirs] = [self, other].map(|run| &run.launches[launch]);
        let is_same = |(start, range): &(u64, Range<u64>)| {
            let [Some(a), Some(b)] = [self, other].map(|run| run.buffer(start_of(launch), *start)) else { return true };
            let is_same_chunk = |(at, bytes)| {
                let at = range.start - start + at;
                self.read(a, at, bytes).is_some_and(|chunk| Some(chunk) == other.read(b, at, bytes))
            };
            a.digest == b.digest || chunks(range.end - range.start).all(is_same_chunk)
        };
        ours.given == theirs.given && ours.reads.iter().chain(&theirs.reads).all(is_same)
    }

    /// Whether the runs differ in a byte of this buffer that the launch changed in either.
    fn has_new_difference(&self, other: &Snapshots, launch: usize, start: u64) -> bool {
        let states =
            [(self, start_of(launch)), (other, start_of(launch)), (self, end_of(launch)), (other, end_of(launch))];
        let buffers = states.map(|(run, moment)| Some((run, run.buffer(moment, start)?)));
        let [Some(old_a), Some(old_b), Some(new_a), Some(new_b)] = buffers else { return false };
        let is_new_in_chunk = |(at, bytes)| {
            let contents = [old_a, old_b, new_a, new_b].map(|(run, buffer)| run.read(buffer, at, bytes));
            let [Some(old_a), Some(old_b), Some(new_a), Some(new_b)] = contents else { return false };
            (0..new_a.len()).any(|at| new_a[at] != new_b[at] && (new_a[at] != old_a[at] || new_b[at] != old_b[at]))
        };
        let differs = new_a.1.digest != new_b.1.digest;
        differs && (old_a.1.digest == old_b.1.digest || chunks(new_a.1.bytes).any(is_new_in_chunk))
    }
}

fn extent(sides: [(&Snapshots, &Buffer); 2]) -> Option<Extent> {
    let (mut words, mut apart, mut largest) = (0, [0f64; 2], [0f64; 2]);
    for (at, bytes) in chunks(sides[0].1.bytes.min(sides[1].1.bytes)) {
        let [a, b] = sides.map(|(snapshots, buffer)| snapshots.read(buffer, at, bytes));
        let (a, b) = (a?, b?);
        words += a.chunks(4).zip(b.chunks(4)).filter(|(a, b)| a != b).count() as u64;
        let mut compare = |kind: usize, a: f64, b: f64| {
            // A value that both runs share, such as FLT_MAX for "none", says nothing of the others' scale.
            if a.to_bits() == b.to_bits() {
                return;
            }
            let difference = if (a - b).is_nan() { f64::INFINITY } else { (a - b).abs() };
            apart[kind] = apart[kind].max(difference);
            largest[kind] = largest[kind].max(if a.is_finite() { a.abs() } else { 0.0 });
        };
        let [floats_a, floats_b] =
            [&a, &b].map(|chunk| chunk.as_chunks().0.iter().map(|&word| f64::from(f32::from_le_bytes(word))));
        floats_a.zip(floats_b).for_each(|(a, b)| compare(0, a, b));
        let [doubles_a, doubles_b] =
            [&a, &b].map(|chunk| chunk.as_chunks().0.iter().map(|&word| f64::from_le_bytes(word)));
        doubles_a.zip(doubles_b).for_each(|(a, b)| compare(1, a, b));
    }
    Some(Extent { words, relative: [0, 1].map(|kind| apart[kind] / largest[kind]), largest })
}

impl Difference {
    /// Whether it is as small as another order of summing would make it.
    pub fn is_like_rounding(&self, doubles: bool) -> bool {
        /// For floats, then doubles.
        const TOLERANCES: [f64; 2] = [1e-4, 1e-10];
        /// Integers and packed bytes that are read as floats or doubles mostly lie outside.
        const PLAUSIBLE: [Range<f64>; 2] = [1e-25..1e25, 1e-25..1e100];
        let kind = usize::from(doubles);
        let is_small = |extent: &Extent| {
            extent.relative[kind] <= TOLERANCES[kind] && PLAUSIBLE[kind].contains(&extent.largest[kind])
        };
        self.extent.as_ref().is_some_and(is_small)
    }

    /// "12 words differ, by up to 1e-7 of the largest value"
    pub fn describe(&self, doubles: Option<bool>) -> String {
        let Some(Extent { words, relative, .. }) = self.extent else { return "its contents differ".into() };
        let size = doubles.map(|doubles| {
            format!(
                ", read as {} by up to {:.1e} of the largest value",
                if doubles { "doubles" } else { "floats" },
                relative[usize::from(doubles)]
            )
        });
        format!("it differs in {}{}", warpsight_report::words::counted(words, "word"), size.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_like_rounding(ours: &[f32], theirs: &[f32]) -> bool {
        let mut snapshots = Snapshots::default();
        let [ours, theirs] = [ours, theirs].map(|values| {
            let contents: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
            let (bytes, digest) = (contents.len() as u64, blake3::hash(&contents));
            let kept_at = snapshots.keep(bytes, [(0, contents)].into_iter());
            Buffer { start: 0, name: String::new(), bytes, is_shared: false, digest, kept_at }
        });
        let extent = extent([(&snapshots, &ours), (&snapshots, &theirs)]);
        Difference { launch: 0, kernel: String::new(), buffer: String::new(), extent }.is_like_rounding(false)
    }

    #[test]
    fn sentinels_and_pixels_excuse_nothing() {
        assert!(is_like_rounding(&[f32::MAX, 1.0, 1e-9], &[f32::MAX, 1.000001, -1e-9]));
        for sentinel in [f32::MAX, 1e9] {
            assert!(!is_like_rounding(&[sentinel, 1.0], &[sentinel, 2.0]));
        }
        let pixel = |red| [f32::from_le_bytes([red, 100, 100, 255])];
        assert!(!is_like_rounding(&pixel(0), &pixel(120)));
    }
}
