//! Our plugin's files, and the Codex commands that install and remove the plugin.
//!
//! Codex's sandbox keeps a command from the multiplexer and from our state folder. An MCP server runs
//! outside that sandbox, so the plugin gives the agent its own cycles as tools.

use std::io;
use std::path::Path;

use selfcycle_system::files;
use selfcycle_system::process::Environment;
use selfcycle_system::shell::shell_words;
use serde_json::{Value, json};
use toml_edit::TomlError;

use super::{PROGRAM_NAME, config, paths, title_setting};
use crate::extension::{self, HOOK_COMMAND, OWNERSHIP_NOTICE, OwnFile, Package, TOOLS_COMMAND};

pub const ID: &str = "selfcycle@selfcycle";
const NAME: &str = "selfcycle";
/// The hook gives up by itself after 3 s.
const HOOK_TIMEOUT_SECS: u32 = 10;

const SKILLS: [(&str, &str); 3] = [
    (
        "self-cycle",
        include_str!("../../texts/codex/self-cycle.md"),
    ),
    (
        "pause-and-resume",
        include_str!("../../texts/skills/pause-and-resume.md"),
    ),
    (
        "other-agents",
        include_str!("../../texts/skills/other-agents.md"),
    ),
];

pub fn package(env: &Environment, program: &Path, log: &Path) -> Option<Package> {
    let home = paths::home(env)?;
    let folder = home.join(NAME);
    let read = config::read(&home.join("config.toml"));
    let settings = read.clone().unwrap_or_default();
    let (marketplace, plugin) = (&settings["marketplaces"][NAME], &settings["plugins"][ID]);
    let is_known = marketplace["source"]
        .as_str()
        .is_some_and(|source| Path::new(source).canonicalize().ok() == folder.canonicalize().ok());
    let has_copy = config::plugin_folder(env, ID).is_some_and(|copies| copies.exists());

    let command = |words: &[&str]| {
        Vec::from_iter(["plugin"].iter().chain(words).map(|word| word.to_string()))
    };
    let (mut install, mut update, mut remove) = (Vec::new(), Vec::new(), Vec::new());
    if !is_known {
        install.push(command(&["marketplace", "add", &folder.to_string_lossy()]));
    }
    // Codex runs a copy of the plugin.
    let is_installed = is_known && has_copy && plugin["enabled"] == true;
    if is_installed {
        &mut update
    } else {
        &mut install
    }
    .push(command(&["add", ID]));
    if !marketplace.is_null() || !plugin.is_null() {
        remove = vec![
            command(&["remove", ID]),
            command(&["marketplace", "remove", NAME]),
        ];
    }
    Some(Package {
        program: PROGRAM_NAME,
        files: contents(&folder, program, log),
        scripts_folder: None,
        install,
        update,
        remove,
        folder_in_use: None,
        unreadable: read.err(),
        home,
        advice: "Codex gets its tools at its next refresh, and asks you once whether to trust the hook. \
                 /hooks lets you answer that now.",
    })
}

fn contents(folder: &Path, program: &Path, log: &Path) -> Vec<OwnFile> {
    let file = |path: &str, text: String| OwnFile {
        path: folder.join(path),
        text,
    };
    let pretty = |value: Value| format!("{value:#}\n");
    // These run outside the sandbox, and the agent may be able to write a folder on PATH.
    let program = shell_words([program.to_string_lossy()]);
    let find_program = format!("s={program}\n[ -x \"$s\" ] || s=selfcycle");
    let log = shell_words([log.to_string_lossy()]);
    let stop = format!(
        "{}\n{find_program}\n\"$s\" {HOOK_COMMAND} codex || echo \"ERROR the Stop hook could not run $s; run selfcycle setup again\" >>{log}",
        extension::exit_unless_messages_wait()
    );
    let hook = json!({ "type": "command", "command": stop, "timeout": HOOK_TIMEOUT_SECS });
    let server = json!({ "command": "/bin/sh", "args": ["-c", format!("{find_program}\nexec \"$s\" {TOOLS_COMMAND}")] });
    let mut files = vec![
        file(
            "plugin/hooks/hooks.json",
            pretty(
                json!({ "description": OWNERSHIP_NOTICE, "hooks": { "Stop": [{ "hooks": [hook] }] } }),
            ),
        ),
        file(
            "plugin/.mcp.json",
            pretty(json!({ "description": OWNERSHIP_NOTICE, "mcpServers": { NAME: server } })),
        ),
    ];
    for (name, skill) in SKILLS {
        files.push(file(
            &format!("plugin/skills/{name}/SKILL.md"),
            // The sandbox keeps that command from us.
            extension::skill(&skill.replace(
                "`selfcycle checkpoints` prints",
                "the tool `checkpoints` prints",
            )),
        ));
    }
    let description =
        format!("Refresh, compact, hand off and message yourself. {OWNERSHIP_NOTICE}");
    let manifest = json!({ "name": NAME, "version": extension::version_of(&files), "description": description });
    let listed = json!({ "name": NAME, "source": { "source": "local", "path": "./plugin" } });
    let marketplace = json!({ "name": NAME, "description": OWNERSHIP_NOTICE, "plugins": [listed] });
    files.push(file("plugin/.codex-plugin/plugin.json", pretty(manifest)));
    files.push(file(
        ".agents/plugins/marketplace.json",
        pretty(marketplace),
    ));
    files
}

pub fn add_title(env: &Environment) -> io::Result<Option<String>> {
    edit_config(
        env,
        title_setting::add,
        "added the thread's id to Codex's title, in",
    )
}

pub fn remove_title(env: &Environment) -> io::Result<Option<String>> {
    edit_config(
        env,
        title_setting::remove,
        "took the thread's id out of Codex's title, in",
    )
}

/// Returns the change in words, if there was one to make.
fn edit_config(
    env: &Environment,
    edit: fn(&str) -> Result<String, TomlError>,
    change: &str,
) -> io::Result<Option<String>> {
    let file = paths::home(env).unwrap_or_default().join("config.toml");
    if !file.exists() {
        return Ok(None);
    }
    let config = std::fs::read_to_string(&file)?;
    let edited = edit(&config).map_err(|error| io::Error::other(error.message().to_owned()))?;
    if edited == config {
        return Ok(None);
    }
    files::replace(&file, edited.as_bytes(), None)?;
    Ok(Some(format!("{change} {}", file.display())))
}
