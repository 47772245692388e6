//! Follows the address of an element through casts, variables, macros and helpers, to see what it is used to reach.

use crate::case::Case;
use warpsight_source::{Expr, ExprKind, Source, StatementKind, Use, is_cast, type_bytes, words};

/// Through how many variables, macros and helpers an address is followed.
const DEEPEST: u32 = 6;
/// Each touches one value at the address, as wide as the machine code shows.
const SINGLE_ACCESSES: [&str; 2] = ["atomic", "__pipeline_memcpy_async"];
/// Their third argument is the length of a row.
const FRAGMENT_ACCESSES: [&str; 2] = ["load_matrix_sync", "store_matrix_sync"];

/// What the addresses that were followed reach, besides single elements.
#[derive(Default)]
pub struct Reached<'a> {
    /// Those that are applied to an address, and are not 0.
    pub subscripts: Vec<&'a Expr>,
    pub leading_dimensions: Vec<&'a Expr>,
    /// An address goes to a macro that no file of the report defines.
    pub has_unseen_macro: bool,
    /// The bytes of the widest type that an address is cast to a pointer to.
    pub widest_cast: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Accessed,
    /// It is the value of the macro or the helper.
    Returned,
}

struct Follower<'a, 'c> {
    case: &'c Case<'a>,
    reached: Reached<'a>,
}

/// `None` if the element's address is put to a use that we can't follow.
pub fn reached_by_element<'a>(case: &Case<'a>, source: &'a Source, element: &Use<'a>) -> Option<Reached<'a>> {
    let mut follower = Follower { case, reached: Reached::default() };
    (follower.element(source, element, DEEPEST)? == Fate::Accessed).then_some(follower.reached)
}

/// The same, for an expression that is an address.
pub fn reached_by_address<'a>(case: &Case<'a>, source: &'a Source, address: &Use<'a>) -> Option<Reached<'a>> {
    let mut follower = Follower { case, reached: Reached::default() };
    (follower.address(source, address, DEEPEST)? == Fate::Accessed).then_some(follower.reached)
}

impl<'a> Follower<'a, '_> {
    fn element(&mut self, source: &'a Source, element: &Use<'a>, depth: u32) -> Option<Fate> {
        let Some((outer, position)) = element.with_selectors().parent() else { return Some(Fate::Accessed) };
        match &outer.expr.kind {
            ExprKind::AddressOf => self.address(source, &outer, depth),
            ExprKind::Call(name) => {
                let mut fate = Fate::Accessed;
                for home in self.case.sources.values() {
                    let macros = home.macros.iter().filter(|known| known.name == *name);
                    for expanded in macros.filter(|known| home.slice(&known.body).contains('&')) {
                        for argument in expanded.uses(expanded.parameters.get(position)?)? {
                            fate = fate.max(self.element(home, &argument, depth.checked_sub(1)?)?);
                        }
                    }
                }
                self.after_call(source, &outer, fate, depth)
            }
            _ => Some(Fate::Accessed),
        }
    }

    fn address(&mut self, source: &'a Source, address: &Use<'a>, depth: u32) -> Option<Fate> {
        let Some((outer, position)) = address.parent() else {
            let is_returned = address.statement.is_none_or(|statement| statement.kind == StatementKind::Return);
            return Some(if is_returned { Fate::Returned } else { Fate::Accessed });
        };
        match (&outer.expr.kind, position) {
            (ExprKind::Dereference | ExprKind::Member(_), _) => self.element(source, &outer, depth),
            (ExprKind::Index, 0) => {
                let subscripts = outer.expr.operands[1..].iter();
                self.reached.subscripts.extend(subscripts.filter(|subscript| subscript.kind != ExprKind::Integer(0)));
                self.element(source, &outer, depth)
            }
            (ExprKind::Assign(None), 0) => Some(Fate::Accessed),
            (ExprKind::Assign(None), 1) => {
                let target = outer.expr.target().filter(|_| outer.statement.is_some())?;
                let (declaration, variable) = source.variable(target.name()?, target.span.start)?;
                self.addresses(source, &source.uses(declaration, variable)?, depth)
            }
            (ExprKind::Call(name), _) if is_cast(name) || name == "__cvta_generic_to_shared" => {
                let cast = source.slice(&(outer.expr.span.start..address.expr.span.start));
                let widths = words(cast).filter_map(type_bytes).filter(|_| cast.contains('*'));
                self.reached.widest_cast = widths.fold(self.reached.widest_cast, u64::max);
                self.address(source, &outer, depth)
            }
            (ExprKind::Call(name), _) => {
                let fate = self.call(name, outer.expr, position, depth)?;
                self.after_call(source, &outer, fate, depth)
            }
            (ExprKind::Other, _) if outer.is_within(|kind| *kind == ExprKind::Assembly) => {
                let whole = std::iter::successors(Some(outer), |inner| Some(inner.parent()?.0)).last()?;
                moves_one_piece(source.slice(&whole.expr.span)).then_some(Fate::Accessed)
            }
            _ => None,
        }
    }

    fn addresses(&mut self, source: &'a Source, uses: &[Use<'a>], depth: u32) -> Option<Fate> {
        let depth = depth.checked_sub(1)?;
        uses.iter().try_fold(Fate::Accessed, |fate, address| Some(fate.max(self.address(source, address, depth)?)))
    }

    fn after_call(&mut self, source: &'a Source, call: &Use<'a>, fate: Fate, depth: u32) -> Option<Fate> {
        if fate == Fate::Returned { self.address(source, call, depth) } else { Some(fate) }
    }

    /// What becomes of an address that is the argument at this position.
    fn call(&mut self, name: &str, call: &'a Expr, position: usize, depth: u32) -> Option<Fate> {
        let mut fates = Vec::new();
        for home in self.case.sources.values() {
            for expanded in home.macros.iter().filter(|known| known.name == name) {
                let body = home.slice(&expanded.body);
                fates.push(match expanded.uses(expanded.parameters.get(position)?) {
                    Some(uses) => self.addresses(home, &uses, depth)?,
                    None if home.mentions(&expanded.body, "asm") && moves_one_piece(body) => Fate::Accessed,
                    None => return None,
                });
            }
            for helper in home.functions.iter().filter(|function| function.name == name) {
                let declaration = &home.statements[helper.statement];
                let parameter =
                    declaration.declares.iter().find(|known| helper.position_of(known) == Some(position))?;
                fates.push(self.addresses(home, &home.uses(declaration, parameter)?, depth)?);
            }
        }
        if FRAGMENT_ACCESSES.contains(&name) {
            self.reached.leading_dimensions.push(call.operands.get(2)?);
        } else if fates.is_empty() && !name.contains(char::is_lowercase) {
            self.reached.has_unseen_macro = true;
        } else if fates.is_empty() && !SINGLE_ACCESSES.iter().any(|known| name.to_lowercase().starts_with(known)) {
            return None;
        }
        Some(fates.into_iter().max().unwrap_or(Fate::Accessed))
    }
}

/// A bulk copy or a `wgmma` takes a whole tile from one address.
fn moves_one_piece(assembly: &str) -> bool {
    !["bulk", "wgmma", "tcgen05"].iter().any(|instruction| assembly.contains(instruction))
}
