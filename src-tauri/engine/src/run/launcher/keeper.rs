//! The process that a launcher becomes when it has parked its agent. It only waits for Enter.

use std::io::{self, BufRead};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use selfcycle_agent::Launch;
use selfcycle_cycle::AgentId;
use selfcycle_store::journal::{Cycle, Journal, Level, NewEvent};
use selfcycle_store::{Parking, Store};
use selfcycle_system::clock;
use selfcycle_system::config::Config;
use selfcycle_system::paths::Paths;
use selfcycle_system::process::{ProcessId, os_text};
use selfcycle_system::shell::shell_words;

use super::start::Starter;
use super::terminal::{self, Terminal};
use crate::Result;
use crate::fleet::keeper::COMMAND;
use crate::run::spawner::Program;
use crate::run::{parking, runtime};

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
        let program = Program::own()?.path();
        let agent = journal.agent(&cycle.agent).await?;
        let record = agent.as_ref().and_then(|agent| agent.record.clone());
        let own = ProcessId::of(std::process::id() as i32);
        let (Some(agent), Some(mut record), Some(keeper)) = (agent, record, own) else {
            return Ok(());
        };
        // A prompt may have been armed in the instant of the stop.
        if parking::work_for(journal, cycle).await?.is_some() {
            return Ok(());
        }
        record.parking = Some(Parking {
            since: clock::now(),
            keeper,
            permission_mode: self.record.permission_mode.clone(),
        });
        journal.revise_record(&agent, &record).await?;
        self.record.keeper = Some(keeper);
        let event = NewEvent::plain(Level::Info, "the agent has stopped, and is parked");
        self.save_record(journal, event).await?;
        terminal::say(&format!(
            "{} is parked, to free its memory.\n  Press Enter to wake it, or run: selfcycle wake -p {}\n  A prompt for it wakes it too.",
            agent.name,
            shell_words([&agent.name])
        ));
        let error = launch
            .command(program)
            .arg(COMMAND)
            .arg(&self.paths.state)
            .args([agent.id.as_str(), "--"])
            .args(launch.args.iter().map(|arg| os_text::decode(arg)))
            .exec();
        self.record.keeper = None;
        Err(crate::Error::Launch(format!(
            "the agent could not be parked: {error}"
        )))
    }
}

/// Runs until the pane goes, or a wake replaces it.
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
        if let Err(error) = wake
            .arg(WAKE_COMMAND)
            .arg(state)
            .arg(agent.as_str())
            .status()
        {
            terminal::say(&format!(
                "our program does not start ({error}); run `selfcycle wake`"
            ));
        }
    }
}

pub fn wake(state: PathBuf, agent: AgentId) -> Result<()> {
    let paths = Paths::with_state(state)?;
    let config = Config::load(&paths.config)?;
    runtime()?.block_on(async {
        let store = Store::open(paths).await?;
        parking::wake_and_wait(&store, &Program::own()?, &config, &[agent], None).await
    })
}
