//! What we do to agents. Each job runs in a process of its own, and the processes share only the
//! store.
//!
//! A command arms a cycle (`arm`), and starts the cycle's [`watchdog`]. For a refresh, the watchdog
//! has the multiplexer start a [`launcher`] in the pane. A [`sweep`] arms one cycle for each of
//! many agents, and a dispatcher one for each prompt of an agent's [`queue`]. `recovery` replaces any
//! of those that has died.

pub mod arm;
pub mod chain;
pub mod control;
mod handoff;
pub mod history;
pub mod launcher;
pub mod messages;
pub(crate) mod order;
mod pane_notice;
pub mod parking;
mod pause_sweeps;
pub(crate) mod prompt_text;
mod proof;
pub mod queue;
mod queued_prompt;
pub mod recovery;
pub mod report;
mod retirement;
mod server_notice;
pub mod spawner;
pub mod sweep;
pub mod sweep_report;
pub(crate) mod sweep_slots;
#[cfg(test)]
mod tests;
pub mod wait;
pub mod watchdog;
pub mod work;

use selfcycle_system::Doing;

use crate::Result;

/// One thread is all that a command, a watchdog or a launcher needs.
pub fn runtime() -> Result<tokio::runtime::Runtime> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    Ok(runtime.doing(|| "start the runtime".into())?)
}
