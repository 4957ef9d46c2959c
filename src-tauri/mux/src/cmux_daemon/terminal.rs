//! Acting on one pane of the daemon.

use std::path::Path;

use async_trait::async_trait;
use selfcycle_system::process::{Environment, ProcessId};
use serde::Deserialize;
use serde_json::{Value, json};

use super::connection::{Connection, Fault};
use super::session::{self, Occupant};
use super::{ID_PREFIX, opening, sockets, swap};
use crate::address::{Address, CmuxTerminal};
use crate::pane::{Capture, FormerPlace, Key, MuxError, PaneHandle};
use crate::retry::{WRITE_TIMEOUT, retried};
use crate::screen::{Cell, Row, Screen};

/// The prefix and eight digits.
const SHORT_ID_LENGTH: usize = ID_PREFIX.len() + 8;
const INVERSE: u32 = 8;
const FAINT: u32 = 16;
/// What the daemon, or the Mac app over it, sets for each terminal.
const TERMINAL_VARIABLES: [&str; 8] = [
    "CMUX_LAUNCH_CREDENTIAL",
    "CMUX_MUX_SOCKET",
    "CMUX_SOCKET_PATH",
    "CMUX_TUI_HOOK",
    "CMUX_TUI_SESSION_ID",
    "CMUX_TUI_SOCKET",
    "CMUX_TUI_TERMINAL_ID",
    "CMUX_WORKSPACE_ID",
];

#[derive(Deserialize)]
struct Render {
    size: Size,
    rows: Vec<RenderedRow>,
}

#[derive(Deserialize)]
struct Size {
    cols: usize,
}

#[derive(Deserialize)]
struct RenderedRow {
    runs: Vec<Run>,
}

/// Neighbouring cells with one style.
#[derive(Deserialize)]
struct Run {
    text: String,
    attrs: u32,
    /// As `#rrggbb`, where the run has a colour of its own.
    #[serde(default)]
    fg: serde_json::Value,
    #[serde(default)]
    bg: serde_json::Value,
}

fn colour(value: &serde_json::Value) -> Option<u32> {
    u32::from_str_radix(value.as_str()?.strip_prefix('#')?, 16).ok()
}

impl From<RenderedRow> for Row {
    fn from(row: RenderedRow) -> Row {
        let mut cells = Vec::new();
        for run in row.runs {
            cells.extend(run.text.chars().map(|character| Cell {
                character,
                faint: run.attrs & FAINT != 0,
                inverse: run.attrs & INVERSE != 0,
                foreground: colour(&run.fg),
                background: colour(&run.bg),
                ..Cell::default()
            }));
        }
        // The daemon pads each row. An inverse space is the agent's cursor.
        while cells
            .pop_if(|cell| cell.character == ' ' && !cell.inverse)
            .is_some()
        {}
        Row {
            text: cells.iter().map(|cell| cell.character).collect(),
            cells,
        }
    }
}

impl CmuxTerminal {
    async fn connect(&self) -> Result<(Connection, Occupant), Fault> {
        let mut connection = Connection::open(&self.socket).await?;
        let occupant = session::occupant(&mut connection, &self.id).await?;
        Ok((connection, occupant))
    }

    async fn capture_once(&self) -> Result<Capture, Fault> {
        let (mut connection, occupant) = self.connect().await?;
        // With no size given, the terminal keeps its own.
        let params = json!({ "terminal": occupant.terminal.id, "read_only": true });
        let mut first = match connection.subscribe("terminal.attach", params).await {
            // A swap may have come in between, so only the next try can tell that the pane has gone.
            Err(Fault::NotFound) => return Err(Fault::Broken("its terminal has ended".into())),
            answer => answer?,
        };
        let render: Render = serde_json::from_value(first["render"].take())?;
        Ok(Capture {
            root: occupant.root,
            lookalikes: Vec::new(),
            unstarted: !occupant.terminal.running,
            title: occupant.terminal.title.unwrap_or_default(),
            screen: Screen {
                rows: render.rows.into_iter().map(Row::from).collect(),
                width: render.size.cols,
                ..Screen::default()
            },
            // Each viewer scrolls by itself, and we always get the live screen.
            person_is_scrolling: false,
            since_last_key: None,
            input_is_off: false,
        })
    }

    async fn input(&self, operation: &str, mut params: Value) -> Result<(), MuxError> {
        let (mut connection, occupant) = self.connect().await?;
        params["terminal"] = occupant.terminal.id.into();
        connection.write(operation, params).await?;
        Ok(())
    }
}

#[async_trait]
impl PaneHandle for CmuxTerminal {
    fn names(&self) -> Vec<String> {
        let short: String = self.id.chars().take(SHORT_ID_LENGTH).collect();
        vec![format!("cmux:{short}"), format!("cmux:{}", self.id)]
    }

    fn answers_to(&self, id: &str) -> bool {
        let start = id.strip_prefix("cmux:").unwrap_or(id);
        start.len() >= SHORT_ID_LENGTH && self.id.starts_with(start)
    }

    fn key(&self) -> String {
        format!("cmux-{}", self.id)
    }

    fn outlasts_its_server(&self) -> bool {
        true
    }

    fn processes_outlive_its_server(&self) -> bool {
        true
    }

    fn kills_on_purpose(&self) -> bool {
        true
    }

    async fn open_another(
        &self,
        place: &FormerPlace<'_>,
        login: &Environment,
    ) -> Result<Address, MuxError> {
        let opened = opening::open_another(&self.socket, place, login).await?;
        Ok(Address::CmuxDaemon(opened))
    }

    async fn capture(&self) -> Result<Capture, MuxError> {
        retried(|| async { Ok(self.capture_once().await?) }).await
    }

    async fn paste(&self, text: &str) -> Result<(), MuxError> {
        // An escape character could end the paste early.
        let text = text.replace('\x1b', "");
        self.type_text(&format!("\x1b[200~{text}\x1b[201~")).await
    }

    async fn type_text(&self, text: &str) -> Result<(), MuxError> {
        self.input("terminal.input.write", json!({ "text": text }))
            .await
    }

    async fn press(&self, key: Key, times: usize) -> Result<(), MuxError> {
        let keys = vec![key.cmux_name(); times];
        self.input("terminal.input.keys", json!({ "keys": keys }))
            .await
    }

    async fn respawn(&self, command: &[String], folder: &Path) -> Result<(), MuxError> {
        swap::replace_terminal(&self.socket, &self.id, command, folder).await
    }

    async fn finish_respawn(&self) -> Result<(), MuxError> {
        swap::finish(&self.socket).await
    }

    async fn end_replaced_terminal(&self) {
        swap::end_replaced_terminal().await;
    }

    async fn restore_position(&self) -> Result<(), MuxError> {
        let (mut connection, occupant) = self.connect().await?;
        swap::move_tab(&mut connection, &occupant).await?;
        Ok(())
    }

    async fn focus(&self) -> Result<(), MuxError> {
        let (mut connection, occupant) = self.connect().await?;
        let Some(tab) = occupant.terminal.tab_ids.first() else {
            return Err(MuxError::Gone("its terminal has no tab to show".into()));
        };
        connection.write("tab.focus", json!({ "tab": tab })).await?;
        if sockets::belongs_to_app(&self.socket) {
            return show_in_app(&connection, tab).await;
        }
        let clients: Vec<Value> = connection.read("client.list", json!({})).await?;
        if clients.iter().any(|client| client["client_kind"] == "tui") {
            return Err(MuxError::Unresponsive(
                "cmux's terminal viewer cannot be moved from outside; go to the pane's workspace yourself".into(),
            ));
        }
        Ok(())
    }

    async fn notify(&self, subject: &str, text: &str, app_notifies: bool) -> Result<(), MuxError> {
        if app_notifies {
            return Ok(());
        }
        let mut connection = Connection::open(&self.socket).await?;
        // It names no terminal. If a person closed that terminal, the daemon would not start again.
        let params =
            json!({ "title": format!("Selfcycle: {subject}"), "body": text, "level": "warning" });
        connection.write("notification.create", params).await?;
        Ok(())
    }

    fn renew_environment(&self, env: &mut Environment, given: &Environment) {
        for name in TERMINAL_VARIABLES {
            env.remove(name);
            env.extend(given.get(name).map(|value| (name.into(), value.clone())));
        }
    }
}

/// The Mac app chooses its tabs by itself, and takes requests through cmux's own program.
async fn show_in_app(connection: &Connection, tab: &str) -> Result<(), MuxError> {
    let daemon = connection.daemon_pid().and_then(ProcessId::of);
    let mut command = tokio::process::Command::new(
        daemon
            .and_then(ProcessId::program)
            .unwrap_or_else(|| "cmux".into()),
    );
    command
        .args(["app", "show-tab", "--target", tab])
        .kill_on_drop(true);
    match tokio::time::timeout(WRITE_TIMEOUT, command.output()).await {
        Ok(Ok(output)) if output.status.success() => Ok(()),
        _ => Err(MuxError::Unresponsive(
            "the cmux app did not show the tab; open the app, and try again".into(),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_keeps_its_styles_and_its_cursor_and_loses_its_padding() {
        let runs = json!({ "runs": [
            { "text": "a", "attrs": 1 },
            { "text": "é", "attrs": 16 },
            { "text": " ", "attrs": 8 },
            { "text": "   ", "attrs": 0 },
        ] });
        let row = Row::from(RenderedRow::deserialize(runs).unwrap());
        let styles: Vec<_> = row
            .cells
            .iter()
            .map(|cell| (cell.faint, cell.inverse))
            .collect();
        assert_eq!(row.text, "aé ");
        assert_eq!(styles, [(false, false), (true, false), (false, true)]);
    }
}
