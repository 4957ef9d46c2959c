//! Permission modes: which mode an agent has, and which of two modes is the wider.

use std::path::{Path, PathBuf};

use super::flags::{self, Flag};
use super::transcript::{self, Line};
use super::{choices, status_file};
use crate::binding::Binding;
use crate::lines;
use crate::reading::SeenPermissionMode;
use crate::words::listed;

pub const MANUAL: &str = "manual";
const BYPASS: &str = "bypassPermissions";

const MODE_FLAG: &str = "--permission-mode";
/// Beats any `--permission-mode`.
const START_IN_BYPASS: &str = "--dangerously-skip-permissions";
const ALLOW_BYPASS: &str = "--allow-dangerously-skip-permissions";

/// The modes, narrowest first. `plan` and `dontAsk` each allow something that the other does not.
const WIDTHS: [&[&str]; 5] = [
    &["plan", "dontAsk"],
    &[MANUAL],
    &["acceptEdits"],
    &["auto"],
    &[BYPASS],
];

/// The mode as we pass it to the flag. The transcript says `default` for manual, and the flag
/// accepts both words.
fn as_flag(mode: &str) -> &str {
    if mode == "default" { MANUAL } else { mode }
}

/// Whether `new` may allow something that `old` did not. An unknown mode counts as wider.
pub fn is_wider(new: &str, old: &str) -> bool {
    let new = as_flag(new);
    let old = as_flag(old);
    let width = |mode: &str| WIDTHS.iter().position(|modes| modes.contains(&mode));
    new != old
        && width(new)
            .zip(width(old))
            .is_none_or(|(new, old)| new >= old)
}

/// The mode of the last turn or exit. A later Shift-Tab leaves no record, so never start an agent
/// in this mode unchecked.
pub fn last_recorded(transcript: &Path) -> Option<String> {
    choices::last_with(transcript, "\"permissionMode\"", |line| {
        Some(as_flag(&line.permission_mode?).into())
    })
}

/// The transcript, if its last record is of a clean exit. The agent writes its costs only then.
pub fn closed_transcript(binding: &Binding) -> Option<PathBuf> {
    let transcript = transcript::find(binding)?;
    let last = lines::backward(&transcript, choices::TAIL, Line::parse)?;
    (last.kind == "cost-state").then_some(transcript)
}

/// The mode at a clean exit. The agent then writes a `permission-mode` record, unless the last such
/// record says the same. Prompts in between carry the modes of their own turns, which may be wider.
pub fn at_exit(closed_transcript: &Path) -> Option<String> {
    choices::last_with(closed_transcript, "\"permission-mode\"", |line| {
        if line.kind != "permission-mode" {
            return None;
        }
        Some(as_flag(&line.permission_mode?).into())
    })
}

pub fn after_stop(binding: &Binding, seen_permission_mode: &SeenPermissionMode) -> String {
    let mode_at_exit = match closed_transcript(binding) {
        Some(transcript) if status_file::exited_cleanly(binding) => at_exit(&transcript),
        _ => None,
    };
    let known = choose(seen_permission_mode, mode_at_exit);
    known.unwrap_or_else(|| in_doubt(binding, seen_permission_mode.mode.clone()))
}

fn choose(seen_permission_mode: &SeenPermissionMode, at_exit: Option<String>) -> Option<String> {
    let shown = if seen_permission_mode.current {
        seen_permission_mode.mode.clone()
    } else {
        None
    };
    match (shown, at_exit) {
        // A Shift-Tab may have come between our last look and the stop.
        (Some(shown), Some(at_exit)) if is_wider(&at_exit, &shown) => Some(shown),
        (shown, at_exit) => at_exit.or(shown),
    }
}

/// Manual, unless the last mode that we know of is narrower.
pub fn in_doubt(binding: &Binding, last_shown: Option<String>) -> String {
    let flags = flags::all(&binding.args);
    let last_known = last_shown
        .or_else(|| last_recorded(&transcript::find(binding)?))
        .or_else(|| starting_mode(&flags).map(String::from));
    // Where bypass is allowed, we cannot be sure that plan mode asks before it runs a command.
    let may_be_wider =
        |mode: &str| is_wider(mode, MANUAL) || (mode == "plan" && may_bypass(&flags));
    last_known
        .filter(|mode| !may_be_wider(mode))
        .unwrap_or(MANUAL.into())
}

pub fn starting_mode(flags: &[Flag]) -> Option<&str> {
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
        // The person left bypass mode. Keep bypass mode available, as in the old process.
        flags.retain(|flag| flag.name != START_IN_BYPASS);
        flags::set(flags, ALLOW_BYPASS, None);
    }
    flags::set(flags, MODE_FLAG, Some(mode));
}

/// A launch always names its mode, since a resume would otherwise take up the last recorded mode.
pub fn after_dropping(flags: &mut Vec<Flag>, dropped: &str) {
    let has_left_bypass = dropped == START_IN_BYPASS && starting_mode(flags) == Some(BYPASS);
    if has_left_bypass || (dropped == MODE_FLAG && starting_mode(flags).is_none()) {
        flags::set(flags, MODE_FLAG, Some(MANUAL));
    }
}

/// How the `actual` arguments allow more than the `planned` arguments. The two differ if a wrapper
/// has added or dropped flags.
pub fn widened_by_flags(planned: &[String], actual: &[String]) -> Option<String> {
    let planned = flags::all(planned);
    let actual = flags::all(actual);
    let wanted = starting_mode(&planned)?;
    match starting_mode(&actual) {
        None => Some(format!("without the flag for its {wanted} mode")),
        Some(mode) if is_wider(mode, wanted) => Some(format!("in {mode} mode, not {wanted}")),
        Some(_) if may_bypass(&actual) && !may_bypass(&planned) => {
            Some("able to bypass permissions".into())
        }
        Some(_) => lost_restriction(&planned, &actual).or_else(|| new_grant(&planned, &actual)),
    }
}

fn values_of<'a>(flags: &'a [Flag], names: &str) -> Vec<&'a String> {
    flags
        .iter()
        .filter(|flag| listed(names, &flag.name))
        .flat_map(|flag| &flag.values)
        .collect()
}

fn lost_restriction(planned: &[Flag], actual: &[Flag]) -> Option<String> {
    const DENIALS: &str = "--disallowed-tools --disallowedTools";
    let is_lost = |flag: &&Flag| {
        let is_kept = |value: &String| values_of(actual, DENIALS).contains(&value);
        !actual.iter().any(|kept| kept.name == flag.name)
            || (listed(DENIALS, &flag.name) && !flag.values.iter().all(is_kept))
    };
    let lost = planned
        .iter()
        .filter(|flag| flags::is_restriction(flag))
        .find(is_lost)?;
    Some(format!("without its {}", lost.name))
}

fn new_grant(planned: &[Flag], actual: &[Flag]) -> Option<String> {
    let is_new = |names: &&str| {
        let had = values_of(planned, names);
        // With no `--tools` an agent has every tool, so adding the flag can only take tools away.
        let had_all = *names == "--tools" && had.is_empty();
        !had_all
            && values_of(actual, names)
                .iter()
                .any(|value| !had.contains(value))
    };
    let names = ["--allowedTools --allowed-tools", "--add-dir", "--tools"]
        .into_iter()
        .find(is_new)?;
    Some(format!("with more {}", names.split(' ').next()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::AgentKind;

    fn args(line: &str) -> Vec<String> {
        shlex::split(&format!("claude {line}")).unwrap()
    }

    fn in_mode(line: &str, mode: &str) -> String {
        let mut flags = flags::for_resume(&args(line)).unwrap();
        set_mode(&mut flags, mode);
        flags
            .into_iter()
            .flat_map(Flag::words)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn leaving_bypass_mode_is_not_undone() {
        let narrowed = "--allow-dangerously-skip-permissions --permission-mode plan";
        assert_eq!(in_mode("--dangerously-skip-permissions", "plan"), narrowed);
        assert_eq!(
            in_mode("--permission-mode bypassPermissions", "plan"),
            narrowed
        );
        assert_eq!(in_mode(narrowed, "plan"), narrowed);
        assert_eq!(
            in_mode("--permission-mode=auto", "plan"),
            "--permission-mode plan"
        );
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
    fn of_the_screen_and_the_exit_the_narrower_counts() {
        for (shown, current, at_exit, expected) in [
            (Some("auto"), true, None, Some("auto")),
            (Some(BYPASS), true, Some(MANUAL), Some(MANUAL)),
            (Some("plan"), true, Some("auto"), Some("plan")),
            (Some(MANUAL), false, Some("auto"), Some("auto")),
            (Some(BYPASS), false, None, None),
        ] {
            let seen_permission_mode = SeenPermissionMode {
                mode: shown.map(String::from),
                current,
            };
            assert_eq!(
                choose(&seen_permission_mode, at_exit.map(String::from)).as_deref(),
                expected,
                "{seen_permission_mode:?}, {at_exit:?}"
            );
        }
    }

    #[test]
    fn in_doubt_nothing_wider_than_manual_comes_back() {
        for (line, last_shown, expected) in [
            ("", None, MANUAL),
            (START_IN_BYPASS, Some(BYPASS), MANUAL),
            ("--permission-mode dontAsk", None, "dontAsk"),
            ("--permission-mode auto", Some("plan"), "plan"),
            ("--permission-mode plan", Some("auto"), MANUAL),
            (ALLOW_BYPASS, Some("plan"), MANUAL),
        ] {
            let binding = Binding {
                args: args(line),
                ..Binding::new(AgentKind::Claude, "s".into(), "/".into())
            };
            assert_eq!(
                in_doubt(&binding, last_shown.map(String::from)),
                expected,
                "{line}, {last_shown:?}"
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
            (
                format!("{planned} --permission-mode=acceptEdits"),
                Some("in acceptEdits mode, not plan"),
            ),
            (
                format!("{START_IN_BYPASS} {planned}"),
                Some("in bypassPermissions mode, not plan"),
            ),
            (
                format!("{ALLOW_BYPASS} {planned}"),
                Some("able to bypass permissions"),
            ),
            (format!("{planned} --tools Read"), None),
            (
                format!("{planned} --allowed-tools Bash"),
                Some("with more --allowedTools"),
            ),
            (
                format!("{planned} --add-dir /"),
                Some("with more --add-dir"),
            ),
            (
                "--disallowedTools Edit --permission-mode plan".into(),
                Some("without its --disallowedTools"),
            ),
            (
                "--continue".into(),
                Some("without the flag for its plan mode"),
            ),
            (
                "--permission-mode plan".into(),
                Some("without its --disallowedTools"),
            ),
        ] {
            assert_eq!(
                widened_by_flags(&args(planned), &args(&actual)).as_deref(),
                expected,
                "{actual}"
            );
        }
    }
}
