//! Finding unknown secrets by their shape.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;
use unicode_width::UnicodeWidthStr;

use super::variables::{self, SECRET_WORDS, SHORTEST_SECRET};

/// A row within this many columns of the widest row may have been wrapped.
/// An input box's text is a few columns narrower than its borders.
const WRAP_MARGIN: usize = 8;

/// A row of a PEM file has 64 characters, and a row of an OpenSSH key has 70.
const SHORTEST_KEY_ROW: usize = 60;

/// What stands before a row's text on a screen, or in a quotation.
const GUTTER: [char; 6] = [' ', '\t', '\u{a0}', '│', '|', '⎿'];

/// A pattern whose first capture group is the secret.
struct Shape {
    /// Every match has one of these `|`-separated texts, in some case. Most texts have none, and
    /// then the pattern is neither compiled nor run.
    hints: &'static str,
    /// `regex-lite` compiles these in 0.25 ms, and `regex` in 2 ms or more, which every short
    /// command would pay.
    pattern: LazyLock<Regex>,
}

macro_rules! shape {
    ($hints:expr, $pattern:expr) => {
        Shape {
            hints: $hints,
            pattern: LazyLock::new(|| Regex::new($pattern).expect("a fixed, tested pattern")),
        }
    };
}

static SHAPES: [Shape; 7] = [
    shape!(
        "sk-|sk_|rk-|rk_|ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|npm_|hf_|xox|glpat-|akia|asia|aiza|eyj",
        r"\b((?:sk|rk)[-_][A-Za-z0-9_-]{16,}|(?:gh[pousr]|github_pat|npm|hf)_[A-Za-z0-9_]{20,}|(?:xox[a-z]|glpat)-[A-Za-z0-9_-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[A-Za-z0-9_-]{30,}|eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_.-]{16,})"
    ),
    shape!(
        "bearer |basic ",
        r"(?:[Bb]earer|Basic) +([A-Za-z0-9._~+/=-]{12,})"
    ),
    shape!("@", r"://[^\s:/@]*:([^\s@/]+)@"),
    shape!(
        SECRET_WORDS,
        &format!(
            r#"(?i)(?:{SECRET_WORDS})[a-z_-]*(?:=|["']: *)["']?([^\s"',;&}}]{{{SHORTEST_SECRET},}})"#
        )
    ),
    shape!(
        "api-key|token|secret|password",
        r#"(?i)--[a-z-]*(?:api-key|token|secret|password)\s+["']?([^\s"'-][^\s"']{5,})"#
    ),
    shape!(
        "x-",
        &format!(r#"\bX-[A-Za-z-]+: *([^\s"']{{{SHORTEST_SECRET},}})"#)
    ),
    shape!(
        "-----begin ",
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?)(?:-----END|$)"
    ),
];

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\b([A-Z][A-Z0-9_]+)=["']?([^\s"';&]+)"#).expect("the pattern is fixed and tested")
});

/// Where the text has something shaped like a token, a password or a private key.
pub fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    let lowercase = text.to_ascii_lowercase();
    SHAPES
        .iter()
        .filter(move |shape| shape.hints.split('|').any(|hint| lowercase.contains(hint)))
        .flat_map(move |shape| shape.pattern.captures_iter(text))
        .filter_map(|groups| groups.get(1))
        .map(|secret| secret.range())
}

/// As [`tokens`], for a text that a screen may have wrapped or cut, and that may set variables.
pub fn secrets(text: &str) -> Vec<Range<usize>> {
    let find_in = |text: &str| {
        tokens(text)
            .chain(assigned_values(text))
            .collect::<Vec<_>>()
    };
    let mut found = find_in(text);
    found.extend(key_rows(text));
    if let Some((unwrapped, origins)) = unwrap_rows(text, &found) {
        found.extend(
            find_in(&unwrapped)
                .iter()
                .map(|range| origins[range.start]..origins[range.end - 1] + 1),
        );
    }
    found
}

fn assigned_values(text: &str) -> impl Iterator<Item = Range<usize>> {
    let assignments = text.contains('=').then(|| ASSIGNMENT.captures_iter(text));
    assignments.into_iter().flatten().filter_map(|groups| {
        let value = groups.get(2)?;
        let is_secret =
            looks_random(value.as_str()) && !variables::is_harmless(&groups[1], value.as_str());
        is_secret.then(|| value.range())
    })
}

/// Each row's place in the text, without its gutter and its trailing blanks.
fn rows(text: &str) -> Vec<Range<usize>> {
    let mut start = 0;
    let mut rows = Vec::new();
    for row in text.split_inclusive('\n') {
        let trimmed = row.trim_end();
        let end = start + trimmed.len();
        let content = trimmed.trim_start_matches(GUTTER);
        rows.push(end - content.len()..end);
        start += row.len();
    }
    rows
}

/// The body of a private key whose `BEGIN` line has been cut off.
fn key_rows(text: &str) -> Vec<Range<usize>> {
    let is_base64 = |row: &str| {
        row.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
    };
    let rows = rows(text);
    let mut found = Vec::new();
    let mut leads_to_end = false;
    for (index, range) in rows.iter().enumerate().rev() {
        let row = &text[range.clone()];
        let is_end = row.starts_with("-----END ") && row.contains("PRIVATE KEY");
        leads_to_end = is_end || (leads_to_end && is_base64(row));
        let is_full_row =
            |row: &str| row.len() >= SHORTEST_KEY_ROW && is_base64(row) && has_both_cases(row);
        let follows_full_row =
            index > 0 && is_full_row(&text[rows[index - 1].clone()]) && is_base64(row);
        if !is_end && !row.is_empty() && (leads_to_end || is_full_row(row) || follows_full_row) {
            found.push(range.clone());
        }
    }
    found
}

fn has_both_cases(text: &str) -> bool {
    text.contains(|letter: char| letter.is_ascii_uppercase())
        && text.contains(|letter: char| letter.is_ascii_lowercase())
}

/// Whether the text has a long run of both letters and digits, as generated secrets do.
/// Names such as `x86_64-linux` and `run_e2e_tests` have no such run.
pub fn looks_random(text: &str) -> bool {
    text.split(|character: char| !character.is_ascii_alphanumeric())
        .any(|run| {
            run.len() >= 8
                && run.contains(|character: char| character.is_ascii_digit())
                && run.contains(|character: char| character.is_ascii_alphabetic())
        })
}

/// The text with wrapped rows joined, and where each of its bytes came from. `None` if no row looks
/// wrapped. A row that begins with one of the `secrets` is no continuation of the row before.
fn unwrap_rows(text: &str, secrets: &[Range<usize>]) -> Option<(String, Vec<usize>)> {
    let widths: Vec<_> = text
        .split_inclusive('\n')
        .map(|row| row.trim_end().width())
        .collect();
    let widest = *widths.iter().max()?;
    let rows = rows(text);
    let secret_starts: HashSet<_> = secrets.iter().map(|secret| secret.start).collect();
    let mut unwrapped = String::new();
    let mut origins = Vec::new();
    let mut has_joined = false;
    for (index, range) in rows.iter().enumerate() {
        unwrapped.push_str(&text[range.clone()]);
        origins.extend(range.clone());
        let next_word = rows
            .get(index + 1)
            .and_then(|next| text[next.clone()].split(' ').next())
            .unwrap_or_default();
        let starts_assignment = next_word.contains('=')
            && ASSIGNMENT
                .find(next_word)
                .is_some_and(|found| found.start() == 0);
        let starts_secret = rows
            .get(index + 1)
            .is_some_and(|next| secret_starts.contains(&next.start));
        let is_full = widths[index] + WRAP_MARGIN >= widest;
        let may_continue = next_word.starts_with(|first: char| first.is_ascii_graphic())
            && !starts_assignment
            && !starts_secret;
        if may_continue && (is_full || looks_random(next_word)) {
            has_joined = true;
        } else {
            unwrapped.push('\n');
            origins.push(range.end);
        }
    }
    has_joined.then_some((unwrapped, origins))
}
