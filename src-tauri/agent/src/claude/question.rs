//! What a dialog asks, in one line.

use selfcycle_mux::{Row, Screen};

use super::screen;

/// Says nothing without the command above it.
const GENERIC_QUESTION: &str = "Do you want to proceed?";
/// Drawn above and below a command or a change.
const FRAME: char = '╌';

/// Call this only for a screen that shows a dialog.
pub fn of(screen: &Screen) -> Option<String> {
    let selected = screen.rows.iter().rposition(screen::is_selected);
    // A question of the model's has a rule among its choices.
    let above_choices = &screen.rows[..selected.unwrap_or(screen.rows.len())];
    let rows = screen::split_at_last_rule(above_choices).1;
    let paragraphs = paragraphs(rows);
    let heading = rows.iter().map(text_of).find(|text| !text.is_empty())?;
    if let Some(question) = paragraphs
        .iter()
        .rfind(|text| text.ends_with('?') && *text != GENERIC_QUESTION)
        && !paragraphs
            .iter()
            .any(|text| text.ends_with(GENERIC_QUESTION))
    {
        return Some(question.clone());
    }
    let framed = rows.split(is_frame).nth(1).map(joined);
    let subject = framed.or_else(|| {
        let below_heading = rows.iter().map(text_of).filter(|text| !text.is_empty());
        below_heading.map(String::from).nth(1)
    });
    Some(match subject {
        Some(subject) => format!("{}: {subject}", heading.trim_end_matches(':')),
        None => heading.into(),
    })
}

fn paragraphs(rows: &[Row]) -> Vec<String> {
    rows.split(|row| text_of(row).is_empty() || is_frame(row))
        .filter(|rows| !rows.is_empty())
        .map(joined)
        .collect()
}

fn joined(rows: &[Row]) -> String {
    let words = rows.iter().flat_map(|row| text_of(row).split_whitespace());
    words.collect::<Vec<_>>().join(" ")
}

fn text_of(row: &Row) -> &str {
    row.text.trim().trim_start_matches('│').trim_start()
}

fn is_frame(row: &Row) -> bool {
    row.text.trim_start().starts_with(FRAME)
}
