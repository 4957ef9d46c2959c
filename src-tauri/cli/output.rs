//! What every command prints, and how it exits.

use std::borrow::Cow;
use std::io::{self, Write};

use selfcycle_engine::{ArmedBy, Error};
use serde::Serialize;
use serde_json::json;

pub const EXIT_CODES: &str = "\
    Exit codes: 0 armed or done, 1 ended otherwise, 2 usage or bad config, 3 refused, 4 the agent \
    needs a person, 124 a --timeout has passed, 255 `watch` asks to be rerun.";

/// For output that goes to no terminal.
const DEFAULT_WIDTH: usize = 80;
const COLUMN_GAP: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Ok = 0,
    Otherwise = 1,
    Usage = 2,
    Refused = 3,
    NeedsPerson = 4,
    TimedOut = 124,
    /// The process must end by SIGINT, or the shell would go on with its script.
    Interrupted = 130,
    Rerun = selfcycle_engine::service::rerun::RERUN as isize,
}

impl Exit {
    pub fn ok_if(ok: bool) -> Exit {
        if ok { Exit::Ok } else { Exit::Otherwise }
    }
}

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
    /// A script takes standard output for the agent's answer, so a refusal must go elsewhere.
    pub carries_answer: bool,
}

/// Prints a line on standard error.
pub fn tell(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

impl Output {
    /// Prints `value` as JSON, or else the `text`. Returns false if nobody is reading any more.
    pub fn show(self, value: &impl Serialize, text: impl FnOnce() -> String) -> bool {
        let shown = if self.json {
            json!(value).to_string()
        } else {
            text()
        };
        writeln!(io::stdout(), "{shown}").is_ok()
    }

    /// Prints a whole document, such as a manual page.
    pub fn document(self, bytes: &[u8]) -> Exit {
        let text = String::from_utf8_lossy(bytes);
        Exit::ok_if(self.show(&json!({ "text": text }), || text.trim_end().into()))
    }

    pub fn error(self, error: &Error) -> Exit {
        let reason = fit_to_print(&error.to_string());
        if let Error::Refused(refusal) = error {
            let reply = json!({
                "armed": false,
                "refusal": reason,
                "kind": refusal.kind,
                "can_retry": refusal.kind.can_retry(),
                "losses": refusal.losses,
            });
            let line = format!("SELFCYCLE_ABORT {}", reason.replace(['\n', '\r'], " "));
            if self.carries_answer && !self.json {
                tell(&line);
            } else {
                self.show(&reply, || line);
            }
            return Exit::Refused;
        }
        if self.json {
            self.show(&json!({ "error": reason }), String::new);
        }
        tell(&format!("selfcycle: {reason}"));
        if matches!(error, Error::Usage(_) | Error::Config(_)) {
            Exit::Usage
        } else {
            Exit::Otherwise
        }
    }
}

/// An error may quote anything that the user gave, such as escape sequences or an enormous line.
fn fit_to_print(message: &str) -> String {
    const LONGEST_LINE: usize = 2000;
    let escaped = |character: char| {
        if character.is_control() {
            character.escape_default().to_string()
        } else {
            character.into()
        }
    };
    let shown_line = |line: &str| {
        let start: String = line.chars().take(LONGEST_LINE).map(escaped).collect();
        if line.chars().nth(LONGEST_LINE).is_some() {
            start + "…"
        } else {
            start
        }
    };
    message
        .lines()
        .map(shown_line)
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn table<const COLUMNS: usize>(
    headings: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
) -> String {
    let mut table = comfy_table::Table::new();
    table.load_preset(comfy_table::presets::NOTHING);
    table.set_header(headings).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, COLUMN_GAP as u16));
    }
    table.trim_fmt()
}

/// Like [`table`], with the last column cut so that each row fits the terminal.
pub fn fitted_table<const COLUMNS: usize>(
    headings: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
) -> String {
    let whole = table(headings, rows.map(|row| row.map(|cell| one_line(&cell))));
    let width = terminal_width();
    let fitted = |row| {
        if console::measure_text_width(row) <= width {
            return Cow::Borrowed(row);
        }
        console::truncate_str(row, width, "…")
    };
    whole.lines().map(fitted).collect::<Vec<_>>().join("\n")
}

/// Breaks a sentence between words, so that it fits the terminal.
pub fn wrapped(sentence: &str) -> String {
    let options = textwrap::Options::new(terminal_width())
        .subsequent_indent("  ")
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&one_line(sentence), options)
}

/// Like [`wrapped`], with the sentence in a column after the `label`.
pub fn wrapped_after(label: &str, sentence: &str) -> String {
    let indent = " ".repeat(label.len());
    let options = textwrap::Options::new(terminal_width())
        .initial_indent(label)
        .subsequent_indent(&indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&one_line(sentence), options)
}

fn terminal_width() -> usize {
    let terminal = console::Term::stdout();
    let size = terminal.size_checked().filter(|_| terminal.is_term());
    size.map_or(DEFAULT_WIDTH, |(_, columns)| columns.into())
}

/// A name or a title may hold anything, and must not act on the terminal.
pub fn one_line(text: &str) -> String {
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// A table's cell, which is a dash if there is no value.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// The size of a context.
pub fn tokens(count: u64) -> String {
    format!("{}k", count.div_ceil(1000))
}

/// Who armed a cycle or a sweep, to follow its name in a heading.
pub fn armed_by(author: Option<&ArmedBy>) -> String {
    match author {
        None => String::new(),
        Some(ArmedBy::Rule { rule }) => format!(" (rule {rule})"),
        Some(author) => format!(" (by {author})"),
    }
}
