//! cmux 0.64.14 to 0.65, through its socket.

pub mod access;
mod binding;
mod client;
mod connection;
pub mod events;
#[cfg(test)]
mod fuzz;
mod listing;
pub mod probe;
mod sidebar;
mod sockets;
mod terminals;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use selfcycle_cycle::CycleState;
use selfcycle_system::process::{Environment, Process, ProcessTable};
use selfcycle_system::shell::shell_words;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::client::Client;
use self::connection::{Fault, Server};
pub use self::listing::list_panes;
use self::terminals::Ttys;
use super::{Capture, Key, MuxError, PaneHandle, ResumeBinding, Screen};

/// Where the terminal will not say its size.
const USUAL_HEIGHT: usize = 24;
/// cmux answers a read that repeats one of the last 0.1 s from a cache, which would hide a person's key
/// from the look before our Enter. Its rate limit lets fewer reads than this through in that time.
const DISTINCT_READS: usize = 16;
/// Text and styling that were read further apart may be of different screens.
const SAME_MOMENT: Duration = Duration::from_millis(100);
/// The tree counts against the rate limit, and a tty changes only with its terminal.
const TTYS_KEPT_FOR: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Surface {
    socket: PathBuf,
    id: String,
}

impl Surface {
    pub fn names(&self) -> Vec<String> {
        vec![format!("cmux:{}", self.id)]
    }

    /// The first group of a UUID is enough.
    pub fn answers_to(&self, id: &str) -> bool {
        let start = id.strip_prefix("cmux:").unwrap_or(id).to_uppercase();
        start.len() >= 8 && self.id.starts_with(&start)
    }

    pub fn file_name(&self) -> String {
        format!("cmux-{}", self.id)
    }

    /// As a workspace of its own, which is how cmux restores sessions too.
    pub async fn open_another(&self, title: &str) -> Result<Surface, MuxError> {
        let created = self
            .client()
            .write(
                "workspace.create",
                json!({ "title": title, "focus": false }),
            )
            .await?;
        let nodes = listing::tree(self.client()).await?;
        let node = nodes
            .into_iter()
            .find(|node| created["workspace_id"] == node.workspace_id);
        let node =
            node.ok_or_else(|| MuxError::Gone("cmux's new workspace has no surface".into()))?;
        Ok(Surface {
            socket: self.socket.clone(),
            id: node.id,
        })
    }

    fn client(&self) -> Client<'_> {
        Client(&self.socket)
    }

    /// Without the surface, a call goes to the one in focus. With a workspace, it fails after a move.
    fn naming(&self, mut params: Value) -> Value {
        params["surface_id"] = self.id.as_str().into();
        params
    }

    async fn read(&self, method: &str, params: Value) -> Result<Value, Fault> {
        self.client().read(method, self.naming(params)).await
    }

    async fn write(&self, method: &str, params: Value) -> Result<(), MuxError> {
        self.client()
            .write(method, self.naming(params))
            .await
            .map(drop)
            .map_err(MuxError::from)
    }

    /// The viewport, or else the terminal's last rows, for which cmux copies all of its scrollback.
    async fn view(&self, to_the_end: bool) -> Result<Capture, MuxError> {
        let (server, table) = (self.client().server().await?, ProcessTable::read());
        let all = server
            .app
            .map(|app| terminals::of_app(&table, app))
            .unwrap_or_default();
        let terminal = match terminals::begun_for(&all, &self.id) {
            Some(terminal) => Some(terminal),
            None => terminals::of_surface(&all, &self.id, &self.ttys().await?),
        };
        let root = terminal.map(|terminal| terminal.root);
        let size = root.and_then(|root| {
            table
                .on_terminal_of(root)
                .into_iter()
                .find_map(Process::terminal_size)
        });
        let height = size.map_or(USUAL_HEIGHT, |(_, rows)| rows);
        let extent = to_the_end.then_some(height);
        let (mut text, read_at) = (self.text(extent).await?, Instant::now());
        let mut solid_in_box = self.solid_in_box(&server).await;
        if read_at.elapsed() > SAME_MOMENT {
            (text, solid_in_box) = (self.text(extent).await?, None);
        }
        let screen = Screen::from_plain(
            text.as_deref().unwrap_or_default(),
            size.map(|(columns, _)| columns),
            height,
        );
        Ok(Capture {
            root,
            lookalikes: terminal
                .map(|terminal| terminals::lookalikes(&all, terminal))
                .unwrap_or_default(),
            unstarted: root.is_none() && text.is_none(),
            screen: Screen {
                solid_in_box,
                keys_only: !server.has("terminal.paste"),
                ..screen
            },
            being_read: false,
        })
    }

    /// `None` for a terminal that has not been started, or is being respawned.
    async fn text(&self, last_lines: Option<usize>) -> Result<Option<String>, Fault> {
        static READS: AtomicUsize = AtomicUsize::new(0);
        let spare = READS.fetch_add(1, Ordering::Relaxed) % DISTINCT_READS;
        let extent = last_lines.map_or(json!({}), |lines| json!({ "lines": lines + spare }));
        let trimmed = |text: &str| {
            let cut =
                last_lines.and_then(|lines| text.rmatch_indices('\n').nth(lines.saturating_sub(1)));
            text[cut.map_or(0, |(at, _)| at + 1)..].to_owned()
        };
        match self.read("surface.read_text", extent).await {
            Err(Fault::Rejected(why))
                if matches!(&*why.code, "internal_error" | "surface_unavailable") =>
            {
                Ok(None)
            }
            read => Ok(read?["text"].as_str().map(trimmed)),
        }
    }

    async fn ttys(&self) -> Result<Ttys, Fault> {
        static LAST: Mutex<Option<(PathBuf, Instant, Ttys)>> = Mutex::new(None);
        let last = || LAST.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = last()
            .clone()
            .filter(|(socket, at, _)| *socket == self.socket && at.elapsed() < TTYS_KEPT_FOR);
        if let Some((_, _, ttys)) = kept {
            return Ok(ttys);
        }
        let ttys = listing::ttys(&listing::tree(self.client()).await?);
        *last() = Some((self.socket.clone(), Instant::now(), ttys.clone()));
        Ok(ttys)
    }

    /// cmux sees the styling that its screen text leaves out.
    async fn solid_in_box(&self, server: &Server) -> Option<usize> {
        if !server.has("surface.input_state") {
            return None;
        }
        let input = self.read("surface.input_state", json!({})).await.ok()?;
        match input["state"].as_str()? {
            "empty" => Some(0),
            "draft" => input["draft_length"].as_u64()?.try_into().ok(),
            _ => None,
        }
    }

    async fn workspace(&self) -> Result<String, MuxError> {
        let node = listing::tree(self.client())
            .await?
            .into_iter()
            .find(|node| node.id == self.id);
        node.map(|node| node.workspace_id)
            .ok_or_else(|| MuxError::Gone("the surface was closed".into()))
    }
}

#[async_trait]
impl PaneHandle for Surface {
    async fn capture(&self) -> Result<Capture, MuxError> {
        self.view(true).await
    }

    async fn capture_viewport(&self) -> Result<Capture, MuxError> {
        self.view(false).await
    }

    async fn paste(&self, text: &str) -> Result<(), MuxError> {
        // By default it would press Enter too.
        self.write(
            "terminal.paste",
            json!({ "text": text, "submit_key": "none" }),
        )
        .await
    }

    async fn type_text(&self, text: &str) -> Result<(), MuxError> {
        self.write("surface.send_text", json!({ "text": text }))
            .await
    }

    async fn press(&self, key: Key, times: usize) -> Result<(), MuxError> {
        let name = match key {
            Key::Enter => "enter",
            Key::ShiftEnter => "shift+enter",
            Key::Backspace => "backspace",
            Key::Up => "up",
            Key::Down => "down",
            // As a named key it does not reach the agent.
            Key::CtrlU => return self.type_text(&"\x15".repeat(times)).await,
        };
        for _ in 0..times {
            self.write("surface.send_key", json!({ "key": name }))
                .await?;
        }
        Ok(())
    }

    async fn respawn(&self, command: &[String]) -> Result<(), MuxError> {
        // cmux runs it with `exec -l`. Without `env`, a shell would take that as its cue to read the
        // user's profile, which can block or never return.
        let command = format!("/usr/bin/env {}", shell_words(command));
        self.write("surface.respawn", json!({ "command": command }))
            .await
    }

    async fn focus(&self) -> Result<(), MuxError> {
        self.write("surface.focus", json!({})).await
    }

    async fn notify(
        &self,
        subject: &str,
        text: &str,
        app_is_running: bool,
    ) -> Result<(), MuxError> {
        if app_is_running {
            return Ok(());
        }
        self.write(
            "notification.create",
            json!({ "title": "Selfcycle", "subtitle": subject, "body": text }),
        )
        .await
    }

    async fn show_status(
        &self,
        cycle: &str,
        state: CycleState,
        text: &str,
    ) -> Result<(), MuxError> {
        Ok(sidebar::show(self.client(), &self.workspace().await?, cycle, state, text).await?)
    }

    async fn clear_status(&self, cycle: &str) -> Result<(), MuxError> {
        Ok(sidebar::clear(self.client(), cycle).await?)
    }

    async fn resume_binding(&self) -> Result<Option<ResumeBinding>, MuxError> {
        match self.read("surface.resume.get", json!({})).await {
            Err(Fault::Rejected(why))
                if matches!(why.code.as_str(), "method_not_found" | "unsupported") =>
            {
                Ok(None)
            }
            reply => Ok(binding::of(&reply?)),
        }
    }

    fn renew_environment(&self, env: &mut Environment, given: &Environment) {
        // All of them, since cmux's wrapper strips them from an agent that starts while cmux is slow.
        env.extend(
            given
                .clone()
                .into_iter()
                .filter(|(name, _)| name.starts_with("CMUX_")),
        );
        // cmux leads the PATH with its shims and its CLI, which the agent's hooks call.
        let folders = |env: &Environment| -> Vec<String> {
            env.get("PATH")
                .map(|path| path.split(':').map(String::from).collect())
                .unwrap_or_default()
        };
        let (mut path, had) = (folders(given), folders(env));
        let cli = given
            .get("CMUX_BUNDLED_CLI_PATH")
            .and_then(|cli| cli.strip_suffix("/cmux"));
        let shims = given
            .get("CMUX_CLAUDE_WRAPPER_SHIM_ROOT")
            .map(String::as_str);
        path.retain(|folder| [cli, shims].contains(&Some(folder)) && !had.contains(folder));
        env.insert("PATH".into(), [path, had].concat().join(":"));
    }

    fn is_own_job(&self, table: &ProcessTable, job: &Process) -> bool {
        terminals::is_watcher(table, job)
    }
}
