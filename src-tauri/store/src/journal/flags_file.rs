//! Keeping secrets in an agent's flags out of the journal.
//!
//! A restore needs the flags exactly, so redacted flags will not do. Where the flags, the folder or
//! a variable may hold a secret, all three go into an owner-only file, and the agent's row has the
//! rest.

use std::path::{Path, PathBuf};

use selfcycle_agent::Binding;
use selfcycle_cycle::AgentId;
use selfcycle_system::process::Environment;
use selfcycle_system::{Doing, files, paths};
use serde::{Deserialize, Serialize};

use crate::known_agent::RememberedAgent;

const FILE_IS_GONE: &str = "the file with its flags is missing or damaged; resume it by hand";

#[derive(Serialize, Deserialize)]
struct Flags {
    args: Vec<String>,
    cwd: PathBuf,
    env: Environment,
}

fn folder(journal: &Path) -> PathBuf {
    journal.with_file_name("flags")
}

fn path(journal: &Path, agent: &AgentId) -> PathBuf {
    folder(journal).join(format!("{agent}.json"))
}

pub fn without_flags(record: &RememberedAgent) -> RememberedAgent {
    let mut record = record.clone();
    record.binding.args.clear();
    record.binding.cwd.clear();
    record.binding.env.clear();
    record
}

pub fn write(
    journal: &Path,
    agent: &AgentId,
    record: &RememberedAgent,
) -> selfcycle_system::Result<()> {
    let Binding { args, cwd, env, .. } = record.binding.clone();
    let path = path(journal, agent);
    paths::create_private(&folder(journal))?;
    let write = || files::replace(&path, &serde_json::to_vec(&Flags { args, cwd, env })?, None);
    write().doing(|| format!("write {}", path.display()))
}

pub fn read_into(journal: &Path, agent: &AgentId, record: &mut RememberedAgent) {
    let text = std::fs::read(path(journal, agent)).unwrap_or_default();
    match serde_json::from_slice::<Flags>(&text) {
        Ok(flags) => {
            record.binding.args = flags.args;
            record.binding.cwd = flags.cwd;
            record.binding.env = flags.env;
        }
        Err(_) => record.obstacle = Some(FILE_IS_GONE.into()),
    }
}

pub fn remove(journal: &Path, agent: &AgentId) {
    let _ = std::fs::remove_file(path(journal, agent));
}
