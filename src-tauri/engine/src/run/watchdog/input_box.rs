//! Telling our own text in the input box from a person's text.

use selfcycle_cycle::{ScreenState, Typed};

/// Our text, in the pieces in which it is entered.
pub struct TypedText {
    pub pieces: Vec<String>,
    /// The [`comparable`] characters of the whole text.
    comparable: String,
    /// Where each piece ends in `comparable`.
    piece_ends: Vec<usize>,
}

/// The characters that survive being drawn. Wrapping moves spaces, and terminals disagree about
/// symbols.
fn comparable(text: &str) -> impl Iterator<Item = char> {
    text.chars()
        .filter(|character| character.is_alphanumeric() || character.is_ascii_punctuation())
}

impl TypedText {
    pub fn new(pieces: Vec<String>) -> TypedText {
        let mut whole = String::new();
        let mut piece_ends = Vec::new();
        for piece in &pieces {
            whole.extend(comparable(piece));
            piece_ends.push(whole.len());
        }
        TypedText {
            pieces,
            comparable: whole,
            piece_ends,
        }
    }

    /// Compares the rows of the input box with our text.
    ///
    /// `scrolled` if the box may have more rows above those on screen.
    /// `entered` is how many pieces this process has entered, or 0 if it does not know.
    pub fn judge(&self, rows: &[String], scrolled: bool, entered: usize) -> ScreenState {
        if self.has_foreign_symbol(rows) {
            return ScreenState::Draft;
        }
        let shown: String = rows.iter().flat_map(|row| comparable(row)).collect();
        let has_more_to_enter = (1..self.pieces.len()).contains(&entered);
        let expected = if has_more_to_enter {
            &self.comparable[..self.piece_ends[entered - 1]]
        } else {
            &self.comparable
        };
        let is_blank = rows.iter().all(|row| row.trim().is_empty());
        let shows_all = if scrolled && is_blank {
            has_more_to_enter && self.ends_in_blank_rows(entered, rows.len())
        } else if scrolled {
            expected.ends_with(&shown)
        } else {
            expected == shown
        };
        let shows_part = if scrolled {
            expected.contains(&shown)
        } else {
            !shown.is_empty() && expected.starts_with(&shown)
        };
        if shows_all && has_more_to_enter {
            ScreenState::Ours(Typed::CaughtUp)
        } else if shows_all {
            ScreenState::Ours(Typed::Whole)
        } else if shows_part {
            ScreenState::Ours(Typed::Behind)
        } else {
            ScreenState::Draft
        }
    }

    /// Whether the first `entered` pieces end in enough blank lines to fill the box.
    fn ends_in_blank_rows(&self, entered: usize, rows: usize) -> bool {
        let text = self.pieces[..entered].concat();
        text.split('\n')
            .rev()
            .take_while(|line| line.trim().is_empty())
            .count()
            >= rows
    }

    /// Whether the rows have a symbol, such as an emoji, that our text lacks. The main comparison
    /// ignores symbols.
    fn has_foreign_symbol(&self, rows: &[String]) -> bool {
        let is_symbol = |character: &char| {
            !character.is_ascii() && !character.is_alphanumeric() && !character.is_whitespace()
        };
        let mut symbols = rows.iter().flat_map(|row| row.chars()).filter(is_symbol);
        symbols.any(|symbol| !self.pieces.iter().any(|piece| piece.contains(symbol)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_that_our_blank_lines_have_filled_has_caught_up() {
        let typed_text = TypedText::new(["one\n\n", "\n\n", "two "].map(String::from).into());
        let blank = vec![String::new(); 3];
        assert_eq!(
            typed_text.judge(&blank, true, 1),
            ScreenState::Ours(Typed::Behind)
        );
        assert_eq!(
            typed_text.judge(&blank, true, 2),
            ScreenState::Ours(Typed::CaughtUp)
        );
    }

    #[test]
    fn any_character_of_a_person_makes_it_their_draft() {
        let typed_text = TypedText::new(
            ["[tag] one tw", "o ✅ three ", "four "]
                .map(String::from)
                .into(),
        );
        for (rows, scrolled, entered, expected) in [
            (
                &["[tag] one", "tw"][..],
                false,
                1,
                ScreenState::Ours(Typed::CaughtUp),
            ),
            (
                &["[tag] one", "tw"],
                false,
                2,
                ScreenState::Ours(Typed::Behind),
            ),
            (
                &["two ✅  three"],
                true,
                2,
                ScreenState::Ours(Typed::CaughtUp),
            ),
            (&["three four"], true, 3, ScreenState::Ours(Typed::Whole)),
            (&["three four"], true, 0, ScreenState::Ours(Typed::Whole)),
            (&["one two"], true, 0, ScreenState::Ours(Typed::Behind)),
            (&[""], true, 3, ScreenState::Ours(Typed::Behind)),
            (&["three four"], false, 3, ScreenState::Draft),
            (&["h[tag] one tw"], false, 1, ScreenState::Draft),
            (&["[tag] one two"], false, 1, ScreenState::Draft),
            (&["three four!"], true, 3, ScreenState::Draft),
            (&["three four 👍"], true, 3, ScreenState::Draft),
            (&["✅"], false, 1, ScreenState::Draft),
        ] {
            let rows: Vec<_> = rows.iter().map(|row| row.to_string()).collect();
            assert_eq!(
                typed_text.judge(&rows, scrolled, entered),
                expected,
                "{rows:?} after {entered}"
            );
        }
    }
}
