//! A cubin's ELF structure: sections, symbols and relocations.

use crate::ptx::{self, Ptx};
use crate::{Error, Kernel, info};
use object::elf::{FileHeader64, SHF_ALLOC, SHT_NOBITS, STT_OBJECT};
use object::read::elf::{FileHeader, Rel, Rela, SectionHeader, Sym};
use object::{LittleEndian as Le, SymbolIndex};
use std::sync::OnceLock;

pub struct Cubin {
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
    pub kernels: Vec<Kernel>,
    ptx: OnceLock<Ptx>,
}

pub struct Section {
    pub name: String,
    pub role: Role,
    pub size: u64,
    /// Before CUDA 13, a kernel's count of named barriers is in its section's flags.
    pub(crate) barriers: u32,
    /// Empty if the section starts as zeros.
    pub data: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Code,
    Global,
    Shared,
    /// `owner` is the code section that alone sees this bank.
    Constant {
        bank: u8,
        owner: Option<usize>,
    },
    /// `.nv.info` and debugging data.
    Description,
}

pub struct Symbol {
    pub name: String,
    /// `None` if the driver supplies it.
    pub section: Option<usize>,
    pub offset: u64,
    pub size: u64,
    pub is_variable: bool,
    pub is_kernel: bool,
}

pub struct Relocation {
    pub offset: u64,
    pub kind: u32,
    pub symbol: usize,
    pub addend: i64,
}

impl Relocation {
    /// Whether it stores a whole 64-bit address in data (`R_CUDA_64`, `R_CUDA_G64`, `R_CUDA_FUNC_DESC_64`).
    pub fn is_pointer(&self) -> bool {
        matches!(self.kind, 2 | 4 | 35)
    }
}

const BARRIERS_SHIFT: u32 = 20;
const BARRIERS_MASK: u32 = 0x1f;
const STO_CUDA_ENTRY: u8 = 0x10;
const STT_CUDA_OBJECT: u8 = 13;

impl Cubin {
    pub fn parse(bytes: &[u8]) -> Result<Cubin, Error> {
        let table = FileHeader64::<Le>::parse(bytes)?.sections(Le, bytes)?;
        let text = |name: &[u8]| String::from_utf8_lossy(name).into_owned();
        let mut sections = Vec::new();
        for header in table.iter() {
            let name = text(table.section_name(Le, header)?);
            let role = role(&name, header.sh_info(Le) as usize);
            let loaded = header.sh_flags(Le) & u64::from(SHF_ALLOC) != 0;
            let descriptions = [".nv.info", ptx::TEXT_SECTION, ptx::TABLE_SECTION];
            let wanted = (loaded || descriptions.iter().any(|start| name.starts_with(start)))
                && header.sh_type(Le) != SHT_NOBITS
                && role != Role::Shared
                && name != ".nv.global";
            let data = if wanted { header.data(Le, bytes)?.to_vec() } else { Vec::new() };
            let barriers = (header.sh_flags(Le) >> BARRIERS_SHIFT) as u32 & BARRIERS_MASK;
            sections.push(Section { name, role, size: header.sh_size(Le), barriers, data, relocations: Vec::new() });
        }

        let listed = table.symbols(Le, bytes, object::elf::SHT_SYMTAB)?;
        let mut symbols = Vec::new();
        for (index, symbol) in listed.iter().enumerate() {
            let section = listed.symbol_section(Le, symbol, SymbolIndex(index))?.map(|section| section.0);
            if section.is_some_and(|section| section >= sections.len()) {
                return Err(Error::Cubin("a symbol's section is missing".into()));
            }
            symbols.push(Symbol {
                name: text(listed.symbol_name(Le, symbol)?),
                section,
                offset: symbol.st_value(Le),
                size: symbol.st_size(Le),
                is_variable: matches!(symbol.st_type(), STT_OBJECT | STT_CUDA_OBJECT),
                is_kernel: symbol.st_other() & STO_CUDA_ENTRY != 0,
            });
        }

        for header in table.iter() {
            let with_addend =
                header.rela(Le, bytes)?.into_iter().flat_map(|(entries, _)| entries).map(|entry| {
                    (entry.r_offset(Le), entry.r_type(Le, false), entry.r_sym(Le, false), entry.r_addend(Le))
                });
            let without = header.rel(Le, bytes)?.into_iter().flat_map(|(entries, _)| entries);
            let without = without.map(|entry| (entry.r_offset(Le), entry.r_type(Le), entry.r_sym(Le), 0));
            for (offset, kind, symbol, addend) in with_addend.chain(without) {
                let target =
                    sections.get_mut(header.sh_info(Le) as usize).filter(|_| (symbol as usize) < symbols.len());
                let target = target.ok_or_else(|| Error::Cubin("a relocation's target is missing".into()))?;
                target.relocations.push(Relocation { offset, kind, symbol: symbol as usize, addend });
            }
        }

        let mut cubin = Cubin { sections, symbols, kernels: Vec::new(), ptx: OnceLock::new() };
        cubin.kernels = info::kernels(&cubin)?;
        Ok(cubin)
    }

    pub(crate) fn ptx(&self) -> &Ptx {
        self.ptx.get_or_init(|| Ptx::of(self))
    }

    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name)
    }
}

fn role(name: &str, owner: usize) -> Role {
    if let Some(rest) = name.strip_prefix(".nv.constant") {
        let (bank, owner) = rest.split_once('.').map_or((rest, None), |(bank, _)| (bank, Some(owner)));
        return bank.parse().map_or(Role::Description, |bank| Role::Constant { bank, owner });
    }
    match name {
        ".nv.global" | ".nv.global.init" => Role::Global,
        _ if name.starts_with(".text.") => Role::Code,
        _ if name.starts_with(".nv.shared.") => Role::Shared,
        _ => Role::Description,
    }
}
