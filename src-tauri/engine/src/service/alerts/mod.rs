//! Alerting a person to an agent that has waited for them for a while, once for each wait.

mod command;

use selfcycle_cycle::{AgentId, CycleState, Time};
use selfcycle_store::journal::{Journal, Level, NewEvent, StatusRow};
use selfcycle_store::{Store, locks};
use selfcycle_system::clock;
use selfcycle_system::config::Config;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::fleet::Fleet;
use crate::fleet::agents::ListedAgent;
use crate::fleet::need::{self, Need, NeedKind};
use crate::fleet::snapshot::FleetSnapshot;
use crate::hosts::Host;
use crate::hosts::ids::has_ids;

/// What the person's command reads on its standard input. Redacted.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    /// One sentence, with the agent's name.
    text: String,
    kind: NeedKind,
    name: Option<String>,
    agent_id: Option<AgentId>,
    pane: Option<String>,
    folder: Option<String>,
    /// When the wait began, in milliseconds since the Unix epoch.
    since: i64,
}

has_ids! {
    // The sentence begins with the agent's name.
    Alert { text, name, agent_id, pane }
}

impl Alert {
    fn new(agent: &ListedAgent<'_>, need: &Need, since: Time) -> Alert {
        Alert {
            text: format!("{} {}", agent.name, need.text),
            kind: need.kind,
            name: Some(agent.name.into()),
            agent_id: agent.id.cloned(),
            pane: agent.pane.map(|pane| pane.id.clone()),
            folder: agent.binding.map(|binding| binding.cwd.clone()),
            since: since.0,
        }
    }
}

/// Sends the alerts that are due, except for the agents that a rule is `seeing_to`. Returns when the
/// next alert may be due.
pub async fn send_due(
    store: &Store,
    config: &Config,
    snapshot: &FleetSnapshot,
    seeing_to: &[&AgentId],
) -> Result<Option<Time>> {
    let journal = &store.journal;
    let fleet = snapshot.fleet(&journal.open_cycles().await?);
    let statuses = journal.latest_statuses().await?;
    let mut due_later = Vec::new();
    for agent in fleet.agents() {
        let is_unalerted = |status: &&StatusRow| {
            Some(&status.agent) == agent.id
                && status.kind == agent.status.kind.name()
                && status.alerted_at.is_none()
        };
        let Some(status) = statuses.iter().find(is_unalerted) else {
            continue;
        };
        let need = need::of(journal, &agent).await?;
        let Some(need) = need.filter(|_| !seeing_to.contains(&&status.agent)) else {
            continue;
        };
        let since = status.since.max(need.not_before);
        let due_at = since + config.alerts.after();
        // By the snapshot's time, since the wait may have ended after the snapshot.
        if due_at > snapshot.taken_at {
            due_later.push(due_at);
            continue;
        }
        let alert = Alert::new(&agent, &need, since);
        let mut event = NewEvent::plain(Level::Warn, &alert.text).about_agent(&status.agent);
        let was_told_of_crash = snapshot
            .lost
            .iter()
            .any(|lost| lost.agent.id == status.agent && lost.cause.is_crash());
        if !need.was_notified && !was_told_of_crash {
            event = event.notice_of(CycleState::NeedsPerson);
        }
        if journal.claim_alert(status, event).await? && !config.alerts.command.is_empty() {
            tokio::spawn(run_and_log(
                store.clone(),
                config.alerts.command.clone(),
                alert,
            ));
        }
    }
    Ok(due_later.into_iter().min())
}

/// The alerts that have been sent for waits that still last.
pub async fn current(journal: &Journal, fleet: &Fleet) -> Result<Vec<Alert>> {
    let mut statuses = journal.latest_statuses().await?;
    statuses.retain(|status| status.alerted_at.is_some());
    let mut alerts = Vec::new();
    for agent in fleet.agents() {
        let is_its_own = |status: &&StatusRow| {
            Some(&status.agent) == agent.id && status.kind == agent.status.kind.name()
        };
        if let Some(status) = statuses.iter().find(is_its_own)
            && let Some(need) = need::of(journal, &agent).await?
        {
            alerts.push(Alert::new(&agent, &need, status.since.max(need.not_before)));
        }
    }
    Ok(alerts)
}

/// Runs this machine's command for a host's alert, once for each wait.
pub fn pass_on(store: &Store, config: &Config, host: &Host, alert: Alert) {
    let wait = format!("{:?} {}", alert.agent_id, alert.since);
    if !config.alerts.command.is_empty() && host.memory.claim_alert(&wait) {
        tokio::spawn(run_and_log(
            store.clone(),
            config.alerts.command.clone(),
            alert,
        ));
    }
}

async fn run_and_log(store: Store, words: Vec<String>, alert: Alert) {
    if let Err(why) = command::run(&words, &alert, command::TIME_LIMIT).await {
        let mut event = NewEvent::plain(Level::Error, &format!("the alert was not sent: {why}"));
        // This journal knows no host's agent.
        if let Some(agent) = alert
            .agent_id
            .as_ref()
            .filter(|id| !id.as_str().contains('/'))
        {
            event = event.about_agent(agent);
        }
        store.note(event).await;
    }
}

/// Has the app show a trial alert, and runs the person's command with it. Says how that went.
pub async fn send_trial(store: &Store, config: &Config) -> Result<String, String> {
    let alert = Alert {
        text: "This is a trial alert from Selfcycle.".into(),
        kind: NeedKind::Trial,
        name: None,
        agent_id: None,
        pane: None,
        folder: None,
        since: clock::now().0,
    };
    let mut done = Vec::new();
    if locks::app_notifies(&store.paths) {
        store
            .note(NewEvent::plain(Level::Info, &alert.text).notice_of(CycleState::NeedsPerson))
            .await;
        done.push("the app was given a trial alert");
    }
    if !config.alerts.command.is_empty() {
        command::run(&config.alerts.command, &alert, command::TIME_LIMIT).await?;
        done.push("your command took a trial alert");
    }
    if done.is_empty() {
        return Err(format!(
            "nothing would reach you; start the app, or set [alerts] command in {}",
            store.paths.config.display()
        ));
    }
    Ok(done.join(", and "))
}
