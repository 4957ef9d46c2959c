//! Our plugin's files, and the Claude Code commands that install and remove the plugin.
//!
//! The plugin has a marketplace of its own, because running agents load such a plugin at once.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use selfcycle_system::files;
use selfcycle_system::process::Environment;
use selfcycle_system::shell::shell_words;
use serde_json::{Value, json};

use super::{paths, startup};
use crate::exit_note::{self, EndedBy};
use crate::extension::{
    self, HOOK_COMMAND, OWNERSHIP_NOTICE, OwnFile, Package, find_program, message_script, script,
};

pub const ID: &str = "selfcycle@selfcycle";
const NAME: &str = "selfcycle";
const FOLDER: &str = "selfcycle";
const STOP: &str = "plugin/hooks/stop.sh";
/// The hook gives up by itself after 3 s.
const HOOK_TIMEOUT_SECS: u32 = 10;

macro_rules! texts {
    ($folder:literal: $($name:literal),+) => {
        [$(($name, include_str!(concat!("../../", $folder, "/", $name, ".md")))),+]
    };
}

const SKILLS: [(&str, &str); 6] = texts!(
    "texts/skills": "self-refresh", "self-compact", "self-handoff", "self-message", "pause-and-resume", "other-agents"
);
/// Null if the file is missing or broken.
pub fn settings(file: &Path) -> Value {
    startup::json(file)
        .map(Arc::unwrap_or_clone)
        .unwrap_or_default()
}

pub fn has_hook(home: &Path) -> bool {
    home.join(FOLDER).join(STOP).exists()
}

pub fn package(env: &Environment, program: &Path, log: &Path) -> Option<Package> {
    let home = paths::home(env)?;
    let folder = home.join(FOLDER);
    // The settings say what the user wants, and may have come from another machine. The other two
    // files say what this machine has.
    let files = [
        "settings.json",
        "plugins/known_marketplaces.json",
        "plugins/installed_plugins.json",
    ]
    .map(|file| home.join(file));
    let unreadable = files.iter().find_map(|file| startup::json(file).err());
    let [settings, marketplaces, plugins] = files.map(|file| settings(&file));
    let wanted_market = &settings["extraKnownMarketplaces"][NAME];
    let enabled = &settings["enabledPlugins"][ID];
    let is_ours = |market: &Value| market["source"]["path"].as_str() == folder.to_str();
    let is_known = is_ours(wanted_market) && is_ours(&marketplaces[NAME]);
    let is_installed = is_known && *enabled == true && !plugins["plugins"][ID].is_null();

    let mut install = Vec::new();
    let mut update = Vec::new();
    let mut remove = Vec::new();
    if !is_known {
        install.push(plugin_command(&[
            "marketplace",
            "add",
            &folder.to_string_lossy(),
        ]));
    }
    if is_installed {
        // Older versions run a copy of the plugin, and renew the copy when its version changes.
        update.push(plugin_command(&["update", ID]));
    } else {
        install.push(plugin_command(&["install", ID]));
    }
    let traces = [
        wanted_market,
        enabled,
        &marketplaces[NAME],
        &plugins["plugins"][ID],
    ];
    if traces.iter().any(|trace| !trace.is_null()) {
        remove.push(plugin_command(&["uninstall", ID]));
        remove.push(plugin_command(&["marketplace", "remove", NAME]));
    }
    Some(Package {
        program: super::PROGRAM_NAME,
        files: contents(program, log)
            .into_iter()
            .map(|file| OwnFile {
                path: folder.join(file.path),
                ..file
            })
            .collect(),
        scripts_folder: Some(home.join("skills/self-cycle")),
        install,
        update,
        remove,
        folder_in_use: Some(folder.join("plugin")),
        advice: "Running agents get the skills and the hook within seconds, or at their next refresh if \
                 they are older than 2.1.358.",
        home,
        unreadable,
    })
}

fn plugin_command(words: &[&str]) -> Vec<String> {
    ["plugin"]
        .iter()
        .chain(words)
        .map(|word| word.to_string())
        .collect()
}

fn contents(program: &Path, log: &Path) -> Vec<OwnFile> {
    let file = |path: &str, text: String| OwnFile {
        path: PathBuf::from(path),
        text,
    };
    let pretty = |value: Value| format!("{value:#}\n");
    let quoted = shell_words([program.to_string_lossy()]);
    let log = shell_words([log.to_string_lossy()]);
    let stop = format!(
        "{}\n{}\n\"$s\" {} || echo \"ERROR the Stop hook could not run $s; run selfcycle setup again\" >>{log}\nexit 0",
        extension::exit_unless_messages_wait(),
        find_program(program),
        HOOK_COMMAND
    );
    // The model sees this command with every message, so keep the command short. Sourcing the
    // script saves a process.
    let command = r#"command . "${CLAUDE_PLUGIN_ROOT}/hooks/stop.sh" || true"#;
    let hook = json!({ "type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECS });
    // The agent's own files do not say whether a person or a signal ended it.
    let note_exit = |reason: &str, ended_by: EndedBy| {
        let folder = selfcycle_system::paths::shared_folder(Path::new("$HOME"), exit_note::FOLDER);
        let command = format!(
            r#"d="{}"; {{ [ -d "$d" ] || (umask 077; mkdir -p "$d"); echo {ended_by} >"$d/$CLAUDE_PID"; }} 2>/dev/null; true"#,
            folder.display()
        );
        json!({ "matcher": reason, "hooks": [{ "type": "command", "command": command }] })
    };
    let hooks = json!({
        "Stop": [{ "hooks": [hook] }],
        "SessionEnd": [
            note_exit("prompt_input_exit", EndedBy::Person),
            note_exit("other", EndedBy::Signal),
            { "matcher": "clear|resume", "hooks": [hook] },
        ],
    });
    let mut files = vec![
        file(
            "plugin/hooks/hooks.json",
            pretty(json!({ "description": OWNERSHIP_NOTICE, "hooks": hooks })),
        ),
        file(STOP, script(&stop)),
        file(
            "plugin/bin/selfcycle",
            script(&format!("exec {quoted} \"$@\"")),
        ),
        file(
            "plugin/skills/self-message/scripts/self-message.sh",
            message_script(program),
        ),
    ];
    for (name, skill) in SKILLS {
        files.push(file(
            &format!("plugin/skills/{name}/SKILL.md"),
            extension::skill(skill),
        ));
    }
    let version = extension::version_of(&files);
    let description = format!("Refresh, compact, message and pause yourself. {OWNERSHIP_NOTICE}");
    let owner = json!({ "name": "Selfcycle" });
    let manifest =
        json!({ "name": NAME, "version": version, "description": description, "author": owner });
    let market = json!({
        "name": NAME,
        "description": OWNERSHIP_NOTICE,
        "owner": owner,
        "plugins": [{ "name": NAME, "source": "./plugin" }],
    });
    files.push(file("plugin/.claude-plugin/plugin.json", pretty(manifest)));
    files.push(file(".claude-plugin/marketplace.json", pretty(market)));
    files
}

/// Removes the two empty tables that Claude Code leaves in the settings after uninstalling our
/// plugin.
pub fn tidy(env: &Environment) -> std::io::Result<()> {
    let file = paths::home(env).unwrap_or_default().join("settings.json");
    let written = std::fs::read_to_string(&file)?;
    // Claude Code has just written the file, so the layout is known.
    let tidied =
        ["enabledPlugins", "extraKnownMarketplaces"]
            .iter()
            .fold(written.clone(), |text, key| {
                let line = format!("\n  \"{key}\": {{}}");
                text.replacen(&format!("{line},"), "", 1)
                    .replacen(&format!(",{line}"), "", 1)
                    .replacen(&line, "", 1)
            });
    let should_write = tidied != written && serde_json::from_str::<Value>(&tidied).is_ok();
    if should_write {
        files::replace(&file, tidied.as_bytes(), None)
    } else {
        Ok(())
    }
}
