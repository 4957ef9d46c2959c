//! Building a lost session's windows and splits again, in a later server.
//!
//! A pane whose agent is coming back gets a bare shell, for the restore to replace. Any other pane gets
//! the person's shell in its old folder, and no program is started there.

use selfcycle_system::process::{Environment, ProcessTable};

use super::client;
use super::creating::{self, Destination, NewPane};
use crate::address::TmuxPane;
use crate::layout::{Layout, Split, Window};
use crate::{Address, FormerPlace, MuxError};

/// A pane's option, which names the lost pane that it stands for.
const STANDS_FOR: &str = "@selfcycle-stands-for";

/// A pane that we have built in place of a lost pane.
struct Rebuilt {
    stands_for: String,
    pane: TmuxPane,
    root: i32,
}

fn label(old: &TmuxPane, id: &str) -> String {
    format!("{}{id}", old.server_pid)
}

/// The unused pane that stands for `old`. Builds its window first, and with that its whole session if
/// the session is missing. `None` if the pane has to be opened some other way.
pub async fn pane_for(
    old: &TmuxPane,
    place: &FormerPlace<'_>,
    login: &Environment,
) -> Result<Option<TmuxPane>, MuxError> {
    let Some(layout) = place.layout else {
        return Ok(None);
    };
    let server = client::read(&old.socket, &[&["display-message", "-p", "#{pid}"]]).await?;
    if server.trim() == old.server_pid.to_string() {
        return Ok(None);
    }
    let builder = Builder { old, place, login };
    builder.build_what_is_missing(layout).await?;
    let table = ProcessTable::read();
    let mut rebuilt = rebuilt_panes(old).await?.into_iter();
    let own = rebuilt.find(|pane| pane.stands_for == label(old, &old.id));
    Ok(own
        .filter(|own| creating::is_our_bare_shell(&table, own.root))
        .map(|own| own.pane))
}

/// For an agent that takes the only pane of a session that a person has just started.
pub async fn build_other_windows(
    old: &TmuxPane,
    place: &FormerPlace<'_>,
    login: &Environment,
) -> Result<(), MuxError> {
    let builder = Builder { old, place, login };
    if builder.pane_count().await? == 1 {
        let windows = place.layout.iter().flat_map(|layout| &layout.windows);
        for window in windows.filter(|window| window.panes.iter().all(|pane| pane.id != old.id)) {
            builder.build(window).await?;
        }
    }
    Ok(())
}

async fn rebuilt_panes(old: &TmuxPane) -> Result<Vec<Rebuilt>, MuxError> {
    let format = format!("#{{pid}} #{{pane_id}} #{{pane_pid}} #{{{STANDS_FOR}}}");
    let listed = client::read(&old.socket, &[&["list-panes", "-a", "-F", &format]]).await?;
    let parse = |line: &str| {
        let [server_pid, id, root, stands_for] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Rebuilt {
            stands_for: stands_for.into(),
            pane: TmuxPane {
                socket: old.socket.clone(),
                server_pid: server_pid.parse().ok()?,
                id: id.into(),
            },
            root: root.parse().ok()?,
        })
    };
    Ok(listed.lines().filter_map(parse).collect())
}

struct Builder<'a> {
    old: &'a TmuxPane,
    place: &'a FormerPlace<'a>,
    login: &'a Environment,
}

impl Builder<'_> {
    async fn build_what_is_missing(&self, layout: &Layout) -> Result<(), MuxError> {
        let rebuilt = rebuilt_panes(self.old).await?;
        let is_rebuilt = |pane: &Split| {
            rebuilt
                .iter()
                .any(|other| other.stands_for == label(self.old, &pane.id))
        };
        let is_arranged = self.pane_count().await? > 1;
        for window in &layout.windows {
            // In a session with several panes, a person or a plugin has opened the other windows that they want.
            let is_wanted = !is_arranged || window.panes.iter().any(|pane| pane.id == self.old.id);
            if is_wanted && !window.panes.iter().any(is_rebuilt) {
                self.build(window).await?;
            }
        }
        Ok(())
    }

    async fn pane_count(&self) -> Result<usize, MuxError> {
        let Some(session) = self.session().await? else {
            return Ok(0);
        };
        let listed =
            client::read(&self.old.socket, &[&["list-panes", "-s", "-t", &session]]).await?;
        Ok(listed.lines().count())
    }

    async fn session(&self) -> Result<Option<String>, MuxError> {
        creating::find_session(&self.old.socket, self.place.workspace).await
    }

    async fn build(&self, window: &Window) -> Result<(), MuxError> {
        let socket = &self.old.socket;
        let Some((first, others)) = window.panes.split_first() else {
            return Ok(());
        };
        let destination = match self.session().await? {
            Some(id) => Destination::Window { session_id: id },
            None => Destination::Session {
                name: self.place.workspace,
            },
        };
        let mut last = self.open(destination, first).await?;
        creating::enlarge(&last, window.columns, window.rows).await?;
        for pane in others {
            last = self.open(Destination::Split { of: &last }, pane).await?;
            // Halving the last pane again and again would soon leave no room.
            client::write(socket, &[&["select-layout", "-t", &last.id, "tiled"]], "").await?;
        }
        let target = &last.id;
        if let Some(name) = &window.name {
            client::write(
                socket,
                &[&[
                    "rename-window",
                    "-t",
                    target,
                    "--",
                    &name.replace('#', "##"),
                ]],
                "",
            )
            .await?;
        }
        // Neither is worth an agent: the splits may be another version's, and the index may be taken.
        let _ = client::write(
            socket,
            &[&["select-layout", "-t", target, &window.splits]],
            "",
        )
        .await;
        // The old splits bring their old size, which may be a phone's.
        creating::enlarge(&last, window.columns, window.rows).await?;
        let index = format!(
            "{}:{}",
            self.session().await?.unwrap_or_default(),
            window.index
        );
        let _ = client::write(
            socket,
            &[&["move-window", "-d", "-s", target, "-t", &index]],
            "",
        )
        .await;
        Ok(())
    }

    async fn open(&self, destination: Destination<'_>, pane: &Split) -> Result<TmuxPane, MuxError> {
        let former = Address::Tmux(TmuxPane {
            id: pane.id.clone(),
            ..self.old.clone()
        });
        let new = NewPane {
            destination,
            folder: pane.folder.as_ref(),
            is_for_agent: pane.id == self.old.id || self.place.returning.contains(&former),
        };
        let opened = creating::create(&self.old.socket, new, self.login).await?;
        let mark = [
            "set",
            "-p",
            "-t",
            &opened.id,
            STANDS_FOR,
            &label(self.old, &pane.id),
        ];
        client::write(&self.old.socket, &[&mark], "").await?;
        Ok(opened)
    }
}
