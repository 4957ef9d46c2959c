//! Hearing from cmux when its surfaces or their agents change.

use std::path::{Path, PathBuf};
use std::time::Duration;

use selfcycle_system::process::ProcessTable;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::connection::{Connection, Fault};
use super::listing;
use crate::following::follow_sockets;
use crate::retry::READ_TIMEOUT;

const EVENT_NAMES: [&str; 11] = [
    "window.closed",
    "workspace.created",
    "workspace.closed",
    "workspace.renamed",
    "workspace.moved",
    "surface.created",
    "surface.closed",
    "surface.moved",
    "agent.hook.SessionStart",
    "agent.hook.SessionEnd",
    "agent.hook.Stop",
];

/// Three of cmux's heartbeats.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(45);

/// Follows every cmux of the user, including any cmux that starts later. Never returns.
pub async fn follow(changed: &(dyn Fn() + Sync)) {
    let find_sockets = || {
        let (sockets, _) = listing::discover(&ProcessTable::read());
        sockets
    };
    follow_sockets(find_sockets, |socket| follow_one(socket, changed)).await;
}

/// Returns the socket once its stream has ended.
async fn follow_one(socket: PathBuf, changed: &(dyn Fn() + Sync)) -> PathBuf {
    let Ok(mut stream) = subscribe(&socket).await else {
        return socket;
    };
    // Any event from before we connected is lost.
    changed();
    while let Ok(Ok(frame)) = timeout(SILENCE_TIMEOUT, stream.next_line()).await {
        if serde_json::from_str(&frame).is_ok_and(|frame: Value| frame["type"] == "event") {
            changed();
        }
    }
    changed();
    socket
}

/// Opens a new connection, because a connection that streams events can carry no other call.
pub async fn subscribe(socket: &Path) -> Result<Connection, Fault> {
    let subscribing = async {
        let mut connection = Connection::open(socket).await?;
        let first = connection
            .request("events.stream", &json!({ "names": EVENT_NAMES }))
            .await?;
        if first["type"] != "ack" {
            return Err(Fault::Broken("it has no event stream".into()));
        }
        Ok(connection)
    };
    timeout(READ_TIMEOUT, subscribing)
        .await
        .map_err(|_| Fault::Broken("timed out".into()))?
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::{UnixListener, UnixStream};
    use tokio::sync::mpsc;

    use super::*;

    /// Acts as cmux until a client has subscribed, and returns the open event stream.
    async fn accept_subscriber(listener: &UnixListener) -> UnixStream {
        let (stream, _) = listener.accept().await.unwrap();
        let mut stream = BufReader::new(stream);
        loop {
            let mut request = String::new();
            stream.read_line(&mut request).await.unwrap();
            if request.contains("events.stream") {
                stream.write_all(b"{\"type\":\"ack\"}\n").await.unwrap();
                return stream.into_inner();
            }
            stream.write_all(b"{\"ok\":true}\n").await.unwrap();
        }
    }

    #[tokio::test]
    async fn events_arrive_from_two_sockets_that_are_both_open() {
        // A socket's path must be short, and macOS's own temporary folder is not.
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let sockets = ["a.sock", "b.sock"].map(|name| folder.path().join(name));
        let listeners = sockets
            .each_ref()
            .map(|socket| UnixListener::bind(socket).unwrap());
        let (sender, mut changes) = mpsc::unbounded_channel();
        let changed = move || sender.send(()).unwrap();

        let scenario = async {
            let mut streams = Vec::new();
            for listener in &listeners {
                streams.push(accept_subscriber(listener).await);
                // A new subscription counts as a change.
                changes.recv().await.unwrap();
            }
            for stream in &mut streams {
                assert!(changes.is_empty());
                stream.write_all(b"{\"type\":\"event\"}\n").await.unwrap();
                changes.recv().await.unwrap();
            }
        };
        tokio::select! {
            () = follow_sockets(|| sockets.clone().into(), |socket| follow_one(socket, &changed)) => panic!("following ended"),
            result = timeout(Duration::from_secs(10), scenario) => result.expect("a socket was not followed"),
        }
    }
}
