//! Handing our text to the agent's daemon. That needs no key, so a person's draft is no obstacle.
//!
//! A daemon takes the same text twice if it is asked twice. So we ask again only if it surely did not
//! take the text: it has said so, or it has stayed idle since with no trace of the text.

use std::time::Duration;

use super::Machine;
use crate::decision::{Action, CycleState, Decision};
use crate::observation::{Activity, AgentView, CommitState, Observation};
use crate::progress::Step;
use crate::time::{Streak, Time, look};
use crate::wait::Wait;

const MAX_REQUESTS: u8 = 3;
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// What the daemon has said to a request. No reply may mean either.
#[derive(Clone, Debug, PartialEq)]
pub enum DaemonReply {
    Accepted,
    NotNow(String),
    Rejected(String),
}

/// What came of this process's last request.
#[derive(Clone, Debug, Default)]
pub(super) struct Requests {
    reply: Option<DaemonReply>,
    sent_at: Option<Time>,
    /// The agent is between turns.
    idle: Streak,
}

impl Machine {
    /// Call this if the daemon has answered an [`Action::Request`].
    pub fn note_reply(&mut self, reply: DaemonReply) {
        self.memory.requests.reply = Some(reply);
    }

    pub(super) fn obstacle_to_request(
        &mut self,
        seen: &Observation,
        agent: &AgentView,
        state: CycleState,
    ) -> Option<Decision> {
        if agent.suspended {
            Some(Decision::waiting(state, Wait::Foreground))
        } else if let Some(dialog) = agent.dialog() {
            Some(Decision::at_dialog(dialog))
        } else if agent.activity == Activity::Starting {
            Some(self.wait_for_box(seen, state))
        } else if agent.activity == Activity::Working && !self.joins_turn(seen) {
            Some(Decision::waiting(state, Wait::TurnEnd))
        } else {
            None
        }
    }

    pub(super) fn start_requesting(&mut self, seen: &Observation) -> Decision {
        self.progress.step = Step::Requesting;
        self.progress.acted_at.get_or_insert(seen.now);
        self.memory.requests = Requests::default();
        self.request(seen)
    }

    pub(super) fn request(&mut self, seen: &Observation) -> Decision {
        let may_have_gone = self.progress.enters > 0;
        if seen.commit_state == CommitState::Aborted {
            return Decision::end(CycleState::Aborted, "the prompt was not sent");
        }
        let Some(agent) = seen.agent() else {
            return self.without_agent(seen, CycleState::Running);
        };
        if may_have_gone {
            return self.await_request(seen, agent);
        }
        if let Some(wait) = self.obstacle_to_request(seen, agent, CycleState::Running) {
            return wait;
        }
        let sending = format!("handing {} to the agent's daemon", self.noun());
        if seen.commit_state == CommitState::Open && self.progress.is_last_phase(&self.spec) {
            return Decision::act(Action::Commit, sending);
        }
        self.progress.enters = 1;
        self.progress.typings += 1;
        self.progress.typed_at = Some(seen.now);
        self.progress.notes.person_spoke = seen.person_spoke;
        self.memory.requests = Requests {
            sent_at: Some(seen.now),
            ..Requests::default()
        };
        Decision::act(Action::Request, sending)
    }

    fn await_request(&mut self, seen: &Observation, agent: &AgentView) -> Decision {
        let noun = self.noun();
        let requests = &mut self.memory.requests;
        requests.idle.track(agent.between_turns(), seen.now);
        let is_lost =
            requests.idle.length(seen.now).min(agent.lasted) >= self.profile.timings.prompt_lost;
        let may_retry = requests
            .sent_at
            .is_none_or(|sent_at| seen.now.since(sent_at) >= RETRY_AFTER);
        match requests.reply.clone() {
            Some(DaemonReply::Rejected(why)) => {
                Decision::failed(format!("the agent's daemon turned {noun} away: {why}"))
            }
            Some(DaemonReply::NotNow(why)) => {
                if may_retry {
                    self.progress.enters = 0;
                    self.progress.typings -= 1;
                }
                Decision::running(format!("the agent's daemon cannot take {noun} yet: {why}"))
            }
            Some(DaemonReply::Accepted) if is_lost => Decision::failed(format!(
                "the agent's daemon took {noun}, but it never reached the transcript; it is not resent"
            )),
            None if is_lost && self.progress.typings >= MAX_REQUESTS => Decision::failed(format!(
                "the agent's daemon did not take {noun} in {MAX_REQUESTS} tries"
            )),
            None if is_lost => {
                self.progress.enters = 0;
                Decision::running(format!(
                    "the agent's daemon never got {noun}, so it will be sent again"
                ))
                .look_after(look::FOR_ECHO)
            }
            Some(DaemonReply::Accepted) | None => match agent.dialog() {
                Some(dialog) => Decision::at_dialog(dialog),
                None => Decision::running(format!("waiting for {noun} to reach the transcript")),
            },
        }
    }
}
