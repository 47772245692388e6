//! What can go wrong in a kernel, whichever analyses are on.

use std::collections::BTreeMap;
use warpsight_lanes::Mask;
use warpsight_sass::isa::Space;

/// One cause at one site, with the lowest thread that met it as its example.
#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub site: usize,
    pub block: u64,
    pub thread: u32,
    pub count: u64,
}

#[derive(Clone, Debug)]
pub enum FaultKind {
    /// The access is skipped, a load gives zero, and the kernel goes on.
    Access(BadAccess),
    Assertion {
        condition: String,
    },
    Trap,
    /// An instruction or a function of the driver's is given what it can't work with.
    Misuse {
        what: String,
    },
    BadJump {
        address: u64,
    },
    /// Our gap, not the user's bug.
    Unsupported {
        what: String,
    },
    Deadlock {
        warps: Vec<WarpPosition>,
    },
    /// Its state repeats.
    Endless {
        warps: Vec<WarpPosition>,
    },
    OverBudget {
        budget: u64,
        warps: Vec<WarpPosition>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct BadAccess {
    pub space: Space,
    pub address: u64,
    pub misaligned: bool,
    /// It is so little outside valid memory that a GPU would usually not notice. The launch still succeeds.
    pub slight: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct WarpPosition {
    pub warp: usize,
    pub lanes: Mask,
    pub site: usize,
    pub blocked: bool,
}

impl FaultKind {
    pub fn fails_launch(&self) -> bool {
        !matches!(self, FaultKind::Access(BadAccess { slight: true, .. }))
    }

    fn class(&self) -> u8 {
        match self {
            FaultKind::Access(access) => u8::from(access.misaligned) + 2 * u8::from(access.slight),
            _ => 4,
        }
    }
}

#[derive(Default)]
pub(crate) struct Faults(BTreeMap<(usize, u8), Fault>);

impl Faults {
    pub fn add(&mut self, fault: Fault) {
        let kept =
            self.0.entry((fault.site, fault.kind.class())).or_insert_with(|| Fault { count: 0, ..fault.clone() });
        let count = kept.count + fault.count;
        if (fault.block, fault.thread) < (kept.block, kept.thread) {
            *kept = fault;
        }
        kept.count = count;
    }

    pub fn iter(&self) -> impl Iterator<Item = &Fault> {
        self.0.values()
    }

    pub fn into_list(self) -> Vec<Fault> {
        self.0.into_values().collect()
    }
}
