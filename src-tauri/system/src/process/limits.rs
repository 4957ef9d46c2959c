//! What a shell's `umask`, `ulimit` and `nice` set for a process.

use std::collections::BTreeMap;

use rustix::fs::Mode;
use rustix::process::{self, Resource, Rlimit};
use serde::{Deserialize, Serialize};

/// The resources whose limits we carry over, each with its name in a stored [`Limits`].
pub(super) const RESOURCES: [(&str, Resource); 9] = [
    ("address_space", Resource::As),
    ("core_size", Resource::Core),
    ("cpu_time", Resource::Cpu),
    ("data_size", Resource::Data),
    ("file_size", Resource::Fsize),
    ("locked_memory", Resource::Memlock),
    ("open_files", Resource::Nofile),
    ("processes", Resource::Nproc),
    ("stack_size", Resource::Stack),
];

/// For another process, macOS reports only `nice`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    pub umask: Option<u32>,
    pub nice: Option<i32>,
    /// The soft and the hard limit of each resource. `None` is unlimited.
    pub resources: BTreeMap<String, (Option<u64>, Option<u64>)>,
}

impl Limits {
    /// Gives the calling process these limits, except where its current limits are narrower and
    /// cannot be lifted. Does not allocate, so it may run between `fork` and `exec`.
    pub fn apply(&self) -> std::io::Result<()> {
        if let Some(umask) = self.umask {
            process::umask(Mode::from_raw_mode(umask as _));
        }
        if let Some(nice) = self.nice
            && process::getpriority_process(None).is_ok_and(|own| own < nice)
        {
            process::setpriority_process(None, nice)?;
        }
        for (name, resource) in RESOURCES {
            let Some(&(soft, hard)) = self.resources.get(name) else {
                continue;
            };
            let ceiling = process::getrlimit(resource).maximum;
            let capped = |limit: Option<u64>| limit.into_iter().chain(ceiling).min();
            process::setrlimit(
                resource,
                Rlimit {
                    current: capped(soft),
                    maximum: capped(hard),
                },
            )?;
        }
        Ok(())
    }

    /// Gives the processes of the group this `nice`, unless they run at a lower priority.
    pub fn lower_priority_of(&self, group: i32) {
        let group = process::Pid::from_raw(group);
        if let Some(nice) = self.nice
            && process::getpriority_pgrp(group).is_ok_and(|current| current < nice)
        {
            // The comparison reports a priority that could not be set.
            let _ = process::setpriority_pgrp(group, nice);
        }
    }

    /// How these limits differ from the `old` limits, as words that can follow "came back".
    /// `starter` has the limits of the process that applied the old limits, which cannot lift its own.
    pub fn difference(&self, old: &Limits, starter: &Limits) -> Option<String> {
        if let (Some(new), Some(old)) = (self.umask, old.umask)
            && new != old
        {
            return Some(format!("with umask {new:03o}, not {old:03o}"));
        }
        if let (Some(new), Some(old)) = (self.nice, old.nice)
            && new != old.max(starter.nice.unwrap_or(old))
        {
            return Some(format!("with nice {new}, not {old}"));
        }
        let differs = |(name, (soft, hard)): &(&String, &(Option<u64>, Option<u64>))| {
            let ceiling = starter.resources.get(*name).and_then(|(_, hard)| *hard);
            let capped = |limit: &Option<u64>| limit.iter().copied().chain(ceiling).min();
            self.resources
                .get(*name)
                .is_some_and(|new| *new != (capped(soft), capped(hard)))
        };
        let (name, _) = old.resources.iter().find(differs)?;
        Some(format!("with another limit on {}", name.replace('_', " ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(umask: u32, nice: i32, open_files: u64) -> Limits {
        Limits {
            umask: Some(umask),
            nice: Some(nice),
            resources: [("open_files".into(), (Some(open_files), Some(open_files)))].into(),
        }
    }

    #[test]
    fn only_what_the_starter_could_not_lift_may_differ() {
        let old = limits(0o77, 0, 500);
        for (new, starter, expected) in [
            (limits(0o77, 0, 500), limits(0o22, 0, 900), None),
            (limits(0o77, 5, 300), limits(0o22, 5, 300), None),
            (
                limits(0o22, 0, 500),
                limits(0o22, 0, 900),
                Some("with umask 022, not 077"),
            ),
            (
                limits(0o77, 5, 500),
                limits(0o22, 0, 900),
                Some("with nice 5, not 0"),
            ),
            (
                limits(0o77, 0, 900),
                limits(0o22, 0, 900),
                Some("with another limit on open files"),
            ),
        ] {
            assert_eq!(new.difference(&old, &starter).as_deref(), expected);
        }
    }
}
