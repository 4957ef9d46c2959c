//! Whether a person has used a pane since its agent ended.
//!
//! A shell keeps no record that we can read, so the screen is the evidence. Any doubt counts as
//! use.

use std::sync::LazyLock;

use regex_lite::Regex;
use selfcycle_agent::Adapter;
use selfcycle_mux::Screen;

/// What shells print when a signal has ended a job.
static SIGNAL_NOTICE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(zsh: |\[\d+\][ +\d]+)?(killed|segmentation fault|abort|bus error|illegal|trace)|^fish: .* terminated by",
    )
});
/// The symbols that end a prompt. Whatever follows the first of them was typed by a person.
static PROMPT_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[$%#>❯›»λ→]( |$)"));

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a fixed, tested pattern")
}

/// Where on the screen the shell's own output begins.
#[derive(Clone, Copy)]
pub enum Since {
    /// Below a crashed agent. Has the row of the agent's cursor, if that row is still on screen.
    Crash(Option<usize>),
    /// At the top, because the multiplexer has restarted and the shell is new.
    NewShell,
}

/// Whether the shell is at its prompt, and nothing but Enter has been typed at any prompt.
pub fn shows_only_empty_prompts(
    adapter: &dyn Adapter,
    screen: &Screen,
    since: Since,
    folder: &str,
) -> bool {
    let rows: Vec<_> = screen.rows.iter().map(|row| row.text.trim_end()).collect();
    let first_shell_row = match since {
        Since::NewShell => 0,
        Since::Crash(cursor_row) => match last_row_of_agent(adapter, &rows, cursor_row) {
            Some(row) => row + 1,
            None => return false,
        },
    };
    let shell_rows: Vec<_> = rows[first_shell_row..]
        .iter()
        .map(|row| without_right_prompt(adapter.without_leftovers(row)))
        .filter(|row| !row.is_empty())
        .collect();
    let Some((prompt, earlier_rows)) = shell_rows.split_last() else {
        return false;
    };
    let prompt_start: String = prompt.chars().take(2).collect();
    let has_earlier_command = earlier_rows
        .iter()
        .any(|row| row.starts_with(&prompt_start) && !is_empty_prompt(row, folder));
    is_empty_prompt(prompt, folder) && !has_earlier_command
}

/// Some shells show the time or a branch at the right edge, after a wide gap.
fn without_right_prompt(row: &str) -> &str {
    row.split("    ").next().unwrap_or_default().trim_end()
}

fn last_row_of_agent(
    adapter: &dyn Adapter,
    rows: &[&str],
    cursor_row: Option<usize>,
) -> Option<usize> {
    // Our launcher prints the resume command last, and the command may wrap.
    let ends_resume_command = |index: &usize| {
        let unwrapped = [rows[index.saturating_sub(1)], rows[*index]].concat();
        !rows[*index].is_empty() && adapter.ends_with_resume_command(&unwrapped)
    };
    let resume_command_row = (0..rows.len()).rfind(ends_resume_command);
    // The first notice is the agent's. A later notice may be about a command that the person ran.
    let notice_row = || rows.iter().position(|row| SIGNAL_NOTICE.is_match(row));
    resume_command_row.max(cursor_row).or_else(notice_row)
}

fn is_empty_prompt(prompt: &str, folder: &str) -> bool {
    // Oh My Zsh's prompt ends with the folder and its branch, and not with a symbol.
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
            assert_eq!(
                shows_only_empty_prompts(
                    selfcycle_agent::AgentKind::Claude.adapter(),
                    &screen,
                    since,
                    "api"
                ),
                unused,
                "{text}"
            );
        }
    }
}
