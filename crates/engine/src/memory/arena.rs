//! The mapping behind device memory.
//!
//! Other threads and the host process change these bytes at any time, and a kernel may race with
//! itself. So no reference to plain bytes is ever made: every access is atomic or volatile, and
//! what it reads is only ever data.

use super::{Bytes, BytesMut};
use memmap2::{MmapOptions, MmapRaw};
use std::fs::File;
use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

#[derive(Clone)]
pub struct Arena {
    file: Arc<File>,
    map: Arc<MmapRaw>,
    /// Some pages may be another file's, so only the mapping has the right bytes.
    aliased: bool,
}

impl Arena {
    pub fn new(bytes: u64) -> std::io::Result<Arena> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"warpsight-device-memory".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(std::io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        let file = unsafe { File::from_raw_fd(descriptor) };
        file.set_len(bytes)?;
        let map = Arc::new(MmapOptions::new().no_reserve_swap().map_raw(&file)?);
        Ok(Arena { map, file: Arc::new(file), aliased: false })
    }

    pub fn alias(&mut self, offset: u64, bytes: u64, file: &File, file_offset: u64) -> std::io::Result<()> {
        let size = file.metadata()?.len();
        if offset.saturating_add(bytes) > self.map.len() as u64 || file_offset.saturating_add(bytes) > size {
            return Err(std::io::ErrorKind::InvalidInput.into());
        }
        self.aliased = true;
        let (start, access) = (self.map.as_mut_ptr().wrapping_add(offset as usize), libc::PROT_READ | libc::PROT_WRITE);
        let (flags, file) = (libc::MAP_SHARED | libc::MAP_FIXED, file.as_raw_fd());
        // SAFETY: the pages lie within our own mapping, and no window is open on it.
        let mapped = unsafe { libc::mmap(start.cast(), bytes as usize, access, flags, file, file_offset as i64) };
        if mapped == libc::MAP_FAILED { Err(std::io::Error::last_os_error()) } else { Ok(()) }
    }

    pub fn file(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    pub fn discard(&self, offset: u64, bytes: u64) {
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: it takes no pointer, and the mapping stays valid as the size is kept.
        unsafe { libc::fallocate(self.file.as_raw_fd(), mode, offset as i64, bytes as i64) };
    }

    pub fn read(&self, offset: u64, bytes: u64) -> Vec<u8> {
        if self.aliased {
            return (offset..offset + bytes).map(|at| self.window(at, 1).atomic::<AtomicU8>(0).load(Relaxed)).collect();
        }
        let mut read = vec![0; bytes as usize];
        self.file.read_exact_at(&mut read, offset).expect("an allocation lies within the arena");
        read
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) {
        if self.aliased {
            let store = |(at, &byte)| self.window(at, 1).atomic::<AtomicU8>(0).store(byte, Relaxed);
            return (offset..).zip(bytes).for_each(store);
        }
        self.file.write_all_at(bytes, offset).expect("an allocation lies within the arena");
    }

    fn place(&self, offset: u64, bytes: u64) -> *mut u8 {
        assert!(offset.checked_add(bytes).is_some_and(|end| end <= self.map.len() as u64));
        self.map.as_mut_ptr().wrapping_add(offset as usize)
    }

    pub fn copy(&self, to: u64, from: u64, bytes: u64) {
        // SAFETY: both places lie within the mapping, and no reference to its bytes exists.
        unsafe { self.place(to, bytes).copy_from(self.place(from, bytes), bytes as usize) }
    }

    pub fn fill(&self, to: u64, element: &[u8], bytes: u64) {
        let start = self.place(to, bytes);
        if element.iter().all(|&byte| byte == element[0]) {
            // SAFETY: as for a copy.
            return unsafe { start.write_bytes(element[0], bytes as usize) };
        }
        let mut done = bytes.min(element.len() as u64);
        // SAFETY: as for a copy, and the element has that many bytes.
        unsafe { start.copy_from(element.as_ptr(), done as usize) };
        while done < bytes {
            self.copy(to + done, to, done.min(bytes - done));
            done *= 2;
        }
    }

    #[inline(always)]
    pub fn window(&self, offset: u64, bytes: u32) -> Window<'_> {
        assert!(offset <= self.map.len() as u64 - u64::from(bytes));
        Window { start: self.map.as_mut_ptr().wrapping_add(offset as usize), bytes, arena: PhantomData }
    }
}

/// A checked view of some device memory.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    start: *mut u8,
    bytes: u32,
    arena: PhantomData<&'a Arena>,
}

impl<'a> Window<'a> {
    /// On memory that nothing else uses meanwhile.
    #[inline(always)]
    pub(crate) fn of(memory: &'a mut [u8]) -> Self {
        Window { start: memory.as_mut_ptr(), bytes: memory.len() as u32, arena: PhantomData }
    }

    #[inline(always)]
    pub(super) fn start(&self) -> *mut u8 {
        self.start
    }

    #[inline(always)]
    pub(super) fn bytes(&self) -> u32 {
        self.bytes
    }

    #[inline(always)]
    pub(crate) fn append_to(&self, bytes: &mut Vec<u8>, offsets: std::ops::Range<u32>) {
        assert!(offsets.start <= offsets.end && offsets.end <= self.bytes);
        bytes.reserve(offsets.len());
        // SAFETY: the source lies within the window, and the room that it fills has been reserved.
        unsafe {
            self.start.add(offsets.start as usize).copy_to(bytes.as_mut_ptr().add(bytes.len()), offsets.len());
            bytes.set_len(bytes.len() + offsets.len());
        }
    }

    /// Hints that the 128 bytes at this distance come next.
    #[inline(always)]
    pub(crate) fn prefetch(&self, distance: isize) {
        #[cfg(target_arch = "x86_64")]
        for line in [0, 64] {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            // SAFETY: a prefetch never faults, whatever the address.
            unsafe { _mm_prefetch(self.start.wrapping_offset(distance).wrapping_add(line).cast(), _MM_HINT_T1) }
        }
    }

    #[inline(always)]
    fn place<T>(&self, at: u32) -> *mut T {
        let place = self.start.wrapping_add(at as usize).cast::<T>();
        assert!(at as usize + size_of::<T>() <= self.bytes as usize && place.is_aligned());
        place
    }

    /// `T` must be an atomic integer.
    #[inline(always)]
    fn atomic<T: Sync>(&self, at: u32) -> &T {
        // SAFETY: the place is aligned and within the mapping, which outlives the window.
        unsafe { &*self.place(at) }
    }
}

impl Bytes for Window<'_> {
    #[inline(always)]
    fn word(&self, at: u32, bytes: u8) -> u32 {
        match bytes {
            1 => self.atomic::<AtomicU8>(at).load(Relaxed).into(),
            2 => self.atomic::<AtomicU16>(at).load(Relaxed).into(),
            _ => self.atomic::<AtomicU32>(at).load(Relaxed),
        }
    }
}

impl BytesMut for Window<'_> {
    #[inline(always)]
    fn update(&mut self, at: u32, wide: bool, change: impl Fn(u64) -> u64) -> u64 {
        let (Ok(old) | Err(old)) = if wide {
            self.atomic::<AtomicU64>(at).fetch_update(AcqRel, Acquire, |old| Some(change(old)))
        } else {
            let old = self.atomic::<AtomicU32>(at).fetch_update(AcqRel, Acquire, |old| Some(change(old.into()) as u32));
            old.map(u64::from).map_err(u64::from)
        };
        old
    }
}
