//! What we assume of macOS from its source alone, tried on the machine at hand for `doctor --probe`.
//!
//! All but the last few hold on Linux too, and are tried there. No finding has a name, a path or a value.

use std::io::{self, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use selfcycle_agent::{Binding, LiveAgent};
use selfcycle_mux::{Finding, Scope};
use selfcycle_store::locks::{self, Role};
use selfcycle_system::paths::Paths;
use selfcycle_system::process::{self, Privileges, ProcessId, own_environment};
use selfcycle_system::volume;
use selfcycle_system::wake::{self, Wake};
use tokio::process::Command;

use crate::fleet::target;
use crate::run::spawner::{Program, WATCHDOG_COMMAND};

/// Each of these takes a few milliseconds where it works at all.
const TIME_LIMIT: Duration = Duration::from_secs(5);
/// A refresh makes about ten durable writes.
const SLOW_WRITE: Duration = Duration::from_millis(250);
const NO_AGENT: &str = "not tried, since no agent is running in a pane";

type Outcome = Result<String, String>;

pub async fn try_all(paths: &Paths, program: &Program) -> Vec<Finding> {
    let (table, listing) = target::list_panes(Scope::Finding(None)).await;
    let in_pane =
        |pane: &selfcycle_mux::PaneInfo| selfcycle_agent::in_pane(&table, pane.root, pane);
    let agents: Vec<_> = listing.panes.iter().filter_map(in_pane).collect();
    let flat = |outcome: io::Result<Outcome>| {
        outcome.unwrap_or_else(|error| Err(error.kind().to_string()))
    };
    let mut findings = vec![
        ("own process", own_process()),
        ("agents' environment", agents_environments(&agents)),
        ("agents' folders", agents_folders(&agents)),
        ("watchdog's start", flat(watchdog_start(program).await)),
        ("file events", flat(file_events(paths).await)),
        ("durable writes", flat(durable_write(paths))),
    ];
    if cfg!(target_os = "macos") {
        findings.extend([
            ("root's processes", roots_processes()),
            ("sandbox_check", flat(sandbox_check().await)),
            ("keychain", keychain().await),
            ("bundle", bundle(program).await),
            ("notifications", notifications(paths)),
        ]);
    }
    findings
}

fn require(holds: bool, if_so: &str, if_not: &str) -> Outcome {
    if holds {
        Ok(if_so.into())
    } else {
        Err(if_not.into())
    }
}

fn own_process() -> Outcome {
    let pid = std::process::id() as i32;
    let own = ProcessId::of(pid).and_then(ProcessId::process);
    let read = own
        .and_then(|own| own.invocation())
        .ok_or("we cannot read our own arguments")?;
    let is_exact = read.args.len() == std::env::args_os().len() && read.env == own_environment();
    require(
        is_exact,
        "",
        "the system reports other arguments or variables than we have",
    )?;
    require(
        process::memory_bytes(pid) > Some(0),
        "its arguments and variables are read exactly, and its memory is known",
        "the system does not report our memory, so the rule `refresh_large` cannot fire",
    )
}

/// Fails if any agent `has_fault`.
fn for_each_agent(
    agents: &[LiveAgent],
    has_fault: impl Fn(&Binding) -> bool,
    fault: &str,
) -> Outcome {
    let bindings: Vec<_> = agents
        .iter()
        .filter_map(|agent| agent.binding.as_ref())
        .collect();
    match (
        bindings.len(),
        bindings.iter().filter(|binding| has_fault(binding)).count(),
    ) {
        (0, _) => Ok(NO_AGENT.into()),
        (all, 0) => Ok(format!("readable for {all} of {all}")),
        (all, faulty) => Err(format!("for {faulty} of {all}, {fault}")),
    }
}

fn agents_environments(agents: &[LiveAgent]) -> Outcome {
    let fault = "the system hides it, so a refresh needs `--accept-loss environment`";
    for_each_agent(agents, |binding| binding.borrowed_env, fault)
}

fn agents_folders(agents: &[LiveAgent]) -> Outcome {
    let fault = "we may not read it; see System Settings > Privacy & Security > Files and Folders";
    let is_closed = |binding: &Binding| {
        binding
            .cwd
            .read_dir()
            .is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
    };
    for_each_agent(agents, is_closed, fault)
}

/// A watchdog closes every file that it has inherited. macOS kills a process that closes a file
/// which a system library guards.
async fn watchdog_start(program: &Program) -> io::Result<Outcome> {
    let state = tempfile::tempdir()?;
    let mut watchdog = Command::new(program.path());
    watchdog
        .arg(WATCHDOG_COMMAND)
        .arg(state.path())
        .arg("probe");
    let output = watchdog.stdin(Stdio::null()).output().await?;
    Ok(match output.status.code() {
        // It opens the journal only after that step, and then finds no such cycle.
        Some(_)
            if Paths::with_state(state.path().into())
                .is_ok_and(|paths| paths.journal().exists()) =>
        {
            Ok("it lives through closing its inherited files".into())
        }
        _ => Err(format!("it ended with {}", output.status)),
    })
}

async fn file_events(paths: &Paths) -> io::Result<Outcome> {
    let file = tempfile::NamedTempFile::new_in(&paths.state)?;
    let watch = Wake::new(file.path());
    let began = Instant::now();
    wake::wake(file.path());
    Ok(require(
        watch.wait(TIME_LIMIT).await,
        &format!(
            "a change of a file's time came in {} ms",
            began.elapsed().as_millis()
        ),
        "a change of a file's time is not reported, so cycles wait for their next look",
    ))
}

fn durable_write(paths: &Paths) -> io::Result<Outcome> {
    let mut file = tempfile::tempfile_in(&paths.state)?;
    let began = Instant::now();
    file.write_all(b"probe")?;
    file.sync_all()?;
    let took = format!("one takes {} ms", began.elapsed().as_millis());
    Ok(require(
        began.elapsed() < SLOW_WRITE,
        &took,
        &format!("{took}, which slows every cycle"),
    ))
}

/// `login`, above each shell, is root's too.
fn roots_processes() -> Outcome {
    require(
        ProcessId::of(1).is_some_and(|launchd| launchd.start > 0),
        "their start time is known",
        "their start time is unknown, so a reused pid could hide a lost agent",
    )
}

async fn sandbox_check() -> io::Result<Outcome> {
    let is_confined = |pid| Privileges::of(pid).map(|found| found.security_profile.is_some());
    let mut command = Command::new("/usr/bin/sandbox-exec");
    command.args(["-p", "(version 1) (allow default)", "/bin/sleep", "10"]);
    let child = command.stderr(Stdio::null()).kill_on_drop(true).spawn()?;
    let pid = child.id().unwrap_or_default() as i32;
    let began = Instant::now();
    while is_confined(pid) == Some(false) && began.elapsed() < TIME_LIMIT {
        tokio::time::sleep(TIME_LIMIT / 500).await;
    }
    Ok(match is_confined(pid) {
        None => Ok("not tried, since no sandbox can be started from here".into()),
        Some(child_is_confined) => require(
            child_is_confined && is_confined(1) == Some(false),
            "tells a sandboxed process from root's",
            "does not tell a sandboxed process from another, so confinement is not compared",
        ),
    })
}

async fn succeeds(program: &str, args: &[&str], path: Option<&Path>) -> bool {
    let mut command = Command::new(program);
    let run = command.args(args).args(path).kill_on_drop(true).output();
    let output = tokio::time::timeout(TIME_LIMIT, run).await;
    matches!(output, Ok(Ok(output)) if output.status.success())
}

/// Reads no item. A restarted agent has the access of its multiplexer, as this pane does.
async fn keychain() -> Outcome {
    require(
        succeeds("/usr/bin/security", &["show-keychain-info"], None).await,
        "open from this terminal",
        "locked or out of reach from this terminal, so a restarted agent may be signed out",
    )
}

async fn bundle(program: &Program) -> Outcome {
    let Some(bundle) = volume::bundle_of(program.original_path()) else {
        return Ok("not tried, since this program is outside Selfcycle.app".into());
    };
    volume::require_lasting_place(program.original_path())?;
    require(
        succeeds(
            "/usr/bin/codesign",
            &["--verify", "--deep", "--strict"],
            Some(bundle),
        )
        .await,
        "its signature holds, and its command line runs",
        "its signature does not hold; build or download it again",
    )
}

fn notifications(paths: &Paths) -> Outcome {
    if !Role::App.is_running(paths) {
        return Ok("not tried, since the app is not running".into());
    }
    require(
        locks::app_notifies(paths),
        "the app may post them",
        "the app may not post them, so the multiplexer does; see System Settings > Notifications",
    )
}
