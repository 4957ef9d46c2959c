//! Hearing from cmux when its surfaces or their agents change.

use std::path::Path;
use std::time::Duration;

use selfcycle_system::process::ProcessTable;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::connection::{Connection, Fault};
use super::listing;
use crate::retry::READ_TIMEOUT;

const NAMES: [&str; 11] = [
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
const SILENT_AT_MOST: Duration = Duration::from_secs(45);
const RECONNECT_EVERY: Duration = Duration::from_secs(5);

/// Never returns. Also calls `changed` on connecting, since whatever happened before that is lost.
pub async fn follow(changed: impl Fn()) {
    loop {
        let (sockets, _) = listing::discover(&ProcessTable::read());
        for socket in sockets {
            let Ok(mut stream) = subscribe(&socket).await else {
                continue;
            };
            changed();
            while let Ok(Ok(frame)) = timeout(SILENT_AT_MOST, stream.next_line()).await {
                if serde_json::from_str(&frame).is_ok_and(|frame: Value| frame["type"] == "event") {
                    changed();
                }
            }
            changed();
        }
        tokio::time::sleep(RECONNECT_EVERY).await;
    }
}

/// The stream takes over its connection, so it has one of its own.
pub async fn subscribe(socket: &Path) -> Result<Connection, Fault> {
    let subscribing = async {
        let mut connection = Connection::open(socket).await?;
        let first = connection
            .request("events.stream", &json!({ "names": NAMES }))
            .await?;
        (first["type"] == "ack")
            .then_some(connection)
            .ok_or(Fault::Broken("it has no event stream".into()))
    };
    timeout(READ_TIMEOUT, subscribing)
        .await
        .map_err(|_| Fault::Broken("timed out".into()))?
}
