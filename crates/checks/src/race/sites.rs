//! What a kernel's code alone says of its memory accesses.

use super::polls::polling_lines;
use super::volatile::{self, Role};
use crate::scene::memory_op;
use std::collections::HashMap;
use std::sync::Arc;
use warpsight_engine::Program;
use warpsight_sass::isa::{BarrierAction, CopyOp, MemoryOp, Op, Route, Scope, Space, SystemOp};
use warpsight_sass::{Code, Qualifier, Site, names};

#[derive(Clone, Copy)]
pub struct MemorySite {
    pub site: usize,
    pub bytes: u8,
    pub scope: Option<Scope>,
    pub polls: bool,
    pub read_only: bool,
    /// As [`Code::may_be_narrower`].
    pub may_be_narrower: bool,
    /// As [`Site::is_reordered`].
    pub is_reordered: bool,
    pub role: Option<Role>,
}

impl MemorySite {
    /// Whether the two may be unordered. `needed` is the scope that holds both threads.
    pub fn is_atomic_with(&self, other: &MemorySite, needed: Scope) -> bool {
        self.polls || other.polls || self.scope >= Some(needed) && other.scope >= Some(needed)
    }
}

pub struct Sites {
    pub memory: Vec<MemorySite>,
    /// By site, its place in `memory`.
    pub numbers: Vec<u32>,
    /// Some access that the machine code does not mark as strong may read a flag.
    pub has_polls: bool,
    pub has_fences: bool,
    /// Some `volatile` store may be a part of a race.
    pub has_volatile_data: bool,
    /// It has mbarriers that plain loads test, as on sm_80 to sm_89.
    pub has_polled_barriers: bool,
    /// It is one of CUB's or Thrust's single-pass kernels, in which each block waits for those before it.
    pub looks_back: bool,
    /// Some shared or global access is narrower than a word.
    pub has_narrow_accesses: bool,
    /// Shared memory is tracked as finely as the kernel stores to it.
    pub shared_cell_shift: u32,
    /// The widths of the stores that may set a flag, or-ed together: in global memory, then in shared memory.
    pub flag_widths: [u8; 2],
}

/// Holding each program keeps its address from being used again.
#[derive(Default)]
pub struct SitesByProgram(HashMap<usize, (Arc<Program>, Arc<Sites>)>);

impl SitesByProgram {
    pub fn get(&mut self, program: &Arc<Program>) -> Arc<Sites> {
        let entry = self.0.entry(Arc::as_ptr(program).addr());
        entry.or_insert_with(|| (program.clone(), Arc::new(Sites::of(program)))).1.clone()
    }

    pub fn role(&self, program: &Program, site: usize) -> Option<Role> {
        let (_, sites) = self.0.get(&std::ptr::from_ref(program).addr())?;
        sites.memory[sites.numbers[site] as usize].role
    }
}

pub fn may_be_in(space: Space, op: &MemoryOp) -> bool {
    op.space.is_none_or(|own| own == space)
}

/// Whether it is the plain store that stands for a generic atomic where the memory has none. That is meant for local
/// memory, but another block's shared memory gets it too.
pub fn is_unsafe_fallback(site: &Site) -> bool {
    let is_plain_store = |op: MemoryOp| op.space.is_none() && op.scope.is_none() && op.writes();
    site.qualifier.is_atomic() && memory_op(site).is_some_and(is_plain_store)
}

/// Machine code marks no shared load or store as strong, nor the load with which a loop starts an atomic.
fn scope_of(code: &Code, index: usize, op: &MemoryOp) -> Option<Scope> {
    let widest = if op.space == Some(Space::Shared) { Scope::Block } else { Scope::Device };
    let is_atomic =
        op.route == Route::Lanes && code.sites[index].qualifier.is_atomic() && !is_unsafe_fallback(&code.sites[index]);
    op.scope.or_else(|| code.checking_scope(index)).or(is_atomic.then_some(widest))
}

fn looks_back(program: &Program) -> bool {
    let name = names::readable(&program.kernel.name);
    let has_strong = |writes: bool| {
        let mut accesses = program.code.sites.iter().filter_map(memory_op);
        accesses.any(|op| op.scope >= Some(Scope::Device) && !op.is_atomic() && op.writes() == writes)
    };
    (name.starts_with("cub::") || name.starts_with("thrust::")) && has_strong(false) && has_strong(true)
}

impl Sites {
    fn of(program: &Program) -> Sites {
        let code = &program.code;
        let has = |wanted: fn(&Op) -> bool| code.sites.iter().any(|site| wanted(&site.instruction.op));
        let has_polled_barriers =
            has(|op| matches!(op, Op::Copy(CopyOp::Barrier { action: BarrierAction::ArriveOnAmpere { .. }, .. })));
        let mut sites = Sites {
            memory: Vec::new(),
            numbers: vec![0; code.sites.len()],
            has_polls: has_polled_barriers,
            has_fences: has(|op| matches!(op, Op::System(SystemOp::Fence { .. }))),
            has_volatile_data: false,
            has_polled_barriers,
            looks_back: looks_back(program),
            has_narrow_accesses: false,
            shared_cell_shift: 2,
            flag_widths: [0; 2],
        };
        let polling_lines = polling_lines(code);
        let roles = volatile::roles(code, sites.has_fences);
        for (index, site) in code.sites.iter().enumerate() {
            let Some(op) = memory_op(site) else { continue };
            let is_polling_line = site.line().is_some_and(|line| polling_lines.contains(line));
            // A library that has fences is trusted with its own flags.
            let is_librarys_flag = site.in_library && site.qualifier == Qualifier::Volatile && sites.has_fences;
            let memory = MemorySite {
                site: index,
                bytes: op.bytes,
                scope: scope_of(code, index, &op),
                polls: may_be_in(Space::Shared, &op) && !op.writes() && (is_polling_line || is_librarys_flag),
                read_only: op.read_only,
                may_be_narrower: code.may_be_narrower(index),
                is_reordered: site.is_reordered,
                role: roles.get(&index).copied(),
            };
            sites.add(memory, &op);
        }
        sites
    }

    fn add(&mut self, site: MemorySite, op: &MemoryOp) {
        let (may_be_shared, may_be_global) = (may_be_in(Space::Shared, op), may_be_in(Space::Global, op));
        if op.writes() && may_be_shared {
            self.shared_cell_shift = self.shared_cell_shift.min(op.bytes.trailing_zeros());
            self.flag_widths[1] |= op.bytes;
        }
        if op.writes() && may_be_global && op.scope.is_some() {
            self.flag_widths[0] |= op.bytes;
        }
        self.has_polls |= site.polls || site.scope.is_some() && op.scope.is_none();
        self.has_volatile_data |= matches!(site.role, Some(Role::Store | Role::Update));
        self.has_narrow_accesses |= op.bytes < 4 && (may_be_shared || may_be_global);
        self.numbers[site.site] = self.memory.len() as u32;
        self.memory.push(site);
    }
}
