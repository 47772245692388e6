//! Names the element that two threads race on, as the source's language counts elements.

use crate::Scene;
use warpsight_report::words::number;
use warpsight_sass::isa::Space;
use warpsight_source::{Expr, Language, Source, Sources, Variable};

/// The variable's name, if it is known, and a note. `written` is the name by which the site `writer` assigns.
pub fn describe(
    scene: &Scene,
    writer: usize,
    written: Option<String>,
    (is_shared, address, bytes): (bool, u64, u64),
    sources: &mut Sources,
) -> (Option<String>, String) {
    let at = scene.site(writer).line();
    let source = at.and_then(|at| sources.get(&at.file)).filter(|source| source.language == Language::Fortran);
    let declared = |name: &str| {
        let source = source?;
        Some(source.variable(name, source.line_span(at?.line).start)?.1)
    };
    if !is_shared {
        let mut note = format!("both touch the {bytes} bytes {}", scene.history.describe(scene.call, address, bytes));
        if let Some(allocation) = scene.launch.memory.holding(address, 1).filter(|_| source.is_some()) {
            let array = written.as_deref().and_then(declared);
            let size = array.and_then(|array| element_bytes(array, bytes)).unwrap_or(bytes);
            let position = number((address - allocation.start) / size + 1);
            note += &format!(": element {position} (counting {size}-byte elements from 1)");
        }
        return (written, note);
    }
    let variable = scene.launch.program.shared_variable_at(address as u32);
    let offset = address.saturating_sub(variable.map_or(scene.launch.shared_range().start, |it| it.start).into());
    let Some(source) = source else {
        let note = format!("both touch element {} (counting {bytes}-byte elements from 0)", offset / bytes);
        return (variable.map(|it| it.name.clone()).or(written), note);
    };
    let Some(variable) = variable else { return (written, format!("both touch byte {offset} of shared memory")) };
    match declared(&variable.name) {
        // Several arrays that are sized at run time are one variable in the machine code.
        None if variable.bytes.is_none() => (written, format!("both touch byte {offset} of dynamic shared memory")),
        array => {
            let index = offset / array.and_then(|array| element_bytes(array, bytes)).unwrap_or(bytes);
            let note = match array.and_then(|array| subscripts(source, array, index)) {
                Some(subscripts) => format!("both touch `{}{subscripts}`", variable.name),
                None => format!("both touch element {} (counting from 1, the first subscript fastest)", index + 1),
            };
            (Some(variable.name.clone()), note)
        }
    }
}

/// The name by which the source assigns to memory at a site, if its line leaves no doubt.
pub fn written_variable(scene: &Scene, site: usize, space: Space, sources: &mut Sources) -> Option<String> {
    let site = scene.site(site);
    // What the line of an atomic assigns to is the atomic's result.
    if site.instruction.op.access(Some(space)).is_some_and(|access| access.is_atomic()) {
        return None;
    }
    let at = site.line()?;
    let targets = sources.get(&at.file)?.expressions_on(at.line).filter_map(Expr::target);
    let mut names = targets.filter(|target| target.name().is_none()).map(Expr::root);
    let first = names.next()??;
    names.all(|name| name == Some(first)).then(|| first.into())
}

/// False also if the line is not known.
pub fn line_lacks(scene: &Scene, site: usize, name: &str, sources: &mut Sources) -> bool {
    let Some(at) = scene.site(site).line() else { return false };
    let Some(source) = sources.get(&at.file) else { return false };
    let mut names = source.expressions_on(at.line).filter_map(Expr::name).peekable();
    names.peek().is_some() && !names.any(|other| source.language.same_name(other, name))
}

/// A flag such as `-r8` can make a default real wider than its declaration says.
fn element_bytes(array: &Variable, access_bytes: u64) -> Option<u64> {
    let declared = array.element_bytes()?;
    Some(if array.element.eq_ignore_ascii_case("real") { access_bytes.clamp(declared, 8) } else { declared })
}

/// "(3, 2)", for the element so many after the first. The last extent need not be known.
fn subscripts(source: &Source, array: &Variable, mut index: u64) -> Option<String> {
    array.element_bytes()?;
    let mut subscripts = Vec::new();
    for (dimension, lower) in array.lower_bounds.iter().enumerate().rev() {
        let extent = if dimension == 0 { u64::MAX } else { source.size(array, dimension).filter(|&size| size > 0)? };
        subscripts.push((*lower)?.checked_add_unsigned(index % extent)?.to_string());
        index /= extent;
    }
    Some(if subscripts.is_empty() { String::new() } else { format!("({})", subscripts.join(", ")) })
}
