//! CUDA's error codes.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Status(pub u32);

/// Marks a status that a call of the driver returns, which names it otherwise.
const OF_DRIVER: u32 = 1 << 16;

macro_rules! statuses {
    ($($constant:ident = $code:literal $name:literal $($driver_name:literal)?,)*) => {
        impl Status {
            $(pub const $constant: Status = Status($code);)*

            pub fn name(self) -> &'static str {
                match (self.code(), self.0 & OF_DRIVER != 0) {
                    $(
                        $(($code, true) => concat!("CUDA_ERROR_", $driver_name),)?
                        ($code, _) => concat!("cudaError", $name),
                    )*
                    _ => "cudaErrorUnknown",
                }
            }
        }
    };
}

statuses! {
    INVALID_VALUE = 1 "InvalidValue" "INVALID_VALUE",
    MEMORY_ALLOCATION = 2 "MemoryAllocation" "OUT_OF_MEMORY",
    INITIALIZATION = 3 "InitializationError" "NOT_INITIALIZED",
    INVALID_PITCH = 12 "InvalidPitchValue",
    INVALID_SYMBOL = 13 "InvalidSymbol",
    INVALID_CHANNELS = 20 "InvalidChannelDescriptor" "INVALID_VALUE",
    INVALID_FILTER = 26 "InvalidFilterSetting" "INVALID_VALUE",
    INVALID_NORM = 27 "InvalidNormSetting" "INVALID_VALUE",
    INVALID_DIRECTION = 21 "InvalidMemcpyDirection",
    MISSING_CONFIGURATION = 52 "MissingConfiguration",
    INVALID_DEVICE_FUNCTION = 98 "InvalidDeviceFunction",
    INVALID_DEVICE = 101 "InvalidDevice" "INVALID_DEVICE",
    INVALID_KERNEL_IMAGE = 200 "InvalidKernelImage" "INVALID_IMAGE",
    NO_CONTEXT = 201 "DeviceUninitialized" "INVALID_CONTEXT",
    NO_KERNEL_IMAGE = 209 "NoKernelImageForDevice" "NO_BINARY_FOR_GPU",
    PEER_ACCESS_UNSUPPORTED = 217 "PeerAccessUnsupported" "PEER_ACCESS_UNSUPPORTED",
    UNSUPPORTED_LIMIT = 215 "UnsupportedLimit" "UNSUPPORTED_LIMIT",
    INVALID_PTX = 218 "InvalidPtx" "INVALID_PTX",
    FILE_NOT_FOUND = 301 "FileNotFound" "FILE_NOT_FOUND",
    INVALID_HANDLE = 400 "InvalidResourceHandle" "INVALID_HANDLE",
    ILLEGAL_STATE = 401 "IllegalState" "ILLEGAL_STATE",
    NOT_FOUND = 500 "SymbolNotFound" "NOT_FOUND",
    NOT_READY = 600 "NotReady" "NOT_READY",
    ILLEGAL_ADDRESS = 700 "IllegalAddress" "ILLEGAL_ADDRESS",
    OUT_OF_RESOURCES = 701 "LaunchOutOfResources" "LAUNCH_OUT_OF_RESOURCES",
    LAUNCH_TIMEOUT = 702 "LaunchTimeout" "LAUNCH_TIMEOUT",
    PEER_ACCESS_ALREADY_ENABLED = 704 "PeerAccessAlreadyEnabled" "PEER_ACCESS_ALREADY_ENABLED",
    PEER_ACCESS_NOT_ENABLED = 705 "PeerAccessNotEnabled" "PEER_ACCESS_NOT_ENABLED",
    ASSERT = 710 "Assert" "ASSERT",
    ALREADY_REGISTERED = 712 "HostMemoryAlreadyRegistered" "HOST_MEMORY_ALREADY_REGISTERED",
    NOT_REGISTERED = 713 "HostMemoryNotRegistered" "HOST_MEMORY_NOT_REGISTERED",
    MISALIGNED_ADDRESS = 716 "MisalignedAddress" "MISALIGNED_ADDRESS",
    INVALID_PC = 718 "InvalidPc" "INVALID_PC",
    LAUNCH_FAILURE = 719 "LaunchFailure" "LAUNCH_FAILED",
    COOPERATIVE_TOO_LARGE = 720 "CooperativeLaunchTooLarge" "COOPERATIVE_LAUNCH_TOO_LARGE",
    NOT_SUPPORTED = 801 "NotSupported" "NOT_SUPPORTED",
    CAPTURE_UNSUPPORTED = 900 "StreamCaptureUnsupported" "STREAM_CAPTURE_UNSUPPORTED",
    CAPTURE_INVALIDATED = 901 "StreamCaptureInvalidated" "STREAM_CAPTURE_INVALIDATED",
    CAPTURE_MERGE = 902 "StreamCaptureMerge" "STREAM_CAPTURE_MERGE",
    CAPTURE_UNMATCHED = 903 "StreamCaptureUnmatched" "STREAM_CAPTURE_UNMATCHED",
    CAPTURE_UNJOINED = 904 "StreamCaptureUnjoined" "STREAM_CAPTURE_UNJOINED",
    CAPTURE_ISOLATION = 905 "StreamCaptureIsolation" "STREAM_CAPTURE_ISOLATION",
    CAPTURE_IMPLICIT = 906 "StreamCaptureImplicit" "STREAM_CAPTURE_IMPLICIT",
    CAPTURED_EVENT = 907 "CapturedEvent" "CAPTURED_EVENT",
    CAPTURE_WRONG_THREAD = 908 "StreamCaptureWrongThread" "STREAM_CAPTURE_WRONG_THREAD",
    INVALID_CLUSTER_SIZE = 912 "InvalidClusterSize" "INVALID_CLUSTER_SIZE",
}

pub(crate) type Answer<T> = Result<T, Failure>;

/// Why a call fails, or has no result yet.
#[derive(Debug, PartialEq)]
pub(crate) enum Failure {
    /// The program's mistake.
    Refused { status: Status, reason: String },
    /// A call had this pointer, which is not what it needs.
    BadPointer { address: u64, reason: String },
    /// Our gap.
    Unsupported(String),
    /// It needs what we will never have.
    Incompatible(String),
    /// There is nothing to report, as when a kernel failed earlier.
    Quiet(Status),
    /// The status answers a question, and is not the thread's last error.
    Negative(Status),
    /// It waits for queued work, and is made again when that has moved on.
    Blocked,
}

/// Fails with `cudaErrorInvalidValue` unless the condition holds.
pub(crate) fn require(holds: bool, reason: &str) -> Answer<()> {
    if holds { Ok(()) } else { Status::INVALID_VALUE.because(reason) }
}

pub(crate) fn bad_pointer<T>(address: u64, reason: &str) -> Answer<T> {
    Err(Failure::BadPointer { address, reason: reason.into() })
}

impl Status {
    /// The number that the program sees.
    pub(crate) fn code(self) -> u32 {
        self.0 & !OF_DRIVER
    }

    pub(crate) fn as_drivers(self) -> Status {
        Status(OF_DRIVER | if self == Status::INVALID_PITCH { Status::INVALID_VALUE.0 } else { self.0 })
    }

    pub(crate) fn because<T>(self, reason: impl Into<String>) -> Result<T, Failure> {
        Err(Failure::Refused { status: self, reason: reason.into() })
    }

    /// The error that a kernel's fault leaves behind, if any.
    pub fn of_fault(fault: &warpsight_engine::FaultKind) -> Option<Status> {
        use warpsight_engine::FaultKind::*;
        Some(match fault {
            Access(access) if access.slight => return None,
            Access(access) if access.misaligned => Status::MISALIGNED_ADDRESS,
            Access(_) => Status::ILLEGAL_ADDRESS,
            Assertion { .. } => Status::ASSERT,
            Trap | Misuse { .. } => Status::LAUNCH_FAILURE,
            BadJump { .. } => Status::INVALID_PC,
            Unsupported { .. } => Status::NOT_SUPPORTED,
            Deadlock { .. } | Endless { .. } | OverBudget { .. } => Status::LAUNCH_TIMEOUT,
        })
    }
}
