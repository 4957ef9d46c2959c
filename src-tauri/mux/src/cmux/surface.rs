//! Acting on one cmux surface.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use selfcycle_cycle::{CycleId, CycleState};
use selfcycle_system::process::{Environment, Process, ProcessTable};
use selfcycle_system::shell::shell_words;
use serde_json::{Value, json};

use super::client::Client;
use super::connection::{Fault, Server};
use super::terminals::{self, Ttys};
use super::{binding, listing, sidebar};
use crate::address::{Address, CmuxSurface};
use crate::listing::ResumeBinding;
use crate::pane::{Capture, FormerPlace, Key, MuxError, PaneHandle};
use crate::retry::WRITE_TIMEOUT;
use crate::screen::Screen;

/// For a terminal that does not report its size.
const DEFAULT_HEIGHT: usize = 24;
/// cmux answers from a cache if the same read was made in the last 0.1 s. The cache could hide a
/// key that the user pressed just before our Enter, so each read asks for a different number of
/// lines. cmux's rate limit allows fewer than this many reads in 0.1 s.
const DISTINCT_READS: usize = 16;
/// Text and styling that were read further apart may be of different screens.
const MAX_READ_GAP: Duration = Duration::from_millis(100);
/// Reading `system.tree` counts against the rate limit, and a tty changes only with its terminal.
const TTY_CACHE_LIFETIME: Duration = Duration::from_secs(2);
const TREE_POLL_INTERVAL: Duration = Duration::from_millis(100);

impl CmuxSurface {
    pub(super) fn client(&self) -> Client<'_> {
        Client(&self.socket)
    }

    /// Without a surface id, a call goes to the focused surface.
    /// We send no workspace id, since the call would then fail once the surface has moved.
    fn with_surface_id(&self, mut params: Value) -> Value {
        params["surface_id"] = self.id.as_str().into();
        params
    }

    pub(super) async fn read(&self, method: &str, params: Value) -> Result<Value, Fault> {
        self.client()
            .read(method, self.with_surface_id(params))
            .await
    }

    pub(super) async fn write(&self, method: &str, params: Value) -> Result<(), MuxError> {
        self.client()
            .write(method, self.with_surface_id(params))
            .await
            .map(drop)
            .map_err(MuxError::from)
    }

    /// Captures the viewport, or the terminal's last rows if `last_rows`. For those rows cmux
    /// copies all the scrollback.
    pub(super) async fn capture_screen(&self, last_rows: bool) -> Result<Capture, MuxError> {
        let server = self.client().server().await?;
        let table = ProcessTable::read();
        let all = server
            .app
            .map(|app| terminals::of_app(&table, app))
            .unwrap_or_default();
        let terminal = match terminals::started_for(&all, &self.id) {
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
        let height = size.map_or(DEFAULT_HEIGHT, |(_, rows)| rows);
        let extent = last_rows.then_some(height);
        let mut text = self.text(extent).await?;
        let read_at = Instant::now();
        let mut solid_in_box = self.solid_in_box(&server).await;
        if read_at.elapsed() > MAX_READ_GAP {
            text = self.text(extent).await?;
            solid_in_box = None;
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
            title: String::new(),
            screen: Screen {
                solid_in_box,
                keys_only: !server.has("terminal.paste"),
                ..screen
            },
            person_is_scrolling: false,
            since_last_key: None,
            input_is_off: false,
        })
    }

    /// `None` for a terminal that has not been started, or is being respawned.
    pub(super) async fn text(&self, last_lines: Option<usize>) -> Result<Option<String>, Fault> {
        static READS: AtomicUsize = AtomicUsize::new(0);
        let extra_lines = READS.fetch_add(1, Ordering::Relaxed) % DISTINCT_READS;
        let extent = last_lines.map_or(json!({}), |lines| json!({ "lines": lines + extra_lines }));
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

    pub(super) async fn ttys(&self) -> Result<Ttys, Fault> {
        static CACHE: Mutex<Option<(PathBuf, Instant, Ttys)>> = Mutex::new(None);
        let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((socket, read_at, ttys)) = &*cache()
            && *socket == self.socket
            && read_at.elapsed() < TTY_CACHE_LIFETIME
        {
            return Ok(ttys.clone());
        }
        let ttys = listing::ttys(&listing::tree(self.client()).await?);
        *cache() = Some((self.socket.clone(), Instant::now(), ttys.clone()));
        Ok(ttys)
    }

    /// How many characters in the input box are not faint. cmux sees the styling that its screen
    /// text leaves out.
    pub(super) async fn solid_in_box(&self, server: &Server) -> Option<usize> {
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

    /// A respawn makes cmux forget the surface's tty, which only its shell integration reports.
    async fn report_tty(&self) -> Result<(), MuxError> {
        let server = self.client().server().await?;
        let Some(app) = server.app.filter(|_| server.has("surface.report_tty")) else {
            return Ok(());
        };
        let all = terminals::of_app(&ProcessTable::read(), app);
        let Some(terminal) = terminals::started_for(&all, &self.id) else {
            return Ok(());
        };
        let params = json!({ "workspace_id": self.workspace().await?, "tty_name": terminal.tty });
        self.write("surface.report_tty", params).await
    }

    pub(super) async fn workspace(&self) -> Result<String, MuxError> {
        let node = listing::tree(self.client())
            .await?
            .into_iter()
            .find(|node| node.id == self.id);
        node.map(|node| node.workspace_id)
            .ok_or_else(|| MuxError::Gone("the surface was closed".into()))
    }
}

#[async_trait]
impl PaneHandle for CmuxSurface {
    fn names(&self) -> Vec<String> {
        vec![format!("cmux:{}", self.id)]
    }

    /// The first group of a UUID is enough.
    fn answers_to(&self, id: &str) -> bool {
        let start = id.strip_prefix("cmux:").unwrap_or(id).to_uppercase();
        start.len() >= 8 && self.id.starts_with(&start)
    }

    fn key(&self) -> String {
        format!("cmux-{}", self.id)
    }

    async fn close_unneeded(&self, _root: Option<&Process>) -> Result<(), MuxError> {
        let nodes = listing::tree(self.client()).await?;
        let Some(own) = nodes.iter().find(|node| node.id == self.id) else {
            return Ok(());
        };
        if nodes
            .iter()
            .filter(|node| node.workspace_id == own.workspace_id)
            .count()
            == 1
        {
            let params = json!({ "workspace_id": own.workspace_id, "force": true });
            self.client().write("workspace.close", params).await?;
        }
        Ok(())
    }

    /// Opens the surface in a new workspace, which is how cmux restores sessions too.
    async fn open_another(
        &self,
        place: &FormerPlace<'_>,
        _login: &Environment,
    ) -> Result<Address, MuxError> {
        let created = self
            .client()
            .write(
                "workspace.create",
                json!({ "title": place.workspace, "focus": false }),
            )
            .await?;
        // cmux answers `system.tree` from a snapshot that it renews only later, and arming needs
        // the surface to be there.
        let is_new = |node: &listing::Node| match created["surface_id"].as_str() {
            Some(id) => id.eq_ignore_ascii_case(&node.id),
            None => created["workspace_id"] == node.workspace_id,
        };
        let began = Instant::now();
        let node = loop {
            if let Some(node) = listing::tree(self.client()).await?.into_iter().find(is_new) {
                break node;
            }
            if began.elapsed() >= WRITE_TIMEOUT {
                return Err(MuxError::Gone("cmux's new workspace has no surface".into()));
            }
            tokio::time::sleep(TREE_POLL_INTERVAL).await;
        };
        Ok(Address::Cmux(CmuxSurface {
            socket: self.socket.clone(),
            id: node.id,
        }))
    }

    /// cmux gives its surfaces their old ids when it starts again.
    fn outlasts_its_server(&self) -> bool {
        true
    }

    fn kills_on_purpose(&self) -> bool {
        true
    }

    fn nothing_to_resume(&self, id: &str) -> String {
        format!(
            "no cmux resume binding for surface {}, and no agent is running there; start one \
             there first",
            id.trim_start_matches("cmux:")
        )
    }

    async fn capture(&self) -> Result<Capture, MuxError> {
        self.capture_screen(true).await
    }

    async fn capture_viewport(&self) -> Result<Capture, MuxError> {
        self.capture_screen(false).await
    }

    async fn paste(&self, text: &str) -> Result<(), MuxError> {
        // By default cmux would press Enter too.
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
        // Sent as a named key, a letter with Ctrl does not reach the agent.
        if let Key::Control(letter) = key {
            let character = char::from(letter as u8 & 0x1f);
            return self.type_text(&character.to_string().repeat(times)).await;
        }
        for _ in 0..times {
            self.write("surface.send_key", json!({ "key": key.cmux_name() }))
                .await?;
        }
        Ok(())
    }

    async fn respawn(&self, command: &[String], folder: &Path) -> Result<(), MuxError> {
        // cmux runs the command with `exec -l`. Without `env`, a shell would start as a login shell
        // and read the user's profile, which can block or never return.
        let command = format!("/usr/bin/env {}", shell_words(command));
        let params = json!({ "command": command, "working_directory": folder.to_string_lossy() });
        self.write("surface.respawn", params).await
    }

    async fn finish_respawn(&self) -> Result<(), MuxError> {
        // No cycle depends on it, so a failure is not worth another try.
        let _ = self.report_tty().await;
        // The launcher goes on to wait for its agent, and runs no timer meanwhile.
        self.client().disconnect();
        Ok(())
    }

    async fn focus(&self) -> Result<(), MuxError> {
        self.write("surface.focus", json!({})).await
    }

    async fn notify(&self, subject: &str, text: &str, app_notifies: bool) -> Result<(), MuxError> {
        if app_notifies {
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
        cycle: &CycleId,
        state: CycleState,
        text: &str,
    ) -> Result<(), MuxError> {
        Ok(sidebar::show(self.client(), &self.workspace().await?, cycle, state, text).await?)
    }

    async fn clear_status(&self, cycle: &CycleId) -> Result<(), MuxError> {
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
        // Copies every `CMUX_` variable, since cmux's wrapper strips them from an agent that starts
        // while cmux is slow.
        env.extend(
            given
                .clone()
                .into_iter()
                .filter(|(name, _)| name.starts_with("CMUX_")),
        );
        // cmux starts the PATH with the folders of its shims and its CLI, which the agent's hooks
        // call.
        let folders = |env: &Environment| -> Vec<String> {
            env.get("PATH")
                .map(|path| path.split(':').map(String::from).collect())
                .unwrap_or_default()
        };
        let mut cmux_folders = folders(given);
        let old_folders = folders(env);
        let cli = given
            .get("CMUX_BUNDLED_CLI_PATH")
            .and_then(|cli| cli.strip_suffix("/cmux"));
        let is_shim_folder = |folder: &String| {
            given.iter().any(|(name, value)| {
                name.starts_with("CMUX_") && name.ends_with("_WRAPPER_SHIM_ROOT") && value == folder
            })
        };
        cmux_folders.retain(|folder| {
            (cli == Some(folder) || is_shim_folder(folder)) && !old_folders.contains(folder)
        });
        env.insert(
            "PATH".into(),
            [cmux_folders, old_folders].concat().join(":"),
        );
    }

    fn is_own_job(&self, table: &ProcessTable, job: &Process) -> bool {
        terminals::is_watcher(table, job)
    }
}
