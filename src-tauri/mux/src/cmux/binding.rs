//! The resume binding that cmux tracks for a surface.

use std::path::{Path, PathBuf};

use selfcycle_system::process::Environment;
use serde::Deserialize;
use serde_json::Value;

use crate::address::MuxKind;
use crate::listing::ResumeBinding;

/// The source of a binding that an agent's own hook wrote. Any client of the socket can set other
/// sources.
const FROM_HOOK: &str = "agent-hook";

#[derive(Deserialize)]
struct Binding {
    kind: Option<String>,
    command: Option<String>,
    cwd: Option<PathBuf>,
    checkpoint_id: Option<String>,
    source: Option<String>,
    environment: Option<Environment>,
    execution_location: Option<String>,
    launch_command: Option<LaunchCommand>,
}

#[derive(Default, Deserialize)]
struct LaunchCommand {
    launcher: Option<String>,
    /// A sandbox or an account router that the agent ran under, and would come back without.
    external_launcher: Option<Value>,
    arguments: Option<Vec<String>>,
    working_directory: Option<PathBuf>,
    environment: Option<Environment>,
}

/// Reads the `resume_binding` field of a reply, or of a row of `surface.list`.
pub fn of(holder: &Value) -> Option<ResumeBinding> {
    let binding = Binding::deserialize(&holder["resume_binding"]).ok()?;
    let kind = binding.kind.unwrap_or_default();
    let launch = binding.launch_command.unwrap_or_default();
    let command = binding.command.unwrap_or_default();
    let has_other_launcher = launch.launcher.is_some_and(|launcher| launcher != kind)
        || launch.external_launcher.is_some();
    let arguments = launch.arguments.unwrap_or_default();
    let (mut env, args) = if has_other_launcher {
        (Environment::new(), Vec::new())
    } else if arguments.is_empty() {
        invocation_in(&command, &kind).unwrap_or_default()
    } else {
        (launch.environment.unwrap_or_default(), arguments)
    };
    env.extend(binding.environment.unwrap_or_default());
    Some(ResumeBinding {
        mux: MuxKind::Cmux,
        session_id: binding.checkpoint_id,
        // `cwd` follows the agent's `cd`, but the conversation is filed under the starting folder.
        cwd: launch.working_directory.or(binding.cwd),
        trusted: binding.source.as_deref() == Some(FROM_HOOK),
        source: binding.source,
        remote: binding
            .execution_location
            .is_some_and(|location| location != "local"),
        kind,
        command,
        args,
        env,
    })
}

/// The variables and arguments with which a shell command starts `program`. We never run the
/// command itself, so its other steps are skipped.
fn invocation_in(command: &str, program: &str) -> Option<(Environment, Vec<String>)> {
    let words = shlex::split(command)?;
    let last_step = words.rsplit(|word| word == "&&").next()?;
    let start = last_step
        .iter()
        .position(|word| word != "env" && !is_assignment(word))?;
    let assigned = last_step[..start]
        .iter()
        .filter_map(|word| word.split_once('='));
    let mut env: Environment = assigned
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    let args = match &last_step[start..] {
        [shell, flag, script] if shell == "/bin/sh" && flag == "-c" => {
            let (inner, args) = invocation_in(script, program)?;
            env.extend(inner);
            args
        }
        [first, rest @ ..] if first.contains("_WRAPPER_SHIM") => {
            [&[program.to_owned()], rest].concat()
        }
        args if Path::new(&args[0]).ends_with(program) => args.to_vec(),
        _ => return None,
    };
    Some((env, args))
}

fn is_assignment(word: &str) -> bool {
    let is_name = |name: &str| {
        name.chars()
            .all(|character| character.is_ascii_alphanumeric() || character == '_')
    };
    word.split_once('=').is_some_and(|(name, _)| is_name(name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tracked(binding: Value) -> ResumeBinding {
        of(&json!({ "resume_binding": binding })).unwrap()
    }

    #[test]
    fn every_form_of_the_command_gives_its_arguments() {
        let shim = r#""$([ -x "${CMUX_CLAUDE_WRAPPER_SHIM:-}" ] && printf '%s' "$CMUX_CLAUDE_WRAPPER_SHIM" || printf claude)""#;
        let script = format!("'env' 'A=b c' {shim} '--resume' 'id' '--name' 'x && y'");
        let newest = format!(
            "cd -- '/p' 2>/dev/null || [ ! -d '/p' ] && /bin/sh -c {}",
            shlex::try_quote(&script).unwrap()
        );
        for (command, args, variables) in [
            (
                &*newest,
                &["claude", "--resume", "id", "--name", "x && y"][..],
                1,
            ),
            (
                "{ cd -- '/p' 2>/dev/null || [ ! -d '/p' ]; } && 'claude' '--resume' 'id'",
                &["claude", "--resume", "id"],
                0,
            ),
            (
                "cd '/p' && A=b '/abs/claude' '--resume' 'id'",
                &["/abs/claude", "--resume", "id"],
                1,
            ),
            ("cd /p && make deploy", &[], 0),
            ("claude 'unclosed", &[], 0),
            ("", &[], 0),
        ] {
            let binding = tracked(json!({ "kind": "claude", "command": command }));
            assert_eq!(binding.args, args, "{command}");
            assert_eq!(binding.env.len(), variables, "{command}");
        }
    }

    #[test]
    fn structured_fields_win_over_the_command() {
        let binding = tracked(json!({
            "kind": "claude", "command": "claude --ide", "cwd": "/moved", "source": "agent-hook", "new_field": 1,
            "launch_command": { "launcher": "claude", "arguments": ["/bin/claude", "--verbose"], "working_directory": "/began" },
        }));
        assert_eq!(binding.args, ["/bin/claude", "--verbose"]);
        assert_eq!(
            (binding.cwd, binding.trusted),
            (Some("/began".into()), true)
        );
        assert!(of(&json!({ "resume_binding": null })).is_none());
    }

    #[test]
    fn an_agent_that_ran_under_another_launcher_is_not_a_plain_start() {
        for field in ["launcher", "external_launcher"] {
            let launch = json!({ field: "sandbox", "arguments": ["claude"] });
            assert!(
                tracked(json!({ "kind": "claude", "command": "claude", "launch_command": launch }))
                    .args
                    .is_empty()
            );
        }
    }
}
