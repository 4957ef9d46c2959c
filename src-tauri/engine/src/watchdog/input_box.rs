//! Telling our own text in the box from a person's.

use selfcycle_cycle::{ScreenState, Typed};

/// Our text, in the pieces in which it is entered.
pub struct TypedText {
    pub pieces: Vec<String>,
    skeleton: String,
    /// Where each piece ends in `skeleton`.
    ends: Vec<usize>,
}

/// What survives being drawn. Wrapping moves spaces, and terminals disagree about symbols.
fn skeleton(text: &str) -> impl Iterator<Item = char> {
    text.chars()
        .filter(|character| character.is_alphanumeric() || character.is_ascii_punctuation())
}

impl TypedText {
    pub fn new(pieces: Vec<String>) -> TypedText {
        let (mut whole, mut ends) = (String::new(), Vec::new());
        for piece in &pieces {
            whole.extend(skeleton(piece));
            ends.push(whole.len());
        }
        TypedText {
            pieces,
            skeleton: whole,
            ends,
        }
    }

    /// `entered` is how many pieces this process has entered, or 0 if it does not know.
    pub fn judge(&self, rows: &[String], scrolled: bool, entered: usize) -> ScreenState {
        let shown: String = rows.iter().flat_map(|row| skeleton(row)).collect();
        let unfinished = (1..self.pieces.len()).contains(&entered);
        let expected = if unfinished {
            &self.skeleton[..self.ends[entered - 1]]
        } else {
            &self.skeleton
        };
        let (complete, partial) = match scrolled {
            true => (
                rows.iter().any(|row| !row.trim().is_empty()) && expected.ends_with(&shown),
                expected.contains(&shown),
            ),
            false => (
                expected == shown,
                !shown.is_empty() && expected.starts_with(&shown),
            ),
        };
        let foreign = |character: char| {
            !character.is_whitespace() && !self.pieces.iter().any(|piece| piece.contains(character))
        };
        let mut symbols = rows
            .iter()
            .flat_map(|row| row.chars())
            .filter(|character| !character.is_ascii());
        match (complete, partial) {
            _ if symbols.any(|character| !character.is_alphanumeric() && foreign(character)) => {
                ScreenState::Draft
            }
            (true, _) if unfinished => ScreenState::Ours(Typed::CaughtUp),
            (true, _) => ScreenState::Ours(Typed::Whole),
            (false, true) => ScreenState::Ours(Typed::Behind),
            (false, false) => ScreenState::Draft,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
