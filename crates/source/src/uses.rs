//! Every place where a variable is used, with the expressions around it.

use crate::{Expr, ExprKind, Macro, Source, Span, Statement, StatementKind, Variable};

/// An expression, with those that it is a part of.
#[derive(Clone)]
pub struct Use<'a> {
    /// `None` in the body of a macro.
    pub statement: Option<&'a Statement>,
    pub expr: &'a Expr,
    /// Outermost first.
    around: Vec<&'a Expr>,
}

impl<'a> Use<'a> {
    /// The expression around it, past any parentheses, and which operand of that it is.
    pub fn parent(&self) -> Option<(Use<'a>, usize)> {
        let mut around = self.around.clone();
        let mut inner = self.expr;
        while let Some(expr) = around.pop() {
            if expr.kind != ExprKind::Parenthesized {
                let position = expr.operands.iter().position(|operand| std::ptr::eq(operand, inner))?;
                return Some((Use { statement: self.statement, expr, around }, position));
            }
            inner = expr;
        }
        None
    }

    pub fn is_within(&self, wanted: impl Fn(&ExprKind) -> bool) -> bool {
        self.around.iter().any(|outer| wanted(&outer.kind))
    }

    /// The same, with the subscripts, members and `*` that are applied to it.
    pub fn with_selectors(&self) -> Use<'a> {
        let mut whole = self.clone();
        while let Some((outer, 0)) = whole.parent()
            && matches!(outer.expr.kind, ExprKind::Index | ExprKind::Member(_) | ExprKind::Dereference)
        {
            whole = outer;
        }
        whole
    }

    pub fn is_assigned(&self) -> bool {
        self.parent().is_some_and(|(outer, position)| position == 0 && matches!(outer.expr.kind, ExprKind::Assign(_)))
    }
}

fn find<'a>(root: &'a Expr, statement: Option<&'a Statement>, wanted: impl Fn(&str) -> bool) -> Vec<Use<'a>> {
    let mut found = Vec::new();
    let mut pending = vec![(root, 0)];
    let mut around = Vec::new();
    while let Some((expr, depth)) = pending.pop() {
        around.truncate(depth);
        if matches!(&expr.kind, ExprKind::Name(name) if wanted(name)) {
            found.push(Use { statement, expr, around: around.clone() });
        }
        around.push(expr);
        pending.extend(expr.operands.iter().rev().map(|operand| (operand, depth + 1)));
    }
    found
}

impl Macro {
    /// `None` if its body is no expression.
    pub fn uses(&self, name: &str) -> Option<Vec<Use<'_>>> {
        Some(find(self.value.as_ref()?, None, |found| found == name))
    }
}

impl Source {
    /// The words of C++ code that start in a span, each with its offset.
    pub fn words_in(&self, span: &Span) -> impl Iterator<Item = (usize, &str)> {
        let [start, end] = [span.start, span.end].map(|at| self.words.partition_point(|word| word.start < at));
        self.words[start..end.max(start)].iter().map(|word| (word.start, self.slice(word)))
    }

    pub fn mentions(&self, span: &Span, name: &str) -> bool {
        self.words_in(span).any(|(_, word)| word == name)
    }

    /// The macros that the code in a span expands, at any depth.
    pub fn macros_in(&self, span: &Span) -> Vec<&Macro> {
        let mut found: Vec<&Macro> = Vec::new();
        let mut pending = vec![span];
        while let Some(span) = pending.pop() {
            let words: std::collections::BTreeSet<_> = self.words_in(span).map(|(_, word)| word).collect();
            for expanded in self.macros.iter().filter(|known| words.contains(&*known.name)) {
                if !found.iter().any(|known| known.body == expanded.body) {
                    found.push(expanded);
                    pending.push(&expanded.body);
                }
            }
        }
        found
    }

    /// Where a declaration's names can be used.
    pub fn scope(&self, declaration: &Statement) -> Span {
        let end = match declaration.parent {
            _ if declaration.kind == StatementKind::Function => declaration.span.end,
            Some(parent) => self.statements[parent].span.end,
            None => self.text.len(),
        };
        declaration.span.start..end
    }

    /// All of them, also in this file's macros. `None` if some are in code that could not be parsed.
    pub fn uses<'a>(&'a self, declaration: &'a Statement, variable: &Variable) -> Option<Vec<Use<'a>>> {
        let scope = variable.span.end..self.scope(declaration).end;
        let is_named = |name: &str| self.language.same_name(name, &variable.name);
        let means_it = |at: usize| {
            scope.contains(&at)
                && self.variable(&variable.name, at).is_some_and(|(_, found)| found.span == variable.span)
        };
        let mut uses = Vec::new();
        for statement in self.statements[declaration.index..].iter().take_while(|next| next.span.start < scope.end) {
            let found = statement.expressions.iter().flat_map(|expr| find(expr, Some(statement), is_named));
            uses.extend(found.filter(|found| means_it(found.expr.span.start)));
        }
        for expanded in self.macros_in(&scope) {
            if self.mentions(&expanded.body, &variable.name) && !expanded.parameters.contains(&variable.name) {
                uses.extend(expanded.uses(&variable.name)?);
            }
        }
        let is_in_macro = |at: usize| self.macros.iter().any(|known| known.body.contains(&at));
        let mut mentions = self.words_in(&scope).filter(|&(at, word)| is_named(word) && means_it(at));
        let is_complete =
            mentions.all(|(at, _)| is_in_macro(at) || uses.iter().any(|found| found.expr.span.contains(&at)));
        is_complete.then_some(uses)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uses_of_tile(body: &str) -> Option<Vec<String>> {
        let text =
            format!("#define AT(i) tile[i]\n#define LOOP for (;;) tile[0]++\nvoid k() {{ float tile[8]; {body} }}");
        let source = Source::parse("k.cu", text);
        let (declaration, tile) = source.variable("tile", source.text.find("[8]").unwrap()).unwrap();
        let uses = source.uses(declaration, tile)?;
        Some(uses.iter().map(|found| source.slice(&found.with_selectors().expr.span).to_owned()).collect())
    }

    #[test]
    fn uses_are_found_in_macros_and_not_in_comments_members_or_inner_scopes() {
        let body = "tile[1] = s.tile + AT(2); /* tile */ puts(\"tile\"); { int tile = 0; tile++; }";
        assert_eq!(uses_of_tile(body).unwrap(), ["tile[1]", "tile[i]"]);
    }

    #[test]
    fn a_use_that_is_not_understood_gives_no_answer() {
        assert_eq!(uses_of_tile("LOOP;"), None);
        assert_eq!(uses_of_tile("tile[0].clear();"), None);
    }
}
