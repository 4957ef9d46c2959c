//! What a refresh's watchdog and launcher tell each other, in owner-only files beside the plan.
//!
//! The files describe live processes, so they need not outlast a power cut.

use std::io;
use std::path::PathBuf;

use selfcycle_agent::{Description, Restart};
use selfcycle_cycle::CycleId;
use selfcycle_system::paths::Paths;
use selfcycle_system::{Doing, files};
use serde::de::DeserializeOwned;

use crate::plan::Plan;

const DESCRIPTION: &str = "description.json";
const RESTART: &str = "restart.json";

pub struct RestartFiles {
    folder: PathBuf,
}

impl RestartFiles {
    /// A shell command that resumes the conversation. The pane's own script reads it too.
    pub const RESUME_COMMAND: &str = "resume-command";

    pub fn of(paths: &Paths, cycle: &CycleId) -> RestartFiles {
        RestartFiles {
            folder: paths.cycle(cycle),
        }
    }

    pub fn save_description(&self, description: &Description) -> selfcycle_system::Result<()> {
        self.write(DESCRIPTION, serde_json::to_vec(description))
    }

    /// A watchdog of an earlier release writes none, and then the plan's binding is all that we know.
    pub fn description(&self, plan: &Plan) -> Description {
        self.read(DESCRIPTION)
            .unwrap_or_else(|| Description::of_binding(&plan.binding))
    }

    pub fn save_restart(&self, restart: &Restart) -> selfcycle_system::Result<()> {
        self.write(RESTART, serde_json::to_vec(restart))
    }

    pub fn restart(&self) -> Option<Restart> {
        self.read(RESTART)
    }

    pub fn save_resume_command(&self, command: &str) -> selfcycle_system::Result<()> {
        self.write(
            RestartFiles::RESUME_COMMAND,
            Ok(format!("{command}\n").into()),
        )
    }

    pub fn resume_command(&self) -> Option<String> {
        std::fs::read_to_string(self.folder.join(RestartFiles::RESUME_COMMAND)).ok()
    }

    fn write(
        &self,
        name: &str,
        content: serde_json::Result<Vec<u8>>,
    ) -> selfcycle_system::Result<()> {
        let file = self.folder.join(name);
        let written = content
            .map_err(io::Error::from)
            .and_then(|content| files::replace_unsynced(&file, &content));
        written.doing(|| format!("write {}", file.display()))
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&std::fs::read(self.folder.join(name)).ok()?).ok()
    }
}
