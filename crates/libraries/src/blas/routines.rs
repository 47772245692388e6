//! The functions of cuBLAS that compute, with their parameters after the handle. The stand-in's entry points are
//! generated from this table.

use super::arguments::Arguments;
use super::{level1, level2, level3, systems};
use crate::message::Decoded;
use std::collections::BTreeMap;
use std::sync::LazyLock;

type Decoder = fn(&Arguments) -> Decoded;

#[derive(Clone, Copy)]
pub struct Routine {
    /// The letters that give its types, or none if its arguments do.
    pub prefix: &'static str,
    pub stem: &'static str,
    pub parameters: &'static str,
    /// Whether its sizes have 64 bits.
    pub is_wide: bool,
    pub decode: Decoder,
}

const ALL: &str = "S D C Z";
const REAL: &str = "S D";
const COMPLEX: &str = "C Z";
const BY_ARGUMENT: &str = "";

const DOT: &str = "n x incx y incy result";
const DOT_EX: &str = "n x xType incx y yType incy result resultType executionType";
const REDUCTION: &str = "n x incx result";
const REDUCTION_EX: &str = "n x xType incx result resultType executionType";
const GEMM: &str = "transa transb m n k alpha A lda B ldb beta C ldc";
const GEMM_TYPED: &str = "transa transb m n k alpha A Atype lda B Btype ldb beta C Ctype ldc";
const GEMM_BATCHED: &str = "transa transb m n k alpha A lda B ldb beta C ldc batchCount";
const GEMM_STRIDED: &str = "transa transb m n k alpha A lda strideA B ldb strideB beta C ldc strideC batchCount";
const GEMV_PREFIXES: &str = "S D C Z HSH HSS TST TSS";
const SYMV: &str = "uplo n alpha A lda x incx beta y incy";
const SBMV: &str = "uplo n k alpha A lda x incx beta y incy";
const SPMV: &str = "uplo n alpha A x incx beta y incy";
const GER: &str = "m n alpha x incx y incy A lda";
const SYMM: &str = "side uplo m n alpha A lda B ldb beta C ldc";
const SYRK: &str = "uplo trans n k alpha A lda beta C ldc";
const SYRK_TYPED: &str = "uplo trans n k alpha A Atype lda beta C Ctype ldc";
const SYR2K: &str = "uplo trans n k alpha A lda B ldb beta C ldc";

/// Prefixes, the rest of the symbol, parameters, and what makes an operation of them.
#[rustfmt::skip]
const TABLE: &[(&str, &str, &str, Decoder)] = &[
    (ALL, "axpy_v2", "n alpha x incx y incy", level1::axpy),
    (BY_ARGUMENT, "AxpyEx", "n alpha alphaType x xType incx y yType incy executionType", level1::axpy),
    ("S D C Z Cs Zd", "scal_v2", "n alpha x incx", level1::scal),
    (BY_ARGUMENT, "ScalEx", "n alpha alphaType x xType incx executionType", level1::scal),
    (ALL, "copy_v2", "n x incx y incy", level1::copy),
    (BY_ARGUMENT, "CopyEx", "n x xType incx y yType incy", level1::copy),
    (ALL, "swap_v2", "n x incx y incy", level1::swap),
    (BY_ARGUMENT, "SwapEx", "n x xType incx y yType incy", level1::swap),
    (REAL, "dot_v2", DOT, level1::dot),
    (COMPLEX, "dotu_v2", DOT, level1::dot),
    (COMPLEX, "dotc_v2", DOT, level1::conjugate_dot),
    (BY_ARGUMENT, "DotEx", DOT_EX, level1::dot),
    (BY_ARGUMENT, "DotcEx", DOT_EX, level1::conjugate_dot),
    ("S D Sc Dz", "nrm2_v2", REDUCTION, level1::nrm2),
    (BY_ARGUMENT, "Nrm2Ex", REDUCTION_EX, level1::nrm2),
    ("S D Sc Dz", "asum_v2", REDUCTION, level1::asum),
    (BY_ARGUMENT, "AsumEx", REDUCTION_EX, level1::asum),
    ("Is Id Ic Iz", "amax_v2", "n x incx index", level1::amax),
    (BY_ARGUMENT, "IamaxEx", "n x xType incx index", level1::amax),
    ("Is Id Ic Iz", "amin_v2", "n x incx index", level1::amin),
    (BY_ARGUMENT, "IaminEx", "n x xType incx index", level1::amin),
    ("S D C Z Cs Zd", "rot_v2", "n x incx y incy c s", level1::rot),
    (BY_ARGUMENT, "RotEx", "n x xType incx y yType incy c s csType executionType", level1::rot),
    (REAL, "rotm_v2", "n x incx y incy param", level1::rotm),
    (BY_ARGUMENT, "RotmEx", "n x xType incx y yType incy param paramType executionType", level1::rotm),

    (ALL, "gemv_v2", "trans m n alpha A lda x incx beta y incy", level2::gemv),
    (GEMV_PREFIXES, "gemvBatched", "trans m n alpha A lda x incx beta y incy batchCount", level2::gemv),
    (GEMV_PREFIXES, "gemvStridedBatched",
        "trans m n alpha A lda strideA x incx stridex beta y incy stridey batchCount", level2::gemv),
    (ALL, "gbmv_v2", "trans m n kl ku alpha A lda x incx beta y incy", level2::gemv),
    (ALL, "symv_v2", SYMV, level2::symv),
    (COMPLEX, "hemv_v2", SYMV, level2::symv),
    (REAL, "sbmv_v2", SBMV, level2::symv),
    (COMPLEX, "hbmv_v2", SBMV, level2::symv),
    (REAL, "spmv_v2", SPMV, level2::symv),
    (COMPLEX, "hpmv_v2", SPMV, level2::symv),
    (ALL, "trmv_v2", "uplo trans diag n A lda x incx", level2::trmv),
    (ALL, "tbmv_v2", "uplo trans diag n k A lda x incx", level2::trmv),
    (ALL, "tpmv_v2", "uplo trans diag n A x incx", level2::trmv),
    (ALL, "trsv_v2", "uplo trans diag n A lda x incx", level2::trsv),
    (ALL, "tbsv_v2", "uplo trans diag n k A lda x incx", level2::trsv),
    (ALL, "tpsv_v2", "uplo trans diag n A x incx", level2::trsv),
    (REAL, "ger_v2", GER, level2::ger),
    (COMPLEX, "geru_v2", GER, level2::ger),
    (COMPLEX, "gerc_v2", GER, level2::conjugate_ger),
    (ALL, "syr_v2", "uplo n alpha x incx A lda", level2::syr),
    (COMPLEX, "her_v2", "uplo n alpha x incx A lda", level2::syr),
    (REAL, "spr_v2", "uplo n alpha x incx A", level2::syr),
    (COMPLEX, "hpr_v2", "uplo n alpha x incx A", level2::syr),
    (ALL, "syr2_v2", "uplo n alpha x incx y incy A lda", level2::syr),
    (COMPLEX, "her2_v2", "uplo n alpha x incx y incy A lda", level2::syr),
    (REAL, "spr2_v2", "uplo n alpha x incx y incy A", level2::syr),
    (COMPLEX, "hpr2_v2", "uplo n alpha x incx y incy A", level2::syr),

    (ALL, "gemm_v2", GEMM, level3::gemm),
    ("H", "gemm", GEMM, level3::gemm),
    (COMPLEX, "gemm3m", GEMM, level3::gemm),
    ("S C", "gemmEx", GEMM_TYPED, level3::gemm),
    ("C", "gemm3mEx", GEMM_TYPED, level3::gemm),
    ("H S D C Z", "gemmBatched", GEMM_BATCHED, level3::gemm),
    ("C", "gemm3mBatched", GEMM_BATCHED, level3::gemm),
    ("H S D C Z", "gemmStridedBatched", GEMM_STRIDED, level3::gemm),
    ("C", "gemm3mStridedBatched", GEMM_STRIDED, level3::gemm),
    (BY_ARGUMENT, "GemmEx",
        "transa transb m n k alpha A Atype lda B Btype ldb beta C Ctype ldc computeType algo", level3::gemm),
    (BY_ARGUMENT, "GemmBatchedEx",
        "transa transb m n k alpha A Atype lda B Btype ldb beta C Ctype ldc batchCount computeType algo", level3::gemm),
    (BY_ARGUMENT, "GemmStridedBatchedEx",
        "transa transb m n k alpha A Atype lda strideA B Btype ldb strideB beta C Ctype ldc strideC batchCount \
         computeType algo", level3::gemm),
    (ALL, "symm_v2", SYMM, level3::symm),
    (COMPLEX, "hemm_v2", SYMM, level3::symm),
    (ALL, "syrk_v2", SYRK, level3::syrk),
    (COMPLEX, "herk_v2", SYRK, level3::syrk),
    ("C", "syrkEx", SYRK_TYPED, level3::syrk),
    ("C", "syrk3mEx", SYRK_TYPED, level3::syrk),
    ("C", "herkEx", SYRK_TYPED, level3::syrk),
    ("C", "herk3mEx", SYRK_TYPED, level3::syrk),
    (ALL, "syrkx", SYR2K, level3::syrk),
    (COMPLEX, "herkx", SYR2K, level3::syrk),
    (ALL, "syr2k_v2", SYR2K, level3::syr2k),
    (COMPLEX, "her2k_v2", SYR2K, level3::syr2k),
    (ALL, "trmm_v2", "side uplo trans diag m n alpha A lda B ldb C ldc", level3::trmm),
    (ALL, "trsm_v2", "side uplo trans diag m n alpha A lda B ldb", level3::trsm),
    (ALL, "trsmBatched", "side uplo trans diag m n alpha A lda B ldb batchCount", level3::trsm),
    (ALL, "geam", "transa transb m n alpha A lda beta B ldb C ldc", level3::geam),
    (ALL, "dgmm", "side m n A lda x incx C ldc", level3::dgmm),
    (ALL, "tpttr", "uplo n AP A lda", level3::tpttr),
    (ALL, "trttp", "uplo n A lda AP", level3::trttp),

    (ALL, "getrfBatched", "n A lda PivotArray infoArray batchCount", systems::getrf),
    (ALL, "getrsBatched", "trans n nrhs A lda PivotArray B ldb info batchCount", systems::getrs),
    (ALL, "getriBatched", "n A lda PivotArray C ldc infoArray batchCount", systems::invert),
    (ALL, "matinvBatched", "n A lda C ldc infoArray batchCount", systems::invert),
];

/// By symbol.
pub static ROUTINES: LazyLock<BTreeMap<String, Routine>> = LazyLock::new(|| {
    let mut routines = BTreeMap::new();
    for &(prefixes, stem, parameters, decode) in TABLE {
        for prefix in prefixes.split(' ') {
            for (suffix, is_wide) in [("", false), ("_64", true)] {
                routines.insert(
                    format!("cublas{prefix}{stem}{suffix}"),
                    Routine { prefix, stem, parameters, is_wide, decode },
                );
            }
        }
    }
    routines
});

impl Routine {
    /// Whether the pointer mode says where this parameter's value is.
    pub fn is_scalar(parameter: &str) -> bool {
        ["alpha", "beta", "c", "s", "param"].contains(&parameter)
    }

    pub fn is_hermitian(&self) -> bool {
        self.stem.starts_with('h')
    }

    /// A letter for each parameter, which `stand-in/cublas.cpp` explains.
    pub fn signature(&self) -> String {
        let letter = |parameter| match parameter {
            _ if Routine::is_scalar(parameter) => 's',
            "info" => 'i',
            "index" if self.is_wide => '8',
            "index" => '4',
            "result" => match self.prefix {
                "S" | "Sc" => '4',
                "D" | "Dz" | "C" => '8',
                "Z" => 'z',
                _ => 't',
            },
            _ => 'w',
        };
        self.parameters.split(' ').map(letter).collect()
    }
}
