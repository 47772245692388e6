//! Why a warp fails to issue, in Nsight Compute's words and in the classic groups of Nsight 4.1 and nvprof.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// For those who look for a group that they remember.
pub const DATA_REQUEST: &str = "Nsight 4.0 had a Data Request reason. It is gone: since 4.1, Memory Throttle, \
    Memory Dependency and Constant Miss stand in its place.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    MemoryDependency,
    MemoryThrottle,
    ConstantMiss,
    PipeBusy,
    ExecutionDependency,
    Synchronization,
    InstructionFetch,
    Texture,
    NotSelected,
    Other,
}

impl Group {
    pub const ALL: [Group; 10] = {
        use Group::*;
        [
            MemoryDependency,
            MemoryThrottle,
            ConstantMiss,
            PipeBusy,
            ExecutionDependency,
            Synchronization,
            InstructionFetch,
            Texture,
            NotSelected,
            Other,
        ]
    };

    pub fn name(self) -> &'static str {
        match self {
            Group::MemoryDependency => "Memory Dependency",
            Group::MemoryThrottle => "Memory Throttle",
            Group::ConstantMiss => "Constant Miss",
            Group::PipeBusy => "Pipe Busy",
            Group::ExecutionDependency => "Execution Dependency",
            Group::Synchronization => "Synchronization",
            Group::InstructionFetch => "Instruction Fetch",
            Group::Texture => "Texture",
            Group::NotSelected => "Not Selected",
            Group::Other => "Other",
        }
    }

    pub fn reasons(self) -> impl Iterator<Item = Reason> {
        Reason::ALL.into_iter().filter(move |reason| reason.group() == self)
    }
}

macro_rules! reasons {
    ($($reason:ident $name:literal $group:ident $brief:literal $explanation:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        pub enum Reason {
            $(#[serde(rename = $name)] $reason,)*
        }

        impl Reason {
            pub const COUNT: usize = [$($name),*].len();
            pub const ALL: [Reason; Reason::COUNT] = [$(Reason::$reason),*];

            /// As Nsight Compute has it.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            pub fn group(self) -> Group {
                [$(Group::$group),*][self as usize]
            }

            /// Completes "warps wait ...".
            pub fn brief(self) -> &'static str {
                [$($brief),*][self as usize]
            }

            /// What it means and what helps.
            pub fn explanation(self) -> &'static str {
                [$($explanation),*][self as usize]
            }
        }
    };
}

reasons! {
    LongScoreboard "long_scoreboard" MemoryDependency "for data from global or local memory"
    "The next instruction needs the result of a load from global or local memory. The load is blamed. Issue \
     several loads before using any, coalesce them, keep reused data in shared memory, or run more warps."

    LgThrottle "lg_throttle" MemoryThrottle "for room in the queue of global and local accesses"
    "The queue for global and local accesses is full. The accesses that take longest to serve are blamed. \
     Coalesce them, use fewer and wider ones, and avoid local memory."

    Drain "drain" MemoryThrottle "after their exit, for their last accesses to leave the SM"
    "The warp has exited, and keeps its place until its last accesses have left the SM. The last one is blamed. \
     It is large when a kernel ends in scattered stores or contended atomics."

    ImcMiss "imc_miss" ConstantMiss "for a constant that is not in the constant cache"
    "An instruction names a constant or a kernel parameter that is not in the SM's small constant cache. Every \
     launch pays this at its start. Keep hot constants close together, and put large tables in global memory."

    MathPipeThrottle "math_pipe_throttle" PipeBusy "for a busy arithmetic pipe"
    "The pipe that the next instruction needs is taken. The instructions that fill it are blamed. More warps will \
     not help: do less of that kind of arithmetic, for example by using floats for doubles."

    MioThrottle "mio_throttle" PipeBusy "for room in the queue of shared-memory, constant or special-function work"
    "The queue for shared memory, shuffles, indexed constants or special functions and conversions is full. The \
     instructions that fill it are blamed. Remove bank conflicts, and let a warp read one constant at a time."

    Wait "wait" ExecutionDependency "out the fixed latency of their previous instruction"
    "The compiler made the warp pause for a fixed time, mostly for an arithmetic result. The instruction before \
     is blamed. Run more warps, or give each thread independent work to interleave."

    ShortScoreboard "short_scoreboard" ExecutionDependency "for a result from shared memory, a constant load or a special function"
    "The next instruction needs a result from shared memory, a shuffle, an indexed constant or a special \
     function. The instruction that makes it is blamed. Look for bank conflicts first."

    Barrier "barrier" Synchronization "at a barrier for the rest of their block"
    "The warp is at a barrier, and others of its block are not there yet. The barrier is blamed. Share the work \
     before it evenly among warps, use fewer barriers, or use smaller blocks."

    Membar "membar" Synchronization "at a memory fence"
    "A fence such as __threadfence() holds the warp until its writes are visible. Use fewer fences, in one \
     thread where that is enough, and with the narrowest scope."

    NoInstruction "no_instruction" InstructionFetch "for their next instruction to be fetched"
    "The next instruction has not arrived: the warp has just started or jumped, or the code does not fit the \
     instruction cache. Unroll and inline less, and keep warps in the same part of the code."

    TexThrottle "tex_throttle" Texture "for room in the texture queue"
    "The queue for texture and surface instructions is full. Use fewer and wider fetches."

    NotSelected "not_selected" NotSelected "their turn while another warp issues"
    "The warp could issue, and the scheduler chose another. This is no problem: there are warps to spare, and \
     only fewer instructions would make the kernel faster."

    BranchResolving "branch_resolving" Other "for a branch to find its target"
    "A jump, call, return or meeting of diverged lanes is being resolved. Calls through pointers cost most. \
     Inline small functions, and unroll short loops."

    DispatchStall "dispatch_stall" Other "for the register file to deliver operands"
    "Earlier instructions are still reading their operands from the register banks. It comes with dense \
     arithmetic, and the source has little say in it."

    Sleeping "sleeping" Other "in __nanosleep"
    "The warp called __nanosleep. Sleep for less, or less often."
}

impl Reason {
    pub fn named(name: &str) -> Option<Reason> {
        Reason::ALL.into_iter().find(|reason| reason.name() == name)
    }
}
