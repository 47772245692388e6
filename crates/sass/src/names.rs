//! Mangled names as people write them.

use cpp_demangle::{DemangleOptions, Symbol};

/// `ns::kernel<float>`, without parameters or return type.
pub fn readable(mangled: &str) -> String {
    let options = DemangleOptions::new().no_params().no_return_type();
    let symbol = Symbol::new(mangled).ok().filter(|_| mangled.starts_with("_Z"));
    symbol.and_then(|symbol| symbol.demangle(&options).ok()).unwrap_or_else(|| mangled.to_owned())
}

/// A variable's own name, without the function or namespace that declares it.
pub fn variable(mangled: &str) -> String {
    // nvcc tells apart the variables of one name in a function with a suffix that is not Itanium's.
    let full = readable(mangled.split("$").next().filter(|stem| !stem.is_empty()).unwrap_or(mangled));
    full.rsplit("::").next().unwrap_or_default().to_owned()
}

/// The source operation that one of the compiler's subroutines carries out.
pub fn operation(subroutine: &str) -> Option<&'static str> {
    let name =
        subroutine.rsplit('$').next().filter(|name| name.starts_with("__cuda_") || name.starts_with("__internal_"))?;
    let operations = [
        ("div_s", "integer division"),
        ("div_u", "integer division"),
        ("_rem_", "integer remainder"),
        ("_div_", "division"),
        ("rcp", "reciprocal"),
        ("rsqrt", "rsqrt"),
        ("sqrt", "sqrt"),
        ("pow", "pow"),
        ("trig_reduction", "sin, cos or tan"),
        ("lgamma", "lgamma"),
    ];
    operations.into_iter().find(|(part, _)| name.contains(part)).map(|(_, operation)| operation)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_in_the_source() {
        assert_eq!(readable("_Z5scaleIfEvPT_"), "scale<float>");
        assert_eq!(readable("f"), "f");
        assert_eq!(variable("_ZZ16histogram_sharedPjPKhiiE5local"), "local");
        assert_eq!(operation("$__internal_0_$__cuda_sm20_div_rn_f64_full"), Some("division"));
        assert_eq!(operation("$_Z6kernelPd$_Z5powerdd"), None);
    }
}
