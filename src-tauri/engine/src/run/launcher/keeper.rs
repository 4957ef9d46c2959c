//! The process that a launcher becomes when it has parked its agent. It only waits for Enter.

use std::io::{self, BufRead};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use selfcycle_agent::Launch;
use selfcycle_cycle::AgentId;
use selfcycle_store::journal::{Cycle, Journal, Level, NewEvent};
use selfcycle_store::{KnownAgent, Parking, Store};
use selfcycle_system::clock;
use selfcycle_system::config::Config;
use selfcycle_system::paths::Paths;
use selfcycle_system::process::{ProcessId, os_text};
use selfcycle_system::shell::shell_words;

use super::start::Starter;
use super::terminal::{self, Terminal};
use crate::fleet::keeper::COMMAND;
use crate::run::spawner::Program;
use crate::run::sweep::SweepOrigin;
use crate::run::{history, parking, runtime};
use crate::{Error, Result};

/// The hidden subcommand that Enter runs, which takes the state folder and the agent's id.
pub const WAKE_COMMAND: &str = "wake-parked";

impl Starter {
    /// Returns only if the agent is to start instead: it is wanted, or could not be parked.
    pub(super) async fn park(
        &mut self,
        journal: &Journal,
        cycle: &Cycle,
        launch: &Launch,
    ) -> Result<()> {
        // A prompt may have been armed in the instant of the stop.
        if parking::work_for(journal, cycle).await?.is_some() {
            return Ok(());
        }
        let Some(agent) = self.record_as_parked(journal, &cycle.agent).await? else {
            return Ok(());
        };
        self.record.keeper = ProcessId::of(std::process::id() as i32);
        let event = NewEvent::plain(Level::Info, "the agent has stopped, and is parked");
        self.save_record(journal, event).await?;
        terminal::say(&format!("{} is parked, to free its memory.", agent.name));
        let error = self.become_keeper(&agent, launch);
        self.record.keeper = None;
        error
    }

    /// After a wake that has failed, as on a broken release. Only we still have the agent's secrets.
    pub(super) async fn park_again(&mut self) -> Result<()> {
        let journal = Journal::open(&self.paths.journal()).await?;
        let cycle = history::require_cycle(&journal, &self.id).await?;
        let is_parked = journal
            .agent(&cycle.agent)
            .await?
            .is_some_and(|agent| agent.is_parked());
        if !is_parked || self.plan.binding.is_open() {
            return Ok(());
        }
        let launch = self.plan_launch().map_err(Error::Launch)?;
        let Some(agent) = self.record_as_parked(&journal, &cycle.agent).await? else {
            return Ok(());
        };
        terminal::say(&format!("{} did not start, and stays parked.", agent.name));
        self.become_keeper(&agent, &launch)
    }

    /// `None` if the journal could not bring the agent back.
    async fn record_as_parked(
        &self,
        journal: &Journal,
        id: &AgentId,
    ) -> Result<Option<KnownAgent>> {
        let agent = journal.agent(id).await?;
        let record = agent.as_ref().and_then(|agent| agent.record.clone());
        let own = ProcessId::of(std::process::id() as i32);
        let (Some(agent), Some(mut record), Some(keeper)) = (agent, record, own) else {
            return Ok(None);
        };
        record.parking = Some(Parking {
            since: clock::now(),
            keeper,
            permission_mode: self.record.permission_mode.clone(),
        });
        journal.revise_record(&agent, &record).await?;
        Ok(Some(agent))
    }

    /// Returns only with an error.
    fn become_keeper(&self, agent: &KnownAgent, launch: &Launch) -> Result<()> {
        terminal::say(&format!(
            "Press Enter to wake it, send it a prompt, or run: selfcycle wake -p {}",
            shell_words([&agent.name])
        ));
        let error = launch
            .command(Program::own()?.path())
            .arg(COMMAND)
            .arg(&self.paths.state)
            .args([agent.id.as_str(), "--"])
            .args(launch.args.iter().map(|arg| os_text::decode(arg)))
            .exec();
        Err(Error::Launch(format!(
            "the agent could not be parked: {error}"
        )))
    }
}

/// Runs until the pane goes, a wake replaces it, or Enter finds the agent no longer parked.
pub fn main(state: &Path, agent: &AgentId) {
    let terminal = Terminal::take();
    // By its path, since Selfcycle may have been upgraded by the time that a person comes back.
    let program = std::env::args_os().next().unwrap_or_default();
    while !terminal.is_gone() {
        match io::stdin().lock().skip_until(b'\n') {
            // Ctrl-D.
            Ok(0) => continue,
            Ok(_) => terminal::say("waking the agent"),
            Err(_) => return,
        }
        let mut wake = Command::new(&program);
        match wake
            .arg(WAKE_COMMAND)
            .arg(state)
            .arg(agent.as_str())
            .status()
        {
            // A wake in this pane would have ended us by now.
            Ok(status) if status.success() => {
                return terminal::say("the agent is no longer parked here");
            }
            Ok(_) => {}
            Err(error) => terminal::say(&format!(
                "our program does not start ({error}); run `selfcycle wake`"
            )),
        }
    }
}

pub fn wake(state: PathBuf, agent: AgentId) -> Result<()> {
    let paths = Paths::with_state(state)?;
    let config = Config::load(&paths.config)?;
    runtime()?.block_on(async {
        let store = Store::open(paths).await?;
        parking::wake_and_wait(
            &store,
            &Program::own()?,
            &config,
            &[agent],
            SweepOrigin::default(),
        )
        .await
    })
}
