//! Texture and surface objects.

use super::arrays::{Array, FLOAT, Format};
use crate::Status;
use crate::protocol::{ArrayId, MipmapId, calls, choice, record};
use crate::runtime::Runtime;
use crate::status::{Answer, Failure, require};
use warpsight_engine::DEVICE_ADDRESSES;
use warpsight_engine::texture::{ChannelKind, Edge, Level, Texture};

calls!(create_texture, destroy_texture);

choice! {
    /// In the order of `cudaResourceType`.
    enum ResourceType {
        Array,
        Mipmap,
        Linear,
        Rows,
    }
}

record! {
    /// Only the fields of its type mean anything.
    struct Resource {
        resource_type: ResourceType,
        array: ArrayId,
        mipmap: MipmapId,
        start: u64,
        format: Format,
        /// In bytes if it is linear, and otherwise in texels.
        width: u64,
        height: u64,
        pitch: u64,
    }
}

choice! {
    enum Reading {
        Elements,
        Fractions,
        /// The driver's default, which reads narrow integers as fractions.
        FractionsIfNarrow,
    }
}

record! {
    struct Sampling {
        reading: Reading,
        normalizes_coordinates: bool,
        blends_texels: bool,
        blends_levels: bool,
        is_srgb_or_seamless: bool,
        edges: [u32; 3],
        border: [f32; 4],
        level_bias: f32,
        level_range: [f32; 2],
    }
}

fn level(start: u64, pitch: u64, [width, height, depth]: [u64; 3]) -> Answer<Level> {
    match [width, height.max(1), depth.max(1)].map(u32::try_from) {
        [Ok(width @ 1..), Ok(height), Ok(depth)] => Ok(Level { start, pitch, size: [width, height, depth] }),
        _ => Status::INVALID_VALUE.because("the texture is empty or too large"),
    }
}

impl Runtime<'_> {
    fn levels_of(&self, resource: &Resource) -> Answer<(Format, Vec<Level>)> {
        let Resource { start, format, width, height, pitch, .. } = *resource;
        let ids = match resource.resource_type {
            ResourceType::Array => &vec![resource.array],
            ResourceType::Mipmap => self.arrays.levels(resource.mipmap)?,
            plain => {
                format.check()?;
                let (pitch, size) = match plain {
                    ResourceType::Linear => (0, [width / format.texel_bytes(), 1, 1]),
                    _ => (pitch, [width, height, 1]),
                };
                let unit = |name: &str| self.gpu.attributes.others.get(name).copied().unwrap_or(1).into();
                let is_aligned = start.is_multiple_of(unit("TextureAlignment"))
                    && pitch.is_multiple_of(unit("TexturePitchAlignment"));
                let reason = "the memory must be the device's, with its start and its pitch aligned as cudaMallocPitch aligns them";
                require(DEVICE_ADDRESSES.contains(&start) && is_aligned, reason)?;
                return Ok((format, vec![level(start, pitch, size)?]));
            }
        };
        let arrays: Vec<&Array> = ids.iter().map(|&id| self.arrays.get(id)).collect::<Answer<_>>()?;
        let levels = arrays.iter().map(|array| level(array.start, array.pitch(), array.size));
        Ok((arrays[0].format, levels.collect::<Answer<_>>()?))
    }

    fn create_texture(&mut self, resource: Resource, sampling: Sampling) -> Answer<u64> {
        let (format, levels) = self.levels_of(&resource)?;
        let (channel_bits, is_float) = (format.bits[0] as u8, format.kind == FLOAT);
        if sampling.is_srgb_or_seamless {
            return Err(Failure::Unsupported("an sRGB texture or a seamless cube map".into()));
        }
        let reads_fractions = match sampling.reading {
            Reading::Elements => false,
            Reading::Fractions => true,
            Reading::FractionsIfNarrow => channel_bits < 32 && !is_float,
        };
        if reads_fractions && channel_bits == 32 {
            return Status::INVALID_NORM.because("only integers of 8 or 16 bits can be read as normalised floats");
        }
        if sampling.blends_texels && !is_float && !reads_fractions && resource.resource_type != ResourceType::Linear {
            return Status::INVALID_FILTER
                .because("only floats can be filtered: read the integers with cudaReadModeNormalizedFloat");
        }
        let edge = |mode: u32| [Edge::Wrap, Edge::Clamp, Edge::Mirror, Edge::Border].get(mode as usize).copied();
        let [Some(x), Some(y), Some(z)] = sampling.edges.map(edge) else {
            return Status::INVALID_VALUE.because("the texture has an address mode that does not exist");
        };
        let texture = Texture {
            levels,
            channels: (format.texel_bytes() * 8 / u64::from(channel_bits)) as u8,
            channel_bits,
            kind: [ChannelKind::Signed, ChannelKind::Unsigned, ChannelKind::Float][format.kind as usize],
            reads_fractions,
            normalized_coordinates: sampling.normalizes_coordinates,
            blends_texels: sampling.blends_texels,
            blends_levels: sampling.blends_levels,
            edges: [x, y, z],
            border: sampling.border.map(f32::to_bits),
            level_bias: sampling.level_bias,
            level_range: sampling.level_range,
        };
        Ok(self.memory_mut().add_texture(texture))
    }

    fn destroy_texture(&mut self, handle: u64) -> Answer<()> {
        let exists = handle == 0 || self.memory_mut().remove_texture(handle).is_some();
        require(exists, "the object was never created, or has been destroyed")
    }
}
