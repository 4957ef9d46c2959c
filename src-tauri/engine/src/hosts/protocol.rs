//! What two Selfcycles say to each other: one JSON object to a line, in each direction.
//!
//! Versions need not be equal. A reader skips unknown messages and unknown fields of a reply, and refuses a
//! request that it does not wholly understand. So a new call or a new optional field needs no new
//! [`PROTOCOL`]. Any other change to a call's types does.

use selfcycle_agent::Loss;
use selfcycle_cycle::{AgentId, ArmedBy, CycleId, SweepId};
use selfcycle_system::paths::Paths;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::identity;
use crate::Error;
use crate::refusal::{Refusal, RefusalKind};
use crate::run::work::WaitOptions;

pub const SERVE_COMMAND: &str = "serve";
pub const PROTOCOL: u32 = 1;
/// The oldest protocol that this version can still speak.
pub const OLDEST_PROTOCOL: u32 = 1;
pub const LONGEST_MESSAGE: usize = 16 * 1024 * 1024;
pub const LONGEST_MESSAGE_IN_WORDS: &str = "16 MB";

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ToHost {
    /// Comes first. An agent gains no person's rights by asking another machine.
    Hello {
        protocol: u32,
        caller: ArmedBy,
    },
    Call {
        id: u64,
        /// As `{"call": name, "params": {...}}`.
        request: Value,
        /// Set if the call acts. The host acts once for each key, and repeats its answer after that.
        key: Option<String>,
        /// The parts of the request that only the caller's environment shows to be secrets.
        secrets: Vec<String>,
    },
    /// `subject` is a [`Subject`]. The host sends updates, and a reply once the subject has ended.
    Follow {
        id: u64,
        subject: Value,
    },
    Unfollow {
        id: u64,
    },
    Ping,
    #[serde(other)]
    Unknown,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromHost {
    /// Comes first, and unasked. The host's shell may have printed other lines before it.
    Hello(Hello),
    Update {
        id: u64,
        value: Value,
    },
    Reply {
        id: u64,
        reply: Reply,
    },
    Pong,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Hello {
    /// The version of Selfcycle.
    pub version: String,
    pub protocol: u32,
    pub oldest_protocol: u32,
    /// The same for every link to one state folder of one running machine.
    pub identity: String,
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub outcome: Result<Value, HostFailure>,
    /// The host had answered this key before, and has done nothing now.
    pub is_repeat: bool,
}

/// What can be followed on a host.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Subject {
    Cycle {
        id: CycleId,
    },

    Sweep {
        id: SweepId,
    },
    Work {
        agent: AgentId,
        cycle: Option<CycleId>,
        options: WaitOptions,
    },
    /// Everything that the app and `watch` show. This never ends.
    News {
        /// The last event that the follower has been told of. With `None`, only later events count.
        after_event: Option<i64>,
        alert_after_secs: u64,
    },
}

/// An [`Error`] on its way to another machine.
#[derive(Serialize, Deserialize)]
pub struct HostFailure {
    /// A [`RefusalKind`], which may be from a newer version.
    refusal: Option<Value>,
    is_usage: bool,
    losses: Vec<Loss>,
    message: String,
}

impl Hello {
    pub fn own(paths: &Paths) -> Hello {
        Hello {
            identity: identity::own(paths),
            version: env!("CARGO_PKG_VERSION").into(),
            protocol: PROTOCOL,
            oldest_protocol: OLDEST_PROTOCOL,
        }
    }

    /// The newest protocol that both sides speak. The error says which side to upgrade.
    pub fn common_protocol(&self) -> Result<u32, String> {
        let version: String = self.version.chars().take(20).collect();
        if self.oldest_protocol > PROTOCOL {
            Err(format!(
                "its Selfcycle {version} is too new for ours; upgrade Selfcycle here"
            ))
        } else if self.protocol < OLDEST_PROTOCOL {
            Err(format!(
                "its Selfcycle {version} is too old for ours; upgrade Selfcycle there"
            ))
        } else {
            Ok(self.protocol.min(PROTOCOL))
        }
    }
}

impl Reply {
    pub fn new(outcome: crate::Result<Value>) -> Reply {
        Reply {
            outcome: outcome.map_err(HostFailure::from),
            is_repeat: false,
        }
    }
}

impl From<Error> for HostFailure {
    fn from(error: Error) -> HostFailure {
        let refusal = match &error {
            Error::Refused(refusal) => Some(refusal),
            _ => None,
        };
        HostFailure {
            refusal: refusal.map(|refusal| json!(refusal.kind)),
            is_usage: matches!(error, Error::Usage(_)),
            losses: refusal
                .map(|refusal| refusal.losses.clone())
                .unwrap_or_default(),
            message: error.to_string(),
        }
    }
}

impl HostFailure {
    pub fn is_refusal(&self) -> bool {
        self.refusal.is_some()
    }

    pub fn into_error(self, host: &str) -> Error {
        let message = format!("on {host}: {}", advice_for(host, &self.message));
        match self.refusal {
            Some(kind) => Error::Refused(Refusal {
                kind: serde_json::from_value(kind).unwrap_or(RefusalKind::Unsupported),
                message,
                losses: self.losses,
            }),
            None if self.is_usage => Error::Usage(message),
            None => Error::Host(message),
        }
    }
}

/// A command that a host advises would otherwise act on this machine.
pub fn advice_for(host: &str, text: &str) -> String {
    text.replace("`selfcycle ", &format!("`selfcycle --host {host} "))
}

/// Reads a host's line. No text in it can then act on a terminal.
pub fn parse_untrusted(line: &[u8]) -> serde_json::Result<FromHost> {
    let mut message: Value = serde_json::from_slice(line)?;
    drop_control_characters(&mut message);
    serde_json::from_value(message)
}

fn drop_control_characters(value: &mut Value) {
    match value {
        Value::String(text) => {
            text.retain(|letter| !letter.is_control() || "\n\t".contains(letter))
        }
        Value::Array(items) => items.iter_mut().for_each(drop_control_characters),
        Value::Object(fields) => fields.values_mut().for_each(drop_control_characters),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_need_only_share_a_protocol() {
        let hello = |oldest_protocol, protocol| Hello {
            protocol,
            oldest_protocol,
            version: "1.0".into(),
            identity: String::new(),
        };
        assert_eq!(hello(1, 7).common_protocol(), Ok(PROTOCOL));
        assert!(
            hello(90, 91)
                .common_protocol()
                .unwrap_err()
                .ends_with("here")
        );
        assert!(
            hello(0, 0)
                .common_protocol()
                .unwrap_err()
                .ends_with(" there")
        );
    }

    #[test]
    fn a_hosts_text_has_no_escape_sequence() {
        let line = br#"{"type":"update","id":1,"later":0,"value":[{"a":"x\u001b]52;c;\u0007\r\u009b\ny"}]}"#;
        let Ok(FromHost::Update { value, .. }) = parse_untrusted(line) else {
            panic!("it was not read");
        };
        assert_eq!(value, json!([{ "a": "x]52;c;\ny" }]));
        assert!(matches!(
            parse_untrusted(br#"{"type":"later"}"#),
            Ok(FromHost::Unknown)
        ));
    }

    #[test]
    fn a_refusal_of_a_newer_kind_is_still_a_refusal_with_advice_for_its_host() {
        let failure = json!({
            "refusal": "later", "is_usage": false, "losses": [], "message": "run `selfcycle abort 1`",
        });
        let error = serde_json::from_value::<HostFailure>(failure)
            .unwrap()
            .into_error("box");
        assert!(matches!(error, Error::Refused(_)));
        assert_eq!(
            error.to_string(),
            "on box: run `selfcycle --host box abort 1`"
        );
    }
}
