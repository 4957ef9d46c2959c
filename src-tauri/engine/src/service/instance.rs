//! A state folder has at most one app and one `watch`. Each holds a lock, and listens on a private
//! socket, on which other processes ask it to show its window or to relaunch.

use std::fs::File;
use std::io;
use std::process::Command;
use std::time::{Duration, Instant};

use selfcycle_mux as mux;
use selfcycle_store::locks::Role;
use selfcycle_system::paths::Paths;
use selfcycle_system::process::Environment;
use selfcycle_system::{Doing, detach};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::Result;
use crate::refusal::RefusalKind;

/// An app that is starting or relaunching takes under a second to listen.
const ANSWER_LIMIT: Duration = Duration::from_secs(5);
const RETRY_EVERY: Duration = Duration::from_millis(20);
const LONGEST_MESSAGE: u64 = 64 * 1024;
const ACKNOWLEDGED: &[u8] = b"ok";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum IpcRequest {
    Show,
    Relaunch,
}

#[derive(Serialize, Deserialize)]
struct IpcMessage {
    #[serde(rename = "ask")]
    request: IpcRequest,
    /// A caller in a pane may have access to the multiplexer that an app started from the desktop
    /// lacks.
    credentials: Environment,
}

/// Makes this process the state folder's one app, or its one `watch`.
pub struct InstanceLock {
    lock: File,
    requests: mpsc::UnboundedReceiver<IpcRequest>,
}

impl InstanceLock {
    /// If another process has the role, asks that process to show its window, and returns `None`.
    pub(crate) async fn acquire(paths: &Paths, role: Role) -> Result<Option<InstanceLock>> {
        let began = Instant::now();
        loop {
            if let Some(lock) = role.try_lock(paths)? {
                return Ok(Some(InstanceLock::listen(paths, role, lock)));
            }
            match send(paths, role, IpcRequest::Show).await {
                Ok(()) => return Ok(None),
                Err(_) if began.elapsed() < ANSWER_LIMIT => tokio::time::sleep(RETRY_EVERY).await,
                failed => failed.doing(|| format!("reach {role}, which is running already"))?,
            }
        }
    }

    /// For a process that was started with [`InstanceLock::hand_to`].
    pub(crate) fn inherit(paths: &Paths, role: Role) -> Result<InstanceLock> {
        let lock = detach::take_standard_input().doing(|| format!("take over from {role}"))?;
        Ok(InstanceLock::listen(paths, role, lock))
    }

    /// Gives our successor our credentials, and the lock as its standard input.
    ///
    /// The lock is never free in between. So no third process takes the role, and no watchdog takes
    /// the app for gone.
    pub fn hand_to(self, successor: &mut Command) {
        successor.envs(mux::credentials()).stdin(self.lock);
    }

    pub(crate) async fn next_request(&mut self) -> IpcRequest {
        match self.requests.recv().await {
            Some(request) => request,
            // We have no socket, so no request will ever come.
            None => std::future::pending().await,
        }
    }

    fn listen(paths: &Paths, role: Role, lock: File) -> InstanceLock {
        let socket = role.socket(paths);
        let (sender, requests) = mpsc::unbounded_channel();
        let _ = std::fs::remove_file(&socket);
        match UnixListener::bind(&socket) {
            Ok(listener) => {
                tokio::spawn(serve(listener, sender));
            }
            // The state folder's path can be too long for a socket.
            Err(error) => tracing::warn!(
                "no other process can reach {role} at {}: {error}",
                socket.display()
            ),
        }
        InstanceLock { lock, requests }
    }
}

/// Asks the app and `watch` to restart. Returns those that were running.
pub async fn request_relaunch(paths: &Paths) -> Result<Vec<Role>> {
    let running: Vec<_> = [Role::App, Role::Watch]
        .into_iter()
        .filter(|role| role.is_running(paths))
        .collect();
    if running.is_empty() {
        return Err(RefusalKind::NothingToDo
            .because("the app is not running, and nor is `selfcycle watch`; start one")
            .into());
    }
    for role in &running {
        let began = Instant::now();
        let mut sent = send(paths, *role, IpcRequest::Relaunch).await;
        while sent.is_err() && began.elapsed() < ANSWER_LIMIT {
            tokio::time::sleep(RETRY_EVERY).await;
            sent = send(paths, *role, IpcRequest::Relaunch).await;
        }
        sent.doing(|| format!("reach {role}"))?;
    }
    Ok(running)
}

async fn send(paths: &Paths, role: Role, request: IpcRequest) -> io::Result<()> {
    let message = serde_json::to_vec(&IpcMessage {
        request,
        credentials: mux::credentials(),
    })?;
    let exchange = async {
        let mut stream = UnixStream::connect(role.socket(paths)).await?;
        stream.write_all(&message).await?;
        stream.shutdown().await?;
        stream
            .read_exact(&mut [0; ACKNOWLEDGED.len()])
            .await
            .map(drop)
    };
    timeout(ANSWER_LIMIT, exchange).await?
}

async fn serve(listener: UnixListener, requests: mpsc::UnboundedSender<IpcRequest>) {
    while !requests.is_closed() {
        match receive(&listener).await {
            Ok(request) => {
                let _ = requests.send(request);
            }
            Err(_) => tokio::time::sleep(RETRY_EVERY).await,
        }
    }
}

/// Also keeps the caller's credentials, for our own calls to the multiplexer from now on.
async fn receive(listener: &UnixListener) -> io::Result<IpcRequest> {
    let (mut stream, _) = listener.accept().await?;
    let mut text = Vec::new();
    timeout(
        ANSWER_LIMIT,
        (&mut stream).take(LONGEST_MESSAGE).read_to_end(&mut text),
    )
    .await??;
    let message: IpcMessage = serde_json::from_slice(&text)?;
    mux::adopt_credentials(&message.credentials);
    stream.write_all(ACKNOWLEDGED).await?;
    Ok(message.request)
}
