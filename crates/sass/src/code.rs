//! A kernel and all that it calls, decoded and laid out as one array.
//!
//! A function with none of the user's lines (a division's slow path, or under `-G` a library
//! function) is copied for each call. Whatever is counted in a copy then belongs to one line of the
//! user's, at no cost while the kernel runs.

use crate::cubin::{Cubin, Role};
use crate::isa::{ControlOp, Instruction, JumpKind, Op, Value};
use crate::listing::{Entry, SectionListing};
use crate::{Error, Kernel, Listing, Qualifier, SourceLine, decode, idioms, info, names};
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

pub const INSTRUCTION_BYTES: u64 = 16;
/// Beyond this many sites, calls share their callee and its counts lose their caller's line.
const MOST_SITES_WITH_COPIES: usize = 1 << 19;
const EXCHANGING_SUBROUTINES: [&str; 4] =
    ["__cuda_sm70_shflsync", "__cuda_sm70_votesync", "__cuda_sm70_matchsync", "__cuda_reduxsync"];

/// An instruction at one place in the [`Code`]. Analyses name it by its index there.
#[derive(Clone, Debug)]
pub struct Site {
    pub instruction: Arc<Instruction>,
    pub address: u64,
    /// The user's lines that it belongs to: the innermost, then those that it is inlined into.
    pub lines: Arc<[SourceLine]>,
    /// Its innermost line is not the user's.
    pub in_library: bool,
    /// For a memory access.
    pub qualifier: Qualifier,
    /// In the source this load comes before a shuffle, a vote or a reduction, or this store after one, but not here.
    pub is_reordered: bool,
    /// The operation whose subroutine this is, such as "division".
    pub operation: Option<&'static str>,
    /// It carries out a `_sync` operation or a barrier of the source. The value is the source's mask, if known.
    pub sync: Option<Option<Value>>,
    /// It is a barrier that threads may reach at different places, unlike `__syncthreads`.
    pub is_unaligned_barrier: bool,
    /// The copy that it lies in.
    copy: Option<u32>,
    /// For a call, the copy that it enters.
    callee: Option<u32>,
}

impl Site {
    pub fn line(&self) -> Option<&SourceLine> {
        self.lines.first()
    }
}

#[derive(Debug)]
struct FunctionCopy {
    addresses: Range<u64>,
    first_site: usize,
    call: usize,
}

#[derive(Debug)]
pub struct Code {
    /// The kernel starts at site 0.
    pub sites: Vec<Site>,
    /// Each section's first address and its sites.
    sections: BTreeMap<u64, Range<usize>>,
    copies: Vec<FunctionCopy>,
    /// The sites of the kernel itself, without the functions that it calls.
    body: usize,
    /// It was built with `-G`, so its statements run in the order of the source.
    pub is_debug: bool,
}

/// What the loader knows.
pub trait Linker {
    fn section_address(&self, section: usize) -> u64;
    fn symbol_address(&self, symbol: usize) -> u64;
    fn is_users(&self, file: &str) -> bool;
}

struct Function {
    sites: Range<usize>,
    operation: Option<&'static str>,
}

impl Code {
    pub fn link(cubin: &Cubin, listing: &Listing, kernel: &Kernel, linker: &impl Linker) -> Result<Code, Error> {
        let is_debug = cubin.section(".nv_debug_info_reg_sass").is_some();
        let mut code = Code { sites: Vec::new(), sections: BTreeMap::new(), copies: Vec::new(), body: 0, is_debug };
        let mut library = HashMap::new();
        let mut wanted = vec![kernel.section];
        while let Some(section) = wanted.pop() {
            if code.sections.contains_key(&linker.section_address(section)) {
                continue;
            }
            let first = code.sites.len();
            code.append(cubin, listing, section, linker, &mut library)?;
            let calls_pointer = code.sites[first..]
                .iter()
                .any(|site| matches!(site.instruction.op, Op::Control(ControlOp::Jump { kind: JumpKind::Call, .. })));
            let named = cubin.sections[section].relocations.iter().map(|relocation| &cubin.symbols[relocation.symbol]);
            let callees = named.chain(cubin.symbols.iter().filter(|_| calls_pointer));
            let is_function = |&section: &usize| {
                cubin.sections[section].role == Role::Code && cubin.kernels.iter().all(|it| it.section != section)
            };
            wanted.extend(callees.filter_map(|symbol| symbol.section).filter(is_function));
        }
        if code.sites.is_empty() {
            return Err(Error::Listing(format!("{} has no instructions", kernel.name)));
        }
        code.copy_library_calls(&library);
        Ok(code)
    }

    /// Bytes from the kernel's entry, or `None` in another section.
    pub fn offset(&self, site: usize) -> Option<u64> {
        let (entry, address) = (self.sites[0].address, self.sites[site].address);
        address.checked_sub(entry).filter(|offset| offset / INSTRUCTION_BYTES < self.sections[&entry].end as u64)
    }

    /// The sites from this one on are those of subroutines.
    pub fn body_length(&self) -> usize {
        self.body
    }

    /// Whether a site's lines reach all the way up to the kernel.
    pub fn is_in_kernel_body(&self, site: usize) -> bool {
        self.sites[site].copy.map_or(site < self.body, |copy| self.is_in_kernel_body(self.copies[copy as usize].call))
    }

    /// The site that a jump from `from` to `address` reaches.
    pub fn target(&self, from: usize, address: u64) -> Option<usize> {
        if !address.is_multiple_of(INSTRUCTION_BYTES) {
            return None;
        }
        let mut within = self.sites[from].callee.or(self.sites[from].copy);
        while let Some(copy) = within.map(|index| &self.copies[index as usize]) {
            if copy.addresses.contains(&address) {
                return Some(copy.first_site + ((address - copy.addresses.start) / INSTRUCTION_BYTES) as usize);
            }
            within = self.sites[copy.call].copy;
        }
        let (start, sites) = self.sections.range(..=address).next_back()?;
        sites.clone().nth(((address - start) / INSTRUCTION_BYTES) as usize)
    }

    /// The operation that a branch belongs to: it lies in its subroutine, or skips straight over the call.
    pub fn operation_at_branch(&self, branch: usize) -> Option<&'static str> {
        let site = &self.sites[branch];
        let mut skipped = self.sites[branch + 1..].iter().take_while(|next| next.line() == site.line());
        let next_jump = skipped
            .find(|next| matches!(next.instruction.op, Op::Control(ControlOp::Branch { .. } | ControlOp::Call { .. })));
        site.operation.or_else(|| self.sites[self.copies[next_jump?.callee? as usize].first_site].operation)
    }

    fn append(
        &mut self,
        cubin: &Cubin,
        listing: &Listing,
        section: usize,
        linker: &impl Linker,
        library: &mut HashMap<u64, Function>,
    ) -> Result<(), Error> {
        let (header, base, first) = (&cubin.sections[section], linker.section_address(section), self.sites.len());
        let listed = listing.section(&header.name)?;
        let masks = info::sync_masks(cubin, header.name.trim_start_matches(".text."))?;
        let relocated: HashMap<_, _> = (header.relocations.iter())
            .map(|it| (it.offset, linker.symbol_address(it.symbol).wrapping_add_signed(it.addend)))
            .collect();
        for entry in &listed.entries {
            let address = base + entry.offset;
            let text = |base| without_symbols(entry, &listed, base, relocated.get(&entry.offset).copied());
            let instruction = Instruction { text: text(0), ..decode(&text(base), entry.encoding, address) };
            let ptx = instruction.op.access(None).and_then(|_| cubin.ptx().line(section, entry.offset));
            let is_unaligned_barrier = matches!(instruction.op, Op::Control(ControlOp::Barrier { .. }))
                && (masks.contains_key(&entry.offset)
                    || cubin.ptx().line(section, entry.offset).is_some_and(crate::ptx::is_unaligned_barrier));
            self.sites.push(Site {
                is_unaligned_barrier,
                is_reordered: false,
                in_library: !entry.lines.first().is_some_and(|line| linker.is_users(&line.file)),
                qualifier: ptx.map_or(Qualifier::Unknown, Qualifier::of),
                instruction: Arc::new(instruction),
                address,
                lines: entry.lines.iter().filter(|line| linker.is_users(&line.file)).cloned().collect(),
                operation: None,
                sync: masks.get(&entry.offset).copied(),
                copy: None,
                callee: None,
            });
        }
        let positions = listed.entries.iter().map(|entry| cubin.ptx().position(section, entry.offset));
        let ptx_lines: Vec<_> = positions.map(|position| Some(position?.line)).collect();
        idioms::mark_reordered(&mut self.sites[first..], &ptx_lines);
        idioms::restore_reduction_masks(&mut self.sites[first..]);
        idioms::drop_masks_behind_tests(&mut self.sites[first..]);

        self.sections.insert(base, first..self.sites.len());

        let ends = listed.functions.iter().skip(1).map(|&(_, start)| start).chain([listed.entries.len()]);
        for (&(name, start), end) in listed.functions.iter().zip(ends).filter(|&(&(_, start), end)| start < end) {
            let sites = first + start..first + end;
            self.body = if sites.start == 0 { sites.end } else { self.body };
            let compilers = ["$__cuda_", "$__internal_"].iter().any(|mark| name.contains(mark));
            if EXCHANGING_SUBROUTINES.iter().any(|start| name.contains(start)) {
                idioms::make_collective(&mut self.sites[sites.clone()]);
            }
            if name.contains("__cuda_sm70_barrier") {
                self.sites[sites.clone()].iter_mut().for_each(|site| site.is_unaligned_barrier = true);
            }
            if compilers || self.sites[sites.clone()].iter().all(|site| site.lines.is_empty()) {
                library.insert(self.sites[sites.start].address, Function { sites, operation: names::operation(name) });
            }
        }
        Ok(())
    }

    fn copy_library_calls(&mut self, library: &HashMap<u64, Function>) {
        let mut is_template = vec![false; self.sites.len()];
        for function in library.values().filter(|function| function.sites.start != 0) {
            is_template[function.sites.clone()].fill(true);
        }
        let mut call = 0;
        while call < self.sites.len() && self.sites.len() < MOST_SITES_WITH_COPIES {
            let caller = self.sites[call].clone();
            if let Op::Control(ControlOp::Call { target }) = caller.instruction.op
                && let Some(function) = library.get(&target)
                && !caller.lines.is_empty()
                && !is_template.get(call).is_some_and(|&it| it)
                && !self.is_within(call, target)
            {
                let copy = Some(self.copies.len() as u32);
                let addresses = target..target + function.sites.len() as u64 * INSTRUCTION_BYTES;
                self.copies.push(FunctionCopy { addresses, first_site: self.sites.len(), call });
                self.sites[call].callee = copy;
                for original in function.sites.clone() {
                    let (lines, operation) = (caller.lines.clone(), caller.operation.or(function.operation));
                    self.sites.push(Site { lines, operation, copy, callee: None, ..self.sites[original].clone() });
                }
            }
            call += 1;
        }
    }

    /// Whether a call from `site` to `function` would be recursive.
    fn is_within(&self, site: usize, function: u64) -> bool {
        let copy_of = |site: usize| self.sites[site].copy.map(|index| &self.copies[index as usize]);
        std::iter::successors(copy_of(site), |copy| copy_of(copy.call)).any(|copy| copy.addresses.start == function)
    }
}

/// Puts a number in place of `` `(label) ``, `32@lo(symbol)` or `32@hi(symbol)`.
fn without_symbols(entry: &Entry, listed: &SectionListing, base: u64, relocated: Option<u64>) -> String {
    let text = entry.text;
    let replaced = ["`(", "32@lo(", "32@hi("].into_iter().find_map(|opening| {
        let (before, rest) = text.split_once(opening)?;
        let (name, after) = rest.rsplit_once(')')?;
        let value = relocated.or_else(|| Some(base + listed.labels.get(name)?))?;
        let value = match opening {
            "32@lo(" => value & 0xffff_ffff,
            "32@hi(" => value >> 32,
            _ => value,
        };
        Some(format!("{before}{value:#x}{after}"))
    });
    replaced.unwrap_or_else(|| text.to_owned())
}
