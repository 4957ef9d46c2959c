//! cmux's wrapper around Claude Code, which adds cmux's hooks and records a resume binding.

use std::path::Path;

use selfcycle_system::process::{Environment, Invocation};

use super::PROGRAM_NAME;
use super::flags::{self, Flag};
use super::shim_settings::{self, Origin};
use crate::binding::{Binding, Launch};
use crate::cmux_wrapper;
use crate::words::listed;

pub const CUSTOM_PROGRAM: &str = "CMUX_CUSTOM_CLAUDE_PATH";
const KEEP_AUTH: &str = "CMUX_PRESERVE_CLAUDE_AUTH_SELECTION_ENV";

/// What the wrapper sets for one start.
const MARKERS: [&str; 5] = [
    "CMUX_AGENT_LAUNCH_",
    "CMUX_CLAUDE_PID",
    "CMUX_CLAUDE_HOOK_CMUX_BIN",
    "CMUX_CLAUDE_HOOK_SPOOL_DIR",
    "CMUX_ORIGINAL_NODE_OPTIONS",
];

/// Whether the wrapper chose this process's program. The pid must match, because an agent's
/// children inherit the wrapper's variables.
pub fn chose_program(binding: &Binding) -> bool {
    binding
        .process
        .is_some_and(|process| binding.env.get("CMUX_CLAUDE_PID") == Some(&process.pid.to_string()))
}

/// Whether the process only passes the agent's events to cmux, as `cmux hooks claude spool-forwarder`
/// does. The wrapper starts another for the next agent.
pub fn is_hook_forwarder(process: &Invocation) -> bool {
    process.args.windows(3).any(|words| {
        Path::new(&words[0]).ends_with("cmux") && words[1] == "hooks" && words[2] == PROGRAM_NAME
    })
}

/// Takes out the flags that the wrapper added. Keeps the person's own `--settings`, which the
/// wrapper merged into the wrapper's settings.
pub fn restore_flags(flags: &mut Vec<Flag>, env: &Environment) -> Result<(), String> {
    let Some(words) = cmux_wrapper::given_args(env) else {
        return Ok(());
    };
    let given = flags::all(&words);
    // The live flags are the base, because the agent drops some itself, such as a declined folder.
    let injected = |flag: &mut Flag| {
        listed("--settings --mcp-config", &flag.name)
            && flag.values.iter().any(|value| value.contains("cmux"))
            && !given.contains(flag)
    };
    let removed: Vec<_> = flags.extract_if(.., injected).collect();
    let merged = |flag: &Flag| {
        removed.iter().any(|injected| injected.name == flag.name) && !flags.contains(flag)
    };
    let restored: Vec<_> = given.iter().filter(|flag| merged(flag)).cloned().collect();
    flags.extend(restored);
    if flags.iter().any(|flag| flag.name == "--settings") {
        return Ok(());
    }
    // Later wrappers record their arguments without `--settings`, so the merged settings are the
    // only copy. A wrapper that is given merged settings takes its old hooks out and merges again.
    for flag in removed.into_iter().filter(|flag| flag.name == "--settings") {
        let origin = shim_settings::find_and_note_origin(&flag.values.concat(), env)?;
        if origin == Origin::MayIncludePersons {
            flags.push(flag);
        }
    }
    Ok(())
}

/// Undoes the wrapper's changes to the environment. The wrapper's `NODE_OPTIONS` names a temporary
/// file, which macOS removes after some days.
pub fn restore_env(env: &mut Environment) {
    match env
        .get("CMUX_ORIGINAL_NODE_OPTIONS_PRESENT")
        .map(String::as_str)
    {
        Some("1") => {
            let original = env
                .get("CMUX_ORIGINAL_NODE_OPTIONS")
                .cloned()
                .unwrap_or_default();
            env.insert("NODE_OPTIONS".into(), original);
        }
        Some(_) => {
            env.remove("NODE_OPTIONS");
        }
        None => {}
    }
    env.retain(|name, _| !MARKERS.iter().any(|marker| name.starts_with(marker)));
}

/// Makes the wrapper start the program, if the launch is in cmux.
pub fn route(launch: &mut Launch, binding: &Binding) {
    // A tmux server hands on the variables of whichever surface started it.
    if launch.env.contains_key("TMUX") && !chose_program(binding) {
        return;
    }
    if !cmux_wrapper::route(launch, PROGRAM_NAME) {
        return;
    }
    // The wrapper clears these variables as leftovers, but the agent must keep the variables that
    // it had.
    let picks_account =
        |name: &String| name.starts_with("ANTHROPIC_") || name.starts_with("CLAUDE_CODE_USE_");
    if !binding.borrowed_env && launch.env.keys().any(picks_account) {
        launch.env.insert(KEEP_AUTH.into(), "1".into());
        launch.env.remove(&format!("{KEEP_AUTH}_KEYS"));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    fn restored(given: &str, live: &str) -> Result<String, String> {
        let folder = tempfile::tempdir().unwrap();
        let hook = |command: &str| json!({ "Stop": [{ "hooks": [{ "command": command }] }] });
        let cmux_hook = hook("${CMUX_CLAUDE_HOOK_CMUX_BIN:-cmux} hooks claude stop");
        for (name, settings) in [
            (
                "cmux-own",
                json!({ "hooks": cmux_hook, "__cmux": { "managed": "claude-hooks" } }),
            ),
            (
                "cmux-merged",
                json!({ "hooks": cmux_hook, "__cmux": { "hookFingerprints": [] } }),
            ),
            (
                "cmux-denying",
                json!({ "hooks": cmux_hook, "permissions": { "deny": ["Bash"] } }),
            ),
            ("cmux-hooked", json!({ "hooks": hook("./audit.sh") })),
        ] {
            std::fs::write(folder.path().join(name), settings.to_string()).unwrap();
        }
        let args = |line: &str| shlex::split(&format!("claude {line}")).unwrap();
        let env = Environment::from([
            (
                crate::cmux_wrapper::GIVEN_ARGS.into(),
                BASE64_STANDARD.encode(args(given).join("\0") + "\0"),
            ),
            ("PWD".into(), folder.path().display().to_string()),
        ]);
        let mut flags = flags::for_resume(&args(live)).unwrap();
        restore_flags(&mut flags, &env)?;
        Ok(flags
            .into_iter()
            .flat_map(Flag::words)
            .collect::<Vec<_>>()
            .join(" "))
    }

    #[test]
    fn only_what_the_wrapper_added_is_taken_out() {
        for (given, live, expected) in [
            ("--ide", "--session-id x --settings cmux-own --ide", "--ide"),
            (
                "--settings mine.json",
                r#"--settings '{"hooks":"cmux hooks"}'"#,
                "--settings mine.json",
            ),
            (
                "--settings ~/cmux.json",
                "--settings /t/cmux-s --settings ~/cmux.json",
                "--settings ~/cmux.json",
            ),
            (
                "--mcp-config a",
                r#"--mcp-config='{"cmux":1}' --mcp-config a"#,
                "--mcp-config a",
            ),
            ("--add-dir declined", "--settings cmux-own", ""),
            (
                "--settings parent.json",
                "--settings own.json",
                "--settings own.json",
            ),
        ] {
            assert_eq!(restored(given, live).unwrap(), expected, "{live}");
        }
    }

    #[test]
    fn settings_that_may_have_the_persons_own_in_them_are_kept_or_refused() {
        for file in ["cmux-merged", "cmux-denying", "cmux-hooked"] {
            let flag = format!("--settings {file}");
            assert_eq!(restored("", &flag).unwrap(), flag);
        }
        assert!(
            restored("", "--settings cmux-gone")
                .unwrap_err()
                .contains("cmux-gone cannot be read")
        );
    }
}
