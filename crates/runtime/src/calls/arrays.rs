//! A CUDA array is an ordinary allocation, whose rows follow each other with no gap.

use super::memory::MemoryType;
use crate::Status;
use crate::protocol::{ArrayId, MipmapId, calls, record};
use crate::runtime::Runtime;
use crate::status::{Answer, Failure, require};
use std::collections::HashMap;

const LAYERED: u32 = 0x1;
const CUBEMAP: u32 = 0x4;
const SPARSE_OR_DEFERRED: u32 = 0xc0;
/// `cudaChannelFormatKind`
pub(crate) const FLOAT: u32 = 2;
const NO_KIND: u32 = 3;

calls!(create_array, describe_array, free_array, create_mipmap, mipmap_level, free_mipmap);

record! {
    #[derive(Copy)]
    struct Format {
        bits: [i32; 4],
        kind: u32,
    }
}

record! {
    struct Array {
        format: Format,
        /// As it was asked for, with 0 for an axis that it lacks.
        size: [u64; 3],
        flags: u32,
        start: u64,
    }
}

impl Format {
    pub fn texel_bytes(&self) -> u64 {
        self.bits.iter().sum::<i32>() as u64 / 8
    }

    pub(crate) fn check(&self) -> Answer<()> {
        if self.kind > NO_KIND {
            return Err(Failure::Unsupported("a channel format other than plain integers and floats".into()));
        }
        let [x, y, z, w] = self.bits;
        let is_known = x == 32 || x == 16 || x == 8 && self.kind != FLOAT;
        let are_alike = (y == 0 || y == x) && z == w && (z == 0 || z == y);
        if is_known && are_alike && self.kind != NO_KIND {
            return Ok(());
        }
        Status::INVALID_CHANNELS.because("a texel must have 1, 2 or 4 channels that all have 8, 16 or 32 bits")
    }
}

impl Array {
    pub fn pitch(&self) -> u64 {
        self.size[0] * self.format.texel_bytes()
    }
}

#[derive(Default)]
pub(crate) struct Arrays {
    plain: HashMap<ArrayId, Array>,
    mipmaps: HashMap<MipmapId, Vec<ArrayId>>,
}

fn missing<T>() -> Answer<T> {
    Status::INVALID_HANDLE.because("the array was never allocated, or has been freed")
}

impl Arrays {
    pub fn get(&self, id: ArrayId) -> Answer<&Array> {
        self.plain.get(&id).map_or_else(missing, Ok)
    }

    pub fn levels(&self, id: MipmapId) -> Answer<&Vec<ArrayId>> {
        self.mipmaps.get(&id).map_or_else(missing, Ok)
    }
}

impl Runtime<'_> {
    fn create_array(&mut self, format: Format, size: [u64; 3], flags: u32) -> Answer<ArrayId> {
        format.check()?;
        if flags & SPARSE_OR_DEFERRED != 0 {
            return Err(Failure::Unsupported("a sparse array".into()));
        }
        let [width, height, depth] = size;
        let largest = self.gpu.attributes.others.get("MaxTexture2DWidth").copied().unwrap_or(0).into();
        require(
            width > 0 && width.max(height).max(depth) <= largest,
            "the array has no width, or is larger than a texture can be",
        )?;
        let is_cube = width == height && depth > 0 && depth.is_multiple_of(6);
        require(
            flags & CUBEMAP == 0 || is_cube,
            "a cube map must be square, and have a depth that is a multiple of 6",
        )?;
        let start =
            self.allocate(width * format.texel_bytes() * height.max(1) * depth.max(1), MemoryType::Device, 0)?;
        let id = ArrayId(self.new_handle());
        self.arrays.plain.insert(id, Array { format, size, flags, start });
        Ok(id)
    }

    fn describe_array(&mut self, id: ArrayId) -> Answer<Array> {
        self.arrays.get(id).cloned()
    }

    fn free_array(&mut self, id: ArrayId) -> Answer<()> {
        if id != ArrayId(0) {
            self.free(self.arrays.get(id)?.start, false)?;
            self.arrays.plain.remove(&id);
        }
        Ok(())
    }

    fn create_mipmap(&mut self, format: Format, mut size: [u64; 3], flags: u32, count: u32) -> Answer<MipmapId> {
        let shrinking_axes = if flags & (LAYERED | CUBEMAP) != 0 { 2 } else { 3 };
        let mut levels = Vec::new();
        while levels.len() < count.max(1) as usize {
            match self.create_array(format, size, flags) {
                Ok(level) => levels.push(level),
                Err(failure) => {
                    for level in levels.iter().filter_map(|level| self.arrays.plain.remove(level)).collect::<Vec<_>>() {
                        self.release(level.start, &self.caller.origin.clone(), None);
                    }
                    return Err(failure);
                }
            }
            if size[..shrinking_axes].iter().all(|&length| length <= 1) {
                break;
            }
            size[..shrinking_axes].iter_mut().filter(|length| **length > 1).for_each(|length| *length /= 2);
        }
        let id = MipmapId(self.new_handle());
        self.arrays.mipmaps.insert(id, levels);
        Ok(id)
    }

    fn mipmap_level(&mut self, id: MipmapId, level: u32) -> Answer<ArrayId> {
        let level = self.arrays.levels(id)?.get(level as usize).copied();
        level.map_or_else(|| Status::INVALID_VALUE.because("the array has no such level"), Ok)
    }

    fn free_mipmap(&mut self, id: MipmapId) -> Answer<()> {
        if id == MipmapId(0) {
            return Ok(());
        }
        // A blocked call comes again, with some levels gone.
        for level in self.arrays.levels(id)?.clone() {
            if self.arrays.plain.contains_key(&level) {
                self.free_array(level)?;
            }
        }
        self.arrays.mipmaps.remove(&id);
        Ok(())
    }
}
