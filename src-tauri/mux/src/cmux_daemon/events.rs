//! Hearing from the daemon when its terminals change.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::connection::{Connection, Fault};
use super::sockets;
use crate::following::follow_sockets;

/// Our own calls change other things, such as the list of clients.
const RESOURCES: [&str; 4] = ["workspace", "tab", "terminal", "agent"];

/// Follows every daemon in the usual places, including any that starts later. Never returns.
pub async fn follow(changed: &(dyn Fn() + Sync)) {
    follow_sockets(sockets::in_usual_places, |socket| {
        follow_one(socket, changed)
    })
    .await;
}

/// Returns the socket once its stream has ended.
async fn follow_one(socket: PathBuf, changed: &(dyn Fn() + Sync)) -> PathBuf {
    let Ok(mut stream) = subscribe(&socket).await else {
        return socket;
    };
    // Any event from before we connected is lost.
    changed();
    while let Ok(item) = stream.next_item().await {
        let concerns_panes =
            |change: &Value| RESOURCES.iter().any(|name| change["resource"] == *name);
        let changes = item["changes"].as_array();
        if changes.is_none_or(|changes| changes.iter().any(concerns_panes)) {
            changed();
        }
    }
    changed();
    socket
}

pub async fn subscribe(socket: &Path) -> Result<Connection, Fault> {
    let mut connection = Connection::open(socket).await?;
    connection.subscribe("session.events", json!({})).await?;
    Ok(connection)
}
