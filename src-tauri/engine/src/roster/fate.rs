//! What became of a remembered agent whose process has gone.

use std::sync::LazyLock;
use std::time::Duration;

use regex_lite::Regex;
use selfcycle_cycle::{State, Time};

use super::Entry;
use crate::agent::{Ending, Live};
use crate::journal::Cycle;
use crate::mux::{MuxKind, PaneInfo, Screen};
use crate::process::{ProcessId, Table};

/// A multiplexer's agents all end with it, but each in its own time.
const END_TOGETHER: Duration = Duration::from_secs(60);

/// What shells say of a job that a signal ended.
static NOTICE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(killed|segmentation fault|abort(ed)?|bus error|illegal|trap|terminated by)\b")
        .expect("a fixed, tested pattern")
});

/// How the launcher's last line ends.
static RESUME_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$").expect("a fixed, tested pattern")
});

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    /// A cycle is bringing it back, or its multiplexer does not answer.
    Unknown,
    /// A person, or its multiplexer, meant it to end.
    Over,
    Gone(Box<Gone>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Gone {
    pub entry: Entry,
    /// As the end of a sentence about the agent.
    pub why: &'static str,
    /// It did not go down with its multiplexer.
    pub crashed: bool,
    /// Its pane is still there, and nobody has used it since.
    pub pane_is_free: bool,
    /// The permission mode that it had, if that is certain.
    pub mode: Option<String>,
}

impl Gone {
    /// Why it could not come back, as far as that shows without a login shell.
    pub fn obstacle(&self) -> Option<String> {
        let own = || self.entry.binding_with(Default::default()).and_then(|binding| binding.bare_launch());
        own().err()
    }
}

/// The world, as one survey found it.
pub struct Scene<'a> {
    pub table: &'a Table,
    pub panes: Vec<(&'a PaneInfo, Option<&'a Live>)>,
    pub silent: Vec<MuxKind>,
    /// Newest first, with every open one.
    pub cycles: Vec<Cycle>,
}

impl Scene<'_> {
    pub async fn fates(&self, dead: Vec<Entry>) -> Vec<(Entry, Fate)> {
        let endings: Vec<_> =
            dead.iter().map(|entry| entry.binding.kind.adapter().ending(&entry.binding)).collect();
        let last_on = |host: Option<ProcessId>| {
            let peers = dead.iter().zip(&endings).filter(|(entry, _)| entry.host == host);
            peers
                .filter_map(|(_, ending)| if let Ending::Stopped { at, .. } = ending { *at } else { None })
                .max()
        };
        let mut fates = Vec::new();
        for (entry, ending) in dead.iter().zip(&endings) {
            fates.push((entry.clone(), self.fate(entry.clone(), ending, last_on(entry.host)).await));
        }
        fates
    }

    async fn fate(&self, mut entry: Entry, ending: &Ending, last_of_host: Option<Time>) -> Fate {
        if let Ending::Killed { session_id } = ending {
            entry.binding.session_id.clone_from(session_id);
        }
        let (binding, is_alive) =
            (&entry.binding, |id: ProcessId| self.table.get(id.pid).is_some_and(|it| it.id == id));
        let cycle = self.cycles.iter().find(|cycle| {
            cycle.binding.session_id == binding.session_id && cycle.spec.armed_at > binding.started_at
        });
        let host_lives = entry.host.is_some_and(is_alive);
        let pane = self.panes.iter().find(|(pane, _)| pane.address == entry.address);
        let pane = pane.filter(|_| host_lives || entry.address.outlasts_its_server());
        let is_starting = |agent: &Live| {
            agent.binding.is_none()
                && agent.invocation.args.iter().any(|arg| arg.ends_with(&binding.session_id))
        };
        if cycle.is_some_and(|cycle| cycle.ended_at.is_none())
            || (pane.is_none()
                && (is_alive(entry.root) || (host_lives && self.silent.contains(&entry.address.kind()))))
            || self.panes.iter().any(|(_, agent)| agent.is_some_and(is_starting))
        {
            return Fate::Unknown;
        }
        let stranded = cycle.filter(|cycle| {
            cycle.state == State::Failed && cycle.progress.respawns > 0 && cycle.address == entry.address
        });
        let was_root = Some(entry.root) == binding.process;
        let (why, crashed, mode) = match ending {
            _ if binding.open_elsewhere().is_some() => return Fate::Over,
            _ if stranded.is_some() && pane.is_some() => (
                "did not come back from its restart",
                true,
                stranded.and_then(|cycle| cycle.launch.as_ref()?.mode.clone()),
            ),
            Ending::Exited => return Fate::Over,
            Ending::Stopped { at: Some(at), .. }
                if last_of_host.is_some_and(|last| last.since(*at) > END_TOGETHER) =>
            {
                return Fate::Over;
            }
            Ending::Stopped { mode, .. } if !host_lives => {
                ("ended with its multiplexer", false, mode.clone())
            }
            Ending::Killed { .. } if !host_lives => ("ended with its multiplexer", false, None),
            // A terminal that went too was closed, respawned or hibernated.
            Ending::Killed { .. } if was_root || is_alive(entry.root) => {
                ("crashed or was killed", true, entry.last_mode.clone())
            }
            Ending::Killed { .. } | Ending::Stopped { .. } => return Fate::Over,
        };
        let mut gone = Gone { entry, why, crashed, pane_is_free: false, mode };
        match pane {
            Some((_, Some(_))) if crashed => return Fate::Over,
            Some((pane, None)) => self.inspect(pane, &mut gone).await,
            Some(_) | None => {}
        }
        Fate::Gone(Box::new(gone))
    }

    async fn inspect(&self, pane: &PaneInfo, gone: &mut Gone) {
        let mux = pane.address.mux();
        let Ok(look) = mux.glance().await else { return };
        let binding = &gone.entry.binding;
        let remains = binding.kind.adapter().remains(&look.screen).filter(|_| gone.crashed);
        let has_shell = look.root.is_some_and(|root| self.table.get(root).is_some());
        let folder = binding.env.get("PWD").and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        let untouched = !gone.crashed
            || !has_shell
            || shows_one_prompt(&look.screen, remains.as_ref().map(|it| it.row), folder);
        gone.pane_is_free = untouched && !look.may_be_in_use(mux, self.table);
        gone.mode = gone.mode.take().or(remains.and_then(|remains| remains.mode));
    }
}

/// Whether the shell has shown one prompt since the agent's end, with nothing typed at it. A shell
/// keeps no record that we can read, so the screen is the evidence, and any doubt counts as use.
fn shows_one_prompt(screen: &Screen, agents_last_row: Option<usize>, folder: &str) -> bool {
    let rows: Vec<_> = screen.rows.iter().map(|row| row.text.trim_end()).collect();
    // The launcher ends with the command that resumes the conversation, which may have wrapped.
    let joined = |at: usize| [rows[at.saturating_sub(1)], rows[at]].concat();
    let resume_command =
        (0..rows.len()).rfind(|at| !rows[*at].is_empty() && RESUME_COMMAND.is_match(&joined(*at)));
    let notice = || rows.iter().rposition(|row| NOTICE.is_match(row));
    let Some(end) = resume_command.max(agents_last_row).or_else(notice) else { return false };
    // The agent's rules and indented footer show through where the shell has not written.
    let shells = rows[end + 1..].iter().filter(|row| !row.starts_with("  "));
    let shells = shells.filter_map(|row| row.split("──").next()?.split("    ").next()).map(str::trim_end);
    let shells: Vec<_> = shells.filter(|row| !row.is_empty()).collect();
    let Some((prompt, earlier)) = shells.split_last() else { return false };
    let start: String = prompt.chars().take(2).collect();
    let is_bare = !prompt.ends_with(char::is_alphanumeric)
        || (!folder.is_empty() && prompt.ends_with(&format!("  {folder}")));
    is_bare && !earlier.iter().any(|row| row.starts_with(&start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_empty_prompt_after_the_end_is_an_unused_pane() {
        for (text, agents_row, unused) in [
            ("❯ Killed\nme@box:~/api$ ─────\n  ⏸ manual mode on", Some(0), true),
            ("❯ Getötet\nme@box:~/api$ ───── a name ─", Some(0), true),
            ("zsh: killed     claude\n\napi on main\n❯                 14:02", None, true),
            ("zsh: killed     claude\n➜  api", None, true),
            (
                "  cd /api && claude --resume 5cc4c7eb-f50e-4aaa-b08f-a41\n53dd90226\nLast login: today\nme@mac api %",
                None,
                true,
            ),
            ("❯ Killed\nme@box:~/api$ git sta─────", Some(0), false),
            ("❯ Killed\nme@box:~/api$ cd /─────\nme@box:/$ mode on", Some(0), false),
            ("zsh: killed     claude\n\napi on main\n❯ ls\nsrc\n\napi on main\n❯", None, false),
            ("me@box:~/api$", None, false),
            ("❯ Killed", Some(0), false),
        ] {
            let screen = Screen::from_plain(text, Some(80), 24);
            assert_eq!(shows_one_prompt(&screen, agents_row, "api"), unused, "{text}");
        }
    }
}
