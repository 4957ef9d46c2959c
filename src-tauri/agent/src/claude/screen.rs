//! Finding the input box on screen, and the permission mode beneath the box.

use std::sync::LazyLock;

use regex_lite::Regex;
use selfcycle_mux::{Cell, Row, Screen};

use super::permissions::MANUAL;

use crate::life::CrashScreen;
use crate::reading::{Reading, View};

/// History, queued messages and choices use the same mark with an ordinary space.
const BOX_MARK: &str = "❯\u{a0}";
pub const CHOICE_MARK: &str = "❯ ";
const SCROLL_MARK: &str = "↑";
const INDENT: usize = 2;
const QUEUED_HINT: &str = "Press up to edit queued messages";
/// The footer shows these hints only while the box is empty, though an empty box may lack them.
const EMPTY_FOOTERS: [&str; 2] = ["? for shortcuts", "← for agents"];
/// A suggestion has at most a dozen words.
const LONGEST_HINT: usize = 120;
const STASHED: [&str; 2] = ["draft stashed", "› stashed"];

/// Older versions show `[...Truncated text #1 +0 lines...]` in place of the middle of a text that
/// passes 10,000 characters, but send the whole text.
static FOLD_END: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\+\d+\slines\.\.\.\]").expect("a fixed, tested pattern"));

const DIALOG_FOOTERS: [&str; 5] = [
    "enter to confirm",
    "enter to continue",
    "esc to cancel",
    "esc to exit",
    "esc to close",
];

/// Where keys go when the footer or the box's placeholder has one of these texts.
const OTHER_VIEWS: [(&str, &str); 5] = [
    ("◯ main", "a subagent is on view"),
    ("↑/↓ to select", "the list of subagents has the focus"),
    ("enter to view", "the footer has the focus"),
    ("Message @", "a subagent is on view"),
    (
        "describe a task for a new session",
        "the list of sessions is on view",
    ),
];
const SCROLLED_UP: [&str; 2] = ["Jump to bottom", "new message"];

const MODES: [(&str, &str); 6] = [
    ("⏸ manual mode", MANUAL),
    ("⏸ plan mode", "plan"),
    ("⏵⏵ accept edits", "acceptEdits"),
    ("⏵⏵ auto mode", "auto"),
    ("⏵⏵ don't ask", "dontAsk"),
    ("⏵⏵ bypass permissions", "bypassPermissions"),
];

pub fn crash_screen(screen: &Screen) -> Option<CrashScreen> {
    let row = screen
        .rows
        .iter()
        .rposition(|row| row.text.starts_with(BOX_MARK))?;
    Some(CrashScreen {
        row,
        mode: mode(&screen.rows[row..]),
    })
}

/// A prompt that lands on a killed agent's footer covers only the footer's start.
pub fn without_footer_end(row: &str) -> &str {
    const HINTS: [&str; 4] = [
        " · ? for shortcuts",
        " · ← for agents",
        " (shift+tab to cycle)",
        " · esc to interrupt",
    ];
    /// Fewer characters of the footer could as well be the end of a command.
    const SHORTEST: usize = 4;
    let mut start = row;
    while let Some(shorter) = HINTS.iter().find_map(|hint| start.strip_suffix(hint)) {
        start = shorter;
    }
    let has_hints = start.len() < row.len();
    let modes = MODES.map(|(shown, _)| format!("{shown} on"));
    let parts = modes.iter().map(String::as_str).chain(HINTS);
    let ends = parts.flat_map(|part| part.char_indices().map(|(at, _)| &part[at..]));
    let longest = ends
        .filter(|end| start.ends_with(end) && (has_hints || end.len() >= SHORTEST))
        .max_by_key(|end| end.len());
    &start[..start.len() - longest.map_or(0, str::len)]
}

pub fn read(screen: &Screen) -> Reading {
    let (above, below) = split_at_last_rule(&screen.rows);
    let (outside, inside) = split_at_last_rule(above.split_last().map_or(&[], |(_, rest)| rest));
    // The classic renderer lets a long draft push the box's top rule off the screen.
    let content = match outside.last() {
        Some(top_rule) => box_content(top_rule, inside),
        None => mode(below).and_then(|_| {
            box_content(
                &Row {
                    text: SCROLL_MARK.into(),
                    cells: Vec::new(),
                },
                inside,
            )
        }),
    };
    let mut last_rows = below
        .iter()
        .rev()
        .filter(|row| !row.text.trim().is_empty())
        .take(3);
    let has_footer = last_rows.any(|row| {
        !is_usage_limit_notice(row)
            && DIALOG_FOOTERS
                .iter()
                .any(|words| row.text.to_lowercase().contains(words))
    });
    // A status line under a real box may start with the same mark as a choice.
    let real_box = inside
        .first()
        .is_some_and(|row| row.text.starts_with(BOX_MARK) || row.text.starts_with('!'))
        || (content.is_some()
            && outside
                .last()
                .is_some_and(|top_rule| top_rule.text.contains(SCROLL_MARK)));
    let has_choices = !real_box
        && below
            .iter()
            .any(|row| row.text.starts_with(' ') && is_selected(row));
    if has_footer || has_choices {
        let title = below
            .iter()
            .map(|row| row.text.trim())
            .find(|text| !text.is_empty());
        return without_box(View::Dialog(title.unwrap_or_default().into()));
    }
    // Hints are right-aligned on the row above the box.
    let stashed = outside.iter().rev().nth(1).is_some_and(|row| {
        row.text.starts_with("   ") && STASHED.iter().any(|words| row.text.contains(words))
    });
    let content = content.map(past_fold).map(|view| match view {
        View::Text {
            rows,
            scrolled: false,
        } if screen.plain => unstyled(rows, below, screen.solid_in_box),
        view => view,
    });
    let Some(view) = content else {
        return Reading::default();
    };
    let above_box = || {
        outside
            .iter()
            .rev()
            .filter(|row| !row.text.trim().is_empty())
            .take(4)
    };
    Reading {
        view: other_view(&view, inside, below).unwrap_or(view),
        mode: mode(below),
        stashed,
        scrolled_up: above_box().any(is_scroll_notice),
        waits_for_usage_limit: above_box().chain(below).any(is_usage_limit_notice),
    }
}

/// The rows of the conversation that are on screen. `None` unless they are the conversation's end.
pub fn conversation_rows(screen: &Screen) -> Option<Vec<&str>> {
    let reading = read(screen);
    if reading.scrolled_up
        || matches!(
            reading.view,
            View::Dialog(_) | View::Other(_) | View::Unreadable
        )
    {
        return None;
    }
    let (above_bottom_rule, _) = split_at_last_rule(&screen.rows);
    let (above_box, _) = split_at_last_rule(above_bottom_rule.split_last()?.1);
    Some(above_box.iter().map(|row| row.text.as_str()).collect())
}

fn is_scroll_notice(row: &Row) -> bool {
    row.text.trim_end().ends_with('↓') && SCROLLED_UP.iter().any(|words| row.text.contains(words))
}

/// Such as `Continuing automatically at 3:45pm · Esc to cancel`.
fn is_usage_limit_notice(row: &Row) -> bool {
    let text = row.text.to_lowercase();
    [
        "continuing automatically",
        "continue automatically",
        "continuing shortly",
    ]
    .iter()
    .any(|words| text.contains(words))
        && text.contains("· esc to cancel")
}

fn other_view(view: &View, box_rows: &[Row], footer: &[Row]) -> Option<View> {
    let may_be_placeholder = matches!(view, View::EmptyBox | View::MaybeHint(_));
    let placeholder = box_rows
        .first()
        .and_then(|row| row.text.strip_prefix(BOX_MARK))
        .filter(|_| may_be_placeholder);
    let footer_parts = footer.iter().flat_map(|row| row.text.split('·'));
    let mut texts = footer_parts
        .map(|part| part.trim_start_matches(['❯', ' ']))
        .chain(placeholder);
    texts.find_map(|text| {
        let (_, what) = OTHER_VIEWS
            .iter()
            .find(|(sign, _)| text.starts_with(sign))?;
        Some(View::Other(what.to_string()))
    })
}

/// Treats the text before a fold as scrolled out of view.
fn past_fold(view: View) -> View {
    let View::Text { rows, .. } = &view else {
        return view;
    };
    let text = rows.join("\n");
    match FOLD_END.find(&text).map(|fold| &text[fold.end()..]) {
        // The agent shows 500 characters after a real fold, so a fold with no words after it was
        // typed.
        Some(rest) if rest.contains(char::is_alphanumeric) => View::Text {
            rows: rest.split('\n').map(String::from).collect(),
            scrolled: true,
        },
        _ => view,
    }
}

/// Tells a draft from a suggestion on a screen that does not show which text is faint. `solid` is
/// cmux's count of the characters in the box that are not faint.
fn unstyled(rows: Vec<String>, footer: &[Row], solid: Option<usize>) -> View {
    let length = rows.iter().flat_map(|row| row.chars()).count();
    // cmux counts only as far as a row that is blank or looks like a rule.
    let has_only_text_rows = rows.iter().all(|row| row.contains(char::is_alphanumeric));
    if length > LONGEST_HINT || !has_only_text_rows || rows[0].starts_with('!') {
        return View::Text {
            rows,
            scrolled: false,
        };
    }
    let own_footer = footer
        .iter()
        .rfind(|row| MODES.iter().any(|(shown, _)| row.text.contains(shown)));
    let empty =
        own_footer.is_some_and(|row| EMPTY_FOOTERS.iter().any(|words| row.text.contains(words)));
    // cmux mistakes a later row that starts with Codex's mark `›` for the box, and may also count
    // past the end of our box.
    let misread = |solid: &usize| {
        *solid > length + (INDENT + 1) * rows.len()
            || footer
                .iter()
                .any(|row| row.text.trim_start().starts_with('›'))
    };
    match solid.filter(|solid| !misread(solid)) {
        // The cursor covers a hint's first character, so a hint has one solid character. So does
        // the `/` or `@` that a person has typed before a faint completion.
        Some(solid) if solid > 1 || solid == length => View::Text {
            rows,
            scrolled: false,
        },
        Some(solid) if solid == 0 || !rows[0].starts_with(['/', '@']) => View::EmptyBox,
        _ if empty || rows == [QUEUED_HINT] => View::EmptyBox,
        _ => View::MaybeHint(rows),
    }
}

fn without_box(view: View) -> Reading {
    Reading {
        view,
        ..Reading::default()
    }
}

pub fn is_selected(row: &Row) -> bool {
    row.text.trim_start().starts_with(CHOICE_MARK)
}

/// The rows up to and including the last rule, and those after it. Text is indented, so nothing
/// that a person or a model writes can pass for a rule.
pub fn split_at_last_rule(rows: &[Row]) -> (&[Row], &[Row]) {
    // Below a dialog, a rule with the session's name ends the screen.
    let is_name = |row: &Row| is_rule(row) && row.text.trim_end().ends_with(" ─");
    let rows = match rows.iter().rposition(|row| !row.text.trim().is_empty()) {
        Some(last) if is_name(&rows[last]) => &rows[..last],
        _ => rows,
    };
    rows.split_at(rows.iter().rposition(is_rule).map_or(0, |rule| rule + 1))
}

/// A session's name can fill all of the box's top rule but its end.
fn is_rule(row: &Row) -> bool {
    let is_filled = row.text.starts_with(' ')
        && !row.text.starts_with("  ")
        && row.text.trim_end().ends_with(" ─");
    row.text.starts_with(['─', '▔']) || is_filled
}

fn box_content(top_rule: &Row, rows: &[Row]) -> Option<View> {
    let (first, rest) = rows.split_first()?;
    let continues = |row: &Row| {
        row.text
            .chars()
            .take(INDENT)
            .all(|character| character == ' ')
    };
    if !rest.iter().all(continues) {
        return None;
    }
    let text = |skip| {
        rows.iter()
            .map(move |row| typed(row.cells.get(skip..).unwrap_or_default()))
    };
    if first.text.starts_with('!') {
        // Shell mode, in which our text would run as a command.
        return Some(View::Text {
            rows: text(0).collect(),
            scrolled: false,
        });
    }
    let marked = first.text.starts_with(BOX_MARK);
    let scrolled = top_rule.text.contains(SCROLL_MARK) || !marked;
    let cells = rows.iter().flat_map(|row| row.cells.iter().skip(INDENT));
    let visible: Vec<_> = cells
        .filter(|cell| !cell.character.is_whitespace())
        .collect();
    if !scrolled && ((visible.is_empty() && rest.is_empty()) || is_hint(&visible)) {
        return Some(View::EmptyBox);
    }
    (marked || continues(first)).then(|| View::Text {
        rows: text(INDENT).collect(),
        scrolled,
    })
}

/// The cells' text, without any completion that the agent offers after the text.
fn typed(cells: &[Cell]) -> String {
    let end = cells
        .iter()
        .rposition(|cell| !cell.character.is_whitespace())
        .map_or(0, |last| last + 1);
    let offered = cells[..end]
        .iter()
        .rev()
        .take_while(|cell| cell.faint)
        .count();
    let cursor = usize::from(
        offered > 0
            && cells[..end - offered]
                .last()
                .is_some_and(|cell| cell.inverse),
    );
    cells[..end - offered - cursor]
        .iter()
        .map(|cell| cell.character)
        .collect::<String>()
        .trim_end()
        .into()
}

/// A suggestion or a placeholder is faint, except where the cursor covers its first character.
fn is_hint(cells: &[&Cell]) -> bool {
    let uncovered = match cells {
        [cursor, rest @ ..] if cursor.inverse => rest,
        all => all,
    };
    !uncovered.is_empty() && uncovered.iter().all(|cell| cell.faint)
}

/// The permission mode in the last row that names a mode. The agent's own footer comes after the
/// user's status line, which can hold any text.
fn mode(footer: &[Row]) -> Option<String> {
    let named = |row: &Row| MODES.iter().find(|(shown, _)| row.text.contains(shown));
    footer
        .iter()
        .rev()
        .find_map(named)
        .map(|(_, mode)| mode.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULE: &str = "──────────────";

    fn boxed(top_rule: &str, content: &str, footer: &str) -> Reading {
        read(&Screen::from_ansi(
            &format!("❯ earlier\n● ACK\n{top_rule}\n{content}\x1b[0m\n{RULE}\n{footer}\n\n"),
            40,
        ))
    }

    fn text(rows: &[&str], scrolled: bool) -> View {
        View::Text {
            rows: rows.iter().map(|row| row.to_string()).collect(),
            scrolled,
        }
    }

    #[test]
    fn a_box_is_empty_only_when_it_is_seen_to_be() {
        for (top_rule, content, expected) in [
            (RULE, "❯\u{a0}\x1b[7m ", View::EmptyBox),
            ("──── my name ─", "❯\u{a0}", View::EmptyBox),
            (" a name that fil… ─", "❯\u{a0}", View::EmptyBox),
            (
                RULE,
                "❯\u{a0}\x1b[7mr\x1b[0;2mun the\n  tests",
                View::EmptyBox,
            ),
            (RULE, "❯\u{a0}\x1b[2mrun the tests", View::EmptyBox),
            (RULE, "❯\u{a0}\x1b[7mr\x1b[0mun", text(&["run"], false)),
            (RULE, "❯\u{a0}\x1b[7mr", text(&["r"], false)),
            (
                RULE,
                "❯\u{a0}/model \x1b[2m[name]",
                text(&["/model"], false),
            ),
            (
                RULE,
                "❯\u{a0}see /re\x1b[7ms\x1b[0;2mume",
                text(&["see /re"], false),
            ),
            (RULE, "❯\u{a0}\n", text(&["", ""], false)),
            (
                RULE,
                "❯\u{a0}a\n  ─────\n  b",
                text(&["a", "─────", "b"], false),
            ),
            (RULE, "!\u{a0}", text(&["!"], false)),
            ("─── ↑ 9 more ───", "  a\n  b", text(&["a", "b"], true)),
            (RULE, "\n", text(&["", ""], true)),
            (
                RULE,
                "❯\u{a0}a[...Truncated text #1 +0\n  lines...]b\n  c",
                text(&["b", "c"], true),
            ),
            (
                RULE,
                "❯\u{a0}[+9 lines...]",
                text(&["[+9 lines...]"], false),
            ),
            (RULE, "❯ a queued message", View::Unreadable),
            ("no rule", "❯\u{a0}", View::Unreadable),
        ] {
            assert_eq!(boxed(top_rule, content, "").view, expected, "{content:?}");
        }
        assert_eq!(read(&Screen::default()).view, View::Unreadable);
    }

    #[test]
    fn a_stash_is_seen_in_the_words_of_each_version_and_not_in_the_conversation() {
        for (row, stashed) in [
            ("     draft stashed", true),
            ("     › stashed", true),
            ("● › stashed", false),
        ] {
            assert_eq!(
                boxed(&format!("{row}\n{RULE}"), "❯\u{a0}", "").stashed,
                stashed,
                "{row}"
            );
        }
    }

    #[test]
    fn with_no_styling_a_hint_is_known_by_the_footer_or_the_multiplexer_or_not_at_all() {
        let quiet = "  ⏸ manual mode on";
        let offering = "  ⏸ manual mode on · ? for shortcuts";
        let maybe = |row: &str| View::MaybeHint(vec![row.into()]);
        for (content, footer, solid_in_box, expected) in [
            ("run it", quiet, None, maybe("run it")),
            ("run it", offering, None, View::EmptyBox),
            (
                "run it",
                "  ? for shortcuts in my status line\n  ⏸ manual mode on",
                None,
                maybe("run it"),
            ),
            ("run it", quiet, Some(0), View::EmptyBox),
            ("run it", quiet, Some(1), View::EmptyBox),
            ("run it", offering, Some(6), text(&["run it"], false)),
            ("r", quiet, Some(1), text(&["r"], false)),
            ("/resume", quiet, Some(1), maybe("/resume")),
            (
                "a\n\n  more",
                quiet,
                Some(1),
                text(&["a", "", "more"], false),
            ),
            ("\n  more", quiet, Some(0), text(&["", "more"], false)),
            (
                "run it",
                "  › my status line\n  ⏸ manual mode on",
                Some(0),
                maybe("run it"),
            ),
            ("run it", quiet, Some(40), maybe("run it")),
            (QUEUED_HINT, quiet, None, View::EmptyBox),
        ] {
            let screen = Screen::from_plain(
                &format!("{RULE}\n❯\u{a0}{content}\n{RULE}\n{footer}"),
                None,
                9,
            );
            assert_eq!(
                read(&Screen {
                    solid_in_box,
                    ..screen
                })
                .view,
                expected,
                "{content:?} {solid_in_box:?}"
            );
        }
    }

    #[test]
    fn a_dialog_wins_over_a_box_left_above_it() {
        let dialog = format!("{RULE}\n Bash command\n ❯ 1. Yes\n   2. No");
        assert_eq!(
            boxed(RULE, "❯\u{a0}", &dialog).view,
            View::Dialog("Bash command".into())
        );
        assert_eq!(
            boxed(RULE, "❯\u{a0}", "  Pick\n  Esc to cancel").view,
            View::Dialog("Pick".into())
        );
        assert_eq!(
            boxed(RULE, "❯\u{a0}", "  ❯ my status line").view,
            View::EmptyBox
        );
        assert_eq!(
            boxed("── ↑ 9 more ──", "  a", "  ❯ my status line").view,
            text(&["a"], true)
        );
    }

    #[test]
    fn a_box_whose_keys_go_elsewhere_is_not_empty() {
        for (content, footer) in [
            ("❯\u{a0}\x1b[2mMessage @general-purpose…", ""),
            ("❯\u{a0}our text", "  ◯ main\n  ● helper"),
            ("❯\u{a0}", "  enter to view · x to stop"),
            (
                "❯\u{a0}",
                "  ⏸ manual mode on · 1 shell · enter to view tasks",
            ),
        ] {
            assert!(
                matches!(boxed(RULE, content, footer).view, View::Other(_)),
                "{footer}"
            );
        }
        assert_eq!(
            boxed(RULE, "❯\u{a0}Message @bob", "  ● main").view,
            text(&["Message @bob"], false)
        );
    }

    #[test]
    fn a_wait_for_the_usage_limit_is_seen_on_either_side_of_the_box_and_is_no_dialog() {
        let notice = "  Continuing automatically at 3:45pm · Esc to cancel";
        for reading in [
            boxed(RULE, "❯\u{a0}", notice),
            boxed(&format!("{notice}\n{RULE}"), "❯\u{a0}", ""),
        ] {
            assert_eq!(
                (reading.view, reading.waits_for_usage_limit),
                (View::EmptyBox, true)
            );
        }
        let over = "  Usage limit reset · Continuing automatically";
        assert!(!boxed(&format!("{over}\n{RULE}"), "❯\u{a0}", "").waits_for_usage_limit);
    }

    #[test]
    fn the_mode_comes_from_the_footer() {
        let mode = |footer| boxed(RULE, "❯\u{a0}", footer).mode;
        assert_eq!(
            mode("  ⏵⏵ auto mode on my branch\n  -- INSERT -- ⏸ plan mode on").unwrap(),
            "plan"
        );
        assert_eq!(mode("  paste again to expand"), None);
    }
}
