//! The contents of a run's buffers after each launch, so that two runs can be compared.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use warpsight_engine::{Allocation, Memory};

/// Later launches are not compared, and further contents only by their digests.
const MOST_LAUNCHES: usize = 256;
const MOST_BYTES_KEPT: u64 = 1 << 30;
const CHUNK: u64 = 1 << 20;

#[derive(Default)]
pub struct Snapshots {
    /// For each launch, its mangled kernel and the buffers that changed since the launch before.
    launches: Vec<(String, Vec<Buffer>)>,
    latest: HashMap<u64, blake3::Hash>,
    store: Option<File>,
    stored: u64,
}

struct Buffer {
    start: u64,
    name: String,
    bytes: u64,
    digest: blake3::Hash,
    /// Where it is in the store.
    kept_at: Option<u64>,
}

/// The first buffer in which two runs differ.
pub struct Difference {
    /// Counts from 0.
    pub launch: usize,
    pub kernel: String,
    pub buffer: String,
    pub extent: Option<Extent>,
}

pub struct Extent {
    pub words: u64,
    /// The largest difference, relative to the largest value, if the words are read as floats and as doubles.
    pub relative: [f64; 2],
}

fn chunks(bytes: u64) -> impl Iterator<Item = (u64, u64)> {
    (0..bytes).step_by(CHUNK as usize).map(move |at| (at, CHUNK.min(bytes - at)))
}

impl Snapshots {
    pub(crate) fn take(&mut self, kernel: &str, memory: &Memory, name: impl Fn(&Allocation) -> String) {
        if self.launches.len() == MOST_LAUNCHES {
            return;
        }
        let mut changed = Vec::new();
        for allocation in memory.live() {
            let contents = || {
                chunks(allocation.bytes)
                    .filter_map(|(at, bytes)| Some((at, memory.read(allocation.start + at, bytes)?)))
            };
            let digest =
                contents().fold(&mut blake3::Hasher::new(), |hasher, (_, chunk)| hasher.update(&chunk)).finalize();
            if self.latest.insert(allocation.start, digest) != Some(digest) {
                let kept_at = self.keep(allocation.bytes, contents());
                changed.push(Buffer {
                    start: allocation.start,
                    name: name(allocation),
                    bytes: allocation.bytes,
                    digest,
                    kept_at,
                });
            }
        }
        self.launches.push((kernel.into(), changed));
    }

    fn keep(&mut self, bytes: u64, mut contents: impl Iterator<Item = (u64, Vec<u8>)>) -> Option<u64> {
        let start = Some(self.stored).filter(|start| start + bytes <= MOST_BYTES_KEPT)?;
        self.store = self.store.take().or_else(|| tempfile::tempfile().ok());
        let store = self.store.as_ref()?;
        contents.try_for_each(|(at, chunk)| store.write_all_at(&chunk, start + at)).ok()?;
        self.stored += bytes;
        Some(start)
    }

    pub fn launches(&self) -> usize {
        self.launches.len()
    }

    /// A buffer as it was after a launch.
    fn buffer(&self, launch: usize, start: u64) -> Option<&Buffer> {
        self.launches.get(..=launch)?.iter().rev().flat_map(|(_, buffers)| buffers).find(|buffer| buffer.start == start)
    }

    /// In launch order, each buffer that differs when a launch has changed it.
    pub fn differences<'a>(&'a self, other: &'a Snapshots) -> impl Iterator<Item = Difference> {
        let launches = self.launches.iter().zip(&other.launches).enumerate();
        launches.flat_map(move |(launch, ((kernel, ours), (_, theirs)))| {
            let starts: std::collections::BTreeSet<_> = ours.iter().chain(theirs).map(|buffer| buffer.start).collect();
            let pairs =
                starts.into_iter().filter_map(move |start| self.buffer(launch, start).zip(other.buffer(launch, start)));
            pairs.filter(|(ours, theirs)| ours.digest != theirs.digest).map(move |(ours, theirs)| Difference {
                launch,
                kernel: kernel.clone(),
                buffer: ours.name.clone(),
                extent: extent([(self, ours), (other, theirs)]),
            })
        })
    }
}

fn extent(sides: [(&Snapshots, &Buffer); 2]) -> Option<Extent> {
    let (mut words, mut apart, mut largest) = (0, [0f64; 2], [0f64; 2]);
    for (at, bytes) in chunks(sides[0].1.bytes.min(sides[1].1.bytes)) {
        let [a, b] = sides.map(|(snapshots, buffer)| {
            let mut chunk = vec![0; bytes as usize];
            snapshots.store.as_ref()?.read_exact_at(&mut chunk, buffer.kept_at? + at).ok().map(|()| chunk)
        });
        let (a, b) = (a?, b?);
        words += a.chunks(4).zip(b.chunks(4)).filter(|(a, b)| a != b).count() as u64;
        let mut compare = |kind: usize, a: f64, b: f64| {
            let difference = if a.to_bits() == b.to_bits() {
                0.0
            } else if (a - b).is_nan() {
                f64::INFINITY
            } else {
                (a - b).abs()
            };
            (apart[kind], largest[kind]) =
                (apart[kind].max(difference), largest[kind].max(if a.is_finite() { a.abs() } else { 0.0 }));
        };
        let [floats_a, floats_b] =
            [&a, &b].map(|chunk| chunk.as_chunks().0.iter().map(|&word| f64::from(f32::from_le_bytes(word))));
        floats_a.zip(floats_b).for_each(|(a, b)| compare(0, a, b));
        let [doubles_a, doubles_b] =
            [&a, &b].map(|chunk| chunk.as_chunks().0.iter().map(|&word| f64::from_le_bytes(word)));
        doubles_a.zip(doubles_b).for_each(|(a, b)| compare(1, a, b));
    }
    Some(Extent { words, relative: [0, 1].map(|kind| apart[kind] / largest[kind]) })
}

impl Difference {
    /// "12 words differ, by up to 1e-7 of the largest value"
    pub fn describe(&self, doubles: Option<bool>) -> String {
        let Some(Extent { words, relative }) = self.extent else { return "its contents differ".into() };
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
