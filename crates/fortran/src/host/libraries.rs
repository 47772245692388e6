//! Calls of the `cublas`, `cufft` and `curand` modules.
//!
//! Each becomes a call of `foreign_calls.cpp`, with the name of the C function and a letter for each argument:
//!
//! | Letter | In C |
//! |---|---|
//! | `i` | An integer or a handle |
//! | `p` | An address, on the device if the data is there |
//! | `a` | The address of a scalar, which sets cuBLAS's pointer mode |
//! | `t`, `u`, `s`, `d` | cuBLAS's operation, fill mode, side and diagonal, from an integer or from BLAS's letter |
//! | `f`, `g` | A `float` and a `double` |
//! | `H`, `R` | The default cuBLAS handle and the function's result, for which Fortran has no argument |

use super::Rewrite;
use crate::symbols::{Memory, Type};
use crate::syntax::{Argument, Expr};
use crate::{Step, unsupported};

/// Names after the letter of the precision, those letters, and the arguments after the handle.
const BLAS: [(&str, &str, &str); 25] = [
    ("axpy", "sdcz", "iapipi"),
    ("copy swap", "sdcz", "ipipi"),
    ("scal", "sdcz", "iapi"),
    ("rot", "sdcz", "ipipiaa"),
    ("dot", "sd", "ipipiR"),
    ("dotu dotc", "cz", "ipipiR"),
    ("nrm2 asum", "sd", "ipiR"),
    ("gemv", "sdcz", "tiiapipiapi"),
    ("gbmv", "sdcz", "tiiiiapipiapi"),
    ("ger", "sd", "iiapipipi"),
    ("geru gerc", "cz", "iiapipipi"),
    ("symv", "sd", "uiapipiapi"),
    ("hemv", "cz", "uiapipiapi"),
    ("syr", "sd", "uiapipi"),
    ("syr2", "sd", "uiapipipi"),
    ("trmv trsv", "sdcz", "utdipipi"),
    ("gemm", "sdcz", "ttiiiapipiapi"),
    ("symm", "sdcz", "suiiapipiapi"),
    ("hemm", "cz", "suiiapipiapi"),
    ("syrk", "sdcz", "utiiapiapi"),
    ("herk", "cz", "utiiapiapi"),
    ("syr2k", "sdcz", "utiiapipiapi"),
    ("her2k", "cz", "utiiapipiapi"),
    ("trsm", "sdcz", "sutdiiapipi"),
    ("rotm", "sd", "ipipia"),
];

/// Those whose precision is not one first letter, with the type of any result.
const MIXED_BLAS: [(&str, &str, &str); 7] = [
    ("Isamax Idamax Icamax Izamax Isamin Idamin Icamin Izamin", "ipiR", "integer"),
    ("Scnrm2 Scasum", "ipiR", "s"),
    ("Dznrm2 Dzasum", "ipiR", "d"),
    ("Csscal Zdscal", "iapi", ""),
    ("Csrot Zdrot", "ipipiaa", ""),
    ("Srotg Drotg", "aaaa", ""),
    ("Strmm Dtrmm Ctrmm Ztrmm", "sutdiiapipipi", ""),
];

/// Functions that return a status, by their names in C. `?` is a letter of precision.
const FUNCTIONS: [(&str, &str); 34] = [
    ("cublasCreate_v2 cufftCreate cufftGetVersion curandGetVersion", "p"),
    ("cublasDestroy_v2 cufftDestroy curandDestroyGenerator curandGenerateSeeds", "i"),
    ("cublasSetStream_v2 cublasSetPointerMode_v2 cublasSetMathMode cublasSetAtomicsMode", "ii"),
    ("cublasGetStream_v2 cublasGetPointerMode_v2 cublasGetMathMode cublasGetVersion_v2 cufftGetSize", "ip"),
    ("cublasSetVector cublasGetVector", "iipipi"),
    ("cublasSetVectorAsync cublasGetVectorAsync", "iipipii"),
    ("cublasSetMatrix cublasGetMatrix", "iiipipi"),
    ("cublasSetMatrixAsync cublasGetMatrixAsync", "iiipipii"),
    ("cublas?geam", "ittiiapiapipi"),
    ("cublas?dgmm", "isiipipipi"),
    ("cublas?gemmBatched", "ittiiiapipiapii"),
    ("cublas?gemmStridedBatched", "ittiiiapiipiiapiii"),
    ("cublas?trsmBatched", "isutdiiapipii"),
    ("cublas?getrfBatched", "iipippi"),
    ("cublas?getriBatched", "iipippipi"),
    ("cublasGemmEx", "ittiiiapiipiiapiiii"),
    ("cufftPlan1d cufftPlan2d", "piii"),
    ("cufftPlan3d", "piiii"),
    ("cufftPlanMany", "pippiipiiii"),
    ("cufftMakePlan1d cufftMakePlan2d cufftGetSize1d cufftGetSize2d", "iiiip"),
    ("cufftMakePlan3d cufftGetSize3d", "iiiiip"),
    ("cufftMakePlanMany cufftGetSizeMany", "iippiipiiiip"),
    ("cufftSetStream cufftSetAutoAllocation curandSetStream", "ii"),
    ("cufftSetWorkArea", "ip"),
    ("cufftExecC2C cufftExecZ2Z", "ippi"),
    ("cufftExecR2C cufftExecC2R cufftExecD2Z cufftExecZ2D", "ipp"),
    ("curandCreateGenerator curandCreateGeneratorHost", "pi"),
    ("curandSetPseudoRandomGeneratorSeed curandSetGeneratorOffset curandSetGeneratorOrdering", "ii"),
    ("curandSetQuasiRandomGeneratorDimensions", "ii"),
    ("curandGenerate curandGenerateLongLong curandGenerateUniform curandGenerateUniformDouble", "ipi"),
    ("curandGenerateNormal curandGenerateLogNormal", "ipiff"),
    ("curandGenerateNormalDouble curandGenerateLogNormalDouble", "ipigg"),
    ("curandGeneratePoisson", "ipig"),
    ("cufftEstimate1d cufftEstimate2d", "iiip"),
];

/// Functions that `libraries.F90` declares.
const DECLARED: [&str; 4] = ["cublasinit", "cublasshutdown", "cublasgethandle", "cublasgeterror"];

struct Call {
    function: String,
    letters: String,
    /// What ends the name of the support library's function: a precision, `integer`, or `status`.
    result: String,
}

/// The C name, the letters and the type of the result of a BLAS routine such as `dgemm`.
fn blas(name: &str) -> Option<Call> {
    let call = |stem: &str, letters: &str, result: &str| Call {
        function: format!("cublas{stem}_v2"),
        letters: letters.into(),
        result: result.into(),
    };
    for (names, letters, result) in MIXED_BLAS {
        if let Some(stem) = names.split(' ').find(|stem| stem.eq_ignore_ascii_case(name)) {
            return Some(call(stem, letters, result));
        }
    }
    let (precision, rest) = name.split_at_checked(1)?;
    let is_named = |names: &str| names.split(' ').any(|known| known == rest);
    let (.., letters) = BLAS.iter().find(|(names, precisions, _)| precisions.contains(precision) && is_named(names))?;
    Some(call(&(precision.to_uppercase() + rest), letters, precision))
}

fn function(name: &str) -> Option<Call> {
    for (names, letters) in FUNCTIONS {
        let spelled = names.split(' ').flat_map(|known| ["S", "D", "C", "Z"].map(|letter| known.replace('?', letter)));
        for function in spelled {
            if function.trim_end_matches("_v2").eq_ignore_ascii_case(name.trim_end_matches("_v2")) {
                return Some(Call { function, letters: letters.into(), result: "status".into() });
            }
        }
    }
    None
}

/// Whether only the translator knows this name of a library's module.
pub fn is_translated(name: &str) -> bool {
    function(name).is_some() || blas(name.trim_start_matches("cublas").trim_end_matches("_v2")).is_some()
}

pub fn is_library(module: &str) -> bool {
    ["cublas", "cublas_v2", "cufft", "curand"].contains(&module)
}

impl Rewrite<'_> {
    fn uses(&self, library: &str) -> bool {
        self.program.used_modules.iter().any(|module| is_library(module) && module.starts_with(library))
    }

    /// cuRAND's generics choose by the type of the array.
    fn specific_name<'n>(&self, name: &'n str, arguments: &[Argument]) -> &'n str {
        let ty = arguments.get(1).and_then(|array| self.program.type_of(self.scope, &array.value));
        match (name, ty) {
            ("curandgenerate", Some(Type::Integer(8))) => "curandgeneratelonglong",
            ("curandgenerate", Some(Type::Real(4))) => "curandgenerateuniform",
            ("curandgenerate" | "curandgenerateuniform", Some(Type::Real(8))) => "curandgenerateuniformdouble",
            ("curandgeneratenormal", Some(Type::Real(8))) => "curandgeneratenormaldouble",
            ("curandgeneratelognormal", Some(Type::Real(8))) => "curandgeneratelognormaldouble",
            _ => name,
        }
    }

    fn blas_call(&self, name: &str, arguments: &[Argument], is_subroutine: bool) -> Option<Call> {
        let data = |argument: &Argument| self.program.data(self.scope, &argument.value);
        let is_on_device = arguments.iter().filter_map(data).any(|data| data.memory != Memory::Host);
        let stem = name.strip_prefix("cublas").or(is_on_device.then_some(name))?;
        let mut call = blas(stem.trim_end_matches("_v2"))?;
        let first = arguments.first().and_then(data);
        if name.ends_with("_v2") || first.is_some_and(|data| data.last.type_name.as_deref() == Some("cublashandle")) {
            call.letters = format!("i{}", call.letters.replace('R', "a"));
            call.result = "status".into();
        } else {
            call.letters.insert(0, 'H');
        }
        (is_subroutine != (call.result == "status" || call.letters.ends_with('R'))).then_some(call)
    }

    /// Returns false if it is not a call of a library.
    pub fn library_call(&mut self, callee: &Expr, arguments: &[Argument], is_subroutine: bool) -> Step<bool> {
        let name = self.specific_name(callee.name().unwrap_or_default(), arguments);
        let is_prefixed =
            ["cublas", "cufft", "curand"].iter().any(|prefix| name.starts_with(prefix) && self.uses(prefix));
        let blas = if self.uses("cublas") { self.blas_call(name, arguments, is_subroutine) } else { None };
        let written = self.written(&callee.span).to_owned();
        let call = match blas.or_else(|| function(name).filter(|_| is_prefixed && !is_subroutine)) {
            Some(call) => call,
            None if !is_prefixed || DECLARED.contains(&name) => return Ok(false),
            None => return unsupported(format_args!("this call of `{written}`")),
        };
        let count = call.letters.chars().filter(char::is_ascii_lowercase).count();
        if arguments.len() != count {
            return Err(format!("`{written}` takes {count} arguments, and has {}", arguments.len()));
        }
        if arguments.iter().any(|argument| argument.keyword.is_some()) {
            return unsupported(format_args!("keywords in a call of `{written}`"));
        }
        let entry = if is_subroutine { "call" } else { &call.result };
        let head = format!("wsf_library_{entry}('{} {} ', ", call.function, call.letters);
        let parenthesis = self.text[callee.span.end..].find('(').map_or(callee.span.end, |at| callee.span.end + at + 1);
        self.edits.push((callee.span.start..parenthesis, head));
        for (argument, letter) in arguments.iter().zip(call.letters.chars().filter(char::is_ascii_lowercase)) {
            if !"pa".contains(letter) {
                self.read(&argument.value)?;
                continue;
            }
            self.refer(&argument.value)?;
            if self.program.data(self.scope, &argument.value).is_some_and(|data| data.memory == Memory::Managed) {
                self.take_back_managed();
            }
        }
        Ok(true)
    }
}
