//! The configuration that the agent reads only when it starts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use selfcycle_cycle::Time;
use selfcycle_system::clock;
use selfcycle_system::process::{Process, ProcessTable};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::{choices, flags, paths, server_log, shim, transcript};
use crate::binding::Binding;
use crate::json_cache::JsonCache;
use crate::life::{Setting, Startup, server_item};
use crate::words::listed;

const NO_HOME: &str = "the agent has no HOME, so its settings cannot be found";

/// A file that was written this recently may be half written, and gets this long to be finished.
const WRITTEN_WITHIN: Duration = Duration::from_millis(100);

static FILES: JsonCache = JsonCache::new(|bytes| {
    let text = std::str::from_utf8(bytes)
        .ok()?
        .trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Some(Value::Null);
    }
    serde_json::from_str(text).ok()
});

/// Null for a missing or empty file. The error names the file, and says what to do.
pub fn json(path: &Path) -> Result<Arc<Value>, String> {
    if !path.exists() {
        return Ok(Arc::default());
    }
    let once_written = || {
        std::thread::sleep(WRITTEN_WITHIN.saturating_sub(clock::now().since(modified(path))));
        FILES.read(path)
    };
    FILES.read(path).or_else(once_written).ok_or_else(|| {
        let why =
            match std::fs::read(path).map(|bytes| serde_json::from_slice::<IgnoredAny>(&bytes)) {
                Ok(Err(error)) => format!("is not valid JSON ({error})"),
                Ok(Ok(_)) => "is not valid JSON".into(),
                Err(error) => format!("cannot be read ({error})"),
            };
        format!("{} {why}; mend that file", path.display())
    })
}

fn modified(path: &Path) -> Time {
    clock::modified(path).unwrap_or_default()
}

fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flat_map(Map::iter)
}

/// What the agent's state file has on the repository that the folder is in.
pub fn project_in<'a>(state: &'a Value, folder: &Path) -> &'a Value {
    let repository = folder
        .ancestors()
        .find(|above| above.join(".git").exists())
        .unwrap_or(folder);
    &state["projects"][repository.to_string_lossy().as_ref()]
}

/// As [`servers`], and empty if a file cannot be read.
pub fn readable_servers(binding: &Binding) -> BTreeMap<String, (Value, PathBuf)> {
    settings(binding)
        .and_then(|layers| servers(binding, &layers))
        .unwrap_or_default()
}

/// Each MCP server by its name, with the file that defines it. Later scopes win, as in the agent.
fn servers(
    binding: &Binding,
    settings: &[Arc<Value>],
) -> Result<BTreeMap<String, (Value, PathBuf)>, String> {
    let mut servers = BTreeMap::new();
    let folder = paths::launch_folder(binding);
    let mut add = |table: &Value, file: &Path| {
        servers.extend(
            entries(table).map(|(name, server)| (name.clone(), (server.clone(), file.to_owned()))),
        );
    };
    let mut flags = flags::all(&binding.args);
    // The only error is a missing settings file, and such a file defines no server.
    let _ = shim::restore_flags(&mut flags, &binding.env);
    let state_file = paths::state_file(&binding.env).ok_or(NO_HOME)?;
    let state = json(&state_file)?;
    let project = project_in(&state, folder);
    if !flags
        .iter()
        .any(|flag| listed("--strict-mcp-config --bare --safe-mode", &flag.name))
    {
        add(&state["mcpServers"], &state_file);
        for file in folder
            .ancestors()
            .map(|above| above.join(".mcp.json"))
            .collect::<Vec<_>>()
            .iter()
            .rev()
        {
            add(&json(file)?["mcpServers"], file);
        }
        add(&project["mcpServers"], &state_file);
    }
    let given = flags
        .iter()
        .filter(|flag| flag.name == "--mcp-config")
        .flat_map(|flag| &flag.values);
    for file in
        given.filter(|value| !value.trim_start().starts_with('{') && !value.starts_with("/dev/"))
    {
        add(&json(&folder.join(file))?["mcpServers"], &folder.join(file));
    }
    let disabled_lists = settings
        .iter()
        .map(|layer| &layer["disabledMcpjsonServers"]);
    let disabled_lists = disabled_lists.chain([
        &project["disabledMcpjsonServers"],
        &project["disabledMcpServers"],
    ]);
    for name in disabled_lists
        .filter_map(Value::as_array)
        .flatten()
        .filter_map(Value::as_str)
    {
        servers.remove(name);
    }
    Ok(servers)
}

pub fn settings(binding: &Binding) -> Result<Vec<Arc<Value>>, String> {
    let project = paths::launch_folder(binding).join(".claude");
    let user = paths::home(&binding.env)
        .ok_or(NO_HOME)?
        .join("settings.json");
    [
        user,
        project.join("settings.json"),
        project.join("settings.local.json"),
    ]
    .iter()
    .map(|file| json(file))
    .collect()
}

pub fn read(binding: &Binding) -> Result<Startup, String> {
    let layers = settings(binding)?;
    let variables = layers
        .iter()
        .flat_map(|layer| entries(&layer["env"]))
        .map(|(name, _)| {
            (
                format!("the settings' variable {name}"),
                Setting {
                    digest: String::new(),
                    only_removal_counts: true,
                },
            )
        });
    let servers = servers(binding, &layers)?
        .into_iter()
        .map(|(name, (mut server, _))| {
            server.sort_all_objects();
            (server_item(&name), Setting::of(server.to_string()))
        });
    Ok(variables.chain(servers).collect())
}

/// The MCP servers that the agent shows no sign of running, and whose file was written after the
/// agent started.
pub fn unloaded(binding: &Binding, table: &ProcessTable) -> Vec<String> {
    let mut servers = readable_servers(binding);
    let children: Vec<_> = binding
        .process
        .iter()
        .flat_map(|agent| table.children(agent.pid))
        .collect();
    let runs = |server: &Value| {
        let last = server["args"]
            .as_array()
            .and_then(|args| args.last())
            .unwrap_or(&server["command"]);
        last.as_str().is_some_and(|word| {
            children
                .iter()
                .any(|child| Process::command_line(child).contains(word))
        })
    };
    servers.retain(|name, (server, file)| {
        modified(file) > binding.started_at
            && !server_log::was_begun(binding, name)
            && !runs(server)
    });
    servers.keys().map(|name| server_item(name)).collect()
}

/// The servers that `/reload-plugins` has loaded since their file was last written.
pub fn reloaded(binding: &Binding) -> Vec<String> {
    let Some(at) =
        transcript::find(binding).and_then(|transcript| choices::reloaded_at(&transcript))
    else {
        return Vec::new();
    };
    let servers = readable_servers(binding);
    servers
        .iter()
        .filter(|(_, (_, file))| modified(file) < at)
        .map(|(name, _)| server_item(name))
        .collect()
}
