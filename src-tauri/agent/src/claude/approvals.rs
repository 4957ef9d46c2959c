//! The questions that a new process would ask before it takes a prompt, read from its files.

use serde_json::Value;

use super::{flags, overrides, paths, server_log, startup};
use crate::binding::Binding;
use crate::life::StartupQuestion;

pub fn questions(binding: &Binding) -> Vec<StartupQuestion> {
    let Some(Ok(state)) = paths::state_file(&binding.env).map(|file| startup::json(&file)) else {
        return Vec::new();
    };
    let mut questions = Vec::new();
    let is_trusted = binding.cwd.ancestors().any(|folder| {
        state["projects"][folder.to_string_lossy().as_ref()]["hasTrustDialogAccepted"] == true
    });
    if !is_trusted {
        questions.push(StartupQuestion {
            text: format!("whether to trust {}", binding.cwd.display()),
            // The person said yes when the running agent asked.
            needs_person: false,
        });
    }
    let project = startup::project_in(&state, paths::launch_folder(binding));
    questions.extend(
        unapproved_servers(binding, project)
            .iter()
            .map(|name| StartupQuestion {
                text: format!("whether to use the new MCP server {name}"),
                needs_person: true,
            }),
    );
    questions
}

fn unapproved_servers(binding: &Binding, project: &Value) -> Vec<String> {
    let flags = flags::all(&binding.args);
    let sources = flags::value_of(&flags, "--setting-sources");
    if sources.is_some_and(|sources| !sources.contains("project")) {
        return Vec::new();
    }
    let layers = overrides::settings_layers(binding);
    let is_decided = |name: &str| {
        layers
            .iter()
            .map(|(_, settings)| &**settings)
            .chain([project])
            .any(|layer| {
                let lists = [
                    &layer["enabledMcpjsonServers"],
                    &layer["disabledMcpjsonServers"],
                ];
                let mut listed = lists.into_iter().filter_map(Value::as_array).flatten();
                layer["enableAllProjectMcpServers"] == true || listed.any(|entry| entry == name)
            })
    };
    // A file that a flag names needs no approval, whatever it is called.
    let is_in_flags = |file: &std::path::Path| {
        let given = flags.iter().filter(|flag| flag.name == "--mcp-config");
        let mut files = given.flat_map(|flag| &flag.values);
        files.any(|value| paths::launch_folder(binding).join(value) == file)
    };
    let mut servers = startup::readable_servers(binding);
    servers.retain(|name, (_, file)| {
        file.ends_with(".mcp.json")
            && !is_in_flags(file)
            && !is_decided(name)
            // The running agent has the server, so an approval is somewhere that we do not read.
            && server_log::connection(binding, name).is_none()
    });
    servers.into_keys().collect()
}
