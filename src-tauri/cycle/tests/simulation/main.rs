//! The machine against a simulated pane, launcher and journal, on a virtual clock.

mod agent;
mod journal;
mod properties;
mod scenarios;
mod world;
