//! Where a kernel's `__shared__` variables lie.
//!
//! Optimised cubins have no symbols for them. With `-lineinfo` the cubin carries its PTX, which has their names and
//! sizes. ptxas puts the kernel's own first, and then those that it shares with other kernels. That order is not
//! documented, so it is used only if it adds up to the kernel's static size, and if the machine code that uses each
//! variable holds the offset that the order gives it.

use crate::cubin::Role;
use crate::ptx::words;
use crate::{Code, Cubin, INSTRUCTION_BYTES, Kernel, names};
use std::collections::{HashMap, HashSet};

/// The PTX instructions whose result is an address if an operand is.
const ADDRESS_ARITHMETIC: [&str; 6] = ["mov", "add", "sub", "mad", "cvt", "cvta"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedVariable {
    pub name: String,
    pub start: u32,
    /// `None` for `extern __shared__`.
    pub bytes: Option<u32>,
}

struct Declaration<'a> {
    name: &'a str,
    alignment: u32,
    bytes: Option<u32>,
}

/// An address that is a variable's start, plus a constant, plus what only the run knows.
#[derive(Clone, Copy)]
struct Pointer<'a> {
    variable: &'a str,
    added: i64,
}

impl Cubin {
    /// `reserved` bytes of the driver's come first. Empty if the layout can't be told.
    pub fn shared_variables(&self, kernel: &Kernel, code: &Code, reserved: u32) -> Vec<SharedVariable> {
        let own = format!(".nv.shared.{}", kernel.name);
        let is_own = |section: usize| self.sections[section].role == Role::Shared && self.sections[section].name == own;
        let mut named: Vec<_> = (self.symbols.iter())
            .filter(|symbol| symbol.is_variable && symbol.size > 0 && symbol.section.is_some_and(is_own))
            .map(|symbol| SharedVariable {
                name: names::variable(&symbol.name),
                start: symbol.offset as u32,
                bytes: Some(symbol.size as u32),
            })
            .collect();
        named.sort_by_key(|variable| variable.start);
        let Some(entry) = self.ptx().position(kernel.section, 0).filter(|_| named.is_empty()) else { return named };
        let instructions = code.sites[..code.body_length()].iter().zip(0..).filter_map(|(site, index)| {
            let position = self.ptx().position(kernel.section, index * INSTRUCTION_BYTES)?;
            Some((position.line, site.instruction.text.as_str()))
        });
        from_ptx(self.ptx().text(entry.text), instructions, kernel, reserved).unwrap_or_default()
    }
}

/// Each of the machine's `instructions` comes with its line of the PTX.
fn from_ptx<'a>(
    ptx: &[String],
    instructions: impl Iterator<Item = (usize, &'a str)>,
    kernel: &Kernel,
    reserved: u32,
) -> Option<Vec<SharedVariable>> {
    let heading = format!(".entry {}(", kernel.name);
    let first = ptx.iter().position(|line| line.contains(&heading))? + 1;
    let length = ptx[first..].iter().take_while(|line| !line.contains(".entry ") && !line.contains(".func ")).count();
    let body = &ptx[first..first + length];
    let mentioned: HashSet<_> = body.iter().flat_map(|line| words(line)).collect();
    let declarations = body.iter().chain(&ptx[..first]).filter_map(|line| declaration(line));
    let mut declared: Vec<_> = declarations.filter(|it| mentioned.contains(it.name)).collect();
    declared.sort_by_key(|declaration| declaration.bytes.is_none());

    let pointers = pointers_by_line(body, &declared);
    let mut offsets_in_code = HashSet::new();
    for (line, text) in instructions {
        if let Some(Some(pointer)) = line.checked_sub(first).and_then(|line| pointers.get(line)) {
            let starts = constants(text).flat_map(|constant| [constant, constant.wrapping_sub(pointer.added)]);
            offsets_in_code.extend(starts.map(|start| (pointer.variable, start)));
        }
    }

    let mut variables = Vec::new();
    let mut end = reserved;
    for Declaration { name, alignment, bytes } in declared {
        let start = end.checked_next_multiple_of(alignment)?;
        let is_in_code = |offset: u32| offsets_in_code.contains(&(name, offset.into()));
        // The first has the only room that the others leave, and a dynamic one always comes last.
        if !(variables.is_empty() || bytes.is_none() || is_in_code(start) || is_in_code(start - reserved)) {
            return None;
        }
        end = start.checked_add(bytes.unwrap_or(0))?;
        variables.push(SharedVariable { name: names::variable(name), start, bytes });
    }
    (end <= kernel.shared_bytes.max(reserved) && kernel.shared_bytes < end.saturating_add(16)).then_some(variables)
}

/// The address that each line computes or accesses, if it is in one of the variables.
fn pointers_by_line<'a>(body: &'a [String], declared: &[Declaration<'a>]) -> Vec<Option<Pointer<'a>>> {
    let mut held: HashMap<_, _> =
        declared.iter().map(|it| (it.name, Pointer { variable: it.name, added: 0 })).collect();
    let mut follow = |line: &'a str| {
        if let Some((_, address)) = line.split_once('[') {
            let address = address.split(']').next()?;
            let (base, offset) = address.split_once('+').unwrap_or((address, "0"));
            let pointer = *held.get(base.trim())?;
            return Some(Pointer { added: pointer.added.wrapping_add(offset.trim().parse().ok()?), ..pointer });
        }
        let (opcode, operands) = line.trim_start_matches(['{', ' ']).split_once(char::is_whitespace)?;
        let opcode = words(opcode).next().filter(|opcode| ADDRESS_ARITHMETIC.contains(opcode))?;
        let mut operands = operands.trim_end_matches([';', '}', ' ']).split(',').map(str::trim);
        let result = operands.next()?;
        let mut pointer = *operands.clone().find_map(|operand| held.get(operand))?;
        if opcode == "add" {
            pointer.added = operands.filter_map(|operand| operand.parse().ok()).fold(pointer.added, i64::wrapping_add);
        }
        held.insert(result, pointer);
        Some(pointer)
    };
    body.iter().map(|line| follow(line.as_str())).collect()
}

/// The numbers in a machine instruction, and 0, which it does not spell out.
fn constants(text: &str) -> impl Iterator<Item = i64> {
    let written = text.match_indices("0x").filter_map(|(at, _)| {
        let size = i64::from_str_radix(words(&text[at + 2..]).next()?, 16).ok()?;
        Some(if text[..at].ends_with('-') { -size } else { size })
    });
    written.chain([0])
}

/// `.shared .align 4 .b8 tile[4096];`, `.shared .align 4 .f32 sum;` or `.extern .shared .align 16 .b8 rest[];`
fn declaration(line: &str) -> Option<Declaration<'_>> {
    let (_linkage, rest) = line.strip_suffix(';')?.split_once(".shared .align ")?;
    let [alignment, ty, declarator] = rest.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let element = ty.get(2..)?.parse::<u32>().ok()? / 8;
    let (name, count) = declarator.trim_end_matches(']').split_once('[').unwrap_or((declarator, "1"));
    let bytes = count.parse::<u32>().ok().map(|count| count.saturating_mul(element));
    Some(Declaration { name, alignment: alignment.parse().ok()?, bytes })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: [&str; 11] = [
        ".extern .shared .align 16 .b8 rest[];",
        ".shared .align 8 .b8 common[8];",
        ".visible .entry k(",
        ".shared .align 1 .b8 _ZZ1kE1c[3];",
        "mov.u32 %r1, rest;",
        "mov.u32 %r2, common;",
        "add.s32 %r3, %r2, %r9;",
        "ld.shared.u8 %rs1, [%r3+2];",
        ".entry other(",
        ".shared .align 4 .b8 x[4];",
        "}",
    ];

    fn layout(load: &str, shared_bytes: u32) -> Option<Vec<SharedVariable>> {
        let kernel = Kernel { name: "k".into(), shared_bytes, ..Kernel::default() };
        from_ptx(&PTX.map(String::from), [(7, load)].into_iter(), &kernel, 1024)
    }

    #[test]
    fn own_variables_come_first_and_the_dynamic_one_last() {
        let layout = layout("LDS.U8 R0, [R2+0xa]", 1040).unwrap();
        let found: Vec<_> = layout.iter().map(|it| (it.name.as_str(), it.start, it.bytes)).collect();
        assert_eq!(found, [("c", 1024, Some(3)), ("common", 1032, Some(8)), ("rest", 1040, None)]);
    }

    #[test]
    fn a_layout_that_the_code_or_the_size_does_not_confirm_is_not_used() {
        assert_eq!(layout("LDS.U8 R0, [R2+0x2]", 1040), None);
        assert_eq!(layout("LDS.U8 R0, [R2+0xa]", 2048), None);
    }
}
