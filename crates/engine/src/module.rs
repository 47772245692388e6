//! A cubin loaded into device memory.

use crate::execute::{Function, Service};
use crate::{AllocationKind, Memory, Program};
use std::sync::Arc;
use warpsight_gpu::Gpu;
use warpsight_sass::cubin::Role;
use warpsight_sass::{Code, Cubin, INSTRUCTION_BYTES, Kernel, Linker, Listing, names};

/// Code has addresses of its own, apart from data. They fit 32 bits, as some instructions keep no more.
const CODE_START: u64 = 0x1000_0000;
/// A function that the driver supplies is at this address plus its symbol's index.
const EXTERNAL_START: u64 = 0xf000_0000;
pub(crate) const USER_BANK: u8 = 3;
const BANKS: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Damaged(#[from] warpsight_sass::Error),
    #[error("the module's {0} bytes of variables do not fit in memory")]
    TooLarge(u64),
    #[error("relocation type {kind} in {section} is not supported")]
    Relocation { section: String, kind: u32 },
}

/// A `__device__`, `__constant__` or `__managed__` variable.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub address: u64,
    pub bytes: u64,
}

pub struct Module {
    pub cubin: Cubin,
    /// Of code, and of the constant banks that all kernels share.
    section_addresses: Vec<u64>,
    symbol_addresses: Vec<u64>,
    /// The addresses of the variables that another module owns.
    borrowed: Vec<u64>,
}

impl Module {
    /// Each variable gets an allocation of its own, so that running off its end is noticed.
    pub fn load(cubin: Cubin, memory: &mut Memory) -> Result<Module, LoadError> {
        Module::load_sharing(cubin, memory, &|_| None)
    }

    /// `shared` gives the addresses of the variables that another device's copy of the module has made already.
    pub fn load_sharing(
        mut cubin: Cubin,
        memory: &mut Memory,
        shared: &dyn Fn(&str) -> Option<u64>,
    ) -> Result<Module, LoadError> {
        let mut allocate = |bytes, name: &str| {
            memory.allocate(bytes, AllocationKind::Variable(name.into())).ok_or(LoadError::TooLarge(bytes))
        };
        let (mut section_addresses, mut code_end) = (Vec::new(), CODE_START);
        for section in &cubin.sections {
            section_addresses.push(match section.role {
                Role::Code => {
                    let start = code_end;
                    code_end += (section.data.len() as u64 + 1).next_multiple_of(8 * INSTRUCTION_BYTES);
                    start
                }
                Role::Constant { bank: USER_BANK, owner: None } => allocate(section.size, "constant memory")?,
                _ => 0,
            });
        }
        let mut symbol_addresses = Vec::new();
        for (index, symbol) in cubin.symbols.iter().enumerate() {
            symbol_addresses.push(match symbol.section {
                None => EXTERNAL_START + index as u64,
                // The linker has added NVIDIA's device runtime, which needs a private interface of the driver.
                Some(_) if !symbol.is_variable && Function::named(&symbol.name).is_some() => {
                    EXTERNAL_START + index as u64
                }
                Some(_) if let Some(address) = shared(&symbol.name) => address,
                Some(section) if symbol.is_variable && cubin.sections[section].role == Role::Global => {
                    allocate(symbol.size, &names::variable(&symbol.name))?
                }
                Some(section) => section_addresses[section].wrapping_add(symbol.offset),
            });
        }
        for section in cubin.sections.iter_mut().filter(|it| matches!(it.role, Role::Global | Role::Constant { .. })) {
            for relocation in &section.relocations {
                let slot = section.data.get_mut(relocation.offset as usize..).and_then(|rest| rest.first_chunk_mut());
                let Some(slot) = slot.filter(|_| relocation.is_pointer()) else {
                    return Err(LoadError::Relocation { section: section.name.clone(), kind: relocation.kind });
                };
                *slot = symbol_addresses[relocation.symbol].wrapping_add_signed(relocation.addend).to_le_bytes();
            }
        }
        let borrowed = cubin.symbols.iter().filter_map(|symbol| shared(&symbol.name)).collect();
        let module = Module { cubin, section_addresses, symbol_addresses, borrowed };
        module.initialize(memory);
        Ok(module)
    }

    /// Gives every variable its first value.
    pub fn initialize(&self, memory: &Memory) {
        for (symbol, &address) in self.cubin.symbols.iter().zip(&self.symbol_addresses) {
            let section = symbol.section.filter(|_| !self.borrowed.contains(&address));
            let section = section.map(|section| &self.cubin.sections[section]);
            if let Some(section) = section.filter(|section| symbol.is_variable && section.role == Role::Global) {
                let value = section.data.get(symbol.offset as usize..).unwrap_or_default();
                memory.clear(address);
                memory.write(address, &value[..value.len().min(symbol.size as usize)]);
            }
        }
        if let Some(section) = self.user_bank() {
            memory.write(self.section_addresses[section], &self.cubin.sections[section].data);
        }
    }

    pub fn variable(&self, name: &str) -> Option<Variable> {
        let index = self.cubin.symbols.iter().position(|symbol| symbol.is_variable && symbol.name == name)?;
        Some(Variable { address: self.symbol_addresses[index], bytes: self.cubin.symbols[index].size })
    }

    /// The name and offset of the `__constant__` variable that an offset in a bank lies in or follows.
    pub fn constant_at(&self, bank: u8, offset: u64) -> Option<(String, u64)> {
        let section = self.user_bank().filter(|_| bank == USER_BANK)?;
        let before =
            self.cubin.symbols.iter().filter(|it| it.is_variable && it.section == Some(section) && it.offset <= offset);
        before.max_by_key(|symbol| symbol.offset).map(|symbol| (names::variable(&symbol.name), symbol.offset))
    }

    /// The offsets of the `__constant__` variable that starts at this one.
    pub(crate) fn constant_from(&self, offset: u64) -> Option<std::ops::Range<u64>> {
        let mut variables = self.cubin.symbols.iter().filter(|it| it.is_variable && it.section == self.user_bank());
        variables.find(|symbol| symbol.offset == offset).map(|symbol| offset..offset + symbol.size)
    }

    /// The size of the `__constant__` variables.
    pub fn constant_bytes(&self) -> u64 {
        self.user_bank().map_or(0, |section| self.cubin.sections[section].size)
    }

    /// Decodes a kernel. `is_users` tells the user's source files from the toolkit's.
    pub fn program(
        &self,
        kernel: &Kernel,
        listing: &Listing,
        gpu: &Gpu,
        is_users: &dyn Fn(&str) -> bool,
    ) -> Result<Arc<Program>, LoadError> {
        let code = Code::link(&self.cubin, listing, kernel, &Addresses { module: self, is_users })?;
        let reserved = gpu.first_shared_address();
        let shared_variables = self.cubin.shared_variables(kernel, &code, reserved);
        let program = Program::new(kernel.clone(), code, shared_variables, gpu);
        let services = || self.cubin.symbols.iter().filter_map(|symbol| Service::named(&symbol.name));
        let uses_heap =
            services().any(|service| matches!(service, Service::Malloc | Service::Runtime(Function::Malloc)));
        let uses_device_runtime = services().any(|service| matches!(service, Service::Runtime(_)));
        Ok(Arc::new(Program { uses_heap, uses_device_runtime, ..program }))
    }

    /// The driver's function at a code address, or its name if we don't have it.
    pub(crate) fn external(&self, address: u64) -> Option<Result<Service, &str>> {
        let symbol = self.cubin.symbols.get(address.checked_sub(EXTERNAL_START)? as usize)?;
        Some(Service::named(&symbol.name).ok_or(&symbol.name))
    }

    /// The index of the kernel that starts at a code address.
    pub(crate) fn kernel_at(&self, address: u64) -> Option<usize> {
        self.cubin.kernels.iter().position(|kernel| self.section_addresses[kernel.section] == address)
    }

    fn user_bank(&self) -> Option<usize> {
        self.cubin.sections.iter().position(|section| section.role == Role::Constant { bank: USER_BANK, owner: None })
    }

    pub(crate) fn user_constants(&self) -> u64 {
        self.user_bank().map_or(0, |section| self.section_addresses[section])
    }

    pub(crate) fn constant_banks(&self, kernel: &Kernel, memory: &Memory) -> Vec<Vec<u8>> {
        let mut banks = vec![Vec::new(); BANKS];
        for (section, &address) in self.cubin.sections.iter().zip(&self.section_addresses) {
            if let Role::Constant { bank, owner } = section.role
                && owner.is_none_or(|owner| owner == kernel.section)
                && let Some(bank) = banks.get_mut(usize::from(bank))
            {
                *bank = memory.read(address, section.size).unwrap_or_else(|| section.data.clone());
            }
        }
        banks
    }
}

struct Addresses<'a> {
    module: &'a Module,
    is_users: &'a dyn Fn(&str) -> bool,
}

impl Linker for Addresses<'_> {
    fn section_address(&self, section: usize) -> u64 {
        self.module.section_addresses[section]
    }

    fn symbol_address(&self, symbol: usize) -> u64 {
        self.module.symbol_addresses[symbol]
    }

    fn is_users(&self, file: &str) -> bool {
        (self.is_users)(file)
    }
}
