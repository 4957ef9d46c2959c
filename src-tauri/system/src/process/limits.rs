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
}
