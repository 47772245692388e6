//! Races on `volatile` global data.
//!
//! CUDA takes a `volatile` access as a relaxed atomic, so these races are defined, and only warnings. They still lose
//! updates. A word is a flag, and left alone, if a load that steers its thread reads it or an atomic returns it.

use super::sites::{MemorySite, may_be_in};
use super::stamp::{Stamp, WRITE};
use std::collections::{HashMap, HashSet};
use warpsight_engine::flow::{self, Marks, Rules};
use warpsight_sass::isa::{Action, Instruction, MemoryOp, Op, Space, Update};
use warpsight_sass::{Code, Qualifier};

/// Past this many, every word is taken to be one.
const MOST_WORDS: usize = 1 << 16;

/// What an access of the user's own code does with data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A load whose value decides no branch and no address.
    Read,
    /// The same in a kernel with fences, whose author meant to order its accesses.
    ReadAmongFences,
    /// A load, or the store that puts what was computed from it in the same place.
    Update,
    Store,
    /// An exchange whose result is not used.
    Overwrite,
}

struct Loads(HashMap<usize, Marks>);

impl Rules for Loads {
    fn source(&self, site: usize) -> Marks {
        self.0.get(&site).copied().unwrap_or(0)
    }

    fn passes_on(&self, _: &Instruction) -> bool {
        true
    }

    fn follows_predicates(&self) -> bool {
        true
    }
}

/// By site.
pub fn roles(code: &Code, has_fences: bool) -> HashMap<usize, Role> {
    let global = code.sites.iter().enumerate().filter_map(|(index, site)| match site.instruction.op {
        Op::Memory(op) if may_be_in(Space::Global, &op) => Some((index, op)),
        _ => None,
    });
    let is_users_volatile = |&(index, op): &(usize, MemoryOp)| {
        let site = &code.sites[index];
        op.scope.is_some() && site.qualifier == Qualifier::Volatile && !site.in_library
    };
    let (stores, loads): (Vec<_>, Vec<_>) = global.clone().filter(is_users_volatile).partition(|(_, op)| op.writes());
    // Loads that share a mark can only seem to steer more than they do.
    let marks = Loads(loads.iter().zip(0..).map(|(&(site, _), number)| (site, 1 << (number % Marks::BITS))).collect());
    let Some(reaching) = (!stores.is_empty()).then(|| flow::analyse(code, &marks)).flatten() else {
        return HashMap::new();
    };
    let mut steering = 0;
    for (index, (site, reaching)) in code.sites.iter().zip(&reaching).enumerate() {
        let is_control = matches!(site.instruction.op, Op::Control(_));
        // The branches of a division or a square root are not the user's.
        if site.operation.is_some() || is_control && code.operation_at_branch(index).is_some() {
            continue;
        }
        steering |= reaching.guard | reaching.address | if is_control { reaching.operands } else { 0 };
    }
    let data: Vec<_> = loads.into_iter().filter(|&(site, _)| marks.source(site) & steering == 0).collect();

    let read = if has_fences { Role::ReadAmongFences } else { Role::Read };
    let mut roles: HashMap<_, _> = data.iter().map(|&(site, _)| (site, read)).collect();
    for (store, op) in stores {
        roles.insert(store, Role::Store);
        for &(load, its_op) in &data {
            if its_op.address == op.address && reaching[store].operands & marks.source(load) != 0 {
                roles.extend([(load, Role::Update), (store, Role::Update)]);
            }
        }
    }
    for (site, op) in global {
        let is_exchange = matches!(op.action, Action::Atomic { update: Update::Exchange, .. });
        if is_exchange && code.sites[site].instruction.uses.writes.is_empty() {
            roles.insert(site, Role::Overwrite);
        }
    }
    roles
}

/// Whether two unordered accesses, which are both strong, are worth a warning.
pub fn are_suspect(a: (&MemorySite, Stamp), b: (&MemorySite, Stamp)) -> bool {
    let suspects = |(site, _): (&MemorySite, Stamp), (other, stamp): (&MemorySite, Stamp)| match site.role {
        Some(Role::Update) => stamp & WRITE != 0,
        Some(Role::Store) => matches!(other.role, Some(Role::Store | Role::Overwrite)),
        Some(Role::ReadAmongFences) => matches!(other.role, Some(Role::Store | Role::Update)),
        Some(Role::Read | Role::Overwrite) | None => false,
    };
    suspects(a, b) || suspects(b, a)
}

/// A bounded set of the words that threads signal through.
#[derive(Clone, Default)]
pub struct Words(HashSet<u64>);

impl Words {
    fn is_full(&self) -> bool {
        self.0.len() > MOST_WORDS
    }

    pub fn add(&mut self, address: u64, bytes: u8) {
        if !self.is_full() {
            self.0.extend(address / 4..(address + u64::from(bytes)).div_ceil(4));
        }
    }

    pub fn merge(&mut self, other: &Words) {
        if !self.is_full() {
            self.0.extend(&other.0);
        }
    }

    pub fn contains(&self, address: u64) -> bool {
        self.is_full() || self.0.contains(&(address / 4))
    }
}
