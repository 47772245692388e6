//! A bit-exact model of the H100's special-function unit, the `MUFU` instruction, on raw bits.
//!
//! The unit is a table-driven quadratic interpolator with a truncated squarer, of the kind described by Oberman and
//! Siu in "A High-Performance Area-Efficient Multifunction Interpolator" (ARITH 2005). Results are truncated, not
//! rounded, and denormal inputs and results are flushed to zero, except by [`tanh`].
//!
//! # How the model was obtained
//!
//! Everything comes from the instruction's inputs and outputs. `measure/measure.py` runs it on an H100 and records
//! whole binades. `measure/fit.py` finds, for each segment, integer coefficients that reproduce every recorded result,
//! and writes `src/tables.rs`.
//!
//! # How it is checked
//!
//! The measurement also digests each function's results for all 2^32 inputs, and the model matches every digest.
//! An H200 gives the same digests.
//!
//! `cargo test -p warpsight-sfu` replays samples and the digests of a few binades; adding `--release -- --ignored`
//! checks all inputs, which takes a few minutes.

mod format;
mod functions;
mod interpolator;
mod tables;

pub use functions::{cos, ex2, lg2, rcp, rcp64h, rsq, rsq64h, sin, sqrt, tanh};
