//! Permission modes: which one an agent has, and which of two is the wider.

use std::path::{Path, PathBuf};

use super::flags::{self, Flag};
use super::transcript::{self, Line};
use super::{choices, registry};
use crate::agent::{Binding, Sighting, lines};

pub const MANUAL: &str = "manual";
const BYPASS: &str = "bypassPermissions";

const MODE_FLAG: &str = "--permission-mode";
/// Beats any `--permission-mode`.
const START_IN_BYPASS: &str = "--dangerously-skip-permissions";
const ALLOW_BYPASS: &str = "--allow-dangerously-skip-permissions";

/// Narrowest first. Each of the first two allows something that the other does not.
const WIDTHS: [&[&str]; 5] = [&["plan", "dontAsk"], &[MANUAL], &["acceptEdits"], &["auto"], &[BYPASS]];

/// The transcript has its own word for manual, and the flag takes that too.
fn as_flag(mode: &str) -> &str {
    if mode == "default" { MANUAL } else { mode }
}

/// Whether `new` may allow something that `old` did not. A mode that we do not know may.
pub fn is_wider(new: &str, old: &str) -> bool {
    let (new, old) = (as_flag(new), as_flag(old));
    let width = |mode: &str| WIDTHS.iter().position(|modes| modes.contains(&mode));
    new != old && width(new).zip(width(old)).is_none_or(|(new, old)| new >= old)
}

/// The mode of the last turn or exit. A Shift-Tab since has left no trace, so this is only ever shown.
pub fn last_recorded(transcript: &Path) -> Option<String> {
    choices::last_with(transcript, "\"permissionMode\"", |line| Some(as_flag(&line.permission_mode?).into()))
}

/// The transcript, if the last thing in it is a clean exit. The agent writes its costs only then.
pub fn closed_transcript(binding: &Binding) -> Option<PathBuf> {
    let transcript = transcript::find(binding)?;
    let last = lines::backward(&transcript, choices::TAIL, Line::parse)?;
    (last.kind == "cost-state").then_some(transcript)
}

/// The mode at a clean exit. The agent then writes a `permission-mode` record, unless the last such record
/// says the same. Prompts in between carry the modes of their own turns, which may be wider.
pub fn at_exit(closed_transcript: &Path) -> Option<String> {
    choices::last_with(closed_transcript, "\"permission-mode\"", |line| {
        Some(as_flag(&line.permission_mode.filter(|_| line.kind == "permission-mode")?).into())
    })
}

pub fn after_stop(binding: &Binding, sighting: &Sighting) -> String {
    let closed = closed_transcript(binding).filter(|_| registry::exited_cleanly(binding));
    choose(sighting, closed.as_deref().and_then(at_exit))
}

fn choose(sighting: &Sighting, at_exit: Option<String>) -> String {
    match (sighting.mode.clone(), at_exit) {
        // A Shift-Tab may have come between our last look and the stop.
        (Some(shown), Some(at_exit)) if sighting.current && is_wider(&at_exit, &shown) => shown,
        (_, Some(at_exit)) => at_exit,
        (Some(shown), None) if sighting.current || !is_wider(&shown, MANUAL) => shown,
        _ => MANUAL.into(),
    }
}

fn starting_mode(flags: &[Flag]) -> Option<&str> {
    if flags.iter().any(|flag| flag.name == START_IN_BYPASS) {
        return Some(BYPASS);
    }
    flags::value_of(flags, MODE_FLAG).map(|mode| as_flag(mode))
}

fn may_bypass(flags: &[Flag]) -> bool {
    starting_mode(flags) == Some(BYPASS) || flags.iter().any(|flag| flag.name == ALLOW_BYPASS)
}

pub fn set_mode(flags: &mut Vec<Flag>, mode: &str) {
    if starting_mode(flags) == Some(BYPASS) && mode != BYPASS {
        // The person left bypass mode. They can still go back to it, as they could before.
        flags.retain(|flag| flag.name != START_IN_BYPASS);
        flags::set(flags, ALLOW_BYPASS, None);
    }
    flags::set(flags, MODE_FLAG, Some(mode));
}

/// How an agent that runs with `actual` may do more than one with the `planned` arguments.
/// They differ where a wrapper has added or dropped some.
pub fn widened_by_flags(planned: &[String], actual: &[String]) -> Option<String> {
    let (planned, actual) = (flags::all(planned), flags::all(actual));
    let wanted = starting_mode(&planned)?;
    match starting_mode(&actual) {
        None => Some(format!("without the flag for its {wanted} mode")),
        Some(mode) if is_wider(mode, wanted) => Some(format!("in {mode} mode, not {wanted}")),
        Some(_) if may_bypass(&actual) && !may_bypass(&planned) => Some("able to bypass permissions".into()),
        Some(_) => {
            let has_lost = |flag: &&Flag| {
                flags::is_restriction(flag) && !actual.iter().any(|kept| kept.name == flag.name)
            };
            planned.iter().find(has_lost).map(|flag| format!("without its {}", flag.name))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn args(line: &str) -> Vec<String> {
        shlex::split(&format!("claude {line}")).unwrap()
    }

    fn in_mode(line: &str, mode: &str) -> String {
        let mut flags = flags::for_resume(&args(line)).unwrap();
        set_mode(&mut flags, mode);
        flags.into_iter().flat_map(Flag::words).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn leaving_bypass_mode_is_not_undone() {
        let narrowed = "--allow-dangerously-skip-permissions --permission-mode plan";
        assert_eq!(in_mode("--dangerously-skip-permissions", "plan"), narrowed);
        assert_eq!(in_mode("--permission-mode bypassPermissions", "plan"), narrowed);
        assert_eq!(in_mode(narrowed, "plan"), narrowed);
        assert_eq!(in_mode("--permission-mode=auto", "plan"), "--permission-mode plan");
    }

    #[test]
    fn only_the_same_mode_or_a_known_narrower_one_is_not_wider() {
        for (new, old, wider) in [
            ("default", MANUAL, false),
            (MANUAL, "auto", false),
            ("novel", "novel", false),
            (MANUAL, "plan", true),
            ("acceptEdits", MANUAL, true),
            ("dontAsk", "plan", true),
            ("plan", "dontAsk", true),
            ("novel", BYPASS, true),
        ] {
            assert_eq!(is_wider(new, old), wider, "{new} after {old}");
        }
    }

    #[test]
    fn in_doubt_the_narrower_mode_comes_back() {
        for (shown, current, at_exit, expected) in [
            (Some("auto"), true, None, "auto"),
            (Some(BYPASS), true, Some(MANUAL), MANUAL),
            (Some("plan"), true, Some("auto"), "plan"),
            (Some(MANUAL), false, Some("auto"), "auto"),
            (Some(BYPASS), false, None, MANUAL),
            (Some("plan"), false, None, "plan"),
            (None, false, None, MANUAL),
        ] {
            let sighting = Sighting { mode: shown.map(String::from), current };
            assert_eq!(
                choose(&sighting, at_exit.map(String::from)),
                expected,
                "{sighting:?}, then {at_exit:?}"
            );
        }
    }

    #[test]
    fn a_turn_in_a_wider_mode_is_not_the_mode_at_exit() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let records = [
            r#"{"type":"permission-mode","permissionMode":"default"}"#,
            r#"{"type":"user","permissionMode":"bypassPermissions","note":"permission-mode"}"#,
            r#"{"type":"cost-state"}"#,
        ];
        std::fs::write(file.path(), records.join("\n") + "\n").unwrap();
        assert_eq!(at_exit(file.path()).unwrap(), MANUAL);
    }

    #[test]
    fn what_a_wrapper_does_to_the_flags_is_seen() {
        let planned = "--disallowedTools Bash --permission-mode plan";
        for (actual, expected) in [
            (format!("--permission-mode auto --verbose {planned}"), None),
            (format!("{planned} --permission-mode=acceptEdits"), Some("in acceptEdits mode, not plan")),
            (format!("{START_IN_BYPASS} {planned}"), Some("in bypassPermissions mode, not plan")),
            (format!("{ALLOW_BYPASS} {planned}"), Some("able to bypass permissions")),
            ("--continue".into(), Some("without the flag for its plan mode")),
            ("--permission-mode plan".into(), Some("without its --disallowedTools")),
        ] {
            assert_eq!(widened_by_flags(&args(planned), &args(&actual)).as_deref(), expected, "{actual}");
        }
    }
}
