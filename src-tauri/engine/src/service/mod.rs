//! What runs in the background, and what looks after the installation.
//!
//! The app and `selfcycle watch` both run the one loop in `runner.rs`. They differ only in their
//! [`Frontend`].

mod alerts;
mod assumptions;
mod config_watch;
pub mod doctor;
mod fleet_watcher;
mod frontend;
mod host_follower;
pub mod instance;
pub mod login_item;
mod maintenance;
pub mod mcp_server;
pub(crate) mod news;
mod notifications;
mod relaunch;
pub mod rerun;
mod rules;
mod runner;
pub mod setup;
mod state;
pub mod user_service;

pub use frontend::{Destination, Frontend, Notification, Topic};
pub use runner::{ServiceEnd, run};
pub use state::{Service, ServiceState, ServiceStatus};
