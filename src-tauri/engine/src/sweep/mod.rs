//! One job on many agents. Each gets a cycle of its own, which a detached sweeper arms in its turn.

mod bells;
mod choice;
mod report;
pub mod sweeper;

use std::collections::BTreeSet;
use std::fs::File;
use std::process::Command;

use selfcycle_mux as mux;
use selfcycle_store::journal::{Level, NewEvent, Sweep, SweepKind};
use selfcycle_system::process::Environment;
use selfcycle_system::redact::Redactor;
use selfcycle_system::{Doing, clock, detach, files, lock, paths};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::control::Outcome;
use crate::{Config, Engine, Error, Paths, Result, Selection, prompt};

pub use self::choice::{Choice, Verdict};
pub use self::report::{SweepSummary, SweptPane};

#[derive(Clone, Debug, Deserialize, TS)]
#[ts(export)]
pub struct SweepRequest {
    pub kind: SweepKind,
    pub prompt: Option<String>,
    /// For a refresh: only the agents that need one.
    pub outdated: bool,
    /// Only these, by pane id, or for a restore by conversation.
    pub panes: Option<Vec<String>>,
    #[serde(skip)]
    pub rule: Option<String>,
    /// The caller will wait for the end.
    #[serde(skip)]
    pub wait: bool,
}

impl SweepRequest {
    pub fn new(kind: SweepKind) -> SweepRequest {
        SweepRequest {
            kind,
            prompt: None,
            outdated: false,
            panes: None,
            rule: None,
            wait: false,
        }
    }
}

/// The part of a sweep that may hold secrets. It lives in an owner-only file until the sweep ends.
#[derive(Serialize, Deserialize)]
struct SweepPlan {
    prompt: Option<String>,
    config: Config,
    credentials: Environment,
    /// Secrets from the caller's environment that appear in the prompt.
    #[serde(default)]
    secrets: Vec<String>,
}

fn orders_file(paths: &Paths, id: &str) -> std::path::PathBuf {
    paths.state.join("sweeps").join(format!("{id}.json"))
}

fn owner(paths: &Paths, id: &str) -> selfcycle_system::Result<Option<File>> {
    lock::seat(paths, &format!("sweeps/{id}.lock"))
}

fn discard(paths: &Paths, id: &str) {
    let _ = ["json", "lock"]
        .map(|kind| std::fs::remove_file(orders_file(paths, id).with_extension(kind)));
}

impl Engine {
    /// Starts a sweep, unless it would act on nothing. Returns what was chosen for each pane too.
    pub async fn sweep(
        &self,
        config: &Config,
        request: &SweepRequest,
    ) -> Result<(Option<String>, Vec<Choice>)> {
        let prompt = request
            .prompt
            .as_deref()
            .map(prompt::clean)
            .filter(|prompt| !prompt.is_empty());
        if prompt
            .as_ref()
            .is_some_and(|prompt| prompt.len() > prompt::MAX_BYTES)
        {
            return Err(selfcycle_system::Error::PromptTooLarge.into());
        }
        self.recover().await?;
        let choices = self.choose(request).await?;
        let members: Vec<_> = choices
            .iter()
            .filter_map(|choice| choice.member.clone())
            .collect();
        if request.wait && members.iter().any(|member| member.drives) {
            let why = "--wait would wait for itself, because this agent is part of the sweep; leave it out";
            return Err(Error::Refused(why.into()));
        } else if members.is_empty() {
            return Ok((None, choices));
        }
        let id = format!("{:08x}", fastrand::u32(..));
        let file = orders_file(&self.paths, &id);
        paths::create_private(&self.paths.state.join("sweeps"))?;
        let lock = owner(&self.paths, &id)?
            .ok_or_else(|| Error::Refused("that id is taken; try again".into()))?;
        let secrets = Redactor::default().known_in(prompt.as_deref().unwrap_or_default());
        let orders = SweepPlan {
            prompt,
            config: config.clone(),
            credentials: mux::credentials(),
            secrets,
        };
        let write = || files::replace(&file, &serde_json::to_vec(&orders)?, None);
        write().doing(|| format!("write {}", file.display()))?;

        let by = request
            .rule
            .as_ref()
            .map(|rule| format!(", by the rule {rule}"))
            .unwrap_or_default();
        let line = format!(
            "armed sweep {id}, to {} {} agent(s){by}",
            request.kind,
            members.len()
        );
        let (kind, rule) = (request.kind, request.rule.clone());
        let sweep = Sweep {
            id: id.clone(),
            kind,
            rule,
            members,
            aborted: false,
            armed_at: clock::now(),
            ended_at: None,
        };
        let inserted = self
            .journal
            .insert_sweep(
                &sweep,
                NewEvent::new(&Redactor::default(), Level::Info, &line),
            )
            .await;
        inserted.inspect_err(|_| discard(&self.paths, &id))?;
        self.start_sweeper(&id, lock, "").await?;
        Ok((Some(id), choices))
    }

    async fn start_sweeper(&self, id: &str, lock: File, remark: &str) -> Result<()> {
        let mut command = Command::new(self.program());
        command.arg(sweeper::COMMAND).arg(&self.paths.state).arg(id);
        let pid =
            detach::spawn(command, lock).doing(|| format!("start {}", self.program.display()))?;
        self.note(
            Level::Info,
            &format!("the sweeper of {id} is pid {pid}{remark}"),
        )
        .await;
        Ok(())
    }

    /// Gives each open sweep a sweeper, and removes the orders of any other.
    pub(crate) async fn recover_sweeps(&self) -> Result<()> {
        let files = std::fs::read_dir(self.paths.state.join("sweeps"))
            .into_iter()
            .flatten()
            .flatten();
        let mut ids: BTreeSet<_> = files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned()))
            .collect();
        ids.extend(
            self.journal
                .recent_sweeps(0)
                .await?
                .into_iter()
                .map(|sweep| sweep.id),
        );
        for id in ids {
            paths::create_private(&self.paths.state.join("sweeps"))?;
            let file = orders_file(&self.paths, &id).with_extension("lock");
            let has_died = || async { Ok::<_, Error>(lock::signer_has_died(&file)) };
            let Some(lock) = lock::take_over(|| owner(&self.paths, &id), has_died).await? else {
                continue;
            };
            match self
                .journal
                .sweep(&id)
                .await?
                .filter(|sweep| sweep.ended_at.is_none())
            {
                Some(_) => {
                    self.start_sweeper(&id, lock, ", since the last one died")
                        .await?
                }
                None => discard(&self.paths, &id),
            }
        }
        Ok(())
    }

    /// `None` if there is no such sweep. The restarts that have committed still finish.
    pub(crate) async fn abort_sweep(&self, id: &str) -> Result<Option<Vec<Outcome>>> {
        let Some(sweep) = self.journal.sweep(id).await? else {
            return Ok(None);
        };
        if sweep.ended_at.is_some() {
            let message = if sweep.aborted {
                "already aborted"
            } else {
                "too late to abort: the sweep has ended"
            };
            return Ok(Some(vec![Outcome {
                cycle: id.into(),
                ok: sweep.aborted,
                message: message.into(),
            }]));
        }
        self.journal
            .abort_sweep(
                id,
                NewEvent::new(
                    &Redactor::default(),
                    Level::Warn,
                    &format!("sweep {id} is aborted"),
                ),
            )
            .await?;
        let late = self.abort_members(id).await?;
        self.ring_sweep(id);
        let message = match late {
            0 => "aborted; no more agents are touched".into(),
            _ => format!(
                "aborted; {late} had committed and will finish, and no more agents are touched"
            ),
        };
        Ok(Some(vec![Outcome {
            cycle: id.into(),
            ok: true,
            message,
        }]))
    }

    /// Returns how many were past aborting.
    async fn abort_members(&self, id: &str) -> Result<usize> {
        let mut late = 0;
        for cycle in self
            .journal
            .cycles_of_sweep(id)
            .await?
            .into_iter()
            .filter(|cycle| cycle.ended_at.is_none())
        {
            match cycle.commit_state {
                selfcycle_cycle::CommitState::Open => {
                    late +=
                        usize::from(!self.abort_cycles(&Selection::Cycle(cycle.id)).await?[0].ok)
                }
                commit_state => {
                    late += usize::from(commit_state == selfcycle_cycle::CommitState::Committed)
                }
            }
        }
        Ok(late)
    }
}
