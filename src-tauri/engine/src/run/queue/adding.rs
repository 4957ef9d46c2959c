//! Adding a prompt to the queues of agents.

use std::time::Duration;

use selfcycle_agent::Binding;
use selfcycle_cycle::{AgentId, ArmedBy, CycleId, CycleMode, Time};
use selfcycle_mux::{self as mux, Address};
use selfcycle_store::journal::{Level, NewEvent, QueueState, QueuedPrompt};
use selfcycle_store::{QueueFile, Store, new_id};
use selfcycle_system::clock;
use selfcycle_system::config::Config;
use selfcycle_system::redact::Redactor;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::fleet::snapshot::FleetSnapshot;
use crate::fleet::whereabouts::{Located, Tracker, Whereabouts};
use crate::fleet::{PaneSummary, StatusKind, pause, picking, rest, target};
use crate::refusal::{Refusal, RefusalKind};
use crate::run::arm::{self, ArmRequest, Armed, Origin};
use crate::run::chain::{Caller, Link, Recipient};
use crate::run::queued_prompt::order;
use crate::run::spawner::Spawner;
use crate::run::{prompt_text, queued_prompt, recovery};
use crate::{Error, Result};

/// For each agent.
pub const MOST_PROMPTS: usize = 100;
pub const LONGEST_DELAY: Duration = Duration::from_hours(30 * 24);

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(export)]
pub struct QueueRequest {
    pub recipients: Recipients,
    pub prompt: Option<String>,
    /// Milliseconds since the Unix epoch.
    pub due_at: Option<i64>,
    /// The caller will wait until the prompt has been sent.
    pub will_wait: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub enum Recipients {
    Agents(Vec<AgentId>),
    /// Every agent that runs, is restarting or is parked, except these and the caller.
    AllExcept(Vec<AgentId>),
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Queued {
    #[serde(flatten)]
    pub armed: Armed,
    /// Its place in its agent's queue, from 1.
    pub position: usize,
    pub due_at: Option<i64>,
}

/// An agent that can be given a queued prompt.
struct Addressee {
    located: Located,
    binding: Binding,
    address: Address,
    is_caller: bool,
    queue: Vec<QueuedPrompt>,
}

/// Checks every agent first, so that a refusal leaves every queue as it was.
pub(crate) async fn add(
    store: &Store,
    spawner: &dyn Spawner,
    config: &Config,
    request: &QueueRequest,
    armed_by: Option<ArmedBy>,
) -> Result<Vec<Queued>> {
    add_to_each(store, spawner, config, request, armed_by, false).await
}

/// Arms a cycle. A send that finds the queue's own send under way goes first in the queue instead,
/// since its caller could not have known when to ask.
pub(crate) async fn arm_or_put_first(
    store: &Store,
    spawner: &dyn Spawner,
    config: &Config,
    request: &ArmRequest,
    origin: &Origin,
) -> Result<Armed> {
    let is_send = request.mode == CycleMode::Send && !origin.is_command;
    let put_first = async |agent: AgentId| {
        let request = QueueRequest {
            recipients: Recipients::Agents(vec![agent]),
            prompt: request.prompt.clone(),
            due_at: None,
            will_wait: origin.will_wait,
        };
        let armed_by = origin.armed_by.clone();
        let mut added = add_to_each(store, spawner, config, &request, armed_by, true).await?;
        Ok(added.remove(0).armed)
    };
    if is_send && let Some(agent) = agent_with_prompt_put_first(store, request).await? {
        return put_first(agent).await;
    }
    let refusal = match arm::try_arm(store, spawner, config, request, origin).await {
        Err(Error::Refused(refusal)) => refusal,
        armed => return armed,
    };
    if is_send && refusal.kind == RefusalKind::AlreadyRunning {
        let agent = picking::agent(store, request.pane.as_deref()).await?.id;
        let mut open = store.journal.open_cycles().await?;
        open.retain(|cycle| cycle.agent == agent && cycle.spec.mode == CycleMode::Send);
        let is_the_queues = match open.first() {
            Some(cycle) => store.journal.queued_prompt(&cycle.id).await?.is_some(),
            None => !store.journal.open_queue(Some(&agent)).await?.is_empty(),
        };
        if is_the_queues {
            return put_first(agent).await;
        }
    }
    arm::log_refusal(store, request, origin, &refusal).await;
    Err(refusal.into())
}

/// The request's agent, if a send would overtake a prompt that is to go first in its queue.
async fn agent_with_prompt_put_first(
    store: &Store,
    request: &ArmRequest,
) -> Result<Option<AgentId>> {
    let mut first = store.journal.open_queue(None).await?;
    first.retain(|prompt| prompt.goes_first);
    if first.is_empty() {
        return Ok(None);
    }
    // Arming reports any refusal.
    let Ok(agent) = picking::agent(store, request.pane.as_deref()).await else {
        return Ok(None);
    };
    let is_meant = request
        .agent
        .as_ref()
        .is_none_or(|meant| *meant == agent.id);
    if !is_meant || first.iter().all(|prompt| prompt.agent != agent.id) {
        return Ok(None);
    }
    // A person's word reaches a paused agent, whose queue waits.
    let located = Tracker::new(agent.id.clone()).locate(store).await?;
    let Some(binding) = located.binding() else {
        return Ok(None);
    };
    let pause = pause::of(&store.journal, binding).await?;
    Ok(pause.is_none().then_some(agent.id))
}

async fn add_to_each(
    store: &Store,
    spawner: &dyn Spawner,
    config: &Config,
    request: &QueueRequest,
    armed_by: Option<ArmedBy>,
    goes_first: bool,
) -> Result<Vec<Queued>> {
    let given = request.prompt.as_deref().unwrap_or_default();
    let cleaned = prompt_text::accept(Some(given))?
        .ok_or_else(|| Error::Usage("there is nothing to send; give a prompt".into()))?;
    let due_at = request.due_at.map(Time);
    if due_at > Some(clock::now() + LONGEST_DELAY) {
        return Err(RefusalKind::BadRequest
            .because("a prompt can be kept for 30 days at most; give an earlier time")
            .into());
    }
    let caller = match armed_by {
        Some(armed_by) => Caller::known(armed_by),
        None => Caller::identify(&store.journal, target::calling_agent()).await?,
    };
    let addressees = addressees(store, request, &caller).await?;
    let mut link = Link::count(store, config, &caller, CycleMode::Send).await?;
    for Addressee {
        located, binding, ..
    } in &addressees
    {
        let name = &located.known.name;
        link.pass_on(&store.journal, config, Recipient { name, binding })
            .await?;
    }
    link.save(&store.journal).await?;

    let file = QueueFile {
        prompt: given.into(),
        config: config.clone(),
        credentials: mux::credentials(),
        secrets: Redactor::default().known_in(&cleaned).into_iter().collect(),
    };
    let mut added = Vec::new();
    for addressee in &addressees {
        let known = &addressee.located.known;
        let mut redactor = addressee.binding.redactor();
        redactor.learn(&file.credentials, &[]);
        let prompt = QueuedPrompt {
            id: new_id::<CycleId>(),
            agent: known.id.clone(),
            name: known.name.clone(),
            pane: addressee.address.short_name(),
            address: addressee.address.clone(),
            binding: addressee.binding.summary(None),
            text: redactor.redact(&cleaned),
            armed_by: caller.armed_by.clone(),
            queued_at: clock::now(),
            due_at,
            state: QueueState::Waiting,
            reason: queued_prompt::IN_LINE.into(),
            has_come_due: false,
            goes_first,
            cycle: None,
            failures: 0,
            dispatcher_deaths: 0,
            revision: 0,
            ended_at: None,
        };
        let forecast = forecast(store, addressee, &prompt).await?;
        store_prompt(store, &prompt, &file).await?;
        let queue = store.journal.open_queue(Some(&known.id)).await?;
        let index = queue.iter().position(|other| other.id == prompt.id);
        added.push(Queued {
            position: index.unwrap_or_default() + 1,
            due_at: request.due_at,
            armed: Armed {
                cycle: prompt.id,
                mode: CycleMode::Send,
                pane: prompt.pane,
                name: prompt.name,
                waiting_for: forecast,
                // A prompt for later is no reason to end the turn.
                own_pane: addressee.is_caller && due_at.is_none(),
            },
        });
    }
    // Only now, so that a stop of the chain either refuses these prompts or finds them.
    drop(link);
    // The prompts are stored, so this is no refusal. Any later command starts a dispatcher too.
    if let Err(error) = recovery::recover_queues(store, spawner).await {
        tracing::error!("no dispatcher could be started: {error}");
    }
    Ok(added)
}

/// The file comes first, so that a dispatcher never finds a prompt that has no text.
async fn store_prompt(store: &Store, prompt: &QueuedPrompt, file: &QueueFile) -> Result<()> {
    file.save(&store.paths, &prompt.id)?;
    let time = prompt
        .due_at
        .map(|at| format!(" for {}", clock::day_and_time(at)))
        .unwrap_or_default();
    let message = format!("queued prompt {}{time}, by {}", prompt.id, prompt.armed_by);
    let event = NewEvent::plain(Level::Info, &message).about_agent(&prompt.agent);
    let stored = store.journal.enqueue(prompt, MOST_PROMPTS, event).await;
    if !matches!(stored, Ok(true)) {
        QueueFile::discard(&store.paths, &prompt.id);
    }
    if stored? {
        Ok(())
    } else {
        Err(queue_is_full(&prompt.name).into())
    }
}

fn queue_is_full(name: &str) -> Refusal {
    RefusalKind::QueueFull.because(format!(
        "the queue of {name} has {MOST_PROMPTS} prompts, which is the limit; wait for some to go, \
         or drop some with `selfcycle queue cancel`"
    ))
}

async fn addressees(
    store: &Store,
    request: &QueueRequest,
    caller: &Caller,
) -> Result<Vec<Addressee>> {
    let own_id = caller
        .armed_by
        .sender()
        .and_then(|sender| sender.agent_id.as_ref());
    let ids = match &request.recipients {
        Recipients::Agents(ids) => ids.clone(),
        Recipients::AllExcept(left_out) => {
            let mut ids = running_agents(store).await?;
            ids.retain(|id| !left_out.contains(id) && Some(id) != own_id);
            ids
        }
    };
    let mut addressees: Vec<Addressee> = Vec::new();
    for id in ids {
        if addressees.iter().any(|other| other.located.known.id == id) {
            continue;
        }
        let located = Tracker::new(id.clone()).locate(store).await?;
        let name = &located.known.name;
        if let Some(why) = located
            .live()
            .and_then(|live| live.unsupported_reason.as_ref())
        {
            return Err(RefusalKind::Unsupported.because(why).into());
        }
        let (Some(binding), Some(address)) = (located.binding(), &located.known.address) else {
            return Err(RefusalKind::NoAgent
                .because(format!("{name} is not running; start it first"))
                .into());
        };
        // The calling agent may have had no id until just now.
        let is_caller = caller
            .binding
            .as_ref()
            .is_some_and(|own| own.session_id == binding.session_id);
        if is_caller && matches!(request.recipients, Recipients::AllExcept(_)) {
            continue;
        }
        if is_caller && request.will_wait {
            return Err(RefusalKind::BadRequest
                .because("this would wait for itself, because the prompt waits for this command to end; do not wait")
                .into());
        }
        let queue = store.journal.open_queue(Some(&id)).await?;
        if queue.len() >= MOST_PROMPTS {
            return Err(queue_is_full(name).into());
        }
        addressees.push(Addressee {
            binding: binding.clone(),
            address: address.clone(),
            is_caller,
            queue,
            located,
        });
    }
    Ok(addressees)
}

async fn running_agents(store: &Store) -> Result<Vec<AgentId>> {
    let snapshot = FleetSnapshot::take(store).await;
    if let Some(problem) = snapshot.problems.first() {
        return Err(target::some_out_of_reach(problem).into());
    }
    let fleet = snapshot.fleet(&store.journal.open_cycles().await?);
    let takes_prompts = |pane: &&PaneSummary| match &pane.agent {
        Some(agent) => !agent.teammate,
        None => pane.status.kind == StatusKind::Restarting,
    };
    let panes = fleet.panes.iter().filter(takes_prompts);
    let parked = fleet.parked.iter().map(|parked| parked.agent_id.clone());
    Ok(panes
        .filter_map(|pane| pane.agent_id.clone())
        .chain(parked)
        .collect())
}

/// What a new prompt waits for first, in words that can follow "waiting for".
async fn forecast(store: &Store, addressee: &Addressee, prompt: &QueuedPrompt) -> Result<String> {
    let Addressee { located, queue, .. } = addressee;
    if let Some(due_at) = prompt.due_at {
        return Ok(clock::day_and_time(due_at));
    }
    if prompt.goes_first {
        return Ok("the queued prompt that is being sent".into());
    }
    if let Some(stuck) = order::blocker(queue) {
        return Ok(format!(
            "the stuck prompt {} to be sent or cancelled",
            stuck.id
        ));
    }
    let ahead = queue.iter().filter(|other| other.due_at.is_none()).count();
    Ok(match &located.whereabouts {
        Whereabouts::Lost | Whereabouts::Exited => "the agent to be restored".into(),
        _ if pause::of(&store.journal, &addressee.binding)
            .await?
            .is_some() =>
        {
            "the paused agent to be resumed".into()
        }
        _ if ahead == 1 => "1 earlier prompt".into(),
        _ if ahead > 1 => format!("{ahead} earlier prompts"),
        Whereabouts::Parked => "the parked agent to wake".into(),
        Whereabouts::Restarting => "the agent's restart".into(),
        Whereabouts::Running(agent) if rest::is_between_turns(agent) => "an empty input box".into(),
        Whereabouts::Running(_) => "the agent's turn to end".into(),
    })
}
