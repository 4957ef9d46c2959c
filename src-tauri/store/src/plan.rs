//! The part of a cycle that may hold secrets. It lives in an owner-only file until the cycle ends.

use std::io;
use std::path::PathBuf;

use selfcycle_agent::checkpoint::Checkpoint;
use selfcycle_agent::{Binding, Change, Cursor};
use selfcycle_cycle::{CycleId, CycleState, Time};
use selfcycle_system::config::ResumeFrom;
use selfcycle_system::paths::{self, Paths};
use selfcycle_system::process::{Environment, ProcessId};
use selfcycle_system::redact::Redactor;
use selfcycle_system::{Doing, files, wake};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub binding: Binding,
    /// Where the transcript ended when the cycle was armed. The proof lies after this place.
    pub cursor: Cursor,
    /// For an agent that was already lost when the cycle was armed: its permission mode, if that is
    /// known.
    #[serde(default, rename = "mode")]
    pub permission_mode: Option<String>,
    pub prompt: Option<String>,
    /// What a compaction should keep, on one line.
    #[serde(default)]
    pub focus: Option<String>,
    /// The checkpoint to resume from.
    #[serde(default)]
    pub checkpoint: Option<Checkpoint>,
    /// The checkpoint that was active at `cursor`.
    #[serde(default)]
    pub checkpoint_at_cursor: Option<Checkpoint>,
    pub default_prompt: String,
    pub resume_from: ResumeFrom,
    /// The user's own command, which must pass before the agent is stopped.
    pub check: Option<String>,
    /// When the agent's program was last seen to start.
    pub probed_at: Option<Time>,
    /// What the program's `--version` printed then.
    #[serde(default)]
    pub probed_version: Option<String>,
    /// What let the arming process into the multiplexer. Each watchdog of the cycle needs the same.
    #[serde(default)]
    pub credentials: Environment,
    /// The states whose notifications the person has switched off.
    #[serde(default)]
    pub silenced: Vec<CycleState>,
    /// Secrets from the caller's environment that appear in the prompt, the focus or the check.
    /// A later watchdog does not have that environment.
    #[serde(default)]
    pub secrets: Vec<String>,
    /// The launcher may give the prompt on standard input. False in a plan from an older release,
    /// whose watchdog does not know of that route and would type a second copy.
    #[serde(default)]
    pub allows_pipe: bool,
    /// The names of the losses that a person has accepted.
    #[serde(default)]
    pub accepted_losses: Vec<String>,
    /// What was taken out of the prompt, in sentences for the cycle's result.
    #[serde(default)]
    pub prompt_changes: Vec<String>,
    /// The caller named `checkpoint`, so it is resumed whatever its state.
    #[serde(default)]
    pub names_checkpoint: bool,
    /// The name of the agent that armed the cycle, if that is another agent.
    #[serde(default)]
    pub sender_name: Option<String>,
    /// For a queued prompt: the time that it was set for.
    #[serde(default)]
    pub due_at: Option<Time>,
    /// What the restart is to change.
    #[serde(default)]
    pub change: Change,
    /// The process that keeps the pane for the parked agent that the cycle wakes.
    #[serde(default)]
    pub keeper: Option<ProcessId>,
    /// For a hand-off: where the transcript of the conversation that it leads to ended at the arming.
    #[serde(default)]
    pub destination_cursor: Cursor,
}

impl Plan {
    /// A redactor that knows every secret in the plan.
    pub fn redactor(&self) -> Redactor {
        let mut redactor = self.binding.redactor();
        redactor.learn(&self.credentials, &[]);
        self.change.teach(&mut redactor);
        for secret in &self.secrets {
            redactor.know(secret);
        }
        redactor
    }

    pub fn file(paths: &Paths, cycle: &CycleId) -> PathBuf {
        paths.cycle(cycle).join("plan.json")
    }

    /// Makes the cycle's watchdog read the journal now. The watchdog watches the plan's file, so
    /// this touches the file.
    pub fn wake(paths: &Paths, cycle: &CycleId) {
        wake::wake(&Plan::file(paths, cycle));
    }

    pub fn load(paths: &Paths, cycle: &CycleId) -> selfcycle_system::Result<Plan> {
        let path = Plan::file(paths, cycle);
        let read = || -> io::Result<Plan> { Ok(serde_json::from_slice(&std::fs::read(&path)?)?) };
        read().doing(|| format!("read {}", path.display()))
    }

    pub fn save(&self, paths: &Paths, cycle: &CycleId) -> selfcycle_system::Result<()> {
        let folder = paths.cycle(cycle);
        paths::create_private(&folder)?;
        let write = || files::replace(&Plan::file(paths, cycle), &serde_json::to_vec(self)?, None);
        write().doing(|| format!("write the cycle's plan in {}", folder.display()))
    }

    /// The cycles that have a plan on disk.
    pub fn ids(paths: &Paths) -> Vec<CycleId> {
        let folders = std::fs::read_dir(paths.cycles())
            .into_iter()
            .flatten()
            .flatten();
        folders
            .filter_map(|folder| Some(folder.file_name().to_str()?.into()))
            .collect()
    }

    /// Recovery tries again if this fails.
    pub fn discard(paths: &Paths, cycle: &CycleId) {
        let folder = paths.cycle(cycle);
        if let Err(error) = std::fs::remove_dir_all(&folder)
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(
                "{} may hold secrets, and could not be removed: {error}",
                folder.display()
            );
        }
    }
}
