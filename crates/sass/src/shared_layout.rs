//! Where a kernel's `__shared__` variables lie.
//!
//! Optimised cubins have no symbols for them. With `-lineinfo` the cubin carries its PTX, which has
//! their names and sizes, and ptxas lays them out in that order. The layout is trusted only if it
//! adds up to the kernel's static size.

use crate::cubin::Role;
use crate::{Cubin, Kernel, names};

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

impl Cubin {
    /// `reserved` bytes of the driver's come first. Empty if the layout can't be told.
    pub fn shared_variables(&self, kernel: &Kernel, reserved: u32) -> Vec<SharedVariable> {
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
        let ptx = self.section(".nv_debug_ptx_txt").map(|section| String::from_utf8_lossy(&section.data));
        ptx.filter(|_| named.is_empty()).and_then(|ptx| from_ptx(&ptx, kernel, reserved)).unwrap_or(named)
    }
}

fn from_ptx(ptx: &str, kernel: &Kernel, reserved: u32) -> Option<Vec<SharedVariable>> {
    let lines = || ptx.split('\0').map(str::trim);
    let heading = format!(".entry {}(", kernel.name);
    let mut body = lines().skip_while(|line| !line.contains(&heading));
    body.next()?;
    let body = body.take_while(|line| !line.contains(".entry ") && !line.contains(".func "));
    let mentioned: std::collections::HashSet<_> =
        body.flat_map(|line| line.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == '$'))).collect();
    let mut declared: Vec<_> = lines().filter_map(declaration).filter(|it| mentioned.contains(it.name)).collect();
    declared.sort_by_key(|declaration| declaration.bytes.is_none());

    let (mut end, mut variables) = (reserved, Vec::new());
    for Declaration { name, alignment, bytes } in declared {
        let start = end.checked_next_multiple_of(alignment)?;
        end = start.checked_add(bytes.unwrap_or(0))?;
        variables.push(SharedVariable { name: names::variable(name), start, bytes });
    }
    (end <= kernel.shared_bytes.max(reserved) && kernel.shared_bytes < end.saturating_add(16)).then_some(variables)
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

    #[test]
    fn variables_follow_each_other_aligned_with_the_dynamic_one_last() {
        let ptx = ".extern .shared .align 16 .b8 rest[];\0.visible .entry k(\0.shared .align 1 .b8 _ZZ1kE1c[3];\0\
                   .shared .align 8 .f64 _ZZ1kE1d;\0mov.u32 %r1, rest;\0.entry other(\0.shared .align 4 .b8 x[4];";
        let kernel = |shared_bytes| Kernel { name: "k".into(), shared_bytes, ..Kernel::default() };
        let layout = from_ptx(ptx, &kernel(1040), 1024).unwrap();
        let found: Vec<_> = layout.iter().map(|it| (it.name.as_str(), it.start, it.bytes)).collect();
        assert_eq!(found, [("c", 1024, Some(3)), ("d", 1032, Some(8)), ("rest", 1040, None)]);
        assert_eq!(from_ptx(ptx, &kernel(2048), 1024), None);
    }
}
