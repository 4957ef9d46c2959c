//! A snapshot of all processes, and how they relate to each other.

use std::collections::{BTreeMap, HashMap};

use super::{Process, ProcessId, system};

/// All processes at about one instant.
pub struct ProcessTable {
    processes: BTreeMap<i32, Process>,
    children: HashMap<i32, Vec<i32>>,
    /// The pids in the foreground of each session.
    in_foreground: HashMap<i32, Vec<i32>>,
}

impl ProcessTable {
    pub fn read() -> ProcessTable {
        // macOS lists the kernel as pid 0, and as its own parent.
        let pids = system::pids().into_iter().filter(|pid| *pid > 0);
        let listed = pids.filter_map(system::process);
        let processes: BTreeMap<_, _> = listed.map(|process| (process.id.pid, process)).collect();
        let mut children = HashMap::<i32, Vec<i32>>::new();
        let mut in_foreground = HashMap::<i32, Vec<i32>>::new();
        for process in processes.values() {
            children
                .entry(process.parent)
                .or_default()
                .push(process.id.pid);
            if process.in_foreground() {
                in_foreground
                    .entry(process.session)
                    .or_default()
                    .push(process.id.pid);
            }
        }
        ProcessTable {
            processes,
            children,
            in_foreground,
        }
    }

    pub fn get(&self, pid: i32) -> Option<&Process> {
        self.processes.get(&pid)
    }

    pub fn has(&self, id: ProcessId) -> bool {
        self.get(id.pid).is_some_and(|process| process.id == id)
    }

    pub fn all(&self) -> impl Iterator<Item = &Process> {
        self.processes.values()
    }

    pub fn children(&self, pid: i32) -> impl Iterator<Item = &Process> {
        self.children
            .get(&pid)
            .into_iter()
            .flatten()
            .filter_map(|child| self.get(*child))
    }

    /// The process itself, then its parent, and so on.
    pub fn lineage(&self, pid: i32) -> impl Iterator<Item = &Process> {
        // `take` ends a cycle of parents, which pids that were reused during the read could form.
        std::iter::successors(self.get(pid), |process| self.get(process.parent))
            .take(self.processes.len())
    }

    /// The process and its descendants on the same terminal, nearest first. Then any orphan in the
    /// terminal's foreground.
    pub fn on_terminal_of(&self, pid: i32) -> Vec<&Process> {
        let mut found: Vec<_> = self.get(pid).into_iter().collect();
        let mut next = 0;
        while let Some(&parent) = found.get(next) {
            let is_on_terminal =
                |child: &&Process| parent.shares_terminal_with(child) && child.id.pid != pid;
            found.extend(self.children(parent.id.pid).filter(is_on_terminal));
            next += 1;
            if next == found.len() {
                let mut holders = self.in_foreground.get(&pid).into_iter().flatten();
                let orphan =
                    holders.find(|holder| found.iter().all(|known| known.id.pid != **holder));
                found.extend(orphan.and_then(|orphan| self.get(*orphan)));
            }
        }
        found
    }

    /// The shell or program that the terminal was opened for. On macOS, `login` stays above that.
    pub fn first_on_terminal_of(&self, root: i32) -> Option<&Process> {
        let processes = self.on_terminal_of(root);
        processes
            .into_iter()
            .find(|process| process.name != "login")
    }

    /// Whether the terminal of the session leader `root` has a shell at its prompt, and nothing but
    /// `ignored` jobs.
    pub fn at_bare_shell(&self, root: i32, ignored: impl Fn(&Process) -> bool) -> bool {
        let Some(shell) = self.first_on_terminal_of(root) else {
            return false;
        };
        let mut jobs = self
            .children(shell.id.pid)
            .filter(|job| job.session == shell.session);
        shell.is_shell() && !shell.is_script() && jobs.all(ignored)
    }

    /// The shells and wrappers above the process on its terminal, nearest first.
    pub fn ancestors_on_terminal<'a>(&'a self, process: &'a Process) -> Vec<&'a Process> {
        let children = std::iter::once(process).chain(self.lineage(process.parent));
        children
            .zip(self.lineage(process.parent))
            .take_while(|(child, parent)| parent.shares_terminal_with(child))
            .map(|(_, parent)| parent)
            .collect()
    }

    /// The other processes that would die with the terminal of `process`: the other children of its
    /// ancestors, and the orphans in its process group. Their descendants are left out.
    pub fn jobs_beside<'a>(&'a self, process: &'a Process) -> Vec<&'a Process> {
        let ancestors = self.ancestors_on_terminal(process);
        let siblings = ancestors.iter().flat_map(|ancestor| {
            self.children(ancestor.id.pid)
                .filter(|child| ancestor.shares_terminal_with(child))
        });
        let is_orphan = |other: &&Process| {
            other.group == process.group
                && self
                    .get(other.parent)
                    .is_none_or(|parent| parent.session != other.session)
        };
        let in_foreground = self
            .in_foreground
            .get(&process.session)
            .into_iter()
            .flatten();
        let orphans = in_foreground
            .filter_map(|pid| self.get(*pid))
            .filter(is_orphan);
        siblings
            .chain(orphans)
            .filter(|job| {
                job.id != process.id && ancestors.iter().all(|ancestor| ancestor.id != job.id)
            })
            .collect()
    }
}
