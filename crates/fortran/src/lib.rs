//! Translates CUDA Fortran: device code to CUDA C++, and the rest to standard Fortran. Both keep
//! the user's file names and line numbers.
//!
//! `reader` joins lines into statements, `parse` gives them a syntax tree, `collect` builds the symbol
//! table, and `device` and `host` write the two halves. Host statements that don't concern the GPU pass
//! through as written, for the Fortran compiler to judge. This crate does no I/O.

mod collect;
mod constant;
mod device;
mod host;
mod modules;
mod order;
pub mod parse;
pub mod preprocess;
pub mod reader;
mod symbols;
pub mod syntax;
mod token;
mod typing;

pub use modules::{FindModule, Module};
use reader::{Directives, Form, Include, Line};

/// Marks the file names that generated code has in debugging data.
pub const GENERATED: &str = "<warpsight>";

/// The library that translated programs link with, as names and texts.
/// Each Fortran file comes after those that it uses.
pub const SUPPORT: [(&str, &str); 12] = [
    ("support.F90", include_str!("../support/support.F90")),
    ("cudafor.F90", host::CUDAFOR),
    ("foreign.F90", include_str!("../support/foreign.F90")),
    ("libraries.F90", include_str!("../support/libraries.F90")),
    ("foreign_calls.cpp", include_str!("../support/foreign_calls.cpp")),
    ("nvtx.cpp", include_str!("../support/nvtx.cpp")),
    ("output.cpp", include_str!("../support/output.cpp")),
    ("pinned.cpp", include_str!("../support/pinned.cpp")),
    ("pinned.h", include_str!("../support/pinned.h")),
    ("properties.h", include_str!("../support/properties.h")),
    ("twins.h", include_str!("../support/twins.h")),
    ("runtime.cpp", include_str!("../support/runtime.cpp")),
];

/// A source file, after any preprocessing.
pub struct File {
    pub name: String,
    pub text: String,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// As with `-gpu=managed`: every allocatable array is managed.
    pub managed: bool,
    /// As with `-r8`: a default real has 8 bytes.
    pub doubles: bool,
    pub directives: Directives,
}

/// How much of a program is being translated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// All of its Fortran.
    Program,
    /// One file. Its device code must be built as relocatable, and linked with that of the others.
    Unit,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Translation {
    pub host: String,
    /// Empty if there is nothing for nvcc to build.
    pub device: String,
    pub has_main_program: bool,
    /// The name and the description of each module that is defined.
    pub modules: Vec<(String, String)>,
    /// Procedures that other units may define too.
    pub weak_procedures: Vec<String>,
    /// Whether it needs cuRAND's header or its library.
    pub needs_curand: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {message}\n    {statement:.200}")]
pub struct Error {
    pub file: String,
    pub line: u32,
    pub message: String,
    pub statement: String,
}

/// A step's result. The error is a message, and whoever knows the statement adds the place.
type Step<T> = Result<T, String>;

impl Line {
    fn error(&self, message: impl Into<String>) -> Error {
        let statement = self.text.replace(char::is_control, " ");
        Error { file: self.file.to_string(), line: self.number, message: message.into(), statement }
    }
}

/// Our gap, as opposed to the user's mistake.
fn unsupported<T>(what: impl std::fmt::Display) -> Step<T> {
    Err(format!("warpsight does not support {what}"))
}

/// Translates a whole program, whose files may come in any order, and which uses no library's modules.
pub fn translate(files: &[File], options: Options, include: Include) -> Result<Translation, Error> {
    translate_among(files, options, Extent::Program, include, &|_| Module::Missing)
}

/// Translates files that may use modules which were compiled before.
pub fn translate_among(
    files: &[File],
    options: Options,
    extent: Extent,
    include: Include,
    find_module: FindModule,
) -> Result<Translation, Error> {
    let parsed = files.iter().map(|file| parse::file(file, options.directives, include)).collect::<Result<_, _>>()?;
    let program = collect::program(order::by_modules(parsed), options, extent, find_module)?;
    let mut device = device::Device::new(&program);
    device.translate_kernels()?;
    let host = host::translate(&program, &device)?;
    let own_modules = program.modules.iter().filter(|(_, id)| program.is_own(**id));
    Ok(Translation {
        needs_curand: device.needs_curand() || host.text.contains("('curand"),
        device: device.finish(&host.binders),
        host: host.text,
        has_main_program: program.scopes.iter().any(|scope| scope.is("program")),
        modules: own_modules.map(|(name, &id)| (name.clone(), modules::describe(&program, id, options))).collect(),
        weak_procedures: host.weak_procedures,
    })
}
