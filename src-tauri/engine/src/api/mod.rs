//! The one way into the engine, for the command line and the window alike.
//!
//! `calls.rs` declares every call once, as data. The [`calls!`] macro derives the rest from that
//! table: a request type for each call, the dispatch of JSON requests, and the window's TypeScript.

mod call;
pub mod calls;
mod host;
pub mod log;
mod options;
pub mod typescript;

pub use call::Call;
pub use host::{Api, ServiceStart};
