//! The tests that run `warpsight`. They are one program, so that they link once and keep every core busy.

mod advice;
mod budget;
mod cache;
mod checks;
mod common;
mod conformance;
mod fortran;
mod fuzz;
mod gpus;
mod measure;
mod page;
mod projects;
mod reuse;
mod running;
mod saved;
mod scale;
mod signals;
mod stalls;
