//! What became of a remembered agent whose process has gone.

use std::time::Duration;

use selfcycle_agent::{Ending, LiveAgent};
use selfcycle_cycle::{CycleState, Time};
use selfcycle_mux::{MuxKind, PaneInfo};
use selfcycle_store::journal::Cycle;
use selfcycle_system::clock;
use selfcycle_system::process::{ProcessId, ProcessTable};

use super::RememberedAgent;
use super::unused::{Since, shows_one_prompt};

/// At a shutdown, an agent can end this long before its multiplexer does.
const END_TOGETHER: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    /// A cycle is bringing it back, or its multiplexer does not answer.
    Unknown,
    /// A person, or its multiplexer, meant it to end.
    Over,
    /// The same, unless its multiplexer is about to follow.
    Leaving(Box<RememberedAgent>),
    Gone(Box<Gone>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Gone {
    pub entry: RememberedAgent,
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
        let own = || {
            self.entry
                .binding_with(Default::default())
                .and_then(|binding| binding.bare_launch())
        };
        own().err()
    }
}

/// The world, as one survey found it.
pub struct Scene<'a> {
    pub table: &'a ProcessTable,
    pub panes: Vec<(&'a PaneInfo, Option<&'a LiveAgent>)>,
    pub silent: Vec<MuxKind>,
    /// Newest first, with every open one.
    pub cycles: Vec<Cycle>,
}

impl Scene<'_> {
    pub async fn fate(&self, mut entry: RememberedAgent) -> Fate {
        let ending = &entry.binding.kind.adapter().ending(&entry.binding);
        if let Ending::Killed { session_id } = ending {
            entry.binding.session_id.clone_from(session_id);
        }
        let (binding, is_alive) = (&entry.binding, |id: ProcessId| self.table.has(id));
        let cycle = self.cycles.iter().find(|cycle| {
            cycle.binding.session_id == binding.session_id
                && cycle.spec.armed_at > binding.started_at
        });
        let host_lives = entry.host.is_some_and(is_alive);
        let pane = self
            .panes
            .iter()
            .find(|(pane, _)| pane.address == entry.address);
        let pane = pane.filter(|_| host_lives || entry.address.outlasts_its_server());
        let is_starting = |agent: &LiveAgent| {
            agent.binding.is_none()
                && agent
                    .invocation
                    .args
                    .iter()
                    .any(|arg| arg.ends_with(&binding.session_id))
        };
        if cycle.is_some_and(|cycle| cycle.ended_at.is_none())
            || (pane.is_none()
                && (is_alive(entry.root)
                    || (host_lives && self.silent.contains(&entry.address.kind()))))
            || self
                .panes
                .iter()
                .any(|(_, agent)| agent.is_some_and(is_starting))
        {
            return Fate::Unknown;
        }
        let stranded = cycle.filter(|cycle| {
            cycle.state == CycleState::Failed
                && cycle.progress.has_restarted()
                && cycle.address == entry.address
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
            Ending::Stopped { mode, .. } if !host_lives => {
                // A resumed process that was killed leaves its predecessor's exit as the last thing on record.
                let is_own_exit = binding.transcript_end() > entry.transcript_bytes;
                (
                    "ended with its multiplexer",
                    false,
                    mode.clone().filter(|_| is_own_exit),
                )
            }
            Ending::Killed { .. } if !host_lives => ("ended with its multiplexer", false, None),
            // A terminal that went too was closed, respawned or hibernated.
            Ending::Killed { .. } if was_root || is_alive(entry.root) => {
                ("crashed or was killed", true, entry.last_mode.clone())
            }
            Ending::Killed { .. } => return leaving(entry, None),
            Ending::Stopped { at, .. } => return leaving(entry, *at),
        };
        let mut gone = Gone {
            entry,
            why,
            crashed,
            pane_is_free: false,
            mode,
        };
        match pane {
            Some((_, Some(_))) if crashed => return Fate::Over,
            Some((pane, None)) => self.inspect(pane, &mut gone).await,
            Some(_) | None => {}
        }
        Fate::Gone(Box::new(gone))
    }

    async fn inspect(&self, pane: &PaneInfo, gone: &mut Gone) {
        let mux = pane.address.handle();
        let Ok(look) = mux.capture_viewport().await else {
            return;
        };
        let binding = &gone.entry.binding;
        let remains = binding
            .kind
            .adapter()
            .crash_screen(&look.screen)
            .filter(|_| gone.crashed);
        let has_shell = look.root.is_some_and(|root| self.table.get(root).is_some());
        let folder = binding
            .env
            .get("PWD")
            .and_then(|path| path.rsplit('/').next())
            .unwrap_or_default();
        let since = if gone.crashed {
            Since::Crash(remains.as_ref().map(|it| it.row))
        } else {
            Since::NewShell
        };
        let untouched = !has_shell || shows_one_prompt(&look.screen, since, folder);
        gone.pane_is_free = untouched && !look.may_be_in_use(mux, self.table);
        gone.mode = gone
            .mode
            .take()
            .or(remains.and_then(|remains| remains.mode));
    }
}

fn leaving(entry: RememberedAgent, ended_at: Option<Time>) -> Fate {
    let missed_at = entry.missed_at.or(ended_at).unwrap_or_else(clock::now);
    match clock::now().since(missed_at) < END_TOGETHER {
        true => Fate::Leaving(Box::new(RememberedAgent {
            missed_at: Some(missed_at),
            ..entry
        })),
        false => Fate::Over,
    }
}
