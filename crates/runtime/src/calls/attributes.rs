//! Every device attribute. Those that the GPU's description does not give say what warpsight provides, so that a
//! program which asks for a feature that we lack takes another way.

use super::streams::GREATEST_PRIORITY;
use crate::protocol::{calls, record};
use crate::runtime::Runtime;
use crate::status::Answer;

/// `cudaDevAttrMax` in CUDA 13.0.
const ATTRIBUTES: usize = 148;
const PCI_BUS: usize = 33;
/// The description's names for the attributes from 1 on, and for some later ones.
const FIRST_NAMES: &str = "\
    MaxThreadsPerBlock MaxBlockDimX MaxBlockDimY MaxBlockDimZ MaxGridDimX MaxGridDimY MaxGridDimZ \
    MaxSharedMemoryPerBlock TotalConstantMemory WarpSize MaxPitch MaxRegistersPerBlock ClockRate TextureAlignment \
    GpuOverlap MultiProcessorCount KernelExecTimeout Integrated CanMapHostMemory ComputeMode MaxTexture1DWidth \
    MaxTexture2DWidth MaxTexture2DHeight MaxTexture3DWidth MaxTexture3DHeight MaxTexture3DDepth \
    MaxTexture2DLayeredWidth MaxTexture2DLayeredHeight MaxTexture2DLayeredLayers SurfaceAlignment ConcurrentKernels \
    EccEnabled PciBusId PciDeviceId TccDriver MemoryClockRate GlobalMemoryBusWidth L2CacheSize \
    MaxThreadsPerMultiProcessor AsyncEngineCount UnifiedAddressing MaxTexture1DLayeredWidth \
    MaxTexture1DLayeredLayers CanTex2DGather MaxTexture2DGatherWidth MaxTexture2DGatherHeight MaxTexture3DWidthAlt \
    MaxTexture3DHeightAlt MaxTexture3DDepthAlt PciDomainId TexturePitchAlignment MaxTextureCubemapWidth \
    MaxTextureCubemapLayeredWidth MaxTextureCubemapLayeredLayers MaxSurface1DWidth MaxSurface2DWidth \
    MaxSurface2DHeight MaxSurface3DWidth MaxSurface3DHeight MaxSurface3DDepth MaxSurface1DLayeredWidth \
    MaxSurface1DLayeredLayers MaxSurface2DLayeredWidth MaxSurface2DLayeredHeight MaxSurface2DLayeredLayers \
    MaxSurfaceCubemapWidth MaxSurfaceCubemapLayeredWidth MaxSurfaceCubemapLayeredLayers MaxTexture1DLinearWidth \
    MaxTexture2DLinearWidth MaxTexture2DLinearHeight MaxTexture2DLinearPitch MaxTexture2DMipmappedWidth \
    MaxTexture2DMipmappedHeight ComputeCapabilityMajor ComputeCapabilityMinor MaxTexture1DMipmappedWidth \
    StreamPrioritiesSupported GlobalL1CacheSupported LocalL1CacheSupported MaxSharedMemoryPerMultiprocessor \
    MaxRegistersPerMultiprocessor ManagedMemory IsMultiGpuBoard MultiGpuBoardGroupID HostNativeAtomicSupported \
    SingleToDoublePrecisionPerfRatio PageableMemoryAccess ConcurrentManagedAccess ComputePreemptionSupported";
const LATER_NAMES: &[(usize, &str)] = &[
    (95, "CooperativeLaunch"),
    (97, "MaxSharedMemoryPerBlockOptin"),
    (99, "HostRegisterSupported"),
    (100, "PageableMemoryAccessUsesHostPageTables"),
    (101, "DirectManagedMemAccessFromHost"),
    (106, "MaxBlocksPerMultiprocessor"),
    (108, "MaxPersistingL2CacheSize"),
    (109, "MaxAccessPolicyWindowSize"),
    (111, "ReservedSharedMemoryPerBlock"),
    (115, "MemoryPoolsSupported"),
    (120, "ClusterLaunch"),
];

/// Each with its name after `CU_DEVICE_ATTRIBUTE_`. Sizes are an H100's.
const PROVIDED: &[(usize, i32)] = &[
    (44, 1),       // CAN_TEX2D_GATHER
    (47, 8192),    // MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE
    (48, 8192),    // MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE
    (49, 32768),   // MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE
    (69, 1 << 28), // MAXIMUM_TEXTURE1D_LINEAR_WIDTH
    (102, 1),      // VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
    (103, 1),      // HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED
    (113, 1),      // READ_ONLY_HOST_REGISTER_SUPPORTED
    (119, 1),      // MEMPOOL_SUPPORTED_HANDLE_TYPES
    (122, 1),      // CAN_USE_64_BIT_STREAM_MEM_OPS
    (123, 1),      // CAN_USE_STREAM_WAIT_VALUE_NOR
    (125, 1),      // IPC_EVENT_SUPPORTED
    (126, 1),      // MEM_SYNC_DOMAIN_COUNT
    (131, -1),     // NUMA_ID
];
/// With the first architecture that has each.
const BY_ARCHITECTURE: &[(usize, i32, u32)] = &[
    (107, 1, 80), // GENERIC_COMPRESSION_SUPPORTED, which changes no result
    (126, 4, 90), // MEM_SYNC_DOMAIN_COUNT
    (127, 1, 90), // TENSOR_MAP_ACCESS_SUPPORTED
];

calls!(; survive_faults: describe_device);

record! {
    struct DeviceDescription {
        name: String,
        memory_bytes: u64,
        greatest_priority: i32,
        /// By `cudaDeviceAttr`.
        attributes: Vec<i32>,
    }
}

impl Runtime<'_> {
    pub(crate) fn describe_device(&mut self, number: i32) -> Answer<DeviceDescription> {
        let device = self.device_numbered(number)?;
        let mut attributes = vec![0; ATTRIBUTES];
        for &(attribute, value) in PROVIDED {
            attributes[attribute] = value;
        }
        for &(attribute, value, _) in BY_ARCHITECTURE.iter().filter(|&&(_, _, since)| since <= self.gpu.architecture())
        {
            attributes[attribute] = value;
        }
        let described = self.gpu.attribute_table();
        for (attribute, name) in (1..).zip(FIRST_NAMES.split_whitespace()).chain(LATER_NAMES.iter().copied()) {
            attributes[attribute] = described.get(name).map_or(attributes[attribute], |&value| value as i32);
        }
        attributes[PCI_BUS] += device as i32;
        let (name, memory_bytes) = (self.gpu.name.clone(), self.gpu.memory_bytes);
        Ok(DeviceDescription { name, memory_bytes, greatest_priority: GREATEST_PRIORITY, attributes })
    }
}
