//! `where`, `forall` and `do concurrent`. Each thread runs them as loops of its own.

use super::body::Body;
use super::value::{Number, Value};
use crate::symbols::{INTEGER, LOGICAL, Type};
use crate::syntax::{Expr, Indices, Kind, Node};
use crate::{Step, unsupported};

/// An open `where` construct.
pub struct Mask {
    /// The elements that assignments change now.
    chosen: Value,
    /// Those that are left for the next `elsewhere`.
    pending: Value,
}

/// An open `forall`.
pub struct Forall {
    indices: Indices,
    /// The arrays that its statements have assigned so far.
    assigned: Vec<String>,
}

impl Body<'_, '_> {
    fn mask(&mut self, mask: &Expr) -> Step<Value> {
        let value = self.value(mask)?;
        if !value.is_array() || !matches!(value.ty, Type::Logical(_)) {
            return Err("the mask of a `where` must be a logical array".into());
        }
        Ok(value)
    }

    /// Evaluates a mask once, within the elements of `among`. Returns the code that does so.
    fn kept_mask(&mut self, mask: &Expr, among: Option<Value>) -> Step<(String, Mask)> {
        if !self.foralls.is_empty() {
            return unsupported("a `where` construct inside a `forall` in device code");
        }
        let value = self.mask(mask)?;
        let extents = value.extents.clone();
        let value = match &among {
            Some(among) => self.both(among.clone(), value)?,
            None => value,
        };
        let copy = self.copy_of(value)?;
        let mut chosen = self.held(LOGICAL, &copy, &extents);
        let code = std::mem::take(&mut chosen.setup);
        let rest = chosen.clone().with(LOGICAL, format!("int(!{})", chosen.code));
        let pending = match among {
            Some(among) => self.both(among, rest)?,
            None => rest,
        };
        Ok((code, Mask { chosen, pending }))
    }

    fn both(&mut self, first: Value, second: Value) -> Step<Value> {
        self.elementwise(vec![first, second], LOGICAL, |codes| format!("int({} && {})", codes[0], codes[1]))
    }

    pub fn chosen_elements(&self) -> Option<Value> {
        self.masks.last().map(|mask| mask.chosen.clone())
    }

    pub fn where_statement(&mut self, at: usize, mask: &Expr, assignment: Option<&Kind>) -> Step<String> {
        let Some(Kind::Assign(left, right)) = assignment else {
            let (code, mask) = self.kept_mask(mask, self.chosen_elements())?;
            self.open("where", at, None)?;
            self.masks.push(mask);
            return Ok(format!("{{ {{ {code}"));
        };
        let mut value = self.mask(mask)?;
        let target = self.value(left)?;
        if self.foralls.is_empty() && self.may_overlap(&target, &value, left, mask) {
            let extents = value.extents.clone();
            let copy = self.copy_of(value)?;
            value = self.held(LOGICAL, &copy, &extents);
        }
        if let Some(outer) = self.chosen_elements() {
            value = self.both(outer, value)?;
        }
        self.assignment(left, right, Some(value))
    }

    pub fn else_where(&mut self, mask: Option<&Expr>) -> Step<String> {
        self.innermost("where")?;
        let pending = self.masks.pop().ok_or("no `where` is open here")?.pending;
        let (code, mask) = match mask {
            Some(mask) => self.kept_mask(mask, Some(pending))?,
            None => (String::new(), Mask { chosen: pending.clone(), pending }),
        };
        self.masks.push(mask);
        Ok(code)
    }

    pub fn forall(&mut self, at: usize, indices: &Indices, assignment: Option<&Kind>) -> Step<String> {
        self.foralls.push(Forall { indices: indices.clone(), assigned: Vec::new() });
        match assignment {
            Some(Kind::Assign(left, right)) => {
                let code = self.assignment(left, right, None);
                self.foralls.pop();
                code
            }
            Some(_) => unsupported("pointer assignment in a `forall` in device code"),
            None => self.open("forall", at, None).map(|_| "{ {".into()),
        }
    }

    /// Declares the indices that only a `forall` or a `do concurrent` gives a type.
    pub fn declare_indices(&mut self, indices: &Indices) {
        for name in indices.counters.iter().filter_map(|counter| counter.variable.name()) {
            let is_known = self.program.variable(self.scope, name).is_some() || self.undeclared.contains_key(name);
            if !is_known {
                self.prologue += &format!("int _u_{name};\n");
                self.undeclared
                    .insert(name.into(), super::place::Place::new(INTEGER, format!("_u_{name}"), Vec::new()));
            }
        }
    }

    /// Code that keeps the variables which the indices hide, and the heads of the loops.
    fn index_loops(&mut self, indices: &Indices) -> Step<(String, String)> {
        let mut kept = String::new();
        let mut heads = String::new();
        for counter in indices.counters.iter().rev() {
            let Value { ty: Type::Integer(_), code: index, place: Some(_), .. } = self.value(&counter.variable)? else {
                return Err("an index must be an integer variable".into());
            };
            let start = self.number(&counter.start)?;
            let end = self.number(&counter.end)?;
            let step = counter.step.as_ref().map_or(Ok(Number::Known(1)), |step| self.number(step))?;
            kept += &format!("const ws::Kept {}({index}); ", self.fresh("kept"));
            heads += &format!(
                "for ({index} = {start}; {step} > 0 ? {index} <= {end} : {index} >= {end}; {index} += {step}) "
            );
        }
        if let Some(mask) = &indices.mask {
            heads += &format!("if ({}) ", self.scalar_of(mask, LOGICAL)?);
        }
        Ok((kept, heads))
    }

    pub fn concurrent_loop(&mut self, indices: &Indices) -> Step<String> {
        self.declare_indices(indices);
        let (kept, heads) = self.index_loops(indices)?;
        Ok(format!("{{ {kept}{heads}{{ {{"))
    }

    /// Assigns for every index of the open `forall`s, as if all that is read were read first.
    pub fn for_all_indices(&mut self, left: &Expr, target: Value, source: Value, mask: Option<Value>) -> Step<String> {
        let name = left.root().name().unwrap_or_default();
        let mut kept = String::new();
        let mut heads = String::new();
        for at in 0..self.foralls.len() {
            let Forall { indices, assigned } = &self.foralls[at];
            let is_changed = |expr: &&Expr| assigned.iter().any(|name| expr.mentions(name));
            if indices.expressions().iter().any(is_changed) {
                return unsupported("a `forall` construct that changes its own mask or limits, in device code");
            }
            let (own_kept, own_heads) = self.index_loops(&indices.clone())?;
            kept += &own_kept;
            heads += &own_heads;
            self.foralls[at].assigned.push(name.into());
        }
        let condition = mask.as_ref().map_or("", |mask| &mask.code);
        let read = [&heads, &source.setup, &source.code, condition].concat().replace(&target.code, "");
        let array = target.place.as_ref().map_or("", |place| place.base.split('[').next().unwrap_or_default());
        let is_aliased = self.program.variable(self.scope, name).is_some_and(|it| it.is("pointer") || it.is("target"));
        let subscripts_itself =
            matches!(&left.node, Node::Apply(_, subscripts) if subscripts.iter().any(|it| it.value.mentions(name)));
        if !is_aliased && !read.contains(array) && !subscripts_itself {
            return Ok(format!("{{ {kept}{heads}{} }}", self.store_where(target, source, mask)?));
        }
        let ty = self.device.type_name(target.ty)?;
        let list = self.fresh("stores");
        let count = self.fresh("count");
        let counting = self.each_store(target.clone(), source.clone(), mask.clone(), |_, _| format!("{count}++;"))?;
        let listing = self.each_store(target, source, mask, |to, value| {
            format!("{list}.at[{count}++] = {{({ty} *)&{to}, {value}}};")
        })?;
        Ok(format!(
            "{{ {kept}long long {count} = 0; {heads}{counting} ws::Automatic<ws::Store<{ty}>> {list}({count}); \
             {count} = 0; {heads}{listing} while ({count}--) *{list}.at[{count}].to = {list}.at[{count}].value; }}"
        ))
    }

    pub fn declare_open_indices(&mut self) {
        for at in 0..self.foralls.len() {
            self.declare_indices(&self.foralls[at].indices.clone());
        }
    }
}
