//! Whether a person has used a pane since its agent went.
//!
//! A shell keeps no record that we can read, so the screen is the evidence, and any doubt counts as use.

use std::sync::LazyLock;

use regex_lite::Regex;
use selfcycle_mux::Screen;

/// What shells say of a job that a signal ended.
static NOTICE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(zsh: |\[\d+\][ +\d]+)?(killed|segmentation fault|abort|bus error|illegal|trace)|^fish: .* terminated by",
    )
});
/// How the launcher's last line ends.
static RESUME_COMMAND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"--(resume|session-id) ?[0-9a-f-]{36}$"));
/// What ends a prompt. Anything after the first of these was typed.
static PROMPT_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[$%#>❯›»λ→]( |$)"));

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a fixed, tested pattern")
}

#[derive(Clone, Copy)]
pub enum Since {
    /// With the agent's last row, if that is still on screen.
    Crash(Option<usize>),
    /// The multiplexer has restarted, and the whole screen is this shell's.
    NewShell,
}

/// Whether the shell has shown one prompt, with nothing typed at it.
pub fn shows_one_prompt(screen: &Screen, since: Since, folder: &str) -> bool {
    let rows: Vec<_> = screen.rows.iter().map(|row| row.text.trim_end()).collect();
    let first = match since {
        Since::NewShell => Some(0),
        Since::Crash(agents_row) => end_of_agent(&rows, agents_row).map(|row| row + 1),
    };
    let Some(first) = first else { return false };
    // The agent's rules and indented footer show through where the shell has not written.
    let shells = rows[first..].iter().filter(|row| !row.starts_with("  "));
    let shells = shells
        .filter_map(|row| row.split("──").next()?.split("    ").next())
        .map(str::trim_end);
    let shells: Vec<_> = shells.filter(|row| !row.is_empty()).collect();
    let Some((prompt, earlier)) = shells.split_last() else {
        return false;
    };
    let start: String = prompt.chars().take(2).collect();
    is_bare(prompt, folder) && !earlier.iter().any(|row| row.starts_with(&start))
}

fn end_of_agent(rows: &[&str], agents_row: Option<usize>) -> Option<usize> {
    let unwrapped = |at: usize| [rows[at.saturating_sub(1)], rows[at]].concat();
    let resume_command = (0..rows.len())
        .rfind(|at| !rows[*at].is_empty() && RESUME_COMMAND.is_match(&unwrapped(*at)));
    // The first, since a later one may be of a command that the person ran.
    resume_command
        .max(agents_row)
        .or_else(|| rows.iter().position(|row| NOTICE.is_match(row)))
}

fn is_bare(prompt: &str, folder: &str) -> bool {
    // Oh My Zsh's prompt ends with the folder and its branch.
    let after_folder = prompt
        .strip_prefix("➜  ")
        .and_then(|rest| rest.strip_prefix(folder));
    match after_folder {
        Some(rest) => rest
            .split_whitespace()
            .all(|word| word.starts_with("git:(") || word == "✗"),
        None => PROMPT_END
            .find(prompt)
            .is_some_and(|end| end.end() == prompt.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::Since::{Crash, NewShell};
    use super::*;

    #[test]
    fn only_one_empty_prompt_after_the_end_is_an_unused_pane() {
        let resume = "  cd /api && claude --resume 5cc4c7eb-f50e-4aaa-b08f-a41\n53dd90226\nLast login: today\nme@mac api %";
        for (text, since, unused) in [
            (
                "❯ Killed\nme@box:~/api$ ─────\n  ⏸ manual mode on",
                Crash(Some(0)),
                true,
            ),
            (
                "❯ Getötet\nme@box:~/api$ ───── a name ─",
                Crash(Some(0)),
                true,
            ),
            (
                "zsh: killed     claude\n\napi on main\n❯                 14:02",
                Crash(None),
                true,
            ),
            (
                "zsh: killed     claude\n➜  api git:(main) ✗",
                Crash(None),
                true,
            ),
            ("zsh: killed     claude\n➜  api", Crash(None), true),
            (resume, Crash(None), true),
            ("Last login: today\nme@mac api %", NewShell, true),
            ("me@mac api % ls\nsrc\nme@mac api %", NewShell, false),
            (
                "zsh: killed     claude\n➜  api git:(main) ✗ git add .",
                Crash(None),
                false,
            ),
            (
                "❯ Killed\nme@box:~/api$ git sta─────",
                Crash(Some(0)),
                false,
            ),
            ("❯ Killed\nme@box:~/api$ cd src/", Crash(Some(0)), false),
            ("❯ Killed\nme@box:~/api$ cat a >", Crash(Some(0)), false),
            (
                "❯ Killed\nme@box:~/api$ cd /─────\nme@box:/$ mode on",
                Crash(Some(0)),
                false,
            ),
            (
                "zsh: killed     claude\n\napi on main\n❯ ls\nsrc\n\napi on main\n❯",
                Crash(None),
                false,
            ),
            (
                "$ uuidgen\n5cc4c7eb-f50e-4aaa-b08f-a4153dd90226\n$",
                Crash(None),
                false,
            ),
            ("$ git merge\nMerge aborted\n$", Crash(None), false),
            ("me@box:~/api$", Crash(None), false),
            ("❯ Killed", Crash(Some(0)), false),
        ] {
            let screen = Screen::from_plain(text, Some(80), 24);
            assert_eq!(shows_one_prompt(&screen, since, "api"), unused, "{text}");
        }
    }
}
