//! The part of a cycle that may hold secrets. It lives in an owner-only file until the cycle ends.

use std::io;
use std::path::PathBuf;

use selfcycle_agent::Binding;
use selfcycle_agent::checkpoint::Checkpoint;
use selfcycle_cycle::{CycleState, Time};
use selfcycle_system::config::ResumeFrom;
use selfcycle_system::paths::{self, Paths};
use selfcycle_system::process::Environment;
use selfcycle_system::redact::Redactor;
use selfcycle_system::{Doing, files, wake};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub binding: Binding,
    /// Where the transcript ended when we bound to it. Proof lies after this.
    pub cursor: u64,
    /// The permission mode of an agent that had gone before the cycle, if it is known.
    #[serde(default)]
    pub mode: Option<String>,
    pub prompt: Option<String>,
    /// For a compaction, on one line.
    #[serde(default)]
    pub focus: Option<String>,
    /// The one to resume from.
    #[serde(default)]
    pub checkpoint: Option<Checkpoint>,
    /// The one that stood when the cycle was armed.
    #[serde(default)]
    pub checkpoint_at_cursor: Option<Checkpoint>,
    pub default_prompt: String,
    pub resume_from: ResumeFrom,
    pub check: Option<String>,
    /// When the agent's program was last seen to start.
    pub probed_at: Option<Time>,
    /// What admitted the arming process to the multiplexer, for each watchdog that the cycle gets.
    #[serde(default)]
    pub credentials: Environment,
    /// The states whose notifications the person has switched off.
    #[serde(default)]
    pub silenced: Vec<CycleState>,
    /// Secrets from the caller's environment that appear in the prompt, the focus or the check.
    /// A later watchdog does not have that environment.
    #[serde(default)]
    pub secrets: Vec<String>,
    /// The prompt may go on standard input. Never in a plan from a release whose watchdog does not know of
    /// that route, and would type a second copy.
    #[serde(default)]
    pub allows_pipe: bool,
}

impl Plan {
    pub fn redactor(&self) -> Redactor {
        let mut redactor = self.binding.redactor();
        redactor.learn(&self.credentials, &[]);
        self.secrets.iter().for_each(|secret| redactor.know(secret));
        redactor
    }

    /// It is also the watchdog's bell.
    pub fn file(paths: &Paths, cycle: &str) -> PathBuf {
        paths.cycle(cycle).join("plan.json")
    }

    /// Has the watchdog read its cycle's row now.
    pub fn wake(paths: &Paths, cycle: &str) {
        wake::wake(&Plan::file(paths, cycle));
    }

    pub fn load(paths: &Paths, cycle: &str) -> selfcycle_system::Result<Plan> {
        let path = Plan::file(paths, cycle);
        let read = || -> io::Result<Plan> { Ok(serde_json::from_slice(&std::fs::read(&path)?)?) };
        read().doing(|| format!("read {}", path.display()))
    }

    pub fn save(&self, paths: &Paths, cycle: &str) -> selfcycle_system::Result<()> {
        let folder = paths.cycle(cycle);
        paths::create_private(&folder)?;
        let write = || files::replace(&Plan::file(paths, cycle), &serde_json::to_vec(self)?, None);
        write().doing(|| format!("write the cycle's plan in {}", folder.display()))
    }

    /// Recovery removes what this leaves behind.
    pub fn discard(paths: &Paths, cycle: &str) {
        let _ = std::fs::remove_dir_all(paths.cycle(cycle));
    }
}
