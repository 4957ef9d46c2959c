//! Reading Codex's input box, status line and dialogs.

use std::sync::LazyLock;

use regex_lite::Regex;
use selfcycle_cycle::Question;
use selfcycle_mux::{Key, Row, Screen};

use super::settings::NARROWEST;
use crate::life::CrashScreen;
use crate::reading::{Answer, Reading, View};

/// Starts the input box, each past prompt, and a dialog's selected choice.
const MARK: char = '›';
/// These end the first and the last row of a box or a list that has scrolled.
const MORE_ABOVE: char = '↑';
const MORE_BELOW: char = '↓';
const PLACEHOLDER: &str = "Ask Codex to do anything";
/// Any draft takes this away, even a draft of the placeholder's own words.
const HINT_OF_EMPTY_BOX: &str = "? for shortcuts";
/// The status line and the hints, either of which may wrap.
const MOST_FOOTER_ROWS: usize = 4;
const TALL_BOX_ROWS: usize = 10;
const HEADINGS: [&str; 4] = [
    "Hooks need review",
    "Trust this folder?",
    "Update available",
    "Working directory",
];

static CHOICE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ *(› )? *\d+\. (.*)"));
/// The last row of a dialog names its keys.
static KEYS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(esc|enter) (to )?(back|cancel|close|confirm|continue|dismiss|exit|new|other|quit|select|skip|submit)",
    )
});

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a fixed, tested pattern")
}

fn text(row: &Row) -> &str {
    row.text.trim_end()
}

fn is_rule(row: &Row) -> bool {
    row.text.starts_with("──")
}

fn filled_rows(screen: &Screen) -> &[Row] {
    let last = screen.rows.iter().rposition(|row| !text(row).is_empty());
    &screen.rows[..last.map_or(0, |last| last + 1)]
}

struct InputBox<'a> {
    rows: &'a [Row],
    footer: &'a [Row],
}

/// A rule ends the box. Older versions leave a blank row instead.
fn input_box(screen: &Screen) -> Option<InputBox<'_>> {
    let rows = filled_rows(screen);
    let top = rows
        .iter()
        .rposition(|row| row.text.starts_with([MARK, '!']))?;
    let below = &rows[top..];
    let end = below.iter().position(is_rule);
    let after_blank = || {
        let blank = below.iter().rposition(|row| text(row).is_empty());
        let has_status = |blank: &usize| below[blank + 1].text.contains(" · ");
        // An older version's box pushes the footer off the screen once it is tall.
        let is_tall = text(&below[0]).ends_with(MORE_ABOVE) || below.len() >= TALL_BOX_ROWS;
        let is_dialog = below
            .iter()
            .rev()
            .take(2)
            .any(|row| KEYS.is_match(&row.text));
        if is_tall && !is_dialog {
            Some(blank.filter(has_status).unwrap_or(below.len()))
        } else {
            blank
        }
    };
    let (rows, rest) = below.split_at(end.or_else(after_blank)?);
    let footer = rest.get(1..).unwrap_or_default();
    let is_indented = |row: &Row| text(row).is_empty() || row.text.starts_with("  ");
    let is_at_bottom = footer.len() <= MOST_FOOTER_ROWS && footer.iter().all(is_indented);
    (is_at_bottom && rows[1..].iter().all(is_indented)).then_some(InputBox { rows, footer })
}

/// The row below the input box, which names the model, the folder and the thread.
pub fn status_line(screen: &Screen) -> Option<&str> {
    let line = text(input_box(screen)?.footer.first()?).trim_start();
    // A line that is cut short may have lost the thread's name.
    let is_whole = line.contains(" · ") && !line.contains('…') && !line.contains(HINT_OF_EMPTY_BOX);
    (is_whole && dialog(screen).is_none()).then_some(line)
}

/// The box shows for some seconds before the thread is loaded.
pub fn is_resuming(screen: &Screen) -> bool {
    let is_notice = |row: &Row| row.text.trim() == "Resuming session…";
    screen.rows.iter().any(is_notice) && status_line(screen).is_none()
}

/// The dialog's rows.
pub fn dialog(screen: &Screen) -> Option<&[Row]> {
    let rows = filled_rows(screen);
    let last = text(rows.last()?);
    let has_keys = rows
        .iter()
        .rev()
        .take(2)
        .any(|row| KEYS.is_match(&row.text));
    let is_below_box = input_box(screen).is_some_and(|input| {
        !CHOICE.is_match(&input.rows[0].text)
            && input.footer.iter().all(|row| !KEYS.is_match(&row.text))
    });
    if !has_keys || is_below_box || last.contains('│') {
        return None;
    }
    // The conversation above a dialog starts its rows at the left edge, or with a mark.
    let is_of_conversation = |row: &Row| {
        let is_indented =
            row.text.starts_with("  ") && !row.text.trim_start().starts_with(['▸', '└']);
        let is_heading = row.text.trim_start().starts_with(">_ OpenAI")
            || row.text.trim_start().starts_with("Worked for");
        let is_blank = text(row).trim_matches([MORE_ABOVE, MORE_BELOW]).is_empty();
        is_heading || !(is_indented || is_blank || CHOICE.is_match(&row.text))
    };
    let above = rows.iter().rposition(is_of_conversation);
    Some(&rows[above.map_or(0, |row| row + 1)..])
}

fn title(dialog: &[Row]) -> String {
    let lines = || {
        dialog
            .iter()
            .map(|row| row.text.trim())
            .filter(|line| !line.is_empty())
    };
    let heading = lines().find(|line| HEADINGS.iter().any(|heading| line.starts_with(heading)));
    let question = || lines().find(|line| line.ends_with('?'));
    heading
        .or_else(question)
        .or(lines().next())
        .unwrap_or("a dialog")
        .into()
}

pub fn question(screen: &Screen) -> Option<String> {
    let dialog = dialog(screen)?;
    let command = dialog
        .iter()
        .find_map(|row| row.text.trim().strip_prefix("$ "));
    Some(command.map_or_else(
        || title(dialog),
        |command| format!("Run this command: {command}"),
    ))
}

pub fn read(screen: &Screen) -> Reading {
    // Until its first prompt, a thread records its permissions nowhere else.
    let has_chosen = |row: &Row| row.text.starts_with("• Permission selection requested");
    Reading {
        view: view(screen),
        mode: screen.rows.iter().any(has_chosen).then(|| NARROWEST.into()),
        ..Reading::default()
    }
}

fn view(screen: &Screen) -> View {
    if let Some(dialog) = dialog(screen) {
        return View::Dialog(title(dialog));
    }
    let rows = filled_rows(screen);
    let is_split = rows.len() > 3 && rows.iter().rev().take(4).all(|row| row.text.contains('│'));
    if is_split {
        return View::Other("a side chat or the list of agents".into());
    }
    let Some(input) = input_box(screen).filter(|_| !is_resuming(screen)) else {
        return View::Unreadable;
    };
    let typed = |row: &Row| {
        let words = text(row).trim_end_matches([MORE_ABOVE, MORE_BELOW]);
        words.trim_end().chars().skip(2).collect::<String>()
    };
    let scrolled = input.rows.len() > 1 && text(&input.rows[0]).ends_with(MORE_ABOVE);
    let mut rows: Vec<_> = input.rows.iter().map(typed).collect();
    if input.rows[0].text.starts_with('!') {
        rows[0].insert(0, '!');
    }
    let mut letters = input.rows[0]
        .cells
        .iter()
        .skip(2)
        .filter(|cell| cell.character != ' ')
        .peekable();
    let is_faint = letters.peek().is_some() && letters.all(|cell| cell.faint);
    let has_hint = input
        .footer
        .iter()
        .any(|row| row.text.contains(HINT_OF_EMPTY_BOX));
    match &rows[..] {
        [_] if is_faint => View::EmptyBox,
        [only] if only == PLACEHOLDER && has_hint => View::EmptyBox,
        [only] if only == PLACEHOLDER && screen.plain => View::MaybeHint(rows),
        _ => View::Text { rows, scrolled },
    }
}

/// The offer of an update has "Update now" selected. Skipping it changes nothing.
pub fn answer(screen: &Screen) -> Option<Answer> {
    let dialog = dialog(screen)?;
    let title = Some(title(dialog)).filter(|title| title.starts_with("Update available"))?;
    let choices: Vec<_> = dialog
        .iter()
        .filter_map(|row| CHOICE.captures(text(row)))
        .collect();
    let selected = choices.iter().position(|choice| choice.get(1).is_some())?;
    let wanted = choices.iter().position(|choice| &choice[2] == "Skip")?;
    Some(Answer {
        toward: if selected < wanted {
            Key::Down
        } else {
            Key::Up
        },
        question: Question {
            title,
            wanted: choices[wanted][2].into(),
            selected: choices[selected][2].into(),
            may_drop_prompt: false,
        },
    })
}

/// A Codex that is killed leaves its box on screen, and the shell writes over that.
pub fn crash_screen(screen: &Screen) -> Option<CrashScreen> {
    let rows = filled_rows(screen);
    let row = rows.iter().rposition(|row| row.text.starts_with(MARK))?;
    let has_exited = |row: &Row| row.text.contains("codex resume ");
    let has_footer = |row: &Row| row.text.contains(HINT_OF_EMPTY_BOX) || row.text.contains(" · ");
    let below = &screen.rows[row..];
    let mut bottom = below.iter().rev().take(2 * MOST_FOOTER_ROWS);
    // A tall box has pushed its footer off the screen.
    let is_tall_box = text(&below[0]).ends_with(MORE_ABOVE)
        || (below.len() >= TALL_BOX_ROWS && rows[..row].last().is_some_and(is_rule));
    ((is_tall_box || bottom.any(has_footer)) && !below.iter().any(has_exited))
        .then_some(CrashScreen { row, mode: None })
}

/// The part of a row that the shell wrote, without a rule or the footer.
pub fn without_leftovers(row: &str) -> &str {
    if row.starts_with("  ") {
        return "";
    }
    row.split("──").next().unwrap_or_default()
}
