//! The habits of one kind of agent, as data. Each adapter supplies its own measurements.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct AgentProfile {
    pub timings: Timings,
    /// The command that compacts a conversation, as log lines name it.
    pub compact_command: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub struct Timings {
    /// For this long after a respawn, only the agent's status file is watched.
    pub start_unwatched: Duration,
    /// How often the pane is then observed, until the new agent is ready.
    pub start_poll: Duration,
    /// How long a new agent's empty input box must last before we type. At most `idle_settle`.
    pub start_settle: Duration,
    /// How long the agent must stay idle before we believe that its turn is over.
    pub idle_settle: Duration,
    /// A record that has not reached the transcript after this long is not coming.
    pub transcript_lag: Duration,
    /// An agent that is idle for this long, with an empty input box, does not have our prompt.
    pub prompt_lost: Duration,
    /// The gap that the agent needs between the last typed text and Enter.
    pub pause_before_enter: Duration,
    /// Text that is still in the input box this long after Enter was not submitted.
    pub enter_lingers: Duration,
    /// How long to wait before a second Enter. Each later Enter waits twice as long.
    pub enter_dropped: Duration,
    /// How long deleted rows take to leave the screen.
    pub erase_echo: Duration,
    /// How long a new dialog ignores keys.
    pub dialog_settle: Duration,
    /// A dialog that has not reacted to a key after this long is left to a person.
    pub key_ignored: Duration,
}
