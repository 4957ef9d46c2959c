//! `wait` and `reply`, and the end of `send --reply`.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use clap::{ArgGroup, Args};
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::fleet::StatusKind;
use selfcycle_engine::fleet::agents::ListedAgent;
use selfcycle_engine::run::work::{WaitOptions, WorkReport, WorkState};
use selfcycle_engine::{AgentId, CycleId, Error, RefusalKind, Result, prompt};
use serde::Serialize;
use serde_json::json;

use crate::output::{Exit, Output, one_line, tell};
use crate::pane::{self, ManyPanes};
use crate::progress::{self, Ending, Step};
use crate::time;

/// How long `wait --all` gives an agent to say which conversation it is on.
const START_LIMIT: Duration = Duration::from_secs(30);
const START_POLL: Duration = Duration::from_millis(250);

/// What counts as the end of an agent's work.
#[derive(Args, Clone, Copy)]
pub struct WorkFlags {
    /// Stop waiting when the turn ends, even if a background task goes on
    #[arg(long)]
    pub turn_end: bool,
    /// Keep waiting while the agent needs a person, instead of exiting with 4
    #[arg(long)]
    pub through_questions: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("which").args(["panes", "all"]).required(true))]
pub struct Wait {
    #[command(flatten)]
    agents: ManyPanes,
    /// Every agent, running or lost
    #[arg(long)]
    all: bool,
    /// Stop waiting after this long, as in 90s or 10m, and exit 124
    #[arg(long, value_name = "TIME", value_parser = time::timeout)]
    timeout: Option<Duration>,
    #[command(flatten)]
    flags: WorkFlags,
}

#[derive(Args)]
pub struct Reply {
    /// Print the answer to this cycle's prompt instead
    cycle: Option<CycleId>,
    /// The agent: its name, folder, place, or the id of its conversation or pane
    #[arg(short, long, value_name = "AGENT", add = pane::completer())]
    #[arg(conflicts_with = "cycle", required_unless_present = "cycle")]
    pane: Option<String>,
    /// First wait for the work to end
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long, as in 90s or 10m, and exit 124
    #[arg(long, value_name = "TIME", value_parser = time::timeout, requires = "wait")]
    timeout: Option<Duration>,
    #[command(flatten)]
    flags: WorkFlags,
}

impl From<WorkFlags> for WaitOptions {
    fn from(flags: WorkFlags) -> WaitOptions {
        WaitOptions {
            until_turn_end: flags.turn_end,
            through_questions: flags.through_questions,
        }
    }
}

impl Wait {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let began = Instant::now();
        let mut agents = Vec::new();
        for agent in pane::agents(api, &self.agents.panes).await? {
            require_other(api, &agent.id).await?;
            agents.push(agent.id);
        }
        let mut starting = Vec::new();
        if self.all {
            (agents, starting) = all_others(api, self.timeout).await?;
        }
        let timeout = self
            .timeout
            .map(|limit| limit.saturating_sub(began.elapsed()));
        let (reports, ending) = wait_for(api, agents, self.flags, timeout, output).await?;
        let reply = json!({
            "agents": reports,
            "starting": starting,
            "timed_out": ending == Ending::TimedOut,
        });
        output.show(&reply, || {
            let unstarted = |pane| format!("{pane} needs you: its agent has not finished starting");
            let mut lines: Vec<_> = reports.iter().map(line).collect();
            lines.extend(starting.iter().map(unstarted));
            if lines.is_empty() {
                return "No agent is running.".into();
            }
            lines.join("\n")
        });
        // The code of the agent that most needs a look.
        let exits: Vec<_> = reports.iter().map(exit_for).collect();
        let is_asking = exits.contains(&Exit::NeedsPerson) && !self.flags.through_questions;
        Ok(
            if (is_asking || !starting.is_empty()) && ending != Ending::Interrupted {
                Exit::NeedsPerson
            } else {
                ending.exit(Exit::ok_if(exits.iter().all(|exit| *exit == Exit::Ok)))
            },
        )
    }
}

async fn wait_for(
    api: &Api,
    agents: Vec<AgentId>,
    flags: WorkFlags,
    timeout: Option<Duration>,
    output: Output,
) -> Result<(Vec<WorkReport>, Ending)> {
    let watch = |agent| api.follow_work(agent, None, flags.into());
    let mut watches = agents.into_iter().map(watch).collect::<Result<Vec<_>>>()?;
    let step_of = |reports: &Vec<WorkReport>| {
        let mut unfinished = reports
            .iter()
            .filter(|report| report.state != WorkState::Done);
        Step {
            text: unfinished.next().map(line).unwrap_or_default(),
            count: None,
        }
    };
    progress::wait(api, &mut watches, timeout, output, false, step_of).await
}

async fn require_other(api: &Api, agent: &AgentId) -> Result<()> {
    let agent = agent.clone();
    api.call(calls::RequireOtherAgent { agent }).await
}

/// Also returns the panes whose agents have not got as far as a conversation.
async fn all_others(api: &Api, timeout: Option<Duration>) -> Result<(Vec<AgentId>, Vec<String>)> {
    let limit = Instant::now() + timeout.unwrap_or(START_LIMIT).min(START_LIMIT);
    let mut fleet = api.call(calls::List {}).await?;
    let is_starting =
        |agent: &ListedAgent<'_>| agent.id.is_none() && agent.status.kind == StatusKind::Starting;
    while fleet.agents().iter().any(is_starting) && Instant::now() < limit {
        tokio::time::sleep(START_POLL).await;
        fleet = api.call(calls::List {}).await?;
    }
    for host in &fleet.hosts {
        if let Some(problem) = &host.problem {
            api.note_missed(&host.name, problem);
        }
    }
    if let Some(problem) = fleet.roster().problems.first() {
        let why = format!("some panes are out of reach, so name the others with -p: {problem}");
        return Err(RefusalKind::MultiplexerUnreachable.because(why).into());
    }
    let mut others = Vec::new();
    let mut starting = Vec::new();
    for agent in fleet.agents() {
        use StatusKind::{NoAgent, Resumable, Teammate, Unreachable};
        if matches!(
            agent.status.kind,
            Resumable | NoAgent | Teammate | Unreachable
        ) {
            continue;
        }
        let Some(id) = agent.id else {
            starting.push(agent.name.into());
            continue;
        };
        match require_other(api, id).await {
            Err(Error::Refused(_)) => {}
            checked => others.push(checked.map(|()| id.clone())?),
        }
    }
    Ok((others, starting))
}

impl Reply {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        if let Some(id) = self.cycle {
            if self.wait {
                let cycle = api.call(calls::OneCycle { id: id.clone() }).await?;
                require_other(api, &cycle.agent_id).await?;
            }
            let timeout = if self.wait {
                self.timeout
            } else {
                Some(Duration::ZERO)
            };
            let flags = WorkFlags {
                turn_end: self.flags.turn_end || !self.wait,
                ..self.flags
            };
            let exit = answer_to(api, &id, flags, timeout, json!({ "cycle": id }), output).await?;
            let has_no_answer_yet = exit == Exit::TimedOut && !self.wait;
            return Ok(if has_no_answer_yet {
                Exit::Otherwise
            } else {
                exit
            });
        }
        let agent = pane::agent(api, self.pane.as_deref()).await?.id;
        if self.wait {
            require_other(api, &agent).await?;
            let agents = vec![agent.clone()];
            let (reports, ending) = wait_for(api, agents, self.flags, self.timeout, output).await?;
            if reports[0].state != WorkState::Done {
                show_answer(&reports[0], ending, json!({}), output);
                return Ok(ending.exit(exit_for(&reports[0])));
            }
        }
        let report = api.call(calls::LastAnswer { agent }).await?;
        show_answer(&report, Ending::Over, json!({}), output);
        Ok(Exit::ok_if(report.answer.is_some()))
    }
}

/// Waits for the answer to the cycle's prompt, and prints it. `fields` go into the JSON too.
pub async fn answer_to(
    api: &Api,
    id: &CycleId,
    flags: WorkFlags,
    timeout: Option<Duration>,
    fields: impl Serialize,
    output: Output,
) -> Result<Exit> {
    let cycle = api.call(calls::OneCycle { id: id.clone() }).await?;
    let mut watch = api.follow_work(cycle.agent_id, Some(cycle.id), flags.into())?;
    let step_of = |report: &WorkReport| Step {
        text: line(report),
        count: None,
    };
    let (report, ending) = progress::wait(api, &mut watch, timeout, output, false, step_of).await?;
    show_answer(&report, ending, fields, output);
    if matches!(report.state, WorkState::Working | WorkState::NeedsPerson) && !output.json {
        tell(&format!(
            "`selfcycle reply {id} --wait` prints the answer once there is one."
        ));
    }
    Ok(ending.exit(exit_for(&report)))
}

/// Standard output gets the answer and nothing else.
fn show_answer(report: &WorkReport, ending: Ending, fields: impl Serialize, output: Output) {
    #[derive(Serialize)]
    struct Document<'a, Fields> {
        #[serde(flatten)]
        fields: Fields,
        #[serde(flatten)]
        report: &'a WorkReport,
        timed_out: bool,
    }
    if output.json {
        let timed_out = ending == Ending::TimedOut;
        output.show(
            &Document {
                fields,
                report,
                timed_out,
            },
            String::new,
        );
        return;
    }
    if report.state != WorkState::Done {
        tell(&line(report));
    }
    if !report.masked.is_empty() {
        let names = report.masked.join(", ");
        tell(&format!(
            "{}: the answer has the value of {names}, which is masked",
            report.name
        ));
    }
    if let Some(answer) = &report.answer {
        // A model can be led to write escape sequences, which must not act on a terminal.
        let is_terminal = io::stdout().is_terminal();
        output.show(&(), || {
            if is_terminal {
                prompt::clean(answer)
            } else {
                answer.clone()
            }
        });
    }
}

fn line(report: &WorkReport) -> String {
    let WorkReport { name, reason, .. } = report;
    one_line(&match report.state {
        WorkState::NeedsPerson => format!("{name} needs you: {reason}"),
        WorkState::Working => format!("{name} is still working: {reason}"),
        WorkState::Done | WorkState::Failed => format!("{name}: {reason}"),
    })
}

fn exit_for(report: &WorkReport) -> Exit {
    match report.state {
        WorkState::Done => Exit::Ok,
        WorkState::NeedsPerson => Exit::NeedsPerson,
        WorkState::Working | WorkState::Failed => Exit::Otherwise,
    }
}
