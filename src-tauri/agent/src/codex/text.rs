//! How to type a prompt into a Codex that has no daemon.

use selfcycle_mux::{Key, Screen, Stroke};
use unicode_segmentation::UnicodeSegmentation;

/// A paste of over 1,000 characters shows only as a placeholder.
const PIECE_BYTES: usize = 900;
/// Longer bursts of keys have been seen to arrive mangled.
const TYPED_PIECE_BYTES: usize = 100;
/// The rules, the footer and the status of a turn.
const ROWS_AROUND_BOX: usize = 10;

/// The box grows to at least this many rows before it scrolls.
pub fn box_rows(screen: &Screen) -> usize {
    let height = screen.rows.len();
    height
        .saturating_sub(ROWS_AROUND_BOX)
        .min(height / 2)
        .max(2)
}

/// Each piece stays in view with the row before it, so that nothing a person types is hidden.
pub fn pieces(text: &str, screen: &Screen) -> Vec<String> {
    let most_lines = (box_rows(screen) / 3).max(1);
    let limit = if screen.keys_only {
        TYPED_PIECE_BYTES
    } else {
        PIECE_BYTES
    };
    let most_bytes = (screen.width.saturating_sub(4) * most_lines).clamp(16, limit);
    // The final space closes the menu that `@` or `$` opens, in which Enter would pick an item.
    let text = format!("{text} ");
    let mut pieces = vec![String::new()];
    let mut lines = 0;
    for word in text.split_inclusive(char::is_whitespace) {
        let parts: Vec<_> = if word.len() > most_bytes {
            word.graphemes(true).collect()
        } else {
            vec![word]
        };
        for part in parts {
            let last = pieces.len() - 1;
            if pieces[last].len() + part.len() > most_bytes || lines == most_lines {
                pieces.push(part.into());
                lines = 0;
            } else {
                pieces[last] += part;
            }
            lines += usize::from(part.ends_with('\n'));
        }
    }
    pieces
}

pub fn strokes(piece: &str, screen: &Screen) -> Vec<Stroke> {
    if !screen.keys_only {
        // Codex attaches the image that a paste names, if the paste is nothing but its path.
        return match piece
            .split_at_checked(1)
            .filter(|_| piece.split_whitespace().count() == 1)
        {
            Some((first, rest)) if !rest.is_empty() => {
                vec![Stroke::Paste(first.into()), Stroke::Paste(rest.into())]
            }
            _ => vec![Stroke::Paste(piece.into())],
        };
    }
    let mut strokes = Vec::new();
    for (index, line) in piece.split('\n').enumerate() {
        strokes.extend((index > 0).then_some(Stroke::Key(Key::ShiftEnter)));
        // A typed tab would queue the text.
        strokes.extend((!line.is_empty()).then(|| Stroke::Text(line.replace('\t', TAB))));
    }
    strokes
}

const TAB: &str = "    ";

pub fn comparable(text: &str) -> String {
    text.replace('\t', TAB).trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_make_the_whole_text_and_each_stays_in_view() {
        let screen = Screen::from_plain("", Some(80), 24);
        let text = format!("{}{} é\n", "a line\n".repeat(30), "x".repeat(2000));
        let pieces = pieces(&text, &screen);
        assert_eq!(pieces.concat(), format!("{text} "));
        for piece in pieces {
            let rows = piece.matches('\n').count() + piece.len().div_ceil(76);
            assert!(rows < box_rows(&screen), "{piece}");
        }
    }
}
