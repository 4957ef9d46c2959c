//! The respawn, and the launcher that starts the new agent.

use selfcycle_cycle::{LauncherView, Phase, Time, launch};

use super::{Fault, Obstacle, TICK, World};
use crate::agent::{self, Agent};

/// The launcher's next step, with the time at which the step is due. `Waiting` has the time at
/// which the agent started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Launcher {
    Reporting(i64),
    Committing(i64),
    Starting(i64),
    Waiting(i64),
}

impl World {
    pub(super) fn step_launcher(&mut self) {
        let Some((launcher, is_second)) = self.launcher else {
            return;
        };
        let now = self.now;
        let proof = agent::proof(&self.transcript, Phase::Prompt);
        let next = match launcher {
            Launcher::Reporting(due) if now >= due => {
                self.launcher_view = LauncherView::Working;
                Some(Launcher::Committing(now + 100))
            }
            Launcher::Committing(due) if now >= due => {
                self.starts += 1;
                self.commit();
                Some(Launcher::Starting(now + TICK))
            }
            Launcher::Starting(due) if now >= due => {
                let open = !self.state.is_final() && self.wrapper_widens.is_none();
                self.start_agent(
                    open && launch::carries_prompt(
                        &self.spec,
                        &self.progress,
                        self.commit_state,
                        &proof,
                        Time(now),
                    ),
                );
                if let Some(agent) = &mut self.agent {
                    agent.widened = self.wrapper_widens == Some(true);
                }
                if self.dead_starts > 0 {
                    self.dead_starts -= 1;
                    self.agent = None;
                }
                Some(Launcher::Waiting(now))
            }
            Launcher::Waiting(since) if self.agent.is_none() => {
                let exit = launch::Exit {
                    deliberate: false,
                    ran_for: Time(now).since(Time(since)),
                    starts: self.starts,
                };
                let again = launch::relaunches(&self.spec, self.state, &proof, exit);
                if !again {
                    self.launcher_view = LauncherView::Finished("the agent exited".into());
                }
                again.then_some(Launcher::Committing(now + TICK))
            }
            waiting => Some(waiting),
        };
        self.launcher = next.map(|launcher| (launcher, is_second));
    }

    pub(super) fn respawn(&mut self) {
        if self.lost_respawns > 0 {
            self.lost_respawns -= 1;
        } else {
            self.stop_agent();
            for ended in [
                Obstacle::StashedDraft,
                Obstacle::Job,
                Obstacle::Goal,
                Obstacle::UsageLimit,
                Obstacle::Rewind,
                Obstacle::SubagentOnView,
            ] {
                self.inflict(Fault::End(ended));
            }
            self.launcher = Some((Launcher::Reporting(self.now + 20), false));
        }
    }

    /// A graceful stop saves everything first.
    pub(super) fn stop_agent(&mut self) {
        if let Some(agent) = self.agent.take() {
            self.transcript
                .extend(agent.unsaved.into_iter().map(|(_, record)| record));
        }
    }

    pub(super) fn start_agent(&mut self, carries_prompt: bool) {
        self.generations += 1;
        let mut agent = Agent::started(self.generations, self.now, carries_prompt);
        agent.differs = self.changes_agents && self.launcher.is_some();
        self.agent = Some(agent);
    }
}
