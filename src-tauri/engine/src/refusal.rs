//! Why a request was turned down. After a refusal, nothing is armed and the pane is as it was.

use selfcycle_agent::Loss;
use selfcycle_mux::{MuxError, PaneObstacle};
use selfcycle_system::redact::Redactor;
use selfcycle_system::shell::shell_words;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// Code decides by the `kind`. The `message` is for people, and names the next step.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub kind: RefusalKind,
    pub message: String,
    /// For `WouldLose`: what a person would have to accept.
    pub losses: Vec<Loss>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum RefusalKind {
    /// The multiplexer does not answer, or does not let us in.
    MultiplexerUnreachable,
    /// Another machine does not answer.
    HostUnreachable,
    /// Another machine cannot be used until a person has acted, as after a change of its key.
    HostUnusable,
    /// The login shell did not give us its environment.
    LoginShellFailed,
    /// The journal or the state folder cannot be used.
    StoreFailed,
    /// The agent's program fails to print its version, as it may in the middle of an upgrade.
    ProgramDoesNotStart,
    /// The agent has not said yet which conversation it is on.
    AgentStarting,
    /// A cycle, a sweep or a program of the same kind is already at work.
    AlreadyRunning,
    NoSuchPane,
    /// Several panes go by that id, or several agents fit that word.
    AmbiguousPane,
    NoAgent,
    /// The pane no longer has the agent that the caller meant.
    AgentChanged,
    /// A restart would end something else in the pane. `--when now` overrules this.
    PaneInUse,
    /// The resume binding did not come from the agent's own hook. `--trust-binding` overrules this.
    UntrustedBinding,
    /// No cycle can act on this pane or this agent.
    Unsupported,
    /// The agent would not come back as it is now.
    CannotRestart,
    /// A restart would lose something. `--accept-loss` overrules this.
    WouldLose,
    /// There is nothing to act on, such as no checkpoint to resume from.
    NothingToDo,
    /// The calling agent's chain is at its limit, or a person has stopped a chain.
    ChainStopped,
    /// The agent's queue has as many prompts as it may.
    QueueFull,
    /// The request is over a limit, or makes no sense as it stands.
    BadRequest,
}

impl RefusalKind {
    /// Whether the same request may succeed later, although the person has changed nothing.
    pub fn can_retry(self) -> bool {
        match self {
            RefusalKind::MultiplexerUnreachable
            | RefusalKind::HostUnreachable
            | RefusalKind::LoginShellFailed
            | RefusalKind::StoreFailed
            | RefusalKind::ProgramDoesNotStart
            | RefusalKind::AgentStarting
            | RefusalKind::AlreadyRunning
            | RefusalKind::QueueFull => true,
            RefusalKind::NoSuchPane
            | RefusalKind::HostUnusable
            | RefusalKind::AmbiguousPane
            | RefusalKind::NoAgent
            | RefusalKind::AgentChanged
            | RefusalKind::PaneInUse
            | RefusalKind::UntrustedBinding
            | RefusalKind::Unsupported
            | RefusalKind::CannotRestart
            | RefusalKind::WouldLose
            | RefusalKind::NothingToDo
            | RefusalKind::ChainStopped
            | RefusalKind::BadRequest => false,
        }
    }

    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal {
            kind: self,
            message: message.into(),
            losses: Vec::new(),
        }
    }
}

impl Refusal {
    pub fn redacted(self, redactor: &Redactor) -> Refusal {
        let redacted = |loss: Loss| Loss {
            text: redactor.redact(&loss.text),
            ..loss
        };
        Refusal {
            kind: self.kind,
            message: redactor.redact(&self.message),
            losses: self.losses.into_iter().map(redacted).collect(),
        }
    }

    /// Fails unless every loss is among the `accepted`. Returns the names of the losses.
    pub(crate) fn unless_accepted(
        losses: Vec<Loss>,
        accepted: &[String],
    ) -> Result<Vec<String>, Refusal> {
        let (granted, losses): (Vec<_>, Vec<_>) = losses
            .into_iter()
            .partition(|loss| accepted.contains(&loss.name));
        if losses.is_empty() {
            return Ok(granted.into_iter().map(|loss| loss.name).collect());
        }
        let texts: Vec<_> = losses.iter().map(|loss| loss.text.as_str()).collect();
        let mut advice: Vec<_> = losses.iter().map(|loss| loss.advice.as_str()).collect();
        advice.dedup();
        let flags = shell_words(losses.iter().flat_map(|loss| ["--accept-loss", &loss.name]));
        let message = format!(
            "{}; {}; or go on without that with {flags}",
            texts.join(", and "),
            advice.join(", and ")
        );
        Err(Refusal {
            kind: RefusalKind::WouldLose,
            message,
            losses,
        })
    }
}

impl From<&PaneObstacle> for Refusal {
    fn from(obstacle: &PaneObstacle) -> Refusal {
        match obstacle {
            PaneObstacle::OutOfReach(why) => RefusalKind::MultiplexerUnreachable.because(why),
            PaneObstacle::Unsupported(why) => RefusalKind::Unsupported.because(why),
        }
    }
}

impl From<MuxError> for Refusal {
    fn from(error: MuxError) -> Refusal {
        match error {
            MuxError::Gone(why) => RefusalKind::NoSuchPane.because(why),
            MuxError::Unresponsive(why) => RefusalKind::MultiplexerUnreachable.because(why),
        }
    }
}
