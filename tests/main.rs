//! The tests that run `warpsight`. They are one program, so that they link once and keep every core busy.

mod advice;
mod budget;
mod cache;
mod checks;
mod common;
mod conformance;
mod cuda12;
mod files;
mod fortran;
mod fuzz;
mod gates;
mod gpus;
mod host;
mod libraries;
mod measure;
mod page;
mod processes;
mod projects;
mod reuse;
mod running;
mod saved;
mod scale;
mod schedules;
mod signals;
mod stalls;
mod values;
