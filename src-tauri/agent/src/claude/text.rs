//! How the agent alters a prompt on its way in, and how to type a prompt unaltered.

use std::sync::LazyLock;

use regex_lite::Regex;
use selfcycle_mux::{Key, Stroke};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

/// A paste above 800 characters or 3 lines is wrapped as someone else's words. These sizes stay
/// unwrapped even when the agent stalls.
const PIECE_BYTES: usize = 300;
const PIECE_NEWLINES: usize = 2;
/// The limit for a pane that takes keys only. Longer bursts of keys have been seen to arrive
/// mangled.
const TYPED_PIECE_BYTES: usize = 100;

/// In fewer rows the agent collapses even short pastes, and a growing box runs off the screen.
const FULL_HEIGHT: usize = 12;

/// The box shows `…` in place of a letter with more accents than this, so we could not see it arrive.
const MOST_MARKS: usize = 16;

const TAB: &str = "    ";

static PASTE_WRAPPER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("\n{0,2}<pasted_content[^>\n]*>\n|\n</pasted_content[^>\n]*>\n?")
        .expect("a fixed, tested pattern")
});

/// If a paste, or a part of a paste, ends in an image's name and the file exists, the agent
/// attaches the image.
static IMAGE_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\.(png|jpe?g|gif|webp)\b").expect("a fixed, tested pattern"));

/// Invisible characters that the agent removes wherever they stand.
fn always_removed(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{115f}' | '\u{1160}' | '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
        | '\u{3164}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0001}')
}

/// Joiners, direction marks and selectors, which the agent keeps only where a script or an emoji
/// needs them.
fn sometimes_removed(character: char) -> bool {
    matches!(character, '\u{34f}' | '\u{61c}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' | '\u{200c}'..='\u{200f}'
        | '\u{fe00}'..='\u{fe0f}' | '\u{13430}'..='\u{1343f}' | '\u{16fe4}' | '\u{1bca0}'..='\u{1bca3}'
        | '\u{e0000}'..='\u{e0fff}')
}

pub fn without_unsupported_chars(text: &str) -> String {
    let mut marks_in_a_row = 0;
    let is_kept = |character: &char| {
        marks_in_a_row = if is_combining_mark(*character) {
            marks_in_a_row + 1
        } else {
            0
        };
        marks_in_a_row <= MOST_MARKS
    };
    let kept: String = text
        .replace(always_removed, "")
        .chars()
        .filter(is_kept)
        .collect();
    kept.trim_end().into()
}

/// Typing composes accents and expands tabs, and an argument does neither.
pub fn comparable(text: &str) -> String {
    let unwrapped = PASTE_WRAPPER.replace_all(text, "").replace('\t', TAB);
    let visible = unwrapped
        .chars()
        .filter(|character| !always_removed(*character) && !sometimes_removed(*character));
    visible.nfc().collect::<String>().trim_end().into()
}

/// How many rows the box grows to before it scrolls.
pub fn box_rows(height: usize) -> usize {
    (height / 2).saturating_sub(5).max(1)
}

pub fn has_room(text: &str, width: usize, height: usize) -> bool {
    height >= FULL_HEIGHT || (!text.contains('\n') && text.replace('\t', TAB).len() + 8 <= width)
}

pub fn pieces(text: &str, width: usize, height: usize, keys_only: bool) -> Vec<String> {
    // The final space closes any completion menu, and keeps a last backslash from turning Enter
    // into a newline. The agent trims the space.
    let text = format!("{} ", text.replace('\t', TAB).nfc());
    // Each piece stays in view with the row before it, so that nothing a person types is hidden.
    let rows = box_rows(height).saturating_sub(PIECE_NEWLINES + 1).max(1);
    let limit = if keys_only {
        TYPED_PIECE_BYTES
    } else {
        PIECE_BYTES
    };
    let max_bytes = (width.saturating_sub(4) * rows * 2 / 3).clamp(16, limit);
    let mut pieces = Vec::new();
    let mut rest = text.as_str();
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(first_piece_end(rest, max_bytes));
        pieces.push(piece.to_owned());
        rest = after;
    }
    pieces
}

/// A piece as keys, for a pane that takes no paste.
pub fn keystrokes(before: Option<&str>, piece: &str, newline: Key) -> Vec<Stroke> {
    // In vim's normal mode the `i` starts inserting. In any other mode the `i` is typed, and the
    // backspace deletes it.
    let mut strokes = match before {
        None => vec![Stroke::Text("i".into()), Stroke::Key(Key::Backspace)],
        Some(_) => Vec::new(),
    };
    let mut previous = before.unwrap_or_default();
    for (index, line) in piece.split('\n').enumerate() {
        if index > 0 {
            // A line break swallows a backslash that ends the line, so type a second backslash.
            if previous.ends_with('\\') {
                strokes.push(Stroke::Text("\\".into()));
            }
            strokes.push(Stroke::Key(newline));
        }
        if !line.is_empty() {
            strokes.push(Stroke::Text(line.into()));
        }
        if index > 0 || !line.is_empty() {
            previous = line;
        }
    }
    strokes
}

/// Where the first piece ends.
fn first_piece_end(text: &str, max_bytes: usize) -> usize {
    let window = &text[..text.floor_char_boundary(max_bytes)];
    let by_lines = window
        .match_indices('\n')
        .nth(PIECE_NEWLINES)
        .map(|(at, _)| at);
    let by_image = IMAGE_NAME
        .find(window)
        .map(|extension| extension.start() + 1);
    let limit = by_lines
        .into_iter()
        .chain(by_image)
        .min()
        .unwrap_or(window.len());
    // At the end of a paste, `[I` and `[O` are dropped as focus reports, and `:` completes an
    // emoji.
    let acted_on = |start: &str| ["[I", "[O", ":"].iter().any(|last| start.ends_with(last));
    // After part of a `/word` the agent offers the rest, which a plain screen shows like typed
    // text.
    let completed = |start: &str| {
        start
            .rsplit(char::is_whitespace)
            .next()
            .is_some_and(|word| word.starts_with('/'))
    };
    let safe = |end: &usize| {
        !acted_on(&text[..*end]) && (Some(*end) == by_image || !completed(&text[..*end]))
    };
    let ends = text
        .grapheme_indices(true)
        .map(|(at, grapheme)| at + grapheme.len());
    ends.take_while(|end| *end <= limit)
        .filter(safe)
        .last()
        .unwrap_or(limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_small_and_add_up_to_the_text() {
        let text = format!(
            "{}\n\n\n\n\n{}\ttab {}",
            "word ".repeat(200),
            "👩‍👩‍👧é".repeat(50),
            ":".repeat(400)
        );
        for (width, height, max_bytes) in [(200, 60, 300), (80, 24, 202), (10, 5, 16)] {
            let pieces = pieces(&text, width, height, false);
            assert_eq!(pieces.concat(), format!("{} ", text.replace('\t', "    ")));
            assert!(
                pieces
                    .iter()
                    .all(|piece| piece.len() <= max_bytes && piece.matches('\n').count() <= 2)
            );
        }
    }

    #[test]
    fn no_piece_ends_in_a_way_that_the_agent_acts_on() {
        assert_eq!(
            pieces("see /a.PNG /b.jpg", 100, 40, false),
            ["see /a.", "PNG /b.", "jpg "]
        );
        assert_eq!(
            pieces("12345678901234[INFO]", 10, 5, false),
            ["12345678901234[", "INFO] "]
        );
        assert_eq!(
            pieces("1234567890 /resources", 10, 5, false),
            ["1234567890 ", "/resources "]
        );
    }

    #[test]
    fn routes_differ_only_in_what_cannot_be_seen() {
        assert_eq!(
            without_unsupported_chars("a\u{200b}b 👩\u{200d}👧\te\u{301}"),
            "ab 👩\u{200d}👧\te\u{301}"
        );
        assert_eq!(comparable("e\u{301}\tx\u{200d} "), comparable("é    x"));
        assert_ne!(comparable("a b"), comparable("a  b"));
    }
}
