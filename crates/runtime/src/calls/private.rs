//! What to tell a user whose program asks for the driver's private interface.

use crate::Status;
use crate::status::Failure;

/// Parts of paths, and the software that they belong to.
const LIBRARIES: [(&str, &str); 9] = [
    ("cublas", "cuBLAS"),
    ("cudnn", "cuDNN"),
    ("cufft", "cuFFT"),
    ("curand", "cuRAND"),
    ("cusparse", "cuSPARSE"),
    ("cusolver", "cuSOLVER"),
    ("nccl", "NCCL"),
    ("cupy", "CuPy"),
    ("libcudafor", "nvfortran's runtime"),
];

/// NVIDIA's compilers ask for the driver's cache, and do as well without it.
const COMPILERS: [&str; 5] = ["libnvrtc", "libnvJitLink", "libnvvm", "libnvfatbin", "libnvptxcompiler"];

/// `caller` is the executable or library that asks.
pub(crate) fn refusal(caller: &str) -> Failure {
    if COMPILERS.iter().any(|name| caller.contains(&format!("/{name}"))) {
        Failure::Quiet(Status::NOT_SUPPORTED)
    } else {
        Failure::Incompatible(reason(caller))
    }
}

fn reason(caller: &str) -> String {
    let file = caller.rsplit('/').next().unwrap_or_default();
    let belongs =
        |part: &str| file.starts_with(&format!("lib{part}")) || file.starts_with(part) && file.contains(".so");
    let in_package = |part: &str| caller.contains(&format!("-packages/{part}"));
    match LIBRARIES.into_iter().find(|(part, _)| belongs(part) || in_package(part)) {
        Some((_, name)) => format!(
            "{name} ({file}) needs a private interface of NVIDIA's driver, so it can't run under warpsight; \
             run your own kernels without it, or on a GPU use --measure-only"
        ),
        None => format!(
            "{file} needs a private interface of NVIDIA's driver, which warpsight does not have. If it is yours, it has \
             the static CUDA runtime and no symbols: do not strip it, or rebuild it with `-cudart shared`"
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_named_and_a_program_gets_advice() {
        assert!(reason("/opt/lib/libcublasLt.so.13").starts_with("cuBLAS (libcublasLt.so.13) needs a private"));
        assert!(reason("/v/site-packages/cupy_backends/cuda/api/runtime.so").starts_with("CuPy"));
        assert!(reason("/home/cublas/cublas_test").contains("-cudart shared"));
    }
}
