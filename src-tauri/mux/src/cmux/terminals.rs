//! Which processes run in which surface.
//!
//! cmux knows a surface's processes only by a variable and a tty, and either can be stale. So we
//! start from ancestry: a terminal is a session that the app itself started. Its starting
//! `CMUX_SURFACE_ID`, or else a tty that nothing contradicts, then identifies the terminal's
//! surface.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use selfcycle_system::process::{self, Process, ProcessTable};

/// The two lengths, in seconds, of the sleeps in cmux's loops.
const WATCHER_PAUSES: [&str; 2] = ["1", "45"];
/// Longer than a loop takes from one sleep to the next.
const BETWEEN_SLEEPS: Duration = Duration::from_millis(20);

/// The tty that cmux last heard of, for each surface.
pub type Ttys = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct Terminal {
    pub app: i32,
    pub root: i32,
    pub tty: String,
    started: u64,
    pub claim: Option<Claim>,
}

/// The surface that a terminal's variables name, read from the outermost process with a readable
/// environment.
#[derive(Clone, Debug)]
pub struct Claim {
    pub surface: String,
    pub socket: Option<PathBuf>,
    home: Option<PathBuf>,
    /// The environment came straight from cmux, and not through the user's interactive shell.
    firsthand: bool,
}

pub fn of_app(table: &ProcessTable, app: i32) -> Vec<Terminal> {
    let leaders = table
        .children(app)
        .filter(|child| child.session == child.id.pid);
    let terminal = |root: &Process| {
        let mut processes = table.on_terminal_of(root.id.pid);
        processes.retain(|process| process.name != "login");
        let first = processes.first()?;
        let environments = processes
            .iter()
            .map(|process| process.invocation().unwrap_or_default().env);
        let claim = environments
            .enumerate()
            .find(|(_, env)| !env.is_empty())
            .and_then(|(depth, env)| {
                Some(Claim {
                    surface: env.get("CMUX_SURFACE_ID")?.to_uppercase(),
                    socket: env.get("CMUX_SOCKET_PATH").map(PathBuf::from),
                    home: env.get("HOME").map(PathBuf::from),
                    firsthand: processes[..depth].iter().all(|hidden| hidden.is_script()),
                })
            });
        // A terminal that a respawn has hung up has no tty any more, and is left out.
        Some(Terminal {
            app,
            root: root.id.pid,
            tty: first.tty.clone()?,
            started: first.id.start,
            claim,
        })
    };
    leaders.filter_map(terminal).collect()
}

/// The terminals of the user's cmux apps, found without a socket.
/// A cmux with another `HOME` is a sandbox or a test, and not ours to list.
pub fn of_own_apps(table: &ProcessTable) -> Vec<Terminal> {
    let home = std::env::home_dir();
    let apps = table
        .all()
        .filter(|process| process.name.starts_with("cmux"));
    let terminals = apps.flat_map(|app| of_app(table, app.id.pid));
    terminals
        .filter(|terminal| {
            terminal
                .claim
                .as_ref()
                .is_some_and(|claim| claim.home == home)
        })
        .collect()
}

/// The terminal that cmux started for this surface, if the terminal's environment proves that.
pub fn started_for<'a>(terminals: &'a [Terminal], surface: &str) -> Option<&'a Terminal> {
    let was_started_for_surface = |terminal: &&Terminal| {
        terminal
            .claim
            .as_ref()
            .is_some_and(|claim| claim.firsthand && claim.surface == surface)
    };
    terminals
        .iter()
        .filter(was_started_for_surface)
        .max_by_key(|terminal| terminal.started)
}

/// The surface's terminal, or `None` if it has none or the evidence disagrees.
pub fn of_surface<'a>(
    terminals: &'a [Terminal],
    surface: &str,
    ttys: &Ttys,
) -> Option<&'a Terminal> {
    let reported_by = |terminal: &Terminal| -> Vec<&str> {
        ttys.iter()
            .filter(|(_, tty)| **tty == terminal.tty)
            .map(|(surface, _)| surface.as_str())
            .collect()
    };
    let claims_surface = |terminal: &&Terminal| {
        terminal
            .claim
            .as_ref()
            .is_some_and(|claim| claim.surface == surface)
    };
    let has_surface_tty = |terminal: &&Terminal| ttys.get(surface) == Some(&terminal.tty);
    let only = |found: Vec<&'a Terminal>| <[_; 1]>::try_from(found).ok().map(|[terminal]| terminal);

    let by_both = || {
        only(
            terminals
                .iter()
                .filter(claims_surface)
                .filter(has_surface_tty)
                .collect(),
        )
    };
    let by_variable = || {
        let contradicted = |terminal: &&Terminal| {
            let has_own_terminal = |other: &&str| started_for(terminals, other).is_some();
            !reported_by(terminal).iter().all(has_own_terminal)
        };
        only(terminals.iter().filter(claims_surface).collect())
            .filter(|terminal| !contradicted(terminal))
    };
    let by_tty = || {
        if terminals.iter().any(|terminal| claims_surface(&terminal)) {
            return None;
        }
        terminals
            .iter()
            .find(|terminal| terminal.claim.is_none() && reported_by(terminal) == [surface])
    };
    started_for(terminals, surface)
        .or_else(by_both)
        .or_else(by_variable)
        .or_else(by_tty)
}

/// The other terminals that `terminal` could be mistaken for, when only a tty ties it to its
/// surface.
pub fn lookalikes(terminals: &[Terminal], terminal: &Terminal) -> Vec<i32> {
    if terminal.claim.is_some() {
        return Vec::new();
    }
    let alike = |other: &&Terminal| other.claim.is_none() && other.root != terminal.root;
    terminals
        .iter()
        .filter(alike)
        .map(|other| other.root)
        .collect()
}

/// Whether the job is the loop with which cmux's shell integration watches git. The integration
/// keeps one such loop running at a time, so any second loop is a person's.
pub fn is_watcher(table: &ProcessTable, job: &Process) -> bool {
    let loops = table
        .children(job.parent)
        .filter(|sibling| looks_like_watcher(table, sibling));
    loops
        .min_by_key(|sibling| sibling.id.start)
        .is_some_and(|first| first.id == job.id)
}

/// A copy of the shell, with its output discarded, that does nothing but take cmux's sleeps.
fn looks_like_watcher(table: &ProcessTable, job: &Process) -> bool {
    let args = |process: &Process| process.invocation().unwrap_or_default().args;
    let is_quiet_subshell = table
        .get(job.parent)
        .is_some_and(|shell| args(shell) == args(job))
        && process::discards_output(job.id.pid);
    let only_sleeps = |table: &ProcessTable| {
        let commands: Vec<_> = table.children(job.id.pid).map(args).collect();
        matches!(&commands[..], [command] if command.len() == 2
            && command[0].ends_with("sleep")
            && WATCHER_PAUSES.contains(&command[1].as_str()))
    };
    let only_sleeps_a_moment_later = || {
        std::thread::sleep(BETWEEN_SLEEPS);
        only_sleeps(&ProcessTable::read())
    };
    is_quiet_subshell && (only_sleeps(table) || only_sleeps_a_moment_later())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each terminal is `tty`, `tty=SURFACE` for a firsthand claim, or `tty~SURFACE` for a claim
    /// that a shell passed on.
    fn root_of_a(terminals: &str, ttys: &[(&str, &str)]) -> Option<i32> {
        let terminal = |(index, text): (usize, &str)| {
            let (tty, surface) = text.split_once(['=', '~']).unwrap_or((text, ""));
            let claim = Claim {
                surface: surface.into(),
                socket: None,
                home: None,
                firsthand: text.contains('='),
            };
            let claim = (!surface.is_empty()).then_some(claim);
            Terminal {
                app: 0,
                root: index as i32,
                tty: tty.into(),
                started: index as u64,
                claim,
            }
        };
        let terminals: Vec<_> = terminals.split(' ').enumerate().map(terminal).collect();
        let ttys = ttys
            .iter()
            .map(|(surface, tty)| (surface.to_string(), tty.to_string()))
            .collect();
        of_surface(&terminals, "A", &ttys).map(|terminal| terminal.root)
    }

    #[test]
    fn a_surface_gets_a_terminal_only_on_evidence_that_agrees() {
        for (terminals, ttys, expected) in [
            ("t0=B t1=A", &[("A", "t0"), ("B", "t0")][..], Some(1)),
            ("t0=A t1=A", &[("A", "t0")], Some(1)),
            ("t0~A t1=A", &[("A", "t0")], Some(1)),
            ("t0=B", &[("A", "t0")], None),
            ("t0~A", &[], Some(0)),
            ("t0~A t1~A", &[], None),
            ("t0~A t1~A", &[("A", "t1")], Some(1)),
            ("t0~A t1", &[("A", "t1"), ("B", "t0")], None),
            ("t0~A t1=B", &[("B", "t0")], Some(0)),
            ("t0 t1", &[("A", "t1")], Some(1)),
            ("t0 t1", &[("A", "t1"), ("B", "t1")], None),
            ("t0~B", &[("A", "t0")], None),
        ] {
            assert_eq!(root_of_a(terminals, ttys), expected, "{terminals} {ttys:?}");
        }
    }
}
