//! Screens as Codex 0.177 and 0.172 draw them, with no styling.

use selfcycle_mux::Screen;

use super::screen;
use crate::reading::View;

const CONVERSATION: &str = "› hello\n\n• Understood.\n\n  Worked for <1s • 16:28\n";
const STATUS: &str = "gpt default · ~/api · Fix tests";

fn plain(text: &str) -> Screen {
    Screen::from_plain(&format!("{CONVERSATION}\n{text}"), Some(100), 0)
}

/// The newer box, and the older box that has no rules.
fn boxes(rows: &str, hints: &str) -> [Screen; 2] {
    ["────────", ""].map(|rule| plain(&format!("{rule}\n{rows}\n{rule}\n  {STATUS}\n  {hints}")))
}

fn draft(rows: &[&str]) -> View {
    View::Text {
        rows: rows.iter().map(|row| row.to_string()).collect(),
        scrolled: false,
    }
}

#[test]
fn a_box_is_empty_only_with_its_hint() {
    let placeholder = "Ask Codex to do anything";
    for (rows, hints, expected) in [
        (
            "› Ask Codex to do anything",
            "← for agents · ? for shortcuts",
            View::EmptyBox,
        ),
        (
            "› Ask Codex to do anything",
            "⚠ 1 warning",
            View::MaybeHint(vec![placeholder.into()]),
        ),
        ("› one\n\n  two", "⚠ 1 warning", draft(&["one", "", "two"])),
        (
            "› 1. press esc to cancel",
            "tab to queue message",
            draft(&["1. press esc to cancel"]),
        ),
        ("! ls", "shell mode", draft(&["!ls"])),
    ] {
        for screen in boxes(rows, hints) {
            assert_eq!(screen::read(&screen).view, expected, "{rows}");
            assert_eq!(screen::status_line(&screen), Some(STATUS));
        }
    }
}

#[test]
fn the_arrow_of_a_box_that_has_scrolled_is_not_its_text() {
    for screen in boxes("› one     ↑\n  two", "") {
        let rows = vec!["one".into(), "two".into()];
        assert_eq!(
            screen::read(&screen).view,
            View::Text {
                rows,
                scrolled: true
            }
        );
    }
}

#[test]
fn a_dialog_is_no_box_and_says_what_it_asks() {
    for (text, asks) in [
        (
            "    ▸ Running make\n\n  Would you like to run the following command?\n\n  $ make deploy\n\n\
             › 1. Yes, proceed (y)\n  2. No (esc)\n\n  Press enter to confirm or esc to cancel",
            "Run this command: make deploy",
        ),
        (
            "  Field 1/1\n  Allow the one MCP server to run tool \"plain\"?\n\n  › 1. Allow\n    2. Cancel\n\n  \
             enter to submit | esc to cancel",
            "Allow the one MCP server to run tool \"plain\"?",
        ),
        (
            "  Select Model and Effort\n\n› 1. One\n  2. Two\n↓\n  enter select · esc back",
            "Select Model and Effort",
        ),
    ] {
        assert!(
            matches!(screen::read(&plain(text)).view, View::Dialog(_)),
            "{text}"
        );
        assert_eq!(screen::question(&plain(text)).as_deref(), Some(asks));
        assert_eq!(screen::answer(&plain(text)), None);
    }
}

#[test]
fn a_box_is_not_ready_while_its_thread_loads_or_beside_a_side_chat() {
    let resuming =
        plain("  Resuming session…\n──────\n› Ask Codex to do anything\n──────\n  ? for shortcuts");
    assert_eq!(screen::read(&resuming).view, View::Unreadable);
    let side_chat = plain(
        "      │\n      │› Ask a follow-up question\n›     │──\n  gpt │  gpt\n      │  ? for shortcuts",
    );
    assert!(matches!(screen::read(&side_chat).view, View::Other(_)));
}

#[test]
fn only_a_killed_codex_leaves_its_box() {
    let killed = plain(&format!(
        "──────\n› Killeddex to do anything\nshell$ ──────\n  {STATUS}\n  ? for shortcuts"
    ));
    assert!(screen::crash_screen(&killed).is_some());
    let rows = "\n  row".repeat(19);
    for (top, is_crash) in [
        ("──────\n› row   ↑", true),
        ("──────\n› row", true),
        ("• Done.\n› row", false),
    ] {
        let tall = plain(&format!("{top}{rows}\n  Killed\nshell$ ──────"));
        assert_eq!(screen::crash_screen(&tall).is_some(), is_crash, "{top}");
    }
    assert!(
        screen::crash_screen(&plain("To reconnect, run:\n  codex resume ID\nshell$")).is_none()
    );
}

#[test]
fn an_older_box_that_is_tall_may_have_no_footer() {
    let tall = plain(&format!("› row{}", "\n  row".repeat(19)));
    assert_eq!(screen::read(&tall).view, draft(&["row"; 20]));

    let rows = ["one", "", "two"].map(String::from).to_vec();
    for footer in [String::new(), format!("\n\n  {STATUS}")] {
        let screen = plain(&format!("› one   ↑\n\n  two{footer}"));
        assert_eq!(
            screen::read(&screen).view,
            View::Text {
                rows: rows.clone(),
                scrolled: true
            }
        );
    }
}
