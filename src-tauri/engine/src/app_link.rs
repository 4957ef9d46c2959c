//! How other processes reach the running app: a lock that says it is there, and a private socket.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::timeout;

use crate::error::Doing;
use crate::process::Environment;
use crate::{Engine, Error, Paths, Result, lock, mux};

/// An app that is starting or relaunching takes under a second to listen.
const ANSWERS_WITHIN: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(20);
const LONGEST_CALL: u64 = 64 * 1024;
const ACKNOWLEDGED: &[u8] = b"ok";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    Show,
    Relaunch,
}

#[derive(Serialize, Deserialize)]
struct Call {
    ask: Ask,
    /// A caller in a cmux pane has a token that an app started from the desktop lacks.
    credentials: Environment,
}

/// Held by the one running app.
pub struct AppLink {
    lock: File,
    /// `None` if the state folder's path is too long for a socket.
    listener: Option<UnixListener>,
}

fn socket(paths: &Paths) -> PathBuf {
    paths.state.join("app.sock")
}

/// For an instant this holds the lock itself, which a starting app waits out.
pub(crate) fn app_is_running(paths: &Paths) -> bool {
    matches!(lock::app(paths), Ok(None))
}

impl Engine {
    /// Makes this process the running app. If there is one already, hands over to it and returns `None`.
    pub async fn become_app(&self) -> Result<Option<AppLink>> {
        let (socket, began) = (socket(&self.paths), Instant::now());
        loop {
            if let Some(lock) = lock::app(&self.paths)? {
                let _ = std::fs::remove_file(&socket);
                let complain = |error: &io::Error| {
                    tracing::warn!("no other process can reach the app at {}: {error}", socket.display());
                };
                let listener = UnixListener::bind(&socket).inspect_err(complain).ok();
                return Ok(Some(AppLink { lock, listener }));
            }
            match self.ask_app(Ask::Show).await {
                Err(_) if began.elapsed() < ANSWERS_WITHIN => tokio::time::sleep(LOOK_AGAIN).await,
                asked => return asked.map(|()| None),
            }
        }
    }

    pub async fn ask_app(&self, ask: Ask) -> Result<()> {
        if !app_is_running(&self.paths) {
            return Err(Error::Refused("the app is not running; start `selfcycle-app`".into()));
        }
        let call = async {
            let mut stream = UnixStream::connect(socket(&self.paths)).await?;
            stream.write_all(&serde_json::to_vec(&Call { ask, credentials: mux::credentials() })?).await?;
            stream.shutdown().await?;
            stream.read_exact(&mut [0; ACKNOWLEDGED.len()]).await.map(drop)
        };
        timeout(ANSWERS_WITHIN, call)
            .await
            .map_err(io::Error::from)
            .flatten()
            .doing(|| "reach the running app".into())
    }
}

impl AppLink {
    /// The next thing that another process asks of the app, whose credentials we hold from then on.
    pub async fn next(&self) -> Ask {
        let Some(listener) = &self.listener else { return std::future::pending().await };
        loop {
            match AppLink::answer(listener).await {
                Ok(ask) => return ask,
                Err(_) => tokio::time::sleep(LOOK_AGAIN).await,
            }
        }
    }

    async fn answer(listener: &UnixListener) -> io::Result<Ask> {
        let (mut stream, mut text) = (listener.accept().await?.0, Vec::new());
        timeout(ANSWERS_WITHIN, (&mut stream).take(LONGEST_CALL).read_to_end(&mut text)).await??;
        let Call { ask, credentials } = serde_json::from_slice(&text)?;
        mux::adopt(credentials);
        stream.write_all(ACKNOWLEDGED).await?;
        Ok(ask)
    }

    /// Makes way for the app's next process, and returns the variables that it must be started with.
    pub fn hand_on(self) -> Environment {
        drop((self.listener, self.lock));
        mux::credentials()
    }
}
