//! Following the event streams of all of a multiplexer's sockets.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::MissedTickBehavior;

const DISCOVERY_INTERVAL: Duration = Duration::from_secs(5);

/// Follows all the sockets at once, and calls `find_sockets` again at each interval. `follow_one`
/// returns its socket once the stream has ended.
pub async fn follow_sockets<Stream: Future<Output = PathBuf>>(
    find_sockets: impl Fn() -> BTreeSet<PathBuf>,
    follow_one: impl Fn(PathBuf) -> Stream,
) {
    let mut followed = BTreeSet::new();
    let mut streams = FuturesUnordered::new();
    let mut discovery = tokio::time::interval(DISCOVERY_INTERVAL);
    discovery.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            Some(socket) = streams.next() => {
                followed.remove(&socket);
            }
            _ = discovery.tick() => {
                for socket in find_sockets() {
                    if followed.insert(socket.clone()) {
                        streams.push(follow_one(socket));
                    }
                }
            }
        }
    }
}
