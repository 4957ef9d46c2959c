//! The machine against a simulated pane, launcher and journal, on a virtual clock.

mod agent;
mod properties;
mod scenarios;
mod world;
