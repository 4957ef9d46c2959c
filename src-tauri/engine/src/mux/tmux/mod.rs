//! tmux 3.2 and later, through its command line.

mod client;
pub mod opening;
mod servers;

use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use selfcycle_cycle::Time;
use serde::{Deserialize, Serialize};

use super::{Address, Key, Look, Mux, MuxError, MuxKind, PaneInfo, Problem, Screen, Survey};
use crate::clock;
use crate::process::{Environment, Table};

/// A pane in copy mode that is on view is left alone until no key has come for this long.
const READER_GONE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pane {
    socket: PathBuf,
    /// A new server on the same socket counts its panes from `%0` again.
    server_pid: i32,
    id: String,
}

impl Pane {
    pub fn names(&self) -> Vec<String> {
        let server = self.socket.file_name().unwrap_or_default().to_string_lossy();
        let id = &self.id;
        vec![
            format!("tmux:{id}"),
            format!("tmux:{server}:{id}"),
            format!("tmux:{}:{id}", self.socket.display()),
        ]
    }

    pub fn file_name(&self) -> String {
        format!("tmux-{}-{}", self.server_pid, self.id.trim_start_matches('%'))
    }

    /// Copy mode would take the keys for itself, and strip the brackets from a paste.
    fn leave_copy_mode(&self) -> [&str; 4] {
        ["copy-mode", "-q", "-t", &self.id]
    }

    /// Through a buffer, so that tmux parses none of the text.
    async fn feed(&self, text: &str, flags: &str) -> Result<(), MuxError> {
        let buffer = format!("selfcycle-{}", std::process::id());
        let script = [
            &["load-buffer", "-b", &buffer, "-"][..],
            &self.leave_copy_mode(),
            &["paste-buffer", flags, "-b", &buffer, "-t", &self.id],
        ];
        client::write(&self.socket, &script, text).await
    }
}

#[async_trait]
impl Mux for Pane {
    async fn look(&self) -> Result<Look, MuxError> {
        let facts =
            "#{pid} #{pane_pid} #{pane_width} #{pane_in_mode} #{window_active_clients} #{session_activity}";
        let script = [
            &["display-message", "-p", "-t", &self.id, facts][..],
            &["capture-pane", "-p", "-e", "-t", &self.id],
        ];
        let answer = client::read(&self.socket, &script).await?;
        let (facts, text) = answer.split_once('\n').unwrap_or_default();
        let numbers: Vec<i64> = facts.split(' ').map_while(|number| number.parse().ok()).collect();
        let [server_pid, root, width, in_mode, viewers, last_key] = numbers[..] else {
            return Err(MuxError::Unresponsive(format!("tmux described the pane as {facts:?}")));
        };
        if server_pid != i64::from(self.server_pid) {
            return Err(MuxError::Gone("its tmux server was restarted".into()));
        }
        let recent = clock::now().since(Time(last_key * 1000)) < READER_GONE;
        let screen = Screen::from_ansi(text, width as usize);
        let being_read = in_mode > 0 && viewers > 0 && recent;
        Ok(Look { root: Some(root as i32), lookalikes: Vec::new(), unstarted: false, screen, being_read })
    }

    async fn paste(&self, text: &str) -> Result<(), MuxError> {
        self.feed(text, "-rdp").await
    }

    async fn type_text(&self, text: &str) -> Result<(), MuxError> {
        self.feed(text, "-d").await
    }

    async fn press(&self, key: Key, times: usize) -> Result<(), MuxError> {
        let name = match key {
            Key::Enter => "Enter",
            Key::ShiftEnter => "S-Enter",
            Key::Backspace => "BSpace",
            Key::Up => "Up",
            Key::Down => "Down",
            Key::CtrlU => "C-u",
        };
        let id = &self.id;
        let send = format!("send-keys -t {id} -N {times} {name}");
        // With synchronize-panes on, the key would reach every pane of the window.
        let alone =
            format!("set -p -t {id} synchronize-panes off ; {send} ; set -pu -t {id} synchronize-panes");
        let script = [
            &self.leave_copy_mode()[..],
            &["if-shell", "-F", "-t", id, "#{pane_synchronized}", &alone, &send],
        ];
        client::write(&self.socket, &script, "").await
    }

    async fn respawn(&self, command: &[String]) -> Result<(), MuxError> {
        let respawn = ["respawn-pane", "-k", "-t", &self.id, "--"].into_iter();
        let respawn: Vec<&str> = respawn.chain(command.iter().map(String::as_str)).collect();
        client::write(&self.socket, &[&respawn], "").await
    }

    async fn focus(&self) -> Result<(), MuxError> {
        let select = [&["select-window", "-t", &self.id][..], &["select-pane", "-t", &self.id]];
        client::write(&self.socket, &select, "").await?;
        match client::read(&self.socket, &[&["list-clients", "-F", "#{client_name}"]]).await?.is_empty() {
            true => Ok(()),
            false => client::write(&self.socket, &[&["switch-client", "-t", &self.id]], "").await,
        }
    }

    /// The status line is no desktop notification, so it never repeats the app's.
    async fn notify(&self, subject: &str, text: &str, _app_is_running: bool) -> Result<(), MuxError> {
        let text = format!("Selfcycle, {} {subject}: {text}", self.names()[0]);
        // The message is a format and a strftime pattern.
        let literal = text.replace('#', "##").replace('%', "%%");
        client::write(
            &self.socket,
            &[&["display-message", "-d", "10000", "-t", &self.id, "--", &literal]],
            "",
        )
        .await
    }

    fn renew(&self, env: &mut Environment, given: &Environment) {
        for (name, value) in ["TMUX", "TMUX_PANE"].iter().filter_map(|name| given.get_key_value(*name)) {
            // A person who unset one for their agent meant it.
            env.entry(name.clone()).and_modify(|old| old.clone_from(value));
        }
    }
}

pub async fn survey(table: &Table) -> Survey {
    let listings: Vec<_> =
        servers::sockets(table).into_iter().map(|socket| tokio::spawn(list(socket))).collect();
    let (mut survey, problem) = (Survey::default(), |text| Problem { mux: MuxKind::Tmux, text });
    for listing in listings {
        match listing.await {
            Ok(Ok(panes)) => survey.panes.extend(panes),
            // A socket outlives its server.
            Ok(Err(MuxError::Gone(_))) => {}
            Ok(Err(error)) => survey.problems.push(problem(error.to_string())),
            Err(error) => survey.problems.push(problem(format!("listing tmux's panes failed: {error}"))),
        }
    }
    survey
}

async fn list(socket: PathBuf) -> Result<Vec<PaneInfo>, MuxError> {
    // tmux titles a pane with the host's name until a program gives it a better one.
    let format = "#{pid}\t#{pane_id}\t#{pane_pid}\t#{session_name}:#{window_index}.#{pane_index}\t\
                  #{?#{==:#{pane_title},#{host}},#{window_name},#{pane_title}}";
    let answer = match client::read(&socket, &[&["list-panes", "-a", "-F", format]]).await {
        Err(MuxError::Unresponsive(why)) if why.contains("no current target") => String::new(),
        answer => answer?,
    };
    let mut panes = Vec::<PaneInfo>::new();
    for line in answer.lines() {
        let [server_pid, id, root, place, title] = line.splitn(5, '\t').collect::<Vec<_>>()[..] else {
            continue;
        };
        let (Ok(server_pid), Ok(root)) = (server_pid.parse(), root.parse()) else { continue };
        let address = Address::Tmux(Pane { socket: socket.clone(), server_pid, id: id.into() });
        // A window that is linked into several sessions is listed once for each.
        if panes.iter().all(|pane| pane.address != address) {
            panes.push(PaneInfo {
                title: title.into(),
                place: place.into(),
                workspace: place.rsplit_once(':').map(|(session, _)| session.into()),
                ..PaneInfo::new(address, Some(root))
            });
        }
    }
    Ok(panes)
}

pub fn is_installed() -> bool {
    client::program().is_ok()
}

pub async fn version() -> Result<String, String> {
    let output = tokio::process::Command::new(client::program()?).arg("-V").output().await;
    let version =
        String::from_utf8_lossy(&output.map_err(|error| error.to_string())?.stdout).trim().to_owned();
    let mut numbers =
        version.split(|character: char| !character.is_ascii_digit()).filter_map(|n| n.parse::<u32>().ok());
    match numbers.next().zip(numbers.next()) {
        Some(release) if release < (3, 2) => Err(format!("{version} is too old; install 3.2 or later")),
        _ => Ok(version),
    }
}
