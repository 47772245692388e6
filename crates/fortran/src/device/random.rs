//! The `curand_device` module, which is NVIDIA's own `curand_kernel.h`.

use super::body::Body;
use super::value::Value;
use crate::Step;
use crate::symbols::{INTEGER, Type};

pub const HEADER: &str = "#include <curand_kernel.h>\n";

/// The types of state, by their names in Fortran and in C++.
const STATES: [(&str, &str); 3] = [
    ("curandstatexorwow", "curandStateXORWOW_t"),
    ("curandstatemrg32k3a", "curandStateMRG32k3a_t"),
    ("curandstatephilox4_32_10", "curandStatePhilox4_32_10_t"),
];

/// Functions of a state and so many numbers.
const FUNCTIONS: [(&str, usize, Type); 8] = [
    ("curand", 0, INTEGER),
    ("curand_uniform", 0, Type::Real(4)),
    ("curand_normal", 0, Type::Real(4)),
    ("curand_log_normal", 2, Type::Real(4)),
    ("curand_uniform_double", 0, Type::Real(8)),
    ("curand_normal_double", 0, Type::Real(8)),
    ("curand_log_normal_double", 2, Type::Real(8)),
    ("curand_poisson", 1, INTEGER),
];

/// The C++ type of one of the module's derived types.
pub fn state_type(name: &str) -> Option<&'static str> {
    STATES.iter().find(|(known, _)| name.eq_ignore_ascii_case(known)).map(|(_, theirs)| *theirs)
}

impl Body<'_, '_> {
    fn is_state(&self, value: &Value) -> bool {
        let is_variable = value.place.is_some() && !value.is_array();
        is_variable && matches!(value.ty, Type::Derived(ty) if state_type(&self.program.scopes[ty].written).is_some())
    }

    fn are_numbers(values: &[Value]) -> bool {
        values.iter().all(|value| !value.is_array() && matches!(value.ty, Type::Integer(_) | Type::Real(_)))
    }

    /// `None` if it is not one of the module's functions.
    pub fn random_function(&mut self, name: &str, values: &[Value]) -> Step<Option<Value>> {
        let Some(&(_, count, ty)) = FUNCTIONS.iter().find(|(known, ..)| *known == name) else { return Ok(None) };
        match values {
            [state, numbers @ ..] if self.is_state(state) && numbers.len() == count && Self::are_numbers(numbers) => {
                let numbers: String = numbers.iter().map(|number| format!(", {}", number.code)).collect();
                let result = self.device.type_name(ty)?;
                Ok(Some(Value::scalar(ty, format!("(({result})::{name}(&{}{numbers}))", state.code))))
            }
            _ => Err(format!("`{name}` takes a state of `curand_device` and {count} numbers")),
        }
    }

    pub fn random_subroutine(&mut self, name: &str, values: &[Value]) -> Step<Option<String>> {
        let count = match name {
            "curand_init" => 3,
            "skipahead" | "skipahead_sequence" => 1,
            _ => return Ok(None),
        };
        match values {
            [numbers @ .., state] if self.is_state(state) && numbers.len() == count && Self::are_numbers(numbers) => {
                let numbers: String = numbers.iter().map(|it| format!("(unsigned long long){}, ", it.code)).collect();
                Ok(Some(format!("::{name}({numbers}&{});", state.code)))
            }
            _ => Err(format!("`{name}` takes {count} integers and a state of `curand_device`")),
        }
    }
}
