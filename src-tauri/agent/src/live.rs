//! A running agent, as its adapter describes it.

use std::path::PathBuf;

use selfcycle_cycle::{Activity, Time};
use selfcycle_mux::{Capture, PaneInfo, Screen};
use selfcycle_system::process::{Invocation, Privileges, Process};
use serde::{Deserialize, Serialize};

use crate::binding::Binding;
use crate::kind::AgentKind;

/// An agent's process, as it is now.
#[derive(Clone, Debug)]
pub struct LiveAgent {
    pub kind: AgentKind,
    pub process: Process,
    pub invocation: Invocation,
    pub version: Option<String>,
    /// The version that runs the agent's turns, if a daemon runs them.
    pub daemon_version: Option<String>,
    pub activity: Activity,
    /// When `activity` began. An idle agent must have this, or it never counts as having stayed idle.
    pub activity_since: Option<Time>,
    /// When this process last took a prompt.
    pub prompted_at: Option<Time>,
    /// A file that changes whenever `activity` or the binding does.
    pub status_file: Option<PathBuf>,
    /// `None` until the agent has reported its conversation.
    pub binding: Option<Binding>,
    /// Why no cycle can act on this agent, whatever its activity.
    pub unsupported_reason: Option<String>,
    /// Another agent started this agent, and decides when it ends.
    pub is_teammate: bool,
    /// The pane shows something other than the conversation, though the screen may not say so.
    pub shows_other_view: bool,
}

/// What a pane shows, for an agent whose process does not say which conversation it is on.
#[derive(Default)]
pub struct PaneSigns<'a> {
    /// Empty if it is not known.
    pub title: &'a str,
    pub screen: Option<&'a Screen>,
}

impl<'a> From<&'a PaneInfo> for PaneSigns<'a> {
    fn from(pane: &'a PaneInfo) -> PaneSigns<'a> {
        PaneSigns {
            title: pane.program_title.as_ref().unwrap_or(&pane.title),
            screen: None,
        }
    }
}

impl<'a> From<&'a Capture> for PaneSigns<'a> {
    fn from(capture: &'a Capture) -> PaneSigns<'a> {
        PaneSigns {
            title: &capture.title,
            screen: Some(&capture.screen),
        }
    }
}

/// The program that an agent runs, whatever is installed by now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunningProgram {
    pub version: String,
    /// Where the program was when we saw it. An upgrade may remove or replace the file.
    pub file: PathBuf,
}

impl LiveAgent {
    /// How the system lets this agent do more than the `old` agent. The text can follow "came
    /// back".
    pub fn gained_privileges(&self, old: &Binding) -> Option<String> {
        let gain = Privileges::of(self.process.id.pid)?.beyond(old.privileges.as_ref()?);
        // A process that is exiting has left its namespaces.
        if self.process.id.is_alive() {
            gain
        } else {
            None
        }
    }

    /// `None` until the agent has reported its version.
    pub fn running_program(&self) -> Option<RunningProgram> {
        Some(RunningProgram {
            version: self.version.clone()?,
            file: self.process.id.program()?,
        })
    }

    /// Describes a process that we started as an agent, but that still runs a wrapper.
    pub fn starting(kind: AgentKind, process: &Process) -> Option<LiveAgent> {
        Some(LiveAgent::of_process(kind, process, process.invocation()?))
    }

    /// An agent of which we know only the process so far.
    pub(crate) fn of_process(
        kind: AgentKind,
        process: &Process,
        invocation: Invocation,
    ) -> LiveAgent {
        LiveAgent {
            kind,
            process: process.clone(),
            invocation,
            version: None,
            daemon_version: None,
            activity: Activity::Starting,
            activity_since: None,
            prompted_at: None,
            status_file: None,
            binding: None,
            unsupported_reason: None,
            is_teammate: false,
            shows_other_view: false,
        }
    }

    /// The version that runs the agent's turns.
    pub fn running_version(&self) -> Option<&String> {
        self.daemon_version.as_ref().or(self.version.as_ref())
    }
}
