//! Compiles each run of arithmetic to AVX-512 code, which keeps values in the CPU's registers from one instruction to
//! the next. The handlers in [`crate::compute`] are its oracle, and it calls them for the rarer instructions.

mod convert;
mod emitter;
mod float;
mod integer;
#[cfg(test)]
mod tests;

use crate::program::{Step, Work};
use crate::registers::{Layout, Registers};
use emitter::Emitter;
use memmap2::{Mmap, MmapMut};
use std::ops::Range;
use warpsight_lanes::{ALL, Mask, Row};
use warpsight_sass::isa::{Instruction, Op, Pred, Reg};

/// The machine code of one kernel.
pub(crate) struct Compiled {
    code: Mmap,
    /// The stretches of sites that have a guard.
    pub guarded: Vec<Range<usize>>,
}

/// Consecutive instructions that touch only registers.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub length: u32,
    /// Where its code starts: for some lanes, and for all.
    entries: [u32; 2],
}

/// What compiled code needs besides a warp's registers.
#[repr(C)]
pub(crate) struct Surroundings<'a> {
    pub steps: *const Step,
    pub thread_indices: &'a [Row; 3],
    /// The block's coordinates, and its rank in its cluster.
    pub block: [u32; 4],
    /// For each of [`Compiled::guarded`], the sums that [`crate::Observer::were_predicated_off`] takes.
    pub predicated_off: *mut [u64; 2],
}

type Entry = unsafe extern "C" fn(*mut Row, *const Row, *mut Registers, Mask, *const Surroundings);

impl Compiled {
    /// Gives steps their runs. `None` if this processor or system can't run such code.
    pub fn new(steps: &mut [Step], instructions: &[&Instruction], layout: &mut Layout) -> Option<Compiled> {
        if warpsight_lanes::simd_level() != Some("avx512") {
            return None;
        }
        let (mut code, mut guarded, mut runs) = (Vec::new(), Vec::new(), Vec::new());
        for sites in find_runs(steps) {
            let first_guarded = guarded.len();
            let entries = [false, true].map(|is_whole_warp| {
                guarded.truncate(first_guarded);
                code.resize(code.len().next_multiple_of(16), 0);
                let mut emitter = Emitter::new(layout, is_whole_warp);
                emit_run(&mut emitter, steps, instructions, sites.clone(), &mut guarded);
                let entry = code.len();
                code.extend(emitter.finish());
                entry as u32
            });
            runs.push((sites.start, Run { length: sites.len() as u32, entries }));
        }
        let mut mapping = MmapMut::map_anon(u32::try_from(code.len()).ok()? as usize).ok()?;
        mapping.copy_from_slice(&code);
        let code = mapping.make_exec().ok()?;
        runs.into_iter().for_each(|(site, run)| steps[site].run = Some(run));
        Some(Compiled { code, guarded })
    }

    /// # Safety
    /// The run, the registers and the surroundings must be those of the program that this was compiled for.
    #[inline(always)]
    pub unsafe fn run(&self, run: Run, registers: &mut Registers, active: Mask, surroundings: &Surroundings) {
        let (rows, pool) = registers.addresses();
        let entry = self.code.as_ptr().wrapping_add(run.entries[usize::from(active == ALL)] as usize);
        // SAFETY: a function of this type starts there, and reaches only rows that the program's layout has.
        unsafe { std::mem::transmute::<*const u8, Entry>(entry)(rows, pool, registers, active, surroundings) }
    }
}

/// A run ends where a branch can come in, so that the next starts there.
fn find_runs(steps: &[Step]) -> Vec<Range<usize>> {
    let mut is_target = vec![false; steps.len()];
    for step in steps {
        if let Work::Control(control) = &step.work {
            control.target().into_iter().for_each(|site| is_target[site] = true);
        }
    }
    let mut runs: Vec<Range<usize>> = Vec::new();
    for site in (0..steps.len()).filter(|&site| matches!(steps[site].work, Work::Compute(_) | Work::Index(_))) {
        // A block's index goes to a uniform register, which only a handler can write under a guard.
        if matches!(steps[site].work, Work::Index(_)) && steps[site].guard.is_some() {
            continue;
        }
        match runs.last_mut().filter(|run| run.end == site && !is_target[site]) {
            Some(run) => run.end += 1,
            None => runs.push(site..site + 1),
        }
    }
    runs
}

fn emit_run(
    emitter: &mut Emitter,
    steps: &[Step],
    instructions: &[&Instruction],
    sites: Range<usize>,
    guarded: &mut Vec<Range<usize>>,
) {
    let mut guard = Pred::TRUE;
    for site in sites {
        let instruction = instructions[site];
        if instruction.guard == Pred::TRUE {
            emitter.drop_guard();
        } else if let Some(stretch) = guarded.last_mut().filter(|_| instruction.guard == guard) {
            stretch.end += 1;
        } else {
            emitter.take_guard(instruction.guard, guarded.len());
            guarded.push(site..site + 1);
        }
        let changes_guard = instruction.uses.predicate_writes.iter().any(|pred| pred.index == instruction.guard.index);
        guard = if changes_guard { Pred::TRUE } else { instruction.guard };

        if let Work::Index(read) = &steps[site].work {
            emitter.read_index(read);
        } else if emit(emitter, instruction).is_none() {
            emitter.call_handler(site);
        }
    }
}

/// Writes no register, and returns `None`, if the instruction needs its handler.
fn emit(emitter: &mut Emitter, instruction: &Instruction) -> Option<()> {
    let uses = &instruction.uses;
    let writes_uniform = uses.writes.iter().any(|reg| matches!(reg, Reg::Uniform(_)))
        || uses.predicate_writes.iter().any(|pred| pred.index >= Pred::FIRST_UNIFORM);
    if writes_uniform && instruction.guard != Pred::TRUE {
        return None;
    }
    match instruction.op {
        Op::Integer(op) => integer::emit(emitter, op),
        Op::Float(op) => float::emit(emitter, op),
        Op::Convert(op) => convert::emit(emitter, op),
        Op::Memory(op) => {
            let (dst, constant) = crate::program::fixed_constant(op)?;
            emitter.copy(dst, constant, op.words());
            Some(())
        }
        _ => None,
    }
}

/// What compiled code calls for an instruction that it leaves to its handler.
extern "C" fn run_handler(surroundings: &Surroundings, site: u32, registers: &mut Registers, enabled: Mask) {
    // SAFETY: the site is one of the program's, whose steps these are.
    let step = unsafe { &*surroundings.steps.add(site as usize) };
    if let (Work::Compute(handler), 1..) = (&step.work, enabled) {
        handler(registers, enabled);
    }
}
