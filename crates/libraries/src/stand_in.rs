//! The source of the part that runs in the program.

use crate::blas::routines::ROUTINES;

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../stand-in/", $name)))),*] };
}

/// Names and texts.
pub fn stand_in_sources() -> Vec<(&'static str, String)> {
    let written = sources![
        "message.h",
        "message.cpp",
        "cublas.h",
        "cublas.cpp",
        "cublas_lt.cpp",
        "cufft.cpp",
        "curand.cpp",
        "nvml.cpp",
        "refusals.h",
        "refusals.cpp",
        "swap_symbols.c"
    ];
    let mut routines = String::from("#include \"cublas.h\"\n");
    for (symbol, routine) in ROUTINES.iter() {
        routines += &format!("ROUTINE({symbol}, \"{}\")\n", routine.signature());
    }
    written.into_iter().map(|(name, text)| (name, text.into())).chain([("routines.cpp", routines)]).collect()
}
