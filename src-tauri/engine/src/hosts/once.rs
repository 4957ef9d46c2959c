//! Acting once, though a request has to be sent again.
//!
//! A request that acts has a key. The caller keeps the key until it has the answer, and the host keeps its
//! answer under that key.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use selfcycle_cycle::Time;
use selfcycle_system::paths::{self, Paths};
use selfcycle_system::{Doing, clock, files, lock, pause_point};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::digest::digest;
use super::protocol::Reply;
use crate::{Error, Result};

/// For this long, the same request counts as another try of a request whose answer never came.
/// Later, the person more likely wants it done anew.
const RETRY_COUNTS_FOR: Duration = Duration::from_hours(1);
/// A command works out the time of `--in` this soon before it sends its request.
const DELAY_SLACK_MS: u64 = 30_000;
const ANSWERS_KEPT_MS: i64 = 7 * 24 * 60 * 60 * 1000;
/// The longest that a call can act. Waking many parked agents is the slowest.
pub const ACTS_WITHIN: Duration = Duration::from_mins(10);
/// A person who runs a command again may add `--wait`, and `--in 20m` then means another time.
const MAY_DIFFER: [&str; 2] = ["will_wait", "due_at"];
/// What an answer's file has while the call acts.
const BEGUN: &str = "begun";

/// The caller's side.
pub struct Key {
    pub text: String,
    /// An earlier command made this key, and got no answer.
    pub is_inherited: bool,
    /// `None` while another command has the same request under way. That command is not ours to repeat.
    file: Option<(PathBuf, File)>,
}

/// What the file of a request has until its answer comes.
#[derive(Serialize, Deserialize)]
struct Sent {
    key: String,
    at: Time,
    due_at: Option<i64>,
}

impl Sent {
    fn is_retry_of(&self, earlier: &Sent) -> bool {
        let delay = |sent: &Sent| sent.due_at.map(|due_at| due_at - sent.at.0);
        let has_same_delay = delay(self)
            .zip(delay(earlier))
            .is_some_and(|(one, other)| one.abs_diff(other) < DELAY_SLACK_MS);
        self.at.since(earlier.at) < RETRY_COUNTS_FOR
            && (self.due_at == earlier.due_at || has_same_delay)
    }
}

impl Key {
    pub fn for_request(folder: &Path, request: &Value) -> Result<Key> {
        let name = digest(&without_what_may_differ(request.clone()).to_string());
        let path = folder.join(&name);
        let fresh = Uuid::new_v4().to_string();
        let Some(mut file) = lock::try_take(folder, &name)? else {
            return Ok(Key {
                text: fresh,
                is_inherited: false,
                file: None,
            });
        };
        let due_at = request
            .pointer("/params/request/due_at")
            .and_then(Value::as_i64);
        let sent = Sent {
            key: fresh.clone(),
            at: clock::now(),
            due_at,
        };
        let earlier = std::fs::read(&path)
            .ok()
            .and_then(|text| serde_json::from_slice::<Sent>(&text).ok());
        let left = earlier
            .filter(|earlier| sent.is_retry_of(earlier))
            .map(|earlier| earlier.key);
        if left.is_none() {
            let written = file
                .set_len(0)
                .and_then(|()| file.write_all(json!(sent).to_string().as_bytes()));
            written.doing(|| format!("write {}", path.display()))?;
        }
        Ok(Key {
            is_inherited: left.is_some(),
            text: left.unwrap_or(fresh),
            file: Some((path, file)),
        })
    }

    /// From now on, the same request is a new request.
    pub fn answered(self) {
        if let Some((path, _lock)) = self.file {
            let _ = std::fs::remove_file(path);
        }
    }
}

fn without_what_may_differ(mut request: Value) -> Value {
    if let Value::Object(fields) = &mut request {
        fields.retain(|name, _| !MAY_DIFFER.contains(&name.as_str()));
        for field in fields.values_mut() {
            *field = without_what_may_differ(field.take());
        }
    }
    request
}

/// The host's side. Runs `act` unless this key has been seen, in this process or another.
pub async fn act_once(
    paths: &Paths,
    key: &str,
    act: impl Future<Output = Result<Value>>,
) -> Result<Reply> {
    let key: Uuid = key
        .parse()
        .map_err(|_| Error::Usage("a request's key must be a UUID".into()))?;
    let folder = paths.answers();
    paths::create_private(&folder)?;
    files::remove_older(&folder, Time(clock::now().0 - ANSWERS_KEPT_MS), |_| false);
    let path = folder.join(key.to_string());
    let using = || format!("use {}", path.display());
    let mut file = File::options()
        .append(true)
        .create(true)
        .open(&path)
        .doing(using)?;
    lock::wait_for(&file, ACTS_WITHIN).await.doing(using)?;

    let earlier = std::fs::read_to_string(&path).doing(using)?;
    if let Some(answer) = earlier.strip_prefix(BEGUN) {
        let reply = serde_json::from_str(answer).unwrap_or_else(|_| Reply::new(Err(interrupted())));
        return Ok(Reply {
            is_repeat: true,
            ..reply
        });
    }
    pause_point::reach(paths, "request-received").await;
    file.write_all(BEGUN.as_bytes())
        .and_then(|()| file.sync_all())
        .doing(using)?;
    let reply = Reply::new(act.await);
    // The caller gets this answer anyway, unless the link fails too.
    let _ = file.write_all(json!(reply).to_string().as_bytes());
    pause_point::reach(paths, "request-done").await;
    Ok(reply)
}

fn interrupted() -> Error {
    Error::Host("Selfcycle was killed in the middle of this request, and has not begun it again; `selfcycle status` shows whether it was armed".into())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use selfcycle_store::samples::ScratchStore;

    use super::*;

    #[test]
    fn only_a_request_whose_answer_never_came_hands_its_key_on() {
        let folder = tempfile::tempdir().unwrap();
        let key = |prompt, will_wait| {
            let request =
                json!({ "params": { "prompt": prompt, "options": { "will_wait": will_wait } } });
            Key::for_request(folder.path(), &request).unwrap()
        };
        let first = key("go", false);
        let text = first.text.clone();
        assert_ne!(
            key("go", false).text,
            text,
            "the same command twice at once"
        );
        drop(first);
        assert_ne!(key("stop", false).text, text);
        let again = key("go", true);
        assert_eq!((&again.text, again.is_inherited), (&text, true));
        again.answered();
        assert!(!key("go", false).is_inherited);
    }

    #[test]
    fn a_request_for_another_time_or_an_hour_later_is_no_retry() {
        const MINUTE: i64 = 60_000;
        let sent = |at, due_at: Option<i64>| Sent {
            key: String::new(),
            at: Time(at * MINUTE),
            due_at: due_at.map(|at| at * MINUTE),
        };
        let is_retry = |at, due_at| sent(at, due_at).is_retry_of(&sent(0, Some(100)));
        assert!(is_retry(5, Some(100)) && is_retry(5, Some(105)));
        assert!(!is_retry(5, Some(700)) && !is_retry(5, None) && !is_retry(61, Some(100)));
    }

    #[tokio::test]
    async fn a_key_acts_once_also_twice_at_once_and_after_a_kill() {
        let scratch = ScratchStore::new().await;
        let paths = &scratch.store.paths;
        let count = Cell::new(0);
        let act = async || {
            count.set(count.get() + 1);
            tokio::task::yield_now().await;
            Ok(json!("armed"))
        };
        let key = Uuid::new_v4().to_string();
        let (one, other) = tokio::join!(act_once(paths, &key, act()), act_once(paths, &key, act()));
        let replies = [one, other].map(|reply| {
            reply
                .map(|reply| (reply.outcome.ok(), reply.is_repeat))
                .unwrap()
        });
        assert_eq!(
            replies,
            [(Some(json!("armed")), false), (Some(json!("armed")), true)]
        );

        let key = Uuid::new_v4().to_string();
        let killed = act_once(paths, &key, std::future::pending());
        assert!(tokio::time::timeout(Duration::ZERO, killed).await.is_err());
        assert!(act_once(paths, &key, act()).await.unwrap().outcome.is_err());
        assert!(act_once(paths, "../journal.db", act()).await.is_err());
        assert_eq!(count.get(), 1);
    }
}
