//! Finishing the cycles whose watchdog has died, and checking the installation.

use std::collections::BTreeSet;
use std::env::consts;
use std::time::{Duration, Instant};

use selfcycle_cycle::{CycleId, CycleState};
use selfcycle_mux as mux;
use selfcycle_mux::Finding;
use selfcycle_store::Store;
use selfcycle_store::locks::Role;
use selfcycle_system::config::Config;
use selfcycle_system::paths::Paths;
use selfcycle_system::process::login;
use selfcycle_system::redact::Redactor;
use selfcycle_system::volume;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::setup::{self, SetupState};
use super::{alerts, assumptions, maintenance};
use crate::Result;
use crate::fleet::snapshot::FleetSnapshot;
use crate::run::history::{self, CycleSummary};
use crate::run::recovery;
use crate::run::spawner::Program;

/// How long we follow the recovered cycles before we report them as they stand.
const FOLLOW_FOR: Duration = Duration::from_secs(30);
/// A cycle that has held for this long is waiting for its agent. A moment's settling ends within
/// 0.3 s.
const AT_REST_AFTER: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(250);

#[derive(Debug, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Report {
    pub ok: bool,
    pub checks: Vec<Check>,
    /// The cycles whose watchdog had died, as they now stand.
    pub cycles: Vec<CycleSummary>,
    /// One of the failed checks is the config's.
    #[serde(default)]
    pub has_bad_config: bool,
}

#[derive(Debug, Serialize, Deserialize, TS)]
pub struct Check {
    pub name: String,
    pub ok: bool,
    pub detail: String,
}

impl Report {
    fn new(findings: Vec<Finding>) -> Report {
        let check = |(name, finding): Finding| Check {
            name: name.into(),
            ok: finding.is_ok(),
            detail: finding.unwrap_or_else(|problem| problem),
        };
        let checks: Vec<_> = findings.into_iter().map(check).collect();
        Report {
            ok: checks.iter().all(|check| check.ok),
            checks,
            cycles: Vec::new(),
            has_bad_config: false,
        }
    }
}

pub async fn examine(store: &Store, program: &Program) -> Result<Report> {
    if let Some(news) = store.renewal.clone().or(store.journal.examine().await?) {
        return Ok(Report::new(vec![("journal", Err(news))]));
    }
    let deadline = Instant::now() + FOLLOW_FOR;
    let mut cycles = Vec::new();
    for id in recovery::recover(store, program).await? {
        cycles.push(once_at_rest(store, &id, deadline).await?);
    }
    let config = Config::load(&store.paths.config);
    if let Ok(config) = &config {
        maintenance::prune(store, config).await?;
    }

    let has_bad_config = config.is_err();
    let mut findings = vec![
        (
            "config",
            config
                .map(|_| config_source(&store.paths))
                .map_err(|error| error.to_string()),
        ),
        ("journal", check_journal(store).await?),
        ("program", Ok(locate(program))),
        (
            "plugin",
            setup::state(store, program)
                .map(|state| plugin_advice(state).into())
                .map_err(|error| error.to_string()),
        ),
    ];
    // Most commands need neither the app nor `watch`.
    findings.push(("watching", who_watches(&store.paths).or_else(Ok)));
    findings.extend(mux::installed().await);
    let snapshot = FleetSnapshot::take(store).await;
    findings.push(("panes", check_panes(&snapshot)));
    let unreadable: BTreeSet<_> = snapshot
        .panes
        .iter()
        .filter_map(|entry| entry.summary.unreadable.clone())
        .collect();
    findings.extend(unreadable.into_iter().map(|why| ("settings", Err(why))));
    Ok(Report {
        cycles,
        has_bad_config,
        ..Report::new(findings)
    })
}

/// Sends a trial alert.
pub async fn try_alert(store: &Store, config: &Config) -> Report {
    Report::new(vec![
        ("alert", alerts::send_trial(store, config).await),
        ("watching", who_watches(&store.paths)),
    ])
}

fn who_watches(paths: &Paths) -> Result<String, String> {
    let running = [Role::App, Role::Watch]
        .into_iter()
        .filter(|role| role.is_running(paths));
    let names: Vec<_> = running.map(|role| role.to_string()).collect();
    if names.is_empty() {
        return Err("nothing, so no rule acts and no alert is sent; start the app, or run `selfcycle watch --install`".into());
    }
    Ok(format!(
        "rules and alerts are run by {}",
        names.join(" and ")
    ))
}

/// Tries what we assume of the system and of cmux. The report is fit to publish.
pub async fn probe(paths: &Paths, program: &Program) -> Report {
    let mut findings = vec![
        (
            "selfcycle",
            Ok(format!(
                "{} on {} {}",
                env!("CARGO_PKG_VERSION"),
                consts::OS,
                consts::ARCH
            )),
        ),
        (
            "login shell",
            login::environment().map(|env| format!("gives {} variables", env.len())),
        ),
    ];
    findings.extend(assumptions::try_all(paths, program).await);
    findings.extend(mux::probe().await);
    let mut redactor = Redactor::default();
    redactor.learn(&mux::credentials(), &[]);
    let home = std::env::var("HOME").unwrap_or_default();
    let mut report = Report::new(findings);
    for check in &mut report.checks {
        if home.len() > 1 {
            check.detail = check.detail.replace(&home, "~");
        }
        check.detail = redactor.redact(&check.detail);
    }
    report
}

/// The cycle once it has ended, or is waiting for something that we cannot hurry.
async fn once_at_rest(store: &Store, id: &CycleId, deadline: Instant) -> Result<CycleSummary> {
    let changes = store.changes();
    let mut last_running = Instant::now();
    loop {
        let cycle = history::require_cycle(&store.journal, id).await?;
        if cycle.state == CycleState::Running {
            last_running = Instant::now();
        }
        if !cycle.is_open() || last_running.elapsed() >= AT_REST_AFTER || Instant::now() >= deadline
        {
            return Ok(cycle.into());
        }
        changes.wait(POLL).await;
    }
}

fn config_source(paths: &Paths) -> String {
    let file = paths.config.display();
    if paths.config.exists() {
        file.to_string()
    } else {
        format!("defaults; no file at {file}")
    }
}

async fn check_journal(store: &Store) -> Result<Result<String, String>> {
    Ok(
        match store.journal.unreadable_open_cycles().await?.first() {
            Some(id) => Err(selfcycle_store::Error::UnreadableCycle(id.clone()).to_string()),
            None if volume::is_on_network(&store.paths.state) => Err(format!(
                "{} is on a network disk, where two machines could damage it; set SELFCYCLE_HOME to a folder on this machine",
                store.paths.journal().display()
            )),
            None => Ok(store.paths.journal().display().to_string()),
        },
    )
}

fn locate(program: &Program) -> String {
    // The app's own PATH is not the agents'.
    let on_login_path = || {
        let path = login::environment()
            .ok()
            .and_then(|mut env| env.remove("PATH"));
        which::which_in("selfcycle", path, "/")
    };
    match which::which("selfcycle").or_else(|_| on_login_path()) {
        Ok(found) => found.display().to_string(),
        Err(_) => format!(
            "{} is not on PATH, so agents must call it by that path",
            program.original_path().display()
        ),
    }
}

fn plugin_advice(state: SetupState) -> &'static str {
    match state {
        SetupState::Missing => {
            "not installed; `selfcycle setup` gives agents their skills, and `message` its hook"
        }
        SetupState::Outdated => {
            "installed by another copy or version of Selfcycle; `selfcycle setup` renews it"
        }
        SetupState::Current => "installed",
    }
}

fn check_panes(snapshot: &FleetSnapshot) -> Result<String, String> {
    if !snapshot.problems.is_empty() {
        return Err(snapshot.problems.join("; "));
    }
    let ready = snapshot
        .panes
        .iter()
        .filter(|entry| entry.agent.is_some() && entry.summary.refusal.is_none());
    Ok(format!(
        "{} in all, {} with an agent, {} ready to refresh",
        snapshot.panes.len(),
        snapshot.live_agents().count(),
        ready.count()
    ))
}
