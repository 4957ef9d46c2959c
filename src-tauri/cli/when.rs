//! `--when`.

use clap::ValueEnum;
use selfcycle_engine::When;

#[derive(Clone, Copy, ValueEnum)]
pub enum WhenArg {
    /// Drafts, dialogs, turns, and all other work: tasks, jobs, wake-ups, goals and teammates
    Safe,
    /// Drafts, dialogs and turns; other work is ended, and the agent is told
    TurnEnd,
    /// Nothing
    Now,
}

impl From<WhenArg> for When {
    fn from(when: WhenArg) -> When {
        match when {
            WhenArg::Safe => When::Safe,
            WhenArg::TurnEnd => When::TurnEnd,
            WhenArg::Now => When::Now,
        }
    }
}
