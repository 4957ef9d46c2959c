//! The one app, and the one `watch`, of a state folder: a lock that says it is there, and a private
//! socket that reaches it.

use std::fmt;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use selfcycle_mux as mux;
use selfcycle_system::process::Environment;
use selfcycle_system::{Doing, detach, lock};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::{Engine, Error, Paths, Result};

/// An app that is starting or relaunching takes under a second to listen.
const ANSWERS_WITHIN: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(20);
const LONGEST_CALL: u64 = 64 * 1024;
const ACKNOWLEDGED: &[u8] = b"ok";

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    App,
    Watch,
}

impl Role {
    fn file(self, extension: &str) -> String {
        format!(
            "{}.{extension}",
            if self == Role::App { "app" } else { "watch" }
        )
    }

    fn socket(self, paths: &Paths) -> PathBuf {
        paths.state.join(self.file("sock"))
    }

    fn lock(self, paths: &Paths) -> Result<Option<File>> {
        Ok(lock::seat(paths, &self.file("lock"))?)
    }

    /// For an instant this holds the lock itself, which a starting process waits out.
    pub(crate) fn is_taken(self, paths: &Paths) -> bool {
        matches!(self.lock(paths), Ok(None))
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Role::App {
            "the app"
        } else {
            "watch"
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IpcRequest {
    Show,
    Relaunch,
}

#[derive(Serialize, Deserialize)]
struct Call {
    ask: IpcRequest,
    /// A caller in a cmux pane has a token that an app started from the desktop lacks.
    credentials: Environment,
}

pub struct InstanceLock {
    role: Role,
    lock: File,
    asks: mpsc::UnboundedReceiver<IpcRequest>,
}

impl Engine {
    /// Takes the role for this process. If another has it, hands over to that one and returns `None`.
    pub async fn take_seat(&self, role: Role) -> Result<Option<InstanceLock>> {
        let began = Instant::now();
        loop {
            if let Some(lock) = role.lock(&self.paths)? {
                return Ok(Some(self.sit(role, lock)));
            }
            match call(&self.paths, role, IpcRequest::Show).await {
                Err(_) if began.elapsed() < ANSWERS_WITHIN => tokio::time::sleep(LOOK_AGAIN).await,
                called => {
                    return Ok(called
                        .map(|()| None)
                        .doing(|| format!("reach {role}, which is running already"))?);
                }
            }
        }
    }

    /// For a process that [`InstanceLock::hand_to`] started.
    pub fn inherit_seat(&self, role: Role) -> Result<InstanceLock> {
        Ok(self.sit(
            role,
            detach::take_standard_input().doing(|| format!("take over from {role}"))?,
        ))
    }

    fn sit(&self, role: Role, lock: File) -> InstanceLock {
        let (socket, (asked, asks)) = (role.socket(&self.paths), mpsc::unbounded_channel());
        let _ = std::fs::remove_file(&socket);
        match UnixListener::bind(&socket) {
            Ok(listener) => _ = tokio::spawn(listen(listener, asked)),
            // The state folder's path can be too long for a socket.
            Err(error) => {
                tracing::warn!(
                    "no other process can reach {role} at {}: {error}",
                    socket.display()
                )
            }
        }
        InstanceLock { role, lock, asks }
    }

    /// Asks the app and `watch` to restart, and returns those that were running.
    pub async fn relaunch(&self) -> Result<Vec<Role>> {
        let running: Vec<_> = [Role::App, Role::Watch]
            .into_iter()
            .filter(|role| role.is_taken(&self.paths))
            .collect();
        for role in &running {
            let began = Instant::now();
            while let Err(error) = call(&self.paths, *role, IpcRequest::Relaunch).await {
                if began.elapsed() >= ANSWERS_WITHIN {
                    return Ok(Err(error).doing(|| format!("reach {role}"))?);
                }
                tokio::time::sleep(LOOK_AGAIN).await;
            }
        }
        match running.is_empty() {
            true => Err(Error::Refused(
                "the app is not running, and nor is `selfcycle watch`; start one".into(),
            )),
            false => Ok(running),
        }
    }
}

impl InstanceLock {
    pub fn role(&self) -> Role {
        self.role
    }

    pub(crate) async fn next(&mut self) -> IpcRequest {
        match self.asks.recv().await {
            Some(ask) => ask,
            None => std::future::pending().await,
        }
    }

    /// Gives our successor our credentials, and the lock as its standard input. The role is then never
    /// free in between, so no third process starts and no watchdog takes the app for gone.
    pub fn hand_to(&self, successor: &mut Command) -> io::Result<()> {
        successor
            .envs(mux::credentials())
            .stdin(self.lock.try_clone()?);
        Ok(())
    }
}

async fn call(paths: &Paths, role: Role, ask: IpcRequest) -> io::Result<()> {
    let call = async {
        let mut stream = UnixStream::connect(role.socket(paths)).await?;
        stream
            .write_all(&serde_json::to_vec(&Call {
                ask,
                credentials: mux::credentials(),
            })?)
            .await?;
        stream.shutdown().await?;
        stream
            .read_exact(&mut [0; ACKNOWLEDGED.len()])
            .await
            .map(drop)
    };
    timeout(ANSWERS_WITHIN, call).await?
}

async fn listen(listener: UnixListener, asked: mpsc::UnboundedSender<IpcRequest>) {
    while !asked.is_closed() {
        match answer(&listener).await {
            Ok(ask) => _ = asked.send(ask),
            Err(_) => tokio::time::sleep(LOOK_AGAIN).await,
        }
    }
}

/// We hold the caller's credentials from now on.
async fn answer(listener: &UnixListener) -> io::Result<IpcRequest> {
    let (mut stream, mut text) = (listener.accept().await?.0, Vec::new());
    timeout(
        ANSWERS_WITHIN,
        (&mut stream).take(LONGEST_CALL).read_to_end(&mut text),
    )
    .await??;
    let Call { ask, credentials } = serde_json::from_slice(&text)?;
    mux::adopt(credentials);
    stream.write_all(ACKNOWLEDGED).await?;
    Ok(ask)
}
