//! `send`.

use std::time::Duration;

use clap::{ArgGroup, Args};
use jiff::Timestamp;
use selfcycle_engine::api::calls::TerminalOptions;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::arm::{ArmRequest, Armed};
use selfcycle_engine::run::history::CycleSummary;
use selfcycle_engine::run::parking::Parked;
use selfcycle_engine::run::queue::{QueueRequest, Queued, Recipients};
use selfcycle_engine::run::sweep::{SweepRequest, Verdict};
use selfcycle_engine::{CycleMode, CycleState, Error, Result, SweepKind, clock};
use serde::Serialize;
use serde_json::json;

use crate::arm::report;
use crate::output::{Exit, Output, tell};
use crate::pane::{self, ManyPanes, Target};
use crate::parking::{self, Wanted, Woken};
use crate::progress::{self, Ending, Step, WaitFlags};
use crate::prompt::Prompt;
use crate::sweep::{self, RunFlags};
use crate::work::{self, WorkFlags};
use crate::{mistyped_prompt, slash_command, time};

#[derive(Args)]
#[command(group = ArgGroup::new("waits").multiple(true))]
#[command(group = ArgGroup::new("queues").args(["queue", "delay", "at"]).multiple(true))]
pub struct Send {
    #[command(flatten)]
    prompt: Prompt,
    /// Run this slash command instead, as in /reload-plugins, wait for it, and print its output
    #[arg(long, group = "waits", conflicts_with_all = ["prompt", "prompt_file", "queues", "reply"])]
    pub command: Option<String>,
    #[command(flatten)]
    agents: ManyPanes,
    /// Every running agent, except the sender
    #[arg(long, conflicts_with = "panes")]
    all: bool,
    /// With --all, not this agent; may be given several times
    #[arg(long, value_name = "AGENT", requires = "all", conflicts_with = "panes", add = pane::completer())]
    except: Vec<String>,
    /// Add the prompt to the agent's queue, whose prompts arrive one to a turn
    #[arg(long)]
    queue: bool,
    /// Keep the prompt in the queue for this long, as in 20m or 1h30m
    #[arg(long = "in", value_name = "TIME", value_parser = time::delay)]
    delay: Option<Duration>,
    /// Keep the prompt in the queue until this time, as in 07:30, 7pm or "YYYY-MM-DD 07:30"
    #[arg(long, value_name = "TIME", value_parser = time::moment, conflicts_with = "delay")]
    at: Option<Timestamp>,
    #[command(flatten)]
    waiting: WaitFlags,
    /// Wait for the agent's work on this prompt, and print only its answer
    #[arg(long, group = "waits", conflicts_with = "all")]
    pub reply: bool,
    #[command(flatten)]
    work: WorkFlags,
    /// Show which agents would get the prompt, but send nothing
    #[arg(long, conflicts_with_all = ["queues", "waits"])]
    dry_run: bool,
}

/// The agents that a prompt for many would go to, each with its name. An error stands for a machine that is missed.
async fn targets_of(
    api: &Api,
    request: SweepRequest,
) -> Result<Vec<(String, Result<Target, String>)>> {
    let mut targets = Vec::new();
    for choice in api
        .call(calls::PreviewSweep {
            request,
            options: calls::WindowOptions::default(),
        })
        .await?
    {
        if choice.verdict == Verdict::Skipped {
            tell(&format!("{}: skipped: {}", choice.name, choice.why));
            continue;
        }
        if choice.is_machine() {
            targets.push((choice.name, Err(choice.why)));
            continue;
        }
        let target = Target {
            pane: Some(choice.id),
            agent: choice.agent_id,
        };
        targets.push((choice.name, Ok(target)));
    }
    Ok(targets)
}

impl Send {
    pub async fn run(mut self, api: &Api, output: Output) -> Result<Exit> {
        self.except = api.without_unreachable(self.except).await?;
        let is_for_many = self.is_for_many();
        if self.reply && is_for_many {
            return Err(Error::Usage(
                "--reply prints one answer; for several agents, use `send`, then `wait`, then `reply` for each".into(),
            ));
        }
        if !self.reply && (self.work.turn_end || self.work.through_questions) {
            return Err(Error::Usage(
                "--turn-end and --through-questions go with --reply".into(),
            ));
        }
        let prompt = self.prompt.read()?;
        mistyped_prompt::check_for_command(prompt.as_deref())?;
        if self.queue || self.delay.is_some() || self.at.is_some() {
            let queued = self.enqueue(api, prompt).await?;
            return match &queued[..] {
                [one] if !is_for_many => self.report(api, &one.armed, one, output).await,
                _ => self.report_each(api, &queued, output).await,
            };
        }
        let mut woken = Woken::default();
        if !self.dry_run {
            let wanted = Wanted {
                words: &self.agents.panes,
                all: self.all.then_some(Parked::NotPaused),
                except: &self.except,
                ..Wanted::default()
            };
            woken = parking::wake_first(api, wanted).await?;
        }
        Ok(woken.exit(self.send_now(api, prompt, output).await?))
    }

    fn is_for_many(&self) -> bool {
        self.all || self.agents.panes.len() > 1
    }

    async fn send_now(self, api: &Api, prompt: Option<String>, output: Output) -> Result<Exit> {
        if self.is_for_many() {
            let request = SweepRequest {
                prompt,
                pick: sweep::pick(pane::ids(api, self.agents.panes).await?),
                except: pane::ids(api, self.except).await?,
                ..SweepRequest::new(SweepKind::Send)
            };
            if let Some(command) = &self.command {
                let targets = targets_of(api, request).await?;
                return slash_command::run_in_many(
                    api,
                    command,
                    targets,
                    self.waiting.timeout,
                    output,
                )
                .await;
            }
            let flags = RunFlags {
                dry_run: self.dry_run,
                waiting: self.waiting,
            };
            return flags
                .run(api, request, TerminalOptions::default(), output)
                .await;
        }
        let target = pane::target(api, self.one_word()).await?;
        if let Some(command) = &self.command {
            return slash_command::run_in_one(api, command, target, self.waiting.timeout, output)
                .await;
        }
        let request = ArmRequest {
            prompt,
            agent: target.agent,
            ..ArmRequest::new(CycleMode::Send, target.pane)
        };
        if self.dry_run {
            return report::show_dry_run(api, request, TerminalOptions::default(), output).await;
        }
        let options = TerminalOptions {
            will_wait: self.will_wait(),
            ..TerminalOptions::default()
        };
        let armed = api
            .call(calls::ArmFromTerminal { request, options })
            .await?;
        self.report(api, &armed, &armed, output).await
    }

    fn one_word(&self) -> Option<&str> {
        self.agents.panes.first().map(String::as_str)
    }

    fn will_wait(&self) -> bool {
        self.waiting.wait || self.reply
    }

    async fn enqueue(&self, api: &Api, prompt: Option<String>) -> Result<Vec<Queued>> {
        let words = if self.all {
            &self.except
        } else {
            &self.agents.panes
        };
        let mut agents = pane::agents(api, words).await?;
        if agents.is_empty() && !self.all {
            agents.push(pane::agent(api, None).await?);
        }
        let ids = agents.into_iter().map(|agent| agent.id).collect();
        let after_delay = self.delay.map(|delay| clock::now() + delay);
        let request = QueueRequest {
            recipients: if self.all {
                Recipients::AllExcept(ids)
            } else {
                Recipients::Agents(ids)
            },
            prompt,
            due_at: self.at.map(clock::of).or(after_delay).map(|at| at.0),
            will_wait: self.will_wait(),
        };
        api.call(calls::Enqueue { request }).await
    }

    /// `fields` are what the JSON says of the arming.
    async fn report(
        &self,
        api: &Api,
        armed: &Armed,
        fields: &impl Serialize,
        output: Output,
    ) -> Result<Exit> {
        if !self.reply {
            return report::show_armed(api, armed, fields, self.waiting, output).await;
        }
        let fields = report::Reply::new(fields);
        work::answer_to(
            api,
            &armed.cycle,
            self.work,
            self.waiting.timeout,
            fields,
            output,
        )
        .await
    }

    async fn report_each(&self, api: &Api, queued: &[Queued], output: Output) -> Result<Exit> {
        let mut reply = json!({ "armed": !queued.is_empty(), "queued": queued });
        if !(output.json && self.waiting.wait) {
            output.show(&reply, || match queued {
                [] => "There is no agent to send to.".into(),
                _ => {
                    let texts = queued
                        .iter()
                        .map(|queued| report::parting_text(&queued.armed));
                    texts.collect::<Vec<_>>().join("\n")
                }
            });
        }
        if queued.is_empty() && output.json && self.waiting.wait {
            output.show(&reply, String::new);
        }
        if !self.waiting.wait || queued.is_empty() {
            return Ok(Exit::ok_if(!queued.is_empty()));
        }
        let mut cycles = queued
            .iter()
            .map(|queued| api.follow_cycle(&queued.armed.cycle))
            .collect::<Result<Vec<_>>>()?;
        let step_of = |cycles: &Vec<CycleSummary>| {
            let ended = cycles.iter().filter(|cycle| cycle.state.is_final()).count();
            Step {
                text: format!("{ended} of {} ended", cycles.len()),
                count: Some((ended, cycles.len())),
            }
        };
        let (cycles, ending) = progress::wait(
            api,
            &mut cycles,
            self.waiting.timeout,
            output,
            true,
            step_of,
        )
        .await?;
        if ending != Ending::Over {
            tell("The prompts stay queued. `selfcycle queue` shows them.");
        }
        reply["cycles"] = json!(cycles);
        reply["timed_out"] = json!(ending == Ending::TimedOut);
        output.show(&reply, || {
            cycles
                .iter()
                .map(report::state_text)
                .collect::<Vec<_>>()
                .join("\n")
        });
        Ok(ending.exit(Exit::ok_if(
            cycles.iter().all(|cycle| cycle.state == CycleState::Done),
        )))
    }
}
