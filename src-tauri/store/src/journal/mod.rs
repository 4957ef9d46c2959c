//! The SQLite database that the command line, the app, watchdogs and launchers share.
//!
//! Each write is one transaction that includes its own events, so the log never reports a change
//! that did not happen.

use std::path::PathBuf;

use sqlx::{Sqlite, SqlitePool, Transaction};

use crate::Result;

/// A query for whole rows of a table. The columns are named, because with `*` a newer version's
/// migration would break every statement that a running process has prepared.
macro_rules! select {
    (agents, $rest:literal) => {
        concat!(
            "SELECT id, coalesce(name, folder || '~' || id) AS name,
                    name IS NOT NULL AS has_own_name, session, process, started_at, address,
                    server, exempt, record, has_flags_file, changed_at, crash_told,
                    revive_given_up, revive_refused_at,
                    EXISTS (SELECT 1 FROM cycles WHERE agent = agents.id)
                        OR EXISTS (SELECT 1 FROM queue WHERE agent = agents.id) AS has_history,
                    EXISTS (SELECT 1 FROM cycles INDEXED BY one_open_cycle_per_mode
                            WHERE agent = agents.id AND ended_at IS NULL) AS has_open_cycle
             FROM agents ",
            $rest
        )
    };
    (cycles, $rest:literal) => {
        concat!(
            "SELECT id, agent, pane, address, spec, prompt, binding, state, reason, gate, proceed,
                    admitted, progress, sighting, evidence, launch, watchdog, watchdog_deaths,
                    ended_at,
                    (SELECT coalesce(name, folder || '~' || id) FROM agents
                     WHERE id = cycles.agent) AS name
             FROM cycles ",
            $rest
        )
    };
    (chains, $rest:literal) => {
        concat!(
            "SELECT session, folder, depth, max_depth, stopped_at, has_cycles, began_at, linked_at,
                    (SELECT count(*) FROM messages
                     WHERE session = chains.session AND state = 'waiting') AS waiting
             FROM chains ",
            $rest
        )
    };
    (queue, $rest:literal) => {
        concat!(
            "SELECT id, agent, pane, address, binding, text, armed_by, queued_at, due_at, state,
                    reason, has_come_due, goes_first, cycle, failures, dispatcher_deaths, revision,
                    ended_at,
                    (SELECT coalesce(name, folder || '~' || id) FROM agents
                     WHERE id = queue.agent) AS name
             FROM queue ",
            $rest
        )
    };
    (statuses, $rest:literal) => {
        concat!("SELECT seq, agent, kind, detail, since, alerted_at FROM statuses ", $rest)
    };
    (sweeps, $rest:literal) => {
        concat!(
            "SELECT id, kind, rule, armed_by, members, skipped, aborted, sweeper_deaths, armed_at,
                    ended_at
             FROM sweeps ",
            $rest
        )
    };
}

mod agents;
mod contexts;
mod control;
mod cycles;
mod events;
mod file;
mod flags_file;
mod layouts;
mod log_query;
mod messages;
mod pruning;
mod queue;
mod rows;
mod statuses;
mod sweeps;
#[cfg(test)]
mod tests;

pub use contexts::ContextSize;
pub use control::{Abort, Proceed};
pub use cycles::{Cycle, CycleUpdate, LaunchRecord, NewCycle};
pub use events::{Level, NewEvent};
pub use log_query::{Event, LONGEST_SEARCH, LogFilter};
pub use messages::{Chain, Message, MessageState};
pub use queue::{QueueState, QueuedPrompt};
pub use statuses::{NewStatus, StatusRow};
pub use sweeps::{Member, PassedOver, SkippedAgent, Sweep, SweepKind};

#[derive(Clone)]
pub struct Journal {
    pool: SqlitePool,
    path: PathBuf,
    /// Tells this file from a new journal at the same path.
    inode: u64,
}

impl Journal {
    pub async fn close(self) {
        self.pool.close().await;
    }

    /// Waits, as a write would, while another program has the journal locked.
    pub async fn wait_until_writable(&self) -> Result<()> {
        Ok(self.begin().await?.rollback().await?)
    }

    /// Takes the write lock at once, so that what the transaction reads is still true when it
    /// writes.
    async fn begin(&self) -> Result<Transaction<'static, Sqlite>> {
        self.still_in_place()?;
        Ok(self.pool.begin_with("BEGIN IMMEDIATE").await?)
    }
}
