//! Following a transcript for what became of one prompt.

use std::path::PathBuf;

use selfcycle_cycle::{Proof, Time};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{Adapter, Binding, lines};
use crate::message;
use crate::redact::Redactor;

/// The few things that we need from a transcript.
#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// Words that entered the conversation as the user's own.
    Prompt {
        text: String,
        at: Option<Time>,
    },
    Queued(String),
    /// A notice that quotes a prompt which the agent would not take.
    Blocked(String),
    /// With its words, or the tool that it calls.
    Reply(String),
    /// An API error, an interruption or filler, where a reply should be.
    NoReply(String),
}

/// How much of a reply is kept.
const REPLY_CHARS: usize = 600;

/// What the transcript shows of a prompt. Redacted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Evidence {
    pub prompt: String,
    /// The start of the first real reply. Empty if the model began by thinking.
    pub reply: Option<String>,
}

pub struct Prover {
    binding: Binding,
    path: Option<PathBuf>,
    cursor: u64,
    findings: Findings,
}

struct Findings {
    adapter: &'static dyn Adapter,
    tag: String,
    armed_at: Time,
    proof: Proof,
    person_spoke: bool,
    prompt: Option<String>,
    reply: Option<String>,
}

impl Prover {
    pub fn new(binding: &Binding, cursor: u64, cycle: &str, armed_at: Time) -> Prover {
        let (adapter, tag) = (binding.kind.adapter(), message::tag(cycle));
        let findings = Findings {
            adapter,
            tag,
            armed_at,
            proof: Proof::Absent,
            person_spoke: false,
            prompt: None,
            reply: None,
        };
        Prover { binding: binding.clone(), path: None, cursor, findings }
    }

    pub fn path(&self) -> Option<&PathBuf> {
        self.path.as_ref()
    }

    pub fn person_spoke(&self) -> bool {
        self.findings.person_spoke
    }

    pub fn evidence(&self, redactor: &Redactor) -> Option<Evidence> {
        let start = |reply: &String| redactor.redact(reply).chars().take(REPLY_CHARS).collect();
        let prompt = redactor.redact(self.findings.prompt.as_ref()?);
        Some(Evidence { prompt, reply: self.findings.reply.as_ref().map(start) })
    }

    /// Reads what is new. `expected` is the whole prompt, and is built only if our tag turns up.
    pub fn catch_up(&mut self, expected: impl Fn() -> Option<String>) -> std::io::Result<Proof> {
        // The agent moves the file when it enters or leaves a worktree.
        if !self.path.as_ref().is_some_and(|path| path.exists()) {
            self.path = self.binding.transcript();
        }
        if let Some(path) = &self.path {
            let findings = &mut self.findings;
            let read = lines::forward(path, &mut self.cursor, |line| {
                if let Some(record) = findings.adapter.record(line) {
                    findings.take(record, &expected);
                }
            });
            // If it moved just now, the next call finds it.
            read.or_else(
                |error| if error.kind() == std::io::ErrorKind::NotFound { Ok(()) } else { Err(error) },
            )?;
        }
        Ok(self.findings.proof.clone())
    }
}

impl Findings {
    fn take(&mut self, record: Record, expected: impl Fn() -> Option<String>) {
        let awaited = matches!(self.proof, Proof::Absent | Proof::Queued);
        self.proof = match (&self.proof, record) {
            (_, Record::Prompt { text, .. }) if awaited && text.contains(&self.tag) => {
                self.prompt = Some(text.clone());
                let comparable = |text: &str| self.adapter.comparable(text);
                match expected().is_some_and(|whole| comparable(&text).contains(&comparable(&whole))) {
                    true => Proof::Arrived { error: None },
                    false => Proof::Altered,
                }
            }
            (_, Record::Queued(text)) if awaited && text.contains(&self.tag) => Proof::Queued,
            (_, Record::Blocked(notice)) if awaited && notice.contains(&self.tag) => {
                let before_quote = notice.split(&self.tag).next().unwrap_or_default();
                Proof::Rejected(brief(before_quote))
            }
            (Proof::Arrived { .. } | Proof::Answered, Record::Reply(words)) => {
                self.reply = self.reply.take().filter(|first| !first.is_empty()).or(Some(words));
                Proof::Answered
            }
            (Proof::Arrived { error: None }, Record::NoReply(why)) => {
                Proof::Arrived { error: Some(brief(&why)) }
            }
            // A reply after this would be to the newer prompt.
            (Proof::Arrived { error: Some(error) }, Record::Prompt { .. }) => {
                Proof::PassedOver(error.clone())
            }
            (_, Record::Prompt { text, at }) => {
                self.person_spoke |= at > Some(self.armed_at) && !text.starts_with(message::TAG_START);
                return;
            }
            _ => return,
        };
    }
}

fn brief(text: &str) -> String {
    text.split_whitespace().take(60).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Kind;

    const WHOLE: &str = "[selfcycle c1] do this\nthen that";

    fn prompt(text: &str) -> Record {
        Record::Prompt { text: text.into(), at: Some(Time(20)) }
    }

    fn after(records: Vec<Record>) -> Findings {
        let (adapter, tag) = (Kind::Claude.adapter(), message::tag("c1"));
        let mut findings = Findings {
            adapter,
            tag,
            armed_at: Time(10),
            proof: Proof::Absent,
            person_spoke: false,
            prompt: None,
            reply: None,
        };
        records.into_iter().for_each(|record| findings.take(record, || Some(WHOLE.into())));
        findings
    }

    #[test]
    fn only_the_whole_text_and_then_a_real_reply_is_proof() {
        let error = || Record::NoReply("API Error".into());
        let wrapped =
            "\n\n<pasted_content id=\"1\">\n[selfcycle c1] do th\n</pasted_content id=\"1\">\nis\nthen that";
        for (records, expected) in [
            (vec![prompt(WHOLE), Record::Reply(String::new())], Proof::Answered),
            (vec![prompt(wrapped), Record::Reply(String::new())], Proof::Answered),
            (vec![prompt(WHOLE), error(), Record::Reply(String::new())], Proof::Answered),
            (vec![Record::Reply(String::new()), prompt(WHOLE)], Proof::Arrived { error: None }),
            (vec![prompt(WHOLE), error()], Proof::Arrived { error: Some("API Error".into()) }),
            (
                vec![prompt(WHOLE), error(), prompt("hm"), Record::Reply(String::new())],
                Proof::PassedOver("API Error".into()),
            ),
            (vec![prompt("do this\nthen that"), Record::Reply(String::new())], Proof::Absent),
            (vec![prompt("[selfcycle c1] do this"), Record::Reply(String::new())], Proof::Altered),
            (vec![prompt("[selfcycle c2] do this\nthen that"), Record::Reply(String::new())], Proof::Absent),
            (vec![Record::Queued(WHOLE.into()), Record::Reply(String::new())], Proof::Queued),
            (vec![Record::Blocked(format!("no:\n{WHOLE}"))], Proof::Rejected("no:".into())),
        ] {
            assert_eq!(after(records.clone()).proof, expected, "{records:?}");
        }
    }

    #[test]
    fn a_person_has_spoken_only_after_arming_and_in_their_own_words() {
        assert!(after(vec![prompt("stop")]).person_spoke);
        assert!(!after(vec![prompt("[selfcycle c2] go")]).person_spoke);
        assert!(!after(vec![Record::Prompt { text: "saved late".into(), at: Some(Time(5)) }]).person_spoke);
    }
}
