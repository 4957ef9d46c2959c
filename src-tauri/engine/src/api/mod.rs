//! The one way into the engine, for the command line and the window alike.
//!
//! `calls.rs` declares every call once, as data. The [`calls!`] macro derives the rest from that
//! table: a request type for each call, the dispatch of JSON requests, and the window's TypeScript.
//!
//! `routes/` sends each call to the machines that it is for, and `serve.rs` answers another machine.

mod call;
pub mod calls;
mod host;
pub mod log;
mod machines;
mod options;
mod routes;
pub mod serve;
pub mod typescript;
pub mod waiting;

pub use call::{Call, Routed};
pub use host::{Api, ServiceStart};
