//! Changes to the user's source. Each gives `None` unless it understands all the code that it touches.

mod accumulator;
mod barriers;
pub mod definition;
pub mod edits;
#[cfg(test)]
pub mod fixture;
mod launch_bounds;
pub mod layouts;
pub mod races;
mod reach;
mod restrict;
pub mod rewrites;
mod thread_indices;

pub use accumulator::accumulator;
pub use launch_bounds::launch_bounds;
pub use restrict::restrict;
pub use thread_indices::swap_thread_indices;
