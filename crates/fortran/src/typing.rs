//! The types of host expressions, as far as declarations tell them.

use crate::symbols::{INTEGER, LOGICAL, Program, ScopeId, Type};
use crate::syntax::{Argument, Expr, Node};

/// Intrinsics whose result has their arguments' common type.
const SAME_TYPE: &str = "iand ior ieor and or xor not mod modulo max min sign sqrt exp log sin cos sum maxval minval";
/// Those whose result has the type of the first.
const FIRST_TYPE: &str = "ishft shiftl shiftr shifta ibits ibset ibclr merge";
const TO_INTEGER: &str = "int nint size len len_trim index count floor ceiling";

pub const LOGICAL_OPERATORS: [&str; 6] = [".not.", ".and.", ".or.", ".eqv.", ".neqv.", ".xor."];

impl Program {
    /// `None` if it is not sure.
    pub fn type_of(&self, scope: ScopeId, expr: &Expr) -> Option<Type> {
        if let Some(data) = self.data(scope, expr) {
            let is_part = matches!(&expr.node, Node::Member(_, name) if *name != data.last.name);
            return Some(data.last.ty).filter(|&ty| ty != Type::Unknown && !is_part);
        }
        match &expr.node {
            Node::Number(..) | Node::Logical(_) => self.simple_type(scope, expr),
            Node::Group(items) if items.len() == 1 => self.type_of(scope, &items[0]),
            Node::Unary(operator, _) | Node::Binary(operator, ..) => match operator.as_str() {
                "==" | "/=" | "<" | "<=" | ">" | ">=" => Some(LOGICAL),
                "+" | "-" | "*" | "/" | "**" => self.common_type(scope, expr.children()),
                operator => LOGICAL_OPERATORS.contains(&operator).then_some(LOGICAL),
            },
            Node::Apply(callee, arguments) => self.result_type(scope, callee.name()?, arguments),
            _ => None,
        }
    }

    fn common_type(&self, scope: ScopeId, operands: Vec<&Expr>) -> Option<Type> {
        let mut operands = operands.into_iter().filter(|operand| !matches!(operand.node, Node::Bits(_)));
        let first = self.type_of(scope, operands.next()?)?;
        operands.try_fold(first.promoted(first)?, |common, operand| common.promoted(self.type_of(scope, operand)?))
    }

    fn result_type(&self, scope: ScopeId, name: &str, arguments: &[Argument]) -> Option<Type> {
        if !self.lookup(scope, name).is_empty() {
            let [function] = self.procedures(scope, name)[..] else { return None };
            return Some(self.result(function)?.ty).filter(|&ty| ty != Type::Unknown);
        }
        let is_among = |names: &str| names.split(' ').any(|known| known == name);
        let first = &arguments.first()?.value;
        if is_among(FIRST_TYPE) || ["sum", "maxval", "minval"].contains(&name) {
            self.type_of(scope, first)
        } else if is_among(SAME_TYPE) {
            self.common_type(scope, arguments.iter().map(|argument| &argument.value).collect())
        } else {
            (is_among(TO_INTEGER) && arguments.len() == 1).then_some(INTEGER)
        }
    }
}
