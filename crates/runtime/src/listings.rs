//! Chooses what nvdisasm lists of a module: what is launched, and what is cheap to list along with it.
//!
//! Starting nvdisasm takes as long as listing 400 KB of code, whatever the module's size (0.6 s on a Zen 4 core).

use crate::Compiler;
use warpsight_sass::cubin::Role;
use warpsight_sass::{Cubin, Kernel, Listing};

/// If no more code than this is left, all of it is listed.
const SMALL_REST_BYTES: u64 = 512 << 10;
/// Each start lists this much more code in advance than the last, so that many kernels need few starts.
const ADVANCE_STEP_BYTES: u64 = 256 << 10;

#[derive(Default)]
pub(crate) struct ModuleListing {
    pub listing: Listing,
    starts: u64,
}

impl ModuleListing {
    /// Lists the kernel and the functions that it calls by name. `image` is the cubin's file.
    pub fn add_kernel(
        &mut self,
        cubin: &Cubin,
        image: &[u8],
        kernel: &Kernel,
        compiler: &dyn Compiler,
    ) -> Result<(), String> {
        self.add(cubin, image, with_callees(cubin, kernel.section), compiler).map(drop)
    }

    /// Lists every function that a call through a pointer may reach. Returns false if they were all listed already.
    pub fn add_functions(&mut self, cubin: &Cubin, image: &[u8], compiler: &dyn Compiler) -> Result<bool, String> {
        let functions = (0..cubin.sections.len()).filter(|&section| is_function(cubin, section));
        self.add(cubin, image, functions.collect(), compiler)
    }

    fn add(
        &mut self,
        cubin: &Cubin,
        image: &[u8],
        mut needed: Vec<usize>,
        compiler: &dyn Compiler,
    ) -> Result<bool, String> {
        let is_unlisted = |section: &usize| {
            let section = &cubin.sections[*section];
            section.role == Role::Code && !self.listing.has_section(&section.name)
        };
        needed.retain(is_unlisted);
        if needed.is_empty() {
            return Ok(false);
        }
        let others = (0..cubin.sections.len()).filter(|section| is_unlisted(section) && !needed.contains(section));
        let others: Vec<_> = others.map(|section| (cubin.sections[section].data.len() as u64, section)).collect();
        let in_advance = self.choose_in_advance(&others);

        let is_whole_module = self.starts == 0 && in_advance.len() == others.len();
        let symbol_in = |&section: &usize| cubin.symbols.iter().position(|symbol| symbol.section == Some(section));
        let symbols =
            (!is_whole_module).then(|| Vec::from_iter(needed.iter().chain(&in_advance).filter_map(symbol_in)));
        self.listing.add(&compiler.listing(image, symbols.as_deref())?);
        self.starts += 1;
        Ok(true)
    }

    /// Takes sizes and sections. The smallest come first, as each may save a start.
    fn choose_in_advance(&self, others: &[(u64, usize)]) -> Vec<usize> {
        let rest_bytes: u64 = others.iter().map(|&(bytes, _)| bytes).sum();
        let mut allowance = if rest_bytes <= SMALL_REST_BYTES { rest_bytes } else { self.starts * ADVANCE_STEP_BYTES };
        let mut by_size = others.to_vec();
        by_size.sort_unstable();
        let mut chosen = Vec::new();
        for (bytes, section) in by_size {
            let Some(left) = allowance.checked_sub(bytes) else { break };
            allowance = left;
            chosen.push(section);
        }
        chosen
    }
}

fn is_function(cubin: &Cubin, section: usize) -> bool {
    cubin.sections[section].role == Role::Code && cubin.kernels.iter().all(|kernel| kernel.section != section)
}

fn with_callees(cubin: &Cubin, kernel_section: usize) -> Vec<usize> {
    let mut sections = vec![kernel_section];
    let mut next = 0;
    while let Some(&caller) = sections.get(next) {
        for relocation in &cubin.sections[caller].relocations {
            let Some(named) = cubin.symbols[relocation.symbol].section else { continue };
            if !sections.contains(&named) && is_function(cubin, named) {
                sections.push(named);
            }
        }
        next += 1;
    }
    sections
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thousand_small_kernels_need_few_starts() {
        let mut unlisted: Vec<_> = (0..1000).map(|section| (4096, section)).collect();
        let mut module = ModuleListing::default();
        while unlisted.pop().is_some() {
            let in_advance = module.choose_in_advance(&unlisted);
            assert_eq!(in_advance.is_empty(), module.starts == 0);
            unlisted.retain(|(_, section)| !in_advance.contains(section));
            module.starts += 1;
        }
        assert_eq!(module.starts, 7);
    }
}
