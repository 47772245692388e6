//! An operator's short name, from the name of a framework's kernel.
//!
//! Most of PyTorch's kernels are a few general templates, and the operator shows only in their arguments.

pub fn is_cupys(kernel: &str) -> bool {
    kernel.starts_with("cupy_") || kernel.starts_with("cupyx_")
}

pub fn operator(kernel: &str) -> String {
    kernel.into()
}
