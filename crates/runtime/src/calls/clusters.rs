//! The shape of a launch's clusters: what the kernel, its attributes and the launch ask for, and what is allowed.

use crate::Status;
use crate::status::Failure;
use warpsight_engine::Dim3;
use warpsight_gpu::Gpu;

const PORTABLE_BLOCKS: u64 = 8;
/// From `cudaFuncAttribute`. The width, the height and the depth follow each other.
const REQUIRED_WIDTH: u64 = 11;
const ALLOWS_NON_PORTABLE: u64 = 14;

#[derive(Clone, Copy, Default)]
pub(crate) struct ClusterSettings {
    required: [u32; 3],
    allows_non_portable: bool,
}

impl ClusterSettings {
    /// The other attributes of clusters are hints.
    pub fn set(&mut self, attribute: u64, value: u64) {
        match self.required.get_mut(attribute.wrapping_sub(REQUIRED_WIDTH) as usize) {
            Some(size) => *size = value as u32,
            None if attribute == ALLOWS_NON_PORTABLE => self.allows_non_portable = value != 0,
            None => {}
        }
    }

    fn most_blocks(&self, gpu: &Gpu) -> u64 {
        let has_clusters = gpu.attributes.others.get("ClusterLaunch") == Some(&1);
        if has_clusters { PORTABLE_BLOCKS << u8::from(self.allows_non_portable) } else { 1 }
    }

    /// The most blocks, the required shape, and whether it may be larger than is portable.
    pub fn attributes(&self, gpu: &Gpu, compiled: Option<[u32; 3]>) -> [u64; 5] {
        let [x, y, z] = compiled.unwrap_or(self.required).map(u64::from);
        [self.most_blocks(gpu), x, y, z, self.allows_non_portable.into()]
    }

    /// `asked` is all zeros if the launch does not ask.
    pub fn shape(
        &self,
        gpu: &Gpu,
        compiled: Option<[u32; 3]>,
        asked: Dim3,
        grid: Dim3,
    ) -> Result<Option<Dim3>, Failure> {
        let required = compiled.or(Some(self.required).filter(|&sizes| sizes != [0; 3])).map(Dim3);
        let Some(shape) = Some(asked).filter(|asked| asked.0 != [0; 3]).or(required) else { return Ok(None) };
        let most = self.most_blocks(gpu);
        let why = match required {
            Some(required) if required != shape => format!("the kernel requires {:?}", required.0),
            _ if !(1..=most).contains(&shape.count()) => {
                format!("this kernel's may have from 1 to {most} blocks on this GPU")
            }
            _ if grid.0.iter().zip(shape.0).any(|(blocks, size)| blocks % size != 0) => {
                format!("that does not divide the grid of {:?}", grid.0)
            }
            _ => return Ok(Some(shape)),
        };
        Status::INVALID_CLUSTER_SIZE.because(format!("the clusters have the shape {:?}, and {why}", shape.0))
    }
}
