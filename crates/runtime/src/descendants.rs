//! The processes that we started, at any depth: the program, its children, and the compiler's tools.
//!
//! They stay in our process group, so that they keep the terminal. That group may also hold the rest of a pipeline,
//! so they are found by their parents instead.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

/// A process that is stuck in the kernel, or that belongs to another user, must not hold us up for ever.
const MOST_ROUNDS: u32 = 400;
const PAUSE: Duration = Duration::from_millis(5);

/// Children that are not ours to end. For `2> >(tee log)`, a shell leaves us the `tee`, and a program that uses the
/// library may have any.
static SPARED: Mutex<Vec<i32>> = Mutex::new(Vec::new());

/// The children that this process has now will be neither killed nor reaped.
pub fn spare_present_children() {
    let children = children_by_parent(Zombies::Included).remove(&own_id()).unwrap_or_default();
    *SPARED.lock().expect("no holder panics") = children;
}

fn is_spared(process: i32) -> bool {
    SPARED.lock().expect("no holder panics").contains(&process)
}

/// From now on, a process whose parent ends becomes our child, so that [`kill`] still finds it.
pub fn adopt_orphans() {
    set_subreaper(true);
}

/// For a caller that is about to become another program, which would not expect orphans.
pub fn stop_adopting() {
    set_subreaper(false);
}

/// Returns when they have all ended.
pub fn kill() {
    for _ in 0..MOST_ROUNDS {
        let living = living();
        if living.is_empty() {
            return;
        }
        for process in living {
            // SAFETY: `kill` takes no pointer.
            unsafe { libc::kill(process, libc::SIGKILL) };
        }
        std::thread::sleep(PAUSE);
    }
}

/// Waits for one child of this thread. Orphans that end meanwhile are reaped, as `init` would have done.
pub(crate) fn wait_for(child: u32) -> std::io::Result<std::process::ExitStatus> {
    loop {
        // The status of a spared child is left for whoever started it.
        let wanted = next_to_end().filter(|&process| !is_spared(process)).unwrap_or(child as i32);
        let mut status = 0;
        // SAFETY: `status` outlives the call.
        let ended = unsafe { libc::waitpid(wanted, &mut status, 0) };
        if ended == child as i32 {
            return Ok(std::os::unix::process::ExitStatusExt::from_raw(status));
        }
        let error = std::io::Error::last_os_error();
        if ended < 0 && error.kind() != std::io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
}

/// Waits, and reaps nothing. Other threads' children, which are tools, are left to those threads.
fn next_to_end() -> Option<i32> {
    loop {
        // SAFETY: zeros are a valid `siginfo_t`, which outlives the call and names a process if that succeeds.
        unsafe {
            let mut ended: libc::siginfo_t = std::mem::zeroed();
            if libc::waitid(libc::P_ALL, 0, &mut ended, libc::WEXITED | libc::WNOWAIT | libc::__WNOTHREAD) == 0 {
                return Some(ended.si_pid());
            }
        }
        if std::io::Error::last_os_error().kind() != std::io::ErrorKind::Interrupted {
            return None;
        }
    }
}

fn set_subreaper(is_on: bool) {
    // SAFETY: this `prctl` takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, libc::c_ulong::from(is_on)) };
}

fn own_id() -> i32 {
    std::process::id() as i32
}

/// Parents come first, so that no shell lives to complain of its child's end.
fn living() -> Vec<i32> {
    let mut children = children_by_parent(Zombies::LeftOut);
    let mut found = children.remove(&own_id()).unwrap_or_default();
    found.retain(|&child| !is_spared(child));
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        let its_children = children.remove(parent).unwrap_or_default();
        found.extend(its_children);
        next += 1;
    }
    found
}

/// Processes that have ended, and have not been reaped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Zombies {
    Included,
    LeftOut,
}

fn children_by_parent(zombies: Zombies) -> HashMap<i32, Vec<i32>> {
    let mut children = HashMap::<_, Vec<_>>::new();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Ok(process) = entry.file_name().to_string_lossy().parse() else { continue };
        let Ok(stat) = std::fs::read(entry.path().join("stat")) else { continue };
        if let Some(parent) = parent(&String::from_utf8_lossy(&stat), zombies) {
            children.entry(parent).or_default().push(process);
        }
    }
    children
}

/// The fields are those of `proc_pid_stat(5)`, counted from the one after the command's name.
fn parent(stat: &str, zombies: Zombies) -> Option<i32> {
    const STATE: usize = 0;
    const PARENT: usize = 1;
    const THREADS: usize = 17;
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    // A process also shows as a zombie if only its main thread has ended.
    let has_ended = *fields.get(STATE)? == "Z" && *fields.get(THREADS)? == "1";
    if has_ended && zombies == Zombies::LeftOut { None } else { fields.get(PARENT)?.parse().ok() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_can_hide_neither_the_parent_nor_a_living_thread() {
        let stat = |state, threads| format!("7 (a) Z 1 (b) {state} 42 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 {threads} 0");
        assert_eq!(parent(&stat('S', 1), Zombies::LeftOut), Some(42));
        assert_eq!(parent(&stat('Z', 2), Zombies::LeftOut), Some(42));
        assert_eq!(parent(&stat('Z', 1), Zombies::LeftOut), None);
        assert_eq!(parent(&stat('Z', 1), Zombies::Included), Some(42));
    }
}
