//! The PTX that a cubin built with `-lineinfo` carries, and the line of it that each instruction came from.
//!
//! It says what the machine code no longer does, such as that a shared load is `volatile`.

use crate::Cubin;
use gimli::{AttributeValue, DebugLine, DebugLineOffset, LittleEndian};
use std::collections::HashMap;

/// A linked cubin has a text for each source file, with a number after this name.
pub(crate) const TEXT_SECTION: &str = ".nv_debug_ptx_txt";
pub(crate) const TABLE_SECTION: &str = ".nv_debug_line_sass";
const ADDRESS_BYTES: u8 = 8;
/// Every section starts at address 0, so we put its index above this bit.
const SECTION_SHIFT: u32 = 32;

/// What the source asked of a memory access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Qualifier {
    /// The cubin has no PTX.
    #[default]
    Unknown,
    Weak,
    Volatile,
    /// Atomic, with no ordering of later accesses.
    Relaxed,
    Acquire,
}

impl Qualifier {
    pub(crate) fn of(line: &str) -> Qualifier {
        let has = |wanted: &[&str]| opcodes(line).flat_map(words).any(|word| wanted.contains(&word));
        if has(&["acquire", "acq_rel", "mbarrier"]) {
            Qualifier::Acquire
        } else if has(&["atom", "red", "relaxed", "release"]) {
            Qualifier::Relaxed
        } else if has(&["volatile"]) {
            Qualifier::Volatile
        } else {
            Qualifier::Weak
        }
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Qualifier::Relaxed | Qualifier::Acquire)
    }
}

/// With their qualifiers, such as `ld.shared.f32`. Inline assembly may have several on a line.
fn opcodes(line: &str) -> impl Iterator<Item = &str> {
    let tokens = line.split([' ', '\t', '{', ';', '[', ',']);
    tokens.filter(|token| token.starts_with(char::is_alphabetic) && token.contains('.'))
}

/// Whether it is a `barrier` with no `.aligned`. A `bar` always has that.
pub(crate) fn is_unaligned_barrier(line: &str) -> bool {
    opcodes(line).any(|opcode| opcode.starts_with("barrier.") && !opcode.contains(".aligned"))
}

/// Names, registers, numbers and the parts of opcodes.
pub(crate) fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !(c.is_alphanumeric() || "_$%".contains(c))).filter(|word| !word.is_empty())
}

/// A line of one of the texts, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    pub text: usize,
    pub line: usize,
}

#[derive(Default)]
pub(crate) struct Ptx {
    /// Their lines, by section.
    texts: HashMap<usize, Vec<String>>,
    /// In order of address. Each holds until the next.
    rows: Vec<(u64, Option<Position>)>,
}

impl Ptx {
    /// What is missing or damaged is left out.
    pub fn of(cubin: &Cubin) -> Ptx {
        let mut ptx = Ptx::default();
        for (index, section) in cubin.sections.iter().enumerate() {
            if section.name.starts_with(TEXT_SECTION) {
                let text = String::from_utf8_lossy(&section.data);
                ptx.texts.insert(index, text.split('\0').map(|line| line.trim().to_owned()).collect());
            }
        }
        let table = relocated_table(cubin).unwrap_or_default();
        let mut start = 0;
        while let Ok(bytes) = ptx.read_unit(cubin, &table, start) {
            start += bytes;
        }
        ptx.rows.sort_by_key(|&(address, position)| (address, position.is_some()));
        ptx
    }

    /// Returns the unit's size.
    fn read_unit(&mut self, cubin: &Cubin, table: &[u8], start: usize) -> gimli::Result<usize> {
        let unit = DebugLine::new(table, LittleEndian).program(DebugLineOffset(start), ADDRESS_BYTES, None, None)?;
        let bytes = unit.header().unit_length() + usize::from(unit.header().format().initial_length_size());
        let mut texts = HashMap::new();
        let mut rows = unit.rows();
        while let Some((header, row)) = rows.next_row()? {
            let text = *texts.entry(row.file_index()).or_insert_with(|| {
                // With only one text, the table names none.
                let name = match row.file(header).map(|file| file.path_name()) {
                    Some(AttributeValue::String(name)) => name.slice(),
                    _ => TEXT_SECTION.as_bytes(),
                };
                cubin.sections.iter().position(|section| section.name.as_bytes() == name)
            });
            let line = row.line().filter(|_| !row.end_sequence());
            let position = text.zip(line).map(|(text, line)| Position { text, line: line.get() as usize - 1 });
            self.rows.push((row.address(), position));
        }
        Ok(bytes)
    }

    pub fn position(&self, section: usize, offset: u64) -> Option<Position> {
        let address = (section as u64) << SECTION_SHIFT | offset;
        let before = self.rows.partition_point(|&(start, _)| start <= address);
        let &(start, position) = self.rows[..before].last()?;
        position.filter(|_| start >> SECTION_SHIFT == section as u64)
    }

    pub fn text(&self, text: usize) -> &[String] {
        self.texts.get(&text).map_or(&[], Vec::as_slice)
    }

    pub fn line(&self, section: usize, offset: u64) -> Option<&str> {
        let position = self.position(section, offset)?;
        self.text(position.text).get(position.line).map(String::as_str)
    }
}

fn relocated_table(cubin: &Cubin) -> Option<Vec<u8>> {
    let section = cubin.section(TABLE_SECTION)?;
    let mut table = section.data.clone();
    for relocation in &section.relocations {
        let symbol = &cubin.symbols[relocation.symbol];
        let slot = table.get_mut(relocation.offset as usize..)?.first_chunk_mut()?;
        let offset = symbol.offset.wrapping_add_signed(relocation.addend).wrapping_add(u64::from_le_bytes(*slot));
        *slot = ((symbol.section.unwrap_or(0) as u64) << SECTION_SHIFT | offset).to_le_bytes();
    }
    Some(table)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn qualifiers_are_whole_words() {
        for (line, qualifier) in [
            ("ld.shared.f32 %f1, [%r2];", Qualifier::Weak),
            ("@%p1 st.volatile.global.u32 [%rd1], %r2;", Qualifier::Volatile),
            ("atom.global.cas.b32 %r1, [%rd1], 0, 1;", Qualifier::Relaxed),
            ("atom.exch.acquire.cta.b32 %r1,[%rd1],%r2;", Qualifier::Acquire),
            ("ld.shared.u32 %r1, [red];", Qualifier::Weak),
            ("{ .reg .pred p; ld.acquire.gpu.u32 %r1, [atom]; }", Qualifier::Acquire),
        ] {
            assert_eq!(Qualifier::of(line), qualifier, "{line}");
        }
    }
}
