//! What CUDA Fortran adds to device code: coordinates, barriers, atomics, shuffles and votes.

use super::body::Body;
use super::expression::fill;
use super::place::Place;
use super::value::Value;
use crate::symbols::{INTEGER, LOGICAL, Type};
use crate::syntax::Expr;
use crate::{Step, unsupported};

/// Fortran counts indices from 1.
const COORDINATES: [(&str, &str, i32); 4] = [
    ("threadidx", "threadIdx", 1),
    ("blockidx", "blockIdx", 1),
    ("blockdim", "blockDim", 0),
    ("griddim", "gridDim", 0),
];

/// Functions of integers and logicals: the name, the number of arguments, the result and the C++.
const VOTES: [(&str, usize, Type, &str); 12] = [
    ("syncthreads_and", 1, INTEGER, "__syncthreads_and($0)"),
    ("syncthreads_or", 1, INTEGER, "__syncthreads_or($0)"),
    ("syncthreads_count", 1, INTEGER, "__syncthreads_count($0)"),
    ("activemask", 0, INTEGER, "__activemask()"),
    ("ballot", 1, INTEGER, "__ballot_sync(__activemask(), $0)"),
    ("allthreads", 1, LOGICAL, "__all_sync(__activemask(), $0)"),
    ("anythread", 1, LOGICAL, "__any_sync(__activemask(), $0)"),
    ("ballot_sync", 2, INTEGER, "ws::ballot($0, $1)"),
    ("all_sync", 2, INTEGER, "__all_sync($0, $1)"),
    ("any_sync", 2, INTEGER, "__any_sync($0, $1)"),
    ("match_any_sync", 2, INTEGER, "__match_any_sync($0, $1)"),
    ("match_all_sync", 3, INTEGER, "__match_all_sync($0, $1, &$2)"),
];

fn is_plain_number(value: &Value) -> bool {
    matches!(value.ty, Type::Integer(4 | 8) | Type::Real(_)) && !value.is_array()
}

impl Body<'_, '_> {
    fn coordinates(&self, name: &str) -> Option<[String; 3]> {
        let is_free = self.program.lookup(self.scope, name).is_empty();
        let (_, theirs, first) = COORDINATES.iter().find(|it| it.0 == name && is_free)?;
        Some(["x", "y", "z"].map(|axis| format!("((int){theirs}.{axis} + {first})")))
    }

    pub fn coordinate(&self, base: &Expr, axis: &str) -> Option<Value> {
        let at = ["x", "y", "z"].iter().position(|known| *known == axis)?;
        Some(Value::scalar(INTEGER, self.coordinates(base.name()?)?[at].clone()))
    }

    pub fn built_in_variable(&mut self, name: &str) -> Step<Option<Value>> {
        if let Some(parts) = self.coordinates(name) {
            return self.built_in_structure("cudafor", "dim3", &parts.join(", ")).map(Some);
        }
        Ok((name == "warpsize").then(|| Value::scalar(INTEGER, "32".into())))
    }

    fn built_in_type(&self, module: &str, name: &str) -> Type {
        let found = self.program.modules.get(module).and_then(|&module| self.program.derived_type(module, name));
        found.map_or(Type::Unknown, Type::Derived)
    }

    fn built_in_structure(&mut self, module: &str, name: &str, parts: &str) -> Step<Value> {
        let ty = self.built_in_type(module, name);
        Ok(Value::scalar(ty, format!("({}{{{parts}}})", self.device.type_name(ty)?)))
    }

    /// `None` if it is not one of CUDA's functions.
    pub fn cuda_function(&mut self, name: &str, values: &[Value]) -> Step<Option<Value>> {
        let codes: Vec<_> = values.iter().map(|value| value.code.clone()).collect();
        if let Some((_, count, ty, pattern)) = VOTES.iter().find(|vote| vote.0 == name) {
            if values.len() != *count || values.iter().any(|value| value.is_array() || value.ty.kind().is_none()) {
                return Err(format!("`{name}` takes {count} scalar arguments"));
            }
            return Ok(Some(Value::scalar(*ty, format!("((int){})", fill(pattern, &codes)))));
        }
        Ok(Some(match (name, values) {
            ("this_thread_block", []) => {
                self.built_in_structure("cooperative_groups", "thread_group", "ws::block_size(), ws::block_rank() + 1")?
            }
            ("this_grid", []) => {
                self.built_in_structure("cooperative_groups", "grid_group", "ws::grid_size(), ws::grid_rank() + 1")?
            }
            ("clock", []) => Value::scalar(INTEGER, "((int)::clock())".into()),
            ("clock64", []) => Value::scalar(Type::Integer(8), "::clock64()".into()),
            ("__ldg" | "__ldca" | "__ldcg" | "__ldcs" | "__ldlu" | "__ldcv", [value])
                if value.place.is_some() && is_plain_number(value) =>
            {
                Value::scalar(value.ty, format!("{name}(&{})", value.code))
            }
            (_, [target, operands @ ..]) if name.starts_with("atomic") => self.atomic(name, target, operands)?,
            _ if name.starts_with("__shfl") => self.shuffle(name, values)?,
            _ => return self.random_function(name, values),
        }))
    }

    fn atomic(&mut self, name: &str, target: &Value, operands: &[Value]) -> Step<Value> {
        let operation = &name["atomic".len()..];
        let fits = match (operation, target.ty) {
            ("add" | "sub" | "max" | "min" | "exch", _) | ("and" | "or" | "xor", Type::Integer(_)) => {
                operands.len() == 1
            }
            ("inc" | "dec", INTEGER) => operands.len() == 1,
            ("cas", _) => operands.len() == 2,
            _ => false,
        };
        if !fits || !is_plain_number(target) || operands.iter().any(Value::is_array) {
            return unsupported(format_args!("`{name}` with these arguments"));
        }
        let Some(Place { base, .. }) = &target.place else {
            return Err(format!("`{name}` needs a variable to change"));
        };
        let operands: Vec<_> = self.convert_all(operands.to_vec(), target.ty)?.into_iter().map(|it| it.code).collect();
        let ty = self.device.type_name(target.ty)?;
        Ok(Value::scalar(target.ty, format!("ws::atomic_{operation}<{ty}>(({ty} *)&{base}, {})", operands.join(", "))))
    }

    fn shuffle(&mut self, name: &str, values: &[Value]) -> Step<Value> {
        let (stem, mask, values) = match (name.strip_suffix("_sync"), values) {
            (Some(stem), [mask, rest @ ..]) => (stem, mask.code.as_str(), rest),
            _ => (name, "0xffffffffu", values),
        };
        let is_known = ["__shfl", "__shfl_up", "__shfl_down", "__shfl_xor"].contains(&stem);
        match values {
            [value, lane, width @ ..] if is_known && width.len() < 2 && values.iter().all(is_plain_number) => {
                let (first_lane, width) = (i32::from(stem == "__shfl"), width.first().map_or("32", |it| &it.code));
                Ok(Value::scalar(
                    value.ty,
                    format!("{stem}_sync({mask}, {}, {} - {first_lane}, {width})", value.code, lane.code),
                ))
            }
            _ => unsupported(format_args!("`{name}` with these arguments")),
        }
    }

    pub fn cuda_subroutine(&mut self, name: &str, values: Vec<Value>) -> Step<String> {
        if let Some(call) = self.random_subroutine(name, &values)? {
            return Ok(call);
        }
        let is_group = |value: &Value, name| value.ty == self.built_in_type("cooperative_groups", name);
        Ok(match (name, &values[..]) {
            ("syncthreads" | "syncwarp" | "threadfence" | "threadfence_block" | "threadfence_system", []) => {
                format!("__{name}();")
            }
            ("syncthreads", [group]) if is_group(group, "thread_group") => "__syncthreads();".into(),
            ("syncthreads", [group]) if is_group(group, "grid_group") => {
                self.device.include("#include <cooperative_groups.h>\n");
                "cooperative_groups::this_grid().sync();".into()
            }
            ("syncwarp", [mask]) if mask.ty == INTEGER && !mask.is_array() => format!("__syncwarp({});", mask.code),
            ("__stwb" | "__stcg" | "__stcs" | "__stwt", [target, value])
                if target.place.is_some() && values.iter().all(is_plain_number) =>
            {
                format!("{name}(&{}, {});", target.code, self.convert(value.clone(), target.ty)?.code)
            }
            ("sincos" | "sincospi", [angle @ Value { ty: Type::Real(_), .. }, sine, cosine])
                if [sine, cosine].iter().all(|it| it.ty == angle.ty && it.place.is_some())
                    && values.iter().all(is_plain_number) =>
            {
                format!("::{name}({}, &{}, &{});", angle.code, sine.code, cosine.code)
            }
            _ => {
                return unsupported(format_args!(
                    "`call {name}` with these arguments in device code, or it is not declared"
                ));
            }
        })
    }
}
