use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use directories::BaseDirs;

use crate::error::Doing;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct Paths {
    pub config: PathBuf,
    pub state: PathBuf,
    /// Ignores `SELFCYCLE_HOME`, so that two homes cannot both act on one pane.
    pub locks: PathBuf,
    /// Ignores it too, so that a hook finds a message whichever home it was left in.
    pub chains: PathBuf,
}

impl Paths {
    pub fn discover() -> Result<Paths> {
        let base = BaseDirs::new()
            .ok_or_else(|| Error::Config("no home folder was found; set HOME".into()))?;
        let [locks, chains] = ["locks", "chains"].map(|name| shared_folder(base.home_dir(), name));
        let (config_folder, state) = match std::env::var_os("SELFCYCLE_HOME")
            .filter(|home| !home.is_empty())
        {
            Some(home) => {
                let home = std::path::absolute(home).doing(|| "resolve SELFCYCLE_HOME".into())?;
                (home.clone(), home.join("state"))
            }
            None => (
                base.config_dir().join("selfcycle"),
                base.state_dir()
                    .unwrap_or(base.data_local_dir())
                    .join("selfcycle"),
            ),
        };
        Ok(Paths {
            config: config_folder.join("config.toml"),
            state,
            locks,
            chains,
        })
    }

    /// For a watchdog or a launcher, whose environment is not that of whoever armed the cycle.
    pub fn with_state(state: PathBuf) -> Result<Paths> {
        Ok(Paths {
            state,
            ..Paths::discover()?
        })
    }

    pub fn journal(&self) -> PathBuf {
        self.state.join("journal.db")
    }

    pub fn log(&self) -> PathBuf {
        self.state.join("selfcycle.log")
    }

    /// Has a folder for each open cycle, holding what must stay out of the journal.
    pub fn cycles(&self) -> PathBuf {
        self.state.join("cycles")
    }

    pub fn cycle(&self, id: &str) -> PathBuf {
        self.cycles().join(id)
    }

    /// Holds the messages that are not yet delivered, unredacted.
    pub fn messages(&self) -> PathBuf {
        self.state.join("messages")
    }

    /// `SELFCYCLE_HOME`, if that is set.
    pub fn own_home(&self) -> Option<&Path> {
        self.config
            .parent()
            .filter(|home| home.join("state") == self.state)
    }

    pub fn create(&self) -> Result<()> {
        create_private(&self.cycles())
    }
}

/// A folder that all of a user's Selfcycles share, whatever their `SELFCYCLE_HOME`.
pub fn shared_folder(home: &Path, name: &str) -> PathBuf {
    home.join(".local/state/selfcycle").join(name)
}

pub fn create_private(folder: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.doing(|| format!("create the folder {}", folder.display()))
}
