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
mod order;
pub mod parse;
pub mod reader;
mod symbols;
pub mod syntax;
mod token;

use reader::{Form, Include, Line};

/// Marks the file names that generated code has in debugging data.
pub const GENERATED: &str = "<warpsight>";

/// The library that translated programs link with, as names and texts.
pub const SUPPORT: [(&str, &str); 5] = [
    ("cudafor.F90", host::CUDAFOR),
    ("support.F90", include_str!("../support/support.F90")),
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
}

#[derive(Debug, PartialEq, Eq)]
pub struct Translation {
    pub host: String,
    pub device: String,
    pub has_main_program: bool,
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

/// Translates a whole program, whose files may come in any order.
pub fn translate(files: &[File], options: Options, include: Include) -> Result<Translation, Error> {
    let parsed = files.iter().map(|file| parse::file(file, include)).collect::<Result<_, _>>()?;
    let program = collect::program(order::by_modules(parsed), options)?;
    let mut device = device::Device::new(&program);
    device.translate_kernels()?;
    let host = host::translate(&program, &device)?;
    let has_main_program = program.scopes.iter().any(|scope| scope.is("program"));
    Ok(Translation { host, device: device.finish(), has_main_program })
}
