//! An operator's short name, from the name of a framework's kernel.
//!
//! Most of PyTorch's kernels are a few general templates, and the operator shows only in their arguments.

use warpsight_sass::names::readable;

const LONGEST_NAME: usize = 38;
/// Parts of the names of kernels that apply any operator.
const GENERAL_KERNELS: [&str; 4] = ["elementwise", "reduce_kernel", "multi_tensor_apply", "kernelPointwiseApply"];
/// Words that say how an operator is built, and not what it does.
const PLUMBING: &str = "a alpha anonymous apply array at b base binary bool c10 char complex const cuda cudafunctor detail \
    distribution double elementwise float func functor gpu half impl int internal iterator kernel kernels lambda launch \
    list long metadata multi namespace native nocast on op operator ops other pointwise reduce scalar self short signed \
    std t template templates tensor ternary true false unary unrolled unsigned vectorized void wrapper bfloat16 float16";

pub fn is_cupys(kernel: &str) -> bool {
    kernel.starts_with("cupy_") || kernel.starts_with("cupyx_")
}

/// "GeluCUDAKernelImpl" has gelu, cuda, kernel and impl.
fn words(identifier: &str) -> Vec<String> {
    let letters: Vec<_> = identifier.replace("BFloat", "Bfloat").chars().collect();
    let mut spaced = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let follows_lower = at > 0 && letters[at - 1].is_ascii_lowercase();
        let starts_word = letters.get(at + 1).is_some_and(char::is_ascii_lowercase);
        if letter.is_ascii_uppercase() && (follows_lower || starts_word) {
            spaced.push('_');
        }
        spaced.push(letter.to_ascii_lowercase());
    }
    spaced.split('_').filter(|word| !word.is_empty()).map(String::from).collect()
}

/// `None` if nothing is left without the plumbing.
fn meaning(identifier: &str) -> Option<String> {
    let mut words = words(identifier);
    words.retain(|word| !word.starts_with(|first: char| first.is_ascii_digit()));
    words.retain(|word| !PLUMBING.split(' ').any(|plumbing| plumbing == word));
    Some(words.join("_")).filter(|meaning| !meaning.is_empty())
}

fn of_template(name: &str) -> Option<String> {
    let (path, arguments) = name.split_once('<').unwrap_or((name, ""));
    let kernel = path.rsplit("::").next()?;
    if !GENERAL_KERNELS.iter().any(|general| kernel.contains(general)) || arguments.is_empty() {
        return meaning(kernel);
    }
    let mut identifiers = arguments.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let applied = identifiers.find_map(meaning).or_else(|| meaning(kernel))?;
    Some(if kernel.starts_with("multi_tensor") { format!("foreach_{applied}") } else { applied })
}

pub fn operator(kernel: &str) -> String {
    let whole = readable(kernel);
    let name = match whole.split_once("_fused") {
        // What `torch.compile` generates lists the operators that it joins, and ends in a number.
        Some((start, rest)) if start.starts_with("triton_") => {
            format!("compiled{}", rest.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_'))
        }
        _ if whole.starts_with("fmha_cutlassF") => "efficient_attention_forward".into(),
        _ if whole.starts_with("fmha_cutlassB") => "efficient_attention_backward".into(),
        // CuPy's end in their types.
        _ if is_cupys(&whole) => {
            whole.split("__").next().and_then(|name| name.split_once('_')).map_or("", |parts| parts.1).into()
        }
        _ => of_template(&whole).unwrap_or(whole),
    };
    name.chars().take(LONGEST_NAME).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_operator_is_found_among_a_general_kernels_arguments() {
        for (kernel, name) in [
            ("_ZN2at6native13im2col_kernelIfEEvlPKT_llllllllllllPS2_", "im2col"),
            ("_ZN2at6native13reduce_kernelILi512ELi1ENS0_8ReduceOpIfNS0_7MeanOpsIffffEEjfLi4ELi4EEEEEvT1_", "mean"),
            ("triton_per_fused_sin_sum_0", "compiled_sin_sum"),
            ("cupy_add__float32_float_float32", "add"),
        ] {
            assert_eq!(super::operator(kernel), name);
        }
    }
}
