//! Acting on one tmux pane.

use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use selfcycle_cycle::Time;
use selfcycle_system::clock;
use selfcycle_system::process::Environment;

use super::version::Version;
use super::{client, listing, opening};
use crate::address::{Address, TmuxPane};
use crate::pane::{Capture, FormerPlace, Key, MuxError, PaneHandle};
use crate::screen::Screen;

/// A visible pane in copy mode counts as being read, until no key has been pressed for this long.
const READER_IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// The pid and version of the server that was last captured or asked for its version.
static LAST_SERVER: Mutex<Option<(i32, Version)>> = Mutex::new(None);

impl TmuxPane {
    /// Copy mode would take the keys for itself, and strip the brackets from a paste.
    fn leave_copy_mode(&self) -> [&str; 4] {
        ["copy-mode", "-q", "-t", &self.id]
    }

    /// Fails for a closed pane, and so stops the rest of the script.
    /// tmux 3.2 crashes if it goes on to expand a format for such a pane.
    fn require_open(&self) -> [&str; 3] {
        ["has-session", "-t", &self.id]
    }

    /// `capture` caches the version, so that no extra call comes between a capture and the next
    /// key.
    async fn server_version(&self) -> Result<Version, MuxError> {
        let known = *LAST_SERVER.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((server_pid, version)) = known
            && server_pid == self.server_pid
        {
            return Ok(version);
        }
        let script = [
            &self.require_open()[..],
            &["display-message", "-p", "-t", &self.id, "#{version}"],
        ];
        let version = Version::parse(&client::read(&self.socket, &script).await?);
        self.note_version(version);
        Ok(version)
    }

    fn note_version(&self, version: Version) {
        *LAST_SERVER.lock().unwrap_or_else(PoisonError::into_inner) =
            Some((self.server_pid, version));
    }

    /// Sends the text through a tmux buffer, so that tmux does not parse the text and `ps` does not
    /// show it.
    async fn paste_buffer(&self, text: &str, flags: &str) -> Result<(), MuxError> {
        const DEAD: &str = "dead";
        let id = &self.id;
        let buffer = format!("selfcycle-{}", std::process::id());
        let paste = format!("paste-buffer {flags} -b {buffer} -t {id}");
        let report_dead = format!("display-message -p -t {id} {DEAD}");
        let script = [
            &["load-buffer", "-b", &buffer, "-"][..],
            &self.require_open(),
            &self.leave_copy_mode(),
            // Before 3.4, a paste into a pane whose program has exited crashes the server.
            &[
                "if-shell",
                "-F",
                "-t",
                id,
                "#{pane_dead}",
                &report_dead,
                &paste,
            ],
        ];
        let error = match client::write(&self.socket, &script, text).await {
            Ok(answer) if answer.trim() != DEAD => return Ok(()),
            Ok(_) => MuxError::Gone("the pane's program has exited".into()),
            Err(error) => error,
        };
        if matches!(error, MuxError::Gone(_)) {
            // The text would otherwise be the person's next paste.
            let _ = client::write(&self.socket, &[&["delete-buffer", "-b", &buffer]], "").await;
        }
        Err(error)
    }

    async fn run(&self, commands: client::Script<'_>) -> Result<(), MuxError> {
        let require_open = self.require_open();
        let script = [&[&require_open[..]], commands].concat();
        client::write(&self.socket, &script, "").await.map(drop)
    }
}

#[async_trait]
impl PaneHandle for TmuxPane {
    fn names(&self) -> Vec<String> {
        let server = self
            .socket
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let id = &self.id;
        vec![
            format!("tmux:{id}"),
            format!("tmux:{server}:{id}"),
            format!("tmux:{}:{id}", self.socket.display()),
        ]
    }

    fn key(&self) -> String {
        format!(
            "tmux-{}-{}",
            self.server_pid,
            self.id.trim_start_matches('%')
        )
    }

    /// Users also give tmux's own id, with no prefix.
    fn answers_to(&self, id: &str) -> bool {
        self.names()
            .iter()
            .any(|name| name == id || name.strip_prefix("tmux:") == Some(id))
    }

    fn is_pinned_by(&self, id: &str) -> bool {
        let is_shortest_name = self.names()[0].ends_with(id);
        self.answers_to(id) && !is_shortest_name
    }

    fn outlasts_its_server(&self) -> bool {
        false
    }

    async fn open_another(
        &self,
        place: &FormerPlace<'_>,
        login: &Environment,
    ) -> Result<Address, MuxError> {
        opening::open_another(self, place, login)
            .await
            .map(Address::Tmux)
    }

    async fn capture(&self) -> Result<Capture, MuxError> {
        let facts = format!(
            "#{{version}} #{{pid}} {} #{{pane_width}} #{{pane_in_mode}} #{{window_active_clients}} \
             #{{session_activity}} #{{pane_input_off}} |#{{pane_title}}",
            listing::ROOT_PID
        );
        let script = [
            &self.require_open()[..],
            &["list-clients", "-F", "client #{pane_id} #{client_activity}"],
            &["display-message", "-p", "-t", &self.id, &facts],
            &["capture-pane", "-p", "-e", "-t", &self.id],
        ];
        let answer = client::read(&self.socket, &script).await?;
        let (since_last_key, answer) = split_off_clients(&answer, &self.id);
        let (facts, text) = answer.split_once('\n').unwrap_or_default();
        let (facts, title) = facts.split_once('|').unwrap_or((facts, ""));
        let (version, numbers) = facts.split_once(' ').unwrap_or_default();
        let numbers: Vec<i64> = numbers
            .split(' ')
            .map_while(|number| number.parse().ok())
            .collect();
        let [
            server_pid,
            root,
            width,
            in_mode,
            viewers,
            last_key,
            input_off,
        ] = numbers[..]
        else {
            return Err(MuxError::Unresponsive(format!(
                "tmux described the pane as {facts:?}"
            )));
        };
        if server_pid != i64::from(self.server_pid) {
            return Err(MuxError::Gone("its tmux server was restarted".into()));
        }
        self.note_version(Version::parse(version));
        let (last_key, now) = (Time(last_key * 1000), clock::now());
        let has_recent_key = last_key <= now && now.since(last_key) < READER_IDLE_TIMEOUT;
        let screen = Screen::from_ansi(text, width as usize);
        let person_is_scrolling = in_mode > 0 && viewers > 0 && has_recent_key;
        let root = listing::living_root(root as i32);
        Ok(Capture {
            root,
            title: title.into(),
            lookalikes: Vec::new(),
            unstarted: root.is_none(),
            screen,
            person_is_scrolling,
            since_last_key: Some(since_last_key),
            input_is_off: input_off > 0,
        })
    }

    async fn paste(&self, text: &str) -> Result<(), MuxError> {
        self.paste_buffer(text, "-rdp").await
    }

    async fn type_text(&self, text: &str) -> Result<(), MuxError> {
        self.paste_buffer(text, "-d").await
    }

    async fn press(&self, key: Key, times: usize) -> Result<(), MuxError> {
        let name = match key {
            Key::Enter => "Enter",
            Key::ShiftEnter => "S-Enter",
            Key::MetaEnter => "M-Enter",
            Key::Backspace => "BSpace",
            Key::Up => "Up",
            Key::Down => "Down",
            Key::Control(letter) => &format!("C-{letter}"),
            Key::Meta(letter) => &format!("M-{letter}"),
        };
        let id = &self.id;
        let flags = self.server_version().await?.send_keys_flags();
        let send = format!("send-keys {flags} -t {id} -N {times} {name}");
        // With synchronize-panes on, the key would reach every pane of the window.
        let send_unsynchronized = format!(
            "set -p -t {id} synchronize-panes off ; {send} ; set -pu -t {id} synchronize-panes"
        );
        self.run(&[
            &self.leave_copy_mode(),
            &[
                "if-shell",
                "-F",
                "-t",
                id,
                "#{pane_synchronized}",
                &send_unsynchronized,
                &send,
            ],
        ])
        .await
    }

    async fn respawn(&self, command: &[String], _folder: &Path) -> Result<(), MuxError> {
        let respawn = ["respawn-pane", "-k", "-t", &self.id, "--"].into_iter();
        let respawn: Vec<&str> = respawn.chain(command.iter().map(String::as_str)).collect();
        self.run(&[&respawn]).await
    }

    async fn focus(&self) -> Result<(), MuxError> {
        self.run(&[
            &["select-window", "-t", &self.id],
            &["select-pane", "-t", &self.id],
        ])
        .await?;
        let clients =
            client::read(&self.socket, &[&["list-clients", "-F", "#{client_name}"]]).await?;
        if clients.is_empty() {
            return Ok(());
        }
        self.run(&[&["switch-client", "-t", &self.id]]).await
    }

    /// The status line is no desktop notification, so it never repeats the app's notification.
    async fn notify(&self, subject: &str, text: &str, _app_notifies: bool) -> Result<(), MuxError> {
        let text = format!("Selfcycle, {} {subject}: {text}", self.names()[0]);
        // The message is a format and a strftime pattern.
        let literal = text.replace('#', "##").replace('%', "%%");
        let flags = self.server_version().await?.status_message_flags();
        self.run(&[&[
            &["display-message"],
            flags,
            &["-t", &self.id, "--", &literal],
        ]
        .concat()])
            .await
    }

    fn renew_environment(&self, env: &mut Environment, given: &Environment) {
        for name in ["TMUX", "TMUX_PANE"] {
            // A variable that the agent lacked stays unset: the user removed it on purpose.
            if let (Some(old), Some(new)) = (env.get_mut(name), given.get(name)) {
                old.clone_from(new);
            }
        }
    }
}

/// Returns how long ago a client that has the pane selected sent a key, and the rest of the answer.
/// tmux counts whole seconds, so the time is up to a second too long.
fn split_off_clients<'a>(mut answer: &'a str, pane_id: &str) -> (Duration, &'a str) {
    let mut since_last_key = Duration::MAX;
    while let Some((client, rest)) = answer
        .strip_prefix("client ")
        .and_then(|text| text.split_once('\n'))
    {
        if let Some((selected, seconds)) = client.split_once(' ')
            && selected == pane_id
            && let Ok(seconds) = seconds.parse::<i64>()
        {
            let last_key = Time(seconds * 1000);
            // A key from the future means that the clock was set back since.
            if last_key <= clock::now() {
                since_last_key = since_last_key.min(clock::now().since(last_key));
            }
        }
        answer = rest;
    }
    (since_last_key, answer)
}
