//! The files from which an agent may have secrets, besides its environment and its flags.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use selfcycle_system::process::Environment;
use serde::Deserialize;
use serde_json::Value;

use super::{flags, launch, registry};

const LARGEST_FILE: u64 = 64 * 1024 * 1024;

type Stamp = (SystemTime, u64);

/// `.claude.json` can have megabytes, of which only these parts are kept.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Servers {
    mcp_servers: Value,
    projects: BTreeMap<String, Servers>,
}

/// Each file's JSON, or its text as one string.
pub fn sources(env: &Environment, args: &[String]) -> Vec<Arc<Value>> {
    let folder = Path::new(env.get("PWD").map_or("/", String::as_str));
    let naming_files = flags::all(args)
        .into_iter()
        .filter(|flag| flags::listed(launch::NEEDS_FILES, &flag.name));
    let mut files: Vec<_> = naming_files
        .flat_map(|flag| flag.values)
        .map(|file| folder.join(file))
        .collect();
    files.extend(registry::home(env).map(|home| home.join("settings.json")));
    files.extend(
        [".claude/settings.json", ".claude/settings.local.json"].map(|file| folder.join(file)),
    );
    files.extend(folder.ancestors().map(|above| above.join(".mcp.json")));

    let mut sources: Vec<_> = files
        .iter()
        .filter_map(|file| read(file, json_or_text))
        .collect();
    sources.extend(registry::state_file(env).and_then(|file| read(&file, mcp_servers)));
    sources
}

fn json_or_text(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

fn mcp_servers(text: &str) -> Value {
    let state: Servers = serde_json::from_str(text).unwrap_or_default();
    state
        .projects
        .into_values()
        .map(|project| project.mcp_servers)
        .chain([state.mcp_servers])
        .collect()
}

/// Twenty agents share most of these files, so each is parsed once for as long as it is unchanged.
fn read(path: &Path, parse: fn(&str) -> Value) -> Option<Arc<Value>> {
    static PARSED: Mutex<BTreeMap<PathBuf, (Stamp, Arc<Value>)>> = Mutex::new(BTreeMap::new());
    // Reading a pipe would take its content from the agent, or wait for ever.
    let file = path
        .metadata()
        .ok()
        .filter(|file| file.is_file() && file.len() <= LARGEST_FILE)?;
    let stamp = (file.modified().ok()?, file.len());
    let mut parsed = PARSED.lock().unwrap_or_else(PoisonError::into_inner);
    if parsed.get(path).is_none_or(|(known, _)| *known != stamp) {
        let bytes = std::fs::read(path).ok()?;
        parsed.insert(
            path.into(),
            (stamp, Arc::new(parse(&encoding_rs::UTF_8.decode(&bytes).0))),
        );
    }
    parsed.get(path).map(|(_, value)| value.clone())
}
