//! Noticing that the config file has changed.

use std::path::PathBuf;
use std::time::Duration;

use selfcycle_system::config::Config;
use selfcycle_system::paths::Paths;
use selfcycle_system::wake::Wake;

/// An editor may empty or remove the file before it writes the new text, some milliseconds later.
const SAVE_SETTLES: Duration = Duration::from_millis(150);

#[derive(Clone, Debug, PartialEq)]
pub enum ConfigNews {
    /// The file is back to the values that we are running with.
    Same,
    Changed,
    /// Has the line and the cause of the mistake.
    Broken(String),
}

pub struct ConfigWatch {
    path: PathBuf,
    running: Config,
    last_read: Result<Config, String>,
}

impl ConfigWatch {
    pub fn new(paths: &Paths, running: &Config) -> ConfigWatch {
        ConfigWatch {
            path: paths.config.clone(),
            running: running.clone(),
            last_read: Ok(running.clone()),
        }
    }

    /// Has a change of the file, or of the file that it links to, end the waits of `wake`.
    pub fn watch_with(&self, wake: &mut Wake) {
        wake.watch(&self.path);
        if let Ok(target) = self.path.canonicalize() {
            wake.watch(&target);
        }
    }

    /// `None` if the file reads as it did the last time.
    pub async fn news(&mut self) -> Option<ConfigNews> {
        let mut saved = self.read();
        while saved != self.last_read {
            tokio::time::sleep(SAVE_SETTLES).await;
            let saved_later = self.read();
            if saved_later == saved {
                self.last_read = saved;
                return Some(match saved_later {
                    Ok(config) if config == self.running => ConfigNews::Same,
                    Ok(_) => ConfigNews::Changed,
                    Err(why) => ConfigNews::Broken(why),
                });
            }
            saved = saved_later;
        }
        None
    }

    fn read(&self) -> Result<Config, String> {
        Config::load(&self.path).map_err(|error| error.to_string())
    }
}
