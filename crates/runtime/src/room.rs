//! How much device memory this machine can hold, also under `ulimit -v`, as on many clusters.
//!
//! Device addresses are mapped before they are used: twice in the program, and here once for each of its processes.
//! That costs no memory, but it counts against a limit on addresses.

use std::io;
use std::sync::Mutex;
use warpsight_engine::{DEVICE_ADDRESSES, Memory};

const SMALLEST_SPAN: u64 = 16 << 20;

/// A larger allocation would succeed, and then bring the machine down when it is used.
fn physical_bytes() -> u64 {
    // SAFETY: `sysconf` takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// `u64::MAX` if there is none.
fn address_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` outlives the call.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    limit.rlim_cur
}

/// What buffers and the checks' data on them may take together.
pub fn host_memory_bytes() -> u64 {
    physical_bytes().min(address_limit() / 2)
}

/// glibc would reserve 64 MiB of addresses for each thread, which on a large machine can use up the limit.
pub(crate) fn spare_addresses() {
    #[cfg(target_env = "gnu")]
    if address_limit() != libc::RLIM_INFINITY {
        // SAFETY: `mallopt` takes no pointer.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 2) };
    }
}

/// `programs_limit` is that of the process that will map it too.
pub(crate) fn device_memory(gpu_bytes: u64, programs_limit: u64) -> io::Result<Memory> {
    let quarter = address_limit().min(programs_limit) / 4;
    let mut span = quarter.min(DEVICE_ADDRESSES.end - DEVICE_ADDRESSES.start);
    // The program's other processes may have taken their shares already.
    while span >= SMALLEST_SPAN {
        span -= span % SMALLEST_SPAN;
        // The rest is for the gaps between allocations.
        let capacity = gpu_bytes.min(physical_bytes()).min(span / 8 * 7);
        match map_leaving_room(span, capacity) {
            Err(error) if error.kind() == io::ErrorKind::OutOfMemory => span /= 2,
            memory => return memory,
        }
    }
    Err(io::Error::other("`ulimit -v` leaves too few addresses for device memory"))
}

/// It takes at most half of what is left, for the sake of later processes and of our own allocations.
fn map_leaving_room(span: u64, capacity: u64) -> io::Result<Memory> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let memory = Memory::within(span, capacity)?;
    if address_limit() != libc::RLIM_INFINITY {
        Memory::within(span, 0)?;
    }
    Ok(memory)
}

/// What bounds this memory, for a message.
pub(crate) fn bound(memory: &Memory) -> &'static str {
    match memory.address_bytes() < DEVICE_ADDRESSES.end - DEVICE_ADDRESSES.start {
        true => "the least of the GPU's memory, this machine's, and a fifth of `ulimit -v`",
        false => "the smaller of the GPU's memory and this machine's",
    }
}
