//! The files from which an agent may have secrets, besides its environment and its flags.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use selfcycle_system::process::Environment;
use serde::Deserialize;
use serde_json::Value;

use super::{flags, paths};
use crate::json_cache::JsonCache;
use crate::words::listed;

const LARGEST_FILE: u64 = 64 * 1024 * 1024;

static WHOLE_FILES: JsonCache = JsonCache::new(|bytes| Some(json_or_text(&decode(bytes))));
static STATE_FILES: JsonCache = JsonCache::new(|bytes| Some(mcp_servers(&decode(bytes))));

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
        .filter(|flag| listed(flags::NAMES_FILES, &flag.name));
    let mut files: Vec<_> = naming_files
        .flat_map(|flag| flag.values)
        .map(|file| folder.join(file))
        .collect();
    files.extend(paths::home(env).map(|home| home.join("settings.json")));
    files.extend(
        [".claude/settings.json", ".claude/settings.local.json"].map(|file| folder.join(file)),
    );
    files.extend(folder.ancestors().map(|above| above.join(".mcp.json")));

    let mut sources: Vec<_> = files
        .iter()
        .filter_map(|file| read(file, &WHOLE_FILES))
        .collect();
    sources.extend(paths::state_file(env).and_then(|file| read(&file, &STATE_FILES)));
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

/// Decodes UTF-8, or UTF-16 with a byte order mark.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

fn read(path: &Path, cache: &JsonCache) -> Option<Arc<Value>> {
    let metadata = path.metadata().ok()?;
    // Reading a pipe would take its content from the agent, or wait for ever.
    if !metadata.is_file() || metadata.len() > LARGEST_FILE {
        return None;
    }
    cache.read(path)
}
