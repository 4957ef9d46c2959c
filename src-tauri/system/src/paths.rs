//! Where Selfcycle keeps its config, state and locks.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use directories::BaseDirs;
use selfcycle_cycle::CycleId;

use crate::error::Doing;
use crate::{Error, Result};

pub const MESSAGES_FOLDER: &str = "messages";
pub const CHAINS_FOLDER: &str = "chains";

#[derive(Clone, Debug)]
pub struct Paths {
    pub config: PathBuf,
    pub state: PathBuf,
    /// Ignores `SELFCYCLE_HOME`, so that two homes cannot both act on one pane.
    pub locks: PathBuf,
    /// Ignores `SELFCYCLE_HOME` too, so that a hook finds a message that was left under any home.
    pub chains: PathBuf,
}

impl Paths {
    pub fn discover() -> Result<Paths> {
        let base = BaseDirs::new()
            .ok_or_else(|| Error::Config("no home folder was found; set HOME".into()))?;
        let locks = shared_folder(base.home_dir(), "locks");
        let chains = shared_folder(base.home_dir(), CHAINS_FOLDER);
        let custom_home = std::env::var_os("SELFCYCLE_HOME").filter(|home| !home.is_empty());
        let (config_folder, state) = match custom_home {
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

    /// For a watchdog or a launcher, whose environment differs from the arming command's.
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

    pub fn cycle(&self, id: &CycleId) -> PathBuf {
        self.cycles().join(id.as_str())
    }

    /// Holds the messages that are not yet delivered, unredacted.
    pub fn messages(&self) -> PathBuf {
        self.state.join(MESSAGES_FOLDER)
    }

    /// Holds the queued prompts, unredacted.
    pub fn queue(&self) -> PathBuf {
        self.state.join("queue")
    }

    /// Holds copies of the files that agents' flags name, where the originals went with a wrapper.
    pub fn kept_files(&self) -> PathBuf {
        self.state.join("kept-files")
    }

    /// Holds the programs that agents run, so that an upgrade which removes them can be rolled back.
    pub fn programs(&self) -> PathBuf {
        self.state.join("programs")
    }

    /// Holds the start-up files of a shell that is about to take over a pane.
    pub fn shells(&self) -> PathBuf {
        self.state.join("shells")
    }

    /// Holds what we remember of other machines.
    pub fn hosts(&self) -> PathBuf {
        self.state.join("hosts")
    }

    /// Holds our answers to other machines' requests, so that a repeated request acts once.
    pub fn answers(&self) -> PathBuf {
        self.state.join("answers")
    }

    /// `SELFCYCLE_HOME`, if the variable is set.
    pub fn own_home(&self) -> Option<&Path> {
        self.config
            .parent()
            .filter(|home| home.join("state") == self.state)
    }

    pub fn create(&self) -> Result<()> {
        create_private(&self.cycles())
    }
}

/// A folder that all of a user's Selfcycle processes share, whatever their `SELFCYCLE_HOME`.
pub fn shared_folder(home: &Path, name: &str) -> PathBuf {
    home.join(".local/state/selfcycle").join(name)
}

/// macOS's temporary folder for this user, whatever `TMPDIR` says.
#[cfg(target_os = "macos")]
pub fn users_temporary_folder() -> Option<PathBuf> {
    let mut path = [0u8; libc::PATH_MAX as usize];
    // SAFETY: the size passed is the buffer's own.
    let length = unsafe {
        libc::confstr(
            libc::_CS_DARWIN_USER_TEMP_DIR,
            path.as_mut_ptr().cast(),
            path.len(),
        )
    };
    let path = std::ffi::CStr::from_bytes_until_nul(&path).ok()?;
    (length > 0).then(|| path.to_string_lossy().into_owned().into())
}

/// The folder that `XDG_RUNTIME_DIR` names in a desktop's session.
#[cfg(not(target_os = "macos"))]
pub fn users_temporary_folder() -> Option<PathBuf> {
    Some(format!("/run/user/{}", rustix::process::getuid().as_raw()).into())
}

pub fn create_private(folder: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.doing(|| format!("create the folder {}", folder.display()))
}
