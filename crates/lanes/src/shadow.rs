//! Neighbouring cells of shadow memory as one SIMD value.
//!
//! Threads share these cells, and relaxed atomics would be read one at a time. A volatile vector access is one
//! instruction that keeps each aligned cell whole, though Rust's memory model does not promise so.

use std::sync::atomic::{AtomicU8, AtomicU64};

#[cfg(target_arch = "x86_64")]
type Vector = std::arch::x86_64::__m256i;
#[cfg(not(target_arch = "x86_64"))]
type Vector = [u64; 4];

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Unaligned(Vector);

macro_rules! cells {
    ($load:ident, $store:ident, $cell:ty, $value:ty, $count:literal) => {
        #[inline(always)]
        pub fn $load(cells: &[$cell; $count]) -> [$value; $count] {
            // SAFETY: the cells are as large as the vector, and any bits are values.
            unsafe { std::mem::transmute(cells.as_ptr().cast::<Unaligned>().read_volatile()) }
        }

        #[inline(always)]
        pub fn $store(cells: &[$cell; $count], values: [$value; $count]) {
            // SAFETY: as above, and atomics may be written through a shared reference.
            unsafe {
                let values = std::mem::transmute::<[$value; $count], Unaligned>(values);
                cells.as_ptr().cast::<Unaligned>().cast_mut().write_volatile(values)
            }
        }
    };
}

cells!(load_words, store_words, AtomicU64, u64, 4);
cells!(load_bytes, store_bytes, AtomicU8, u8, 32);
