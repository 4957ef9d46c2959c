//! What every layer needs from the operating system. This crate knows no agent and no multiplexer.

pub mod clock;
pub mod config;
pub mod detach;
mod error;
pub mod files;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
pub mod guard;
pub mod lock;
pub mod log;
pub mod memory;
pub mod paths;
pub mod pause_point;
pub mod private_variables;
pub mod process;
pub mod prompt;
pub mod redact;
pub mod shell;
pub mod standard_output;
pub mod terminal_output;
pub mod volume;
pub mod wake;

pub use error::{Doing, Error, Result};
