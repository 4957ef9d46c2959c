//! Following a transcript for what became of one prompt.

use std::path::PathBuf;

use selfcycle_agent::checkpoint::Ledger;
use selfcycle_agent::tag::TAG_START;
use selfcycle_agent::{Adapter, AgentKind, Binding, Evidence, Record, lines};
use selfcycle_cycle::{Compaction, Phase, Progress, Proof, Spec, Time};
use selfcycle_store::plan::Plan;
use selfcycle_system::redact::Redactor;

use crate::message;

/// How much of a reply is kept.
const REPLY_CHARS: usize = 600;

pub struct Prover {
    binding: Binding,
    path: Option<PathBuf>,
    cursor: u64,
    findings: Findings,
}

struct Findings {
    adapter: &'static dyn Adapter,
    phase: Phase,
    tag: String,
    armed_at: Time,
    proof: Proof,
    person_spoke: bool,
    tabs_expanded: bool,
    prompt: Option<String>,
    reply: Option<String>,
    compaction: Option<Compaction>,
    checkpoints: Ledger,
}

impl Prover {
    /// For the leg that `progress` is on.
    pub fn new(cycle: &str, plan: &Plan, spec: &Spec, progress: &Progress) -> Prover {
        let findings = Findings {
            phase: progress.phase,
            checkpoints: Ledger::starting_from(plan.checkpoint_at_cursor.clone()),
            ..Findings::new(
                plan.binding.kind,
                message::tag(cycle, spec, progress),
                spec.armed_at,
            )
        };
        Prover {
            binding: plan.binding.clone(),
            path: None,
            cursor: plan.cursor,
            findings,
        }
    }

    pub fn phase(&self) -> Phase {
        self.findings.phase
    }

    pub fn compaction(&self) -> Option<Compaction> {
        self.findings.compaction
    }

    pub fn checkpoints(&self) -> &Ledger {
        &self.findings.checkpoints
    }

    pub fn path(&self) -> Option<&PathBuf> {
        self.path.as_ref()
    }

    pub fn person_spoke(&self) -> bool {
        self.findings.person_spoke
    }

    pub fn tabs_expanded(&self) -> bool {
        self.findings.tabs_expanded
    }

    pub fn evidence(&self, redactor: &Redactor) -> Option<Evidence> {
        let start = |reply: &String| redactor.redact(reply).chars().take(REPLY_CHARS).collect();
        let prompt = redactor.redact(self.findings.prompt.as_ref()?);
        Some(Evidence {
            prompt,
            reply: self.findings.reply.as_ref().map(start),
        })
    }

    /// Reads what is new. `expected` is the whole prompt, and is built only if our tag turns up.
    pub fn catch_up(
        &mut self,
        typed_at: Option<Time>,
        expected: impl Fn() -> Option<String>,
    ) -> std::io::Result<Proof> {
        // The agent moves the file when it enters or leaves a worktree.
        if !self.path.as_ref().is_some_and(|path| path.exists()) {
            self.path = self.binding.transcript();
        }
        if let Some(path) = &self.path {
            let findings = &mut self.findings;
            let read = lines::forward(path, &mut self.cursor, |line| {
                if let Some(record) = findings.adapter.record(line) {
                    findings.checkpoints.take(&record);
                    match findings.phase {
                        Phase::Compact => findings.take_for_compaction(record, typed_at),
                        Phase::Pause | Phase::Prompt => findings.take(record, &expected),
                    }
                }
            });
            // If it moved just now, the next call finds it.
            read.or_else(|error| {
                if error.kind() == std::io::ErrorKind::NotFound {
                    Ok(())
                } else {
                    Err(error)
                }
            })?;
        }
        Ok(self.findings.proof.clone())
    }
}

impl Findings {
    fn new(kind: AgentKind, tag: String, armed_at: Time) -> Findings {
        Findings {
            adapter: kind.adapter(),
            phase: Phase::Prompt,
            tag,
            armed_at,
            proof: Proof::Absent,
            person_spoke: false,
            tabs_expanded: false,
            prompt: None,
            reply: None,
            compaction: None,
            checkpoints: Ledger::default(),
        }
    }

    /// A tag would end up in the summary's instructions, so ours is the one that came after we typed it.
    fn take_for_compaction(&mut self, record: Record, typed_at: Option<Time>) {
        let ours = |at: Option<Time>| typed_at.is_some() && at >= typed_at;
        self.proof = match (&self.proof, record) {
            (Proof::Absent | Proof::Arrived { .. }, Record::Compacted(at, compaction))
                if ours(at) =>
            {
                self.compaction = Some(compaction);
                Proof::Answered
            }
            (Proof::Absent, Record::CompactCommand(at)) if ours(at) => {
                Proof::Arrived { error: None }
            }
            (Proof::Arrived { .. }, Record::Output(why)) => {
                Proof::Rejected(brief(why.trim_end_matches('.')))
            }
            _ => return,
        };
    }

    fn take(&mut self, record: Record, expected: impl Fn() -> Option<String>) {
        let awaited = matches!(self.proof, Proof::Absent | Proof::Queued);
        self.proof = match (&self.proof, record) {
            (_, Record::Prompt { text, .. }) if awaited && text.contains(&self.tag) => {
                self.prompt = Some(text.clone());
                let comparable = |text: &str| self.adapter.comparable(text);
                let expected = expected();
                self.tabs_expanded = expected
                    .as_ref()
                    .is_some_and(|whole| whole.contains('\t') && !text.contains('\t'));
                match expected.is_some_and(|whole| comparable(&text).contains(&comparable(&whole)))
                {
                    true => Proof::Arrived { error: None },
                    false => Proof::Altered,
                }
            }
            (_, Record::Queued(text)) if awaited && text.contains(&self.tag) => Proof::Queued,
            (_, Record::Blocked(notice)) if awaited && notice.contains(&self.tag) => {
                let before_quote = notice.split(&self.tag).next().unwrap_or_default();
                Proof::Rejected(brief(before_quote))
            }
            (Proof::Arrived { .. }, Record::Reply(reply)) if self.phase == Phase::Pause => {
                self.reply = Some(reply.words);
                Proof::Arrived { error: None }
            }
            (Proof::Arrived { error: None }, Record::TurnEnd) if self.reply.is_some() => {
                Proof::Answered
            }
            (Proof::Arrived { .. } | Proof::Answered, Record::Reply(reply)) => {
                self.reply = self
                    .reply
                    .take()
                    .filter(|first| !first.is_empty())
                    .or(Some(reply.words));
                Proof::Answered
            }
            (Proof::Arrived { error: None }, Record::NoReply(why)) => Proof::Arrived {
                error: Some(brief(&why)),
            },
            // A reply after this would be to the newer prompt.
            (Proof::Arrived { error: Some(error) }, Record::Prompt { .. }) => {
                Proof::PassedOver(error.clone())
            }
            (_, Record::Prompt { text, at }) => {
                self.person_spoke |= at > Some(self.armed_at) && !text.starts_with(TAG_START);
                return;
            }
            _ => return,
        };
    }
}

fn brief(text: &str) -> String {
    text.split_whitespace()
        .take(60)
        .collect::<Vec<_>>()
        .join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use selfcycle_agent::Reply;

    const WHOLE: &str = "[selfcycle c1] do this\nthen that";

    fn prompt(text: &str) -> Record {
        Record::Prompt {
            text: text.into(),
            at: Some(Time(20)),
        }
    }

    fn after(records: Vec<Record>) -> Findings {
        let mut findings = Findings::new(AgentKind::Claude, "[selfcycle c1]".into(), Time(10));
        records
            .into_iter()
            .for_each(|record| findings.take(record, || Some(WHOLE.into())));
        findings
    }

    #[test]
    fn only_the_whole_text_and_then_a_real_reply_is_proof() {
        let error = || Record::NoReply("API Error".into());
        let wrapped = "\n\n<pasted_content id=\"1\">\n[selfcycle c1] do th\n</pasted_content id=\"1\">\nis\nthen that";
        for (records, expected) in [
            (
                vec![prompt(WHOLE), Record::Reply(Reply::default())],
                Proof::Answered,
            ),
            (
                vec![prompt(wrapped), Record::Reply(Reply::default())],
                Proof::Answered,
            ),
            (
                vec![prompt(WHOLE), error(), Record::Reply(Reply::default())],
                Proof::Answered,
            ),
            (
                vec![Record::Reply(Reply::default()), prompt(WHOLE)],
                Proof::Arrived { error: None },
            ),
            (
                vec![prompt(WHOLE), error()],
                Proof::Arrived {
                    error: Some("API Error".into()),
                },
            ),
            (
                vec![
                    prompt(WHOLE),
                    error(),
                    prompt("hm"),
                    Record::Reply(Reply::default()),
                ],
                Proof::PassedOver("API Error".into()),
            ),
            (
                vec![
                    prompt("do this\nthen that"),
                    Record::Reply(Reply::default()),
                ],
                Proof::Absent,
            ),
            (
                vec![
                    prompt("[selfcycle c1] do this"),
                    Record::Reply(Reply::default()),
                ],
                Proof::Altered,
            ),
            (
                vec![
                    prompt("[selfcycle c2] do this\nthen that"),
                    Record::Reply(Reply::default()),
                ],
                Proof::Absent,
            ),
            (
                vec![
                    Record::Queued(WHOLE.into()),
                    Record::Reply(Reply::default()),
                ],
                Proof::Queued,
            ),
            (
                vec![Record::Blocked(format!("no:\n{WHOLE}"))],
                Proof::Rejected("no:".into()),
            ),
        ] {
            assert_eq!(after(records.clone()).proof, expected, "{records:?}");
        }
    }

    #[test]
    fn a_compaction_is_ours_only_from_our_typing_on() {
        let boundary = |at| Record::Compacted(Some(Time(at)), Compaction::default());
        let (command, output) = (
            |at| Record::CompactCommand(Some(Time(at))),
            || Record::Output("No.".into()),
        );
        for (typed_at, records, expected) in [
            (
                Some(20),
                vec![boundary(30), command(25), output()],
                Proof::Answered,
            ),
            (
                Some(20),
                vec![command(25), output()],
                Proof::Rejected("No".into()),
            ),
            (
                Some(20),
                vec![boundary(15), command(12), output()],
                Proof::Absent,
            ),
            (None, vec![boundary(15)], Proof::Absent),
        ] {
            let mut findings = after(Vec::new());
            records
                .into_iter()
                .for_each(|record| findings.take_for_compaction(record, typed_at.map(Time)));
            assert_eq!(findings.proof, expected);
        }
    }

    #[test]
    fn a_person_has_spoken_only_after_arming_and_in_their_own_words() {
        assert!(after(vec![prompt("stop")]).person_spoke);
        assert!(!after(vec![prompt("[selfcycle c2] go")]).person_spoke);
        assert!(
            !after(vec![Record::Prompt {
                text: "saved late".into(),
                at: Some(Time(5))
            }])
            .person_spoke
        );
    }
}
