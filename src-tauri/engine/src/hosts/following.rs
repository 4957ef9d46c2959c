//! Following something on a host, through any number of cuts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::connection::{Answer, Answers};
use super::host::Host;
use super::protocol::{Reply, Subject};
use super::ssh::{LinkFailure, PAUSE_FOR_A_PERSON};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const MEMORY_POLL: Duration = Duration::from_secs(1);
/// A link that has lasted this long was a good link, so the pauses start afresh.
const STEADY_AFTER: Duration = Duration::from_secs(10);

/// The growing pause between two tries.
#[derive(Default)]
pub struct Backoff {
    pauses: u32,
}

impl Backoff {
    /// Ends early once another process has got through, such as `selfcycle hosts`.
    pub async fn pause(&mut self, host: &Host, failure: &LinkFailure) {
        let length = if failure.may_pass {
            LONGEST_PAUSE.min(FIRST_PAUSE * 2u32.pow(self.pauses.min(10)))
        } else {
            PAUSE_FOR_A_PERSON
        };
        self.pauses += 1;
        let was_known = host.memory.problem().is_some();
        let is_mended = || was_known && host.memory.problem().is_none();
        let began = Instant::now();
        while began.elapsed() < length && !is_mended() {
            tokio::time::sleep(MEMORY_POLL.min(length)).await;
        }
    }
}

pub enum FollowEvent {
    Update(Value),
    /// The subject has ended, or the host cannot follow it.
    End(Reply),
    /// A link that worked has failed. It is often back at once.
    Cut(LinkFailure),
    /// A try to connect has failed.
    Unreachable(LinkFailure),
}

pub struct Following {
    host: Arc<Host>,
    /// With when they began.
    answers: Option<(Answers, Instant)>,
    last_failure: Option<LinkFailure>,
    backoff: Backoff,
}

impl Following {
    pub fn new(host: Arc<Host>) -> Following {
        Following {
            host,
            answers: None,
            last_failure: None,
            backoff: Backoff::default(),
        }
    }

    /// After a failure, this pauses and then asks for the `subject` anew.
    pub async fn next(&mut self, subject: &Subject) -> FollowEvent {
        if let Some(failure) = self.last_failure.take() {
            self.backoff.pause(&self.host, &failure).await;
        }
        let (mut answers, began) = match self.answers.take() {
            Some(under_way) => under_way,
            None => match self.host.follow(subject).await {
                Ok(answers) => (answers, Instant::now()),
                Err(failure) => {
                    return FollowEvent::Unreachable(self.last_failure.insert(failure).clone());
                }
            },
        };
        let answer = answers.next().await;
        if began.elapsed() >= STEADY_AFTER {
            self.backoff = Backoff::default();
        }
        match answer {
            Ok(Answer::Update(value)) => {
                self.answers = Some((answers, began));
                FollowEvent::Update(value)
            }
            Ok(Answer::Reply(reply)) => {
                self.last_failure = Some(LinkFailure::passing("it has ended"));
                FollowEvent::End(reply)
            }
            Err(failure) if failure.may_pass => {
                FollowEvent::Cut(self.last_failure.insert(failure).clone())
            }
            Err(failure) => FollowEvent::Unreachable(self.last_failure.insert(failure).clone()),
        }
    }
}
