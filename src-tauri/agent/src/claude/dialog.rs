//! The dialogs that we may answer, each by label.

use std::path::{Path, PathBuf};

use selfcycle_cycle::Question;
use selfcycle_mux::{Key, Row, Screen};
use selfcycle_system::config::ResumeFrom;

use super::{flag_files, screen};
use crate::binding::Binding;
use crate::change::Change;
use crate::reading::Answer;

const FROM_SUMMARY: &str = "Resume from summary";
const FROM_FULL_HISTORY: &str = "Resume full session";
const TRUST: &str = "Yes, I trust this folder";
const ADD: &str = "Yes, add it";
const NEW_KEY: &str = "Detected a custom API key";
/// How much of a key's end that dialog shows.
const KEY_END: usize = 20;

pub fn answer(
    screen: &Screen,
    binding: &Binding,
    change: &Change,
    resume_from: ResumeFrom,
) -> Option<Answer> {
    let rows = screen::split_at_last_rule(&screen.rows).1;
    let paragraphs: Vec<_> = rows
        .split(|row| row.text.trim().is_empty())
        .filter(|rows| !rows.is_empty())
        .collect();
    let options = paragraphs
        .iter()
        .rfind(|rows| rows.iter().any(screen::is_selected))?;
    let labels: Vec<_> = options.iter().map(label).collect();
    let offered = |start: &str| labels.iter().position(|label| label.starts_with(start));
    let shown = |folder: &PathBuf| paragraphs.iter().any(|rows| is_path_of(rows, folder));

    let summary = offered(FROM_SUMMARY).zip(offered(FROM_FULL_HISTORY));
    let heading = paragraphs[0][0].text.trim();
    let asks_about_key = heading.starts_with(NEW_KEY);
    let wanted = match summary {
        None if asks_about_key => offered("Yes").filter(|_| shows_new_key(rows, change))?,
        Some((from_summary, _)) if resume_from == ResumeFrom::Summary => from_summary,
        Some((_, from_full_history)) => from_full_history,
        None => match offered(TRUST) {
            Some(trust) if shown(&binding.cwd) => trust,
            Some(_) => return None,
            None => {
                let add = offered(ADD)?;
                // The agent restarts without a folder that the person declined, so the flags
                // name only accepted folders.
                if !flag_files::added_folders(binding).iter().any(shown) {
                    return None;
                }
                add
            }
        },
    };
    let selected = options.iter().position(screen::is_selected)?;
    let title = if summary.is_some() {
        FROM_SUMMARY.into()
    } else if let Some(folder) = paragraphs.get(1).filter(|_| !asks_about_key) {
        format!("{heading} {}", joined(folder))
    } else {
        heading.into()
    };
    Some(Answer {
        question: Question {
            title,
            wanted: labels[wanted].into(),
            selected: labels[selected].into(),
            may_drop_prompt: summary.is_some(),
        },
        toward: if wanted < selected {
            Key::Up
        } else {
            Key::Down
        },
    })
}

/// A person who has asked for this very key has answered the question already.
fn shows_new_key(rows: &[Row], change: &Change) -> bool {
    const VARIABLE: &str = "ANTHROPIC_API_KEY";
    let key = change.set.get(VARIABLE);
    key.or(change.login.as_ref().and_then(|login| login.get(VARIABLE)))
        .map(|key| key.trim())
        .and_then(|key| key.get(key.len().saturating_sub(KEY_END)..))
        .is_some_and(|end| !end.is_empty() && joined(rows).contains(end))
}

/// The row without its selection mark and number.
fn label(row: &Row) -> &str {
    let text = row.text.trim().trim_start_matches(screen::CHOICE_MARK);
    text.trim_start_matches(|character: char| character.is_ascii_digit())
        .trim_start_matches('.')
        .trim_start()
}

fn joined(rows: &[Row]) -> String {
    rows.iter().map(|row| row.text.trim()).collect()
}

/// Whether the rows are this folder's path and nothing more, however they are wrapped.
fn is_path_of(rows: &[Row], folder: &Path) -> bool {
    let consume = |path: &Path| {
        let rest = rows.iter().try_fold(path.to_str()?, |rest, row| {
            rest.trim_start().strip_prefix(row.text.trim())
        });
        rest.map(str::is_empty)
    };
    let tidied: PathBuf = folder.components().collect();
    [Some(tidied), folder.canonicalize().ok()]
        .iter()
        .flatten()
        .any(|path| consume(path) == Some(true))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::AgentKind;

    fn answered(dialog: &str, resume_from: ResumeFrom) -> Option<(String, Key)> {
        let binding = Binding {
            args: ["claude", "--add-dir", "/srv/extra/"]
                .map(String::from)
                .into(),
            ..Binding::new(AgentKind::Claude, "s".into(), "/srv/my app".into())
        };
        let screen = Screen::from_ansi(&format!("────\n{dialog}\n\n enter to confirm\n"), 40);
        let change = Change {
            set: [(
                "ANTHROPIC_API_KEY".into(),
                "sk-ant-0123456789abcdefghijKLMN".into(),
            )]
            .into(),
            ..Change::default()
        };
        answer(&screen, &binding, &change, resume_from)
            .map(|answer| (answer.question.wanted, answer.toward))
    }

    #[test]
    fn only_the_folders_in_use_are_trusted() {
        let trust =
            |folder: &str| format!(" Trust this folder?\n\n {folder}\n\n ❯ No, exit\n   {TRUST}");
        let add =
            |folder: &str, no: &str| format!(" Adding:\n\n {folder}\n\n   1. {ADD}\n ❯ 2. {no}");
        for (dialog, expected) in [
            (trust("/srv/my app"), Some((TRUST, Key::Down))),
            (trust("/srv/my\n app"), Some((TRUST, Key::Down))),
            (trust("/srv/myapp"), None),
            (trust("/srv"), None),
            (trust("/srv/my app/sub"), None),
            (add("/srv/extra", "No, exit"), Some((ADD, Key::Up))),
            (add("/srv/other", "No, exit"), None),
            (
                format!(" Bash command\n\n /srv/my app\n\n {TRUST}\n\n ❯ 1. Yes\n   2. No"),
                None,
            ),
        ] {
            assert_eq!(
                answered(&dialog, ResumeFrom::Full),
                expected.map(|(label, key)| (label.into(), key)),
                "{dialog}"
            );
        }
    }

    #[test]
    fn only_the_key_that_a_change_has_set_is_accepted() {
        let answer_for = |end: &str| {
            let options = "   1. Yes\n ❯ 2. No (recommended)";
            let dialog = format!(" {NEW_KEY}\n\n ANTHROPIC_API_KEY: sk-ant-...{end}\n\n{options}");
            answered(&dialog, ResumeFrom::Full)
        };
        assert_eq!(
            answer_for("456789abcdefghijKLMN"),
            Some(("Yes".into(), Key::Up))
        );
        assert_eq!(answer_for("456789abcdefghijWXYZ"), None);
    }

    #[test]
    fn the_summary_question_gets_the_configured_answer() {
        let dialog = " Old.\n\n ❯ 1. Resume from summary (instant, recommended)\n   2. Resume full session as-is";
        assert_eq!(
            answered(dialog, ResumeFrom::Full).unwrap().0,
            "Resume full session as-is"
        );
        assert_eq!(
            answered(dialog, ResumeFrom::Summary).unwrap().0,
            "Resume from summary (instant, recommended)"
        );
    }
}
