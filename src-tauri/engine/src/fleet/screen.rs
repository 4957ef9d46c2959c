//! A pane's screen as people see it, redacted.

use selfcycle_agent::LiveAgent;
use selfcycle_mux::{self as mux, Cell, Row, Screen};
use selfcycle_system::process::Process;
use selfcycle_system::redact::Redactor;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::target::{self, Target};
use crate::Result;
use crate::refusal::Refusal;

/// A piece of a row that has one style.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct StyledText {
    pub text: String,
    /// As `#rrggbb`. Null is the terminal's own colour.
    pub foreground: Option<String>,
    pub background: Option<String>,
    pub bold: bool,
    pub faint: bool,
    pub inverse: bool,
}

pub async fn text(pane: Option<&str>) -> Result<String> {
    let (screen, redactor) = capture(pane).await?;
    Ok(redacted_text(&screen, &redactor))
}

pub async fn styled_rows(pane: &str) -> Result<Vec<Vec<StyledText>>> {
    let (screen, redactor) = capture(Some(pane)).await?;
    Ok(styled(&screen, &redactor))
}

async fn capture(pane: Option<&str>) -> Result<(Screen, Redactor)> {
    let Target {
        pane, agent, table, ..
    } = target::find(pane).await?;
    let capture = pane
        .address
        .handle()
        .capture_viewport()
        .await
        .map_err(Refusal::from)?;
    let mut redactor = agent.as_ref().map(LiveAgent::redactor).unwrap_or_default();
    redactor.learn(&mux::credentials(), &[]);
    let processes = table.on_terminal_of(pane.root.unwrap_or_default());
    if let Some(shell) = processes.into_iter().find_map(Process::invocation) {
        redactor.learn(&shell.env, &shell.args);
    }
    Ok((capture.screen, redactor))
}

fn redacted_text(screen: &Screen, redactor: &Redactor) -> String {
    let rows: Vec<_> = screen.rows.iter().map(|row| row.text.trim_end()).collect();
    redactor.redact(rows.join("\n").trim_end())
}

/// A secret may span styles and rows. So the whole text is redacted, and a row that this changes loses its styles.
fn styled(screen: &Screen, redactor: &Redactor) -> Vec<Vec<StyledText>> {
    let mut rows = &screen.rows[..];
    let restyle = |line: &str| match rows.iter().position(|row| row.text.trim_end() == line) {
        Some(index) => {
            let pieces = pieces_of(&rows[index]);
            rows = &rows[index + 1..];
            pieces
        }
        None => vec![StyledText {
            text: line.into(),
            ..StyledText::default()
        }],
    };
    redacted_text(screen, redactor)
        .lines()
        .map(restyle)
        .collect()
}

fn pieces_of(row: &Row) -> Vec<StyledText> {
    let style = |cell: &Cell| Cell {
        character: ' ',
        ..*cell
    };
    let css = |colour: Option<u32>| colour.map(|colour| format!("#{colour:06x}"));
    let piece = |cells: &[Cell]| StyledText {
        text: cells.iter().map(|cell| cell.character).collect(),
        foreground: css(cells[0].foreground),
        background: css(cells[0].background),
        bold: cells[0].bold,
        faint: cells[0].faint,
        inverse: cells[0].inverse,
    };
    row.cells
        .chunk_by(|one, next| style(one) == style(next))
        .map(piece)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_are_kept_and_a_secret_in_two_colours_is_still_masked() {
        let ansi = "\x1b[38;2;1;2;3ma\x1b[48;5;196mb\x1b[0m\nplum-\x1b[31mpudding-77\x1b[0m\n";
        let mut redactor = Redactor::default();
        redactor.know("plum-pudding-77");
        let rows = styled(&Screen::from_ansi(ansi, 80), &redactor);
        let colours = (
            rows[0][1].foreground.as_deref(),
            rows[0][1].background.as_deref(),
        );
        assert_eq!(colours, (Some("#010203"), Some("#ff0000")));
        assert_eq!((rows[1].len(), rows[1][0].text.as_str()), (1, "[redacted]"));
    }
}
