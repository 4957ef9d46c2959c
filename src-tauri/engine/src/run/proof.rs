//! Following a transcript, to find out what became of one prompt.

use std::io;
use std::path::Path;

use selfcycle_agent::checkpoint::Ledger;
use selfcycle_agent::tag::TAG_START;
use selfcycle_agent::{Adapter, AgentKind, Binding, Cursor, Evidence, Record, Reply, Transcript};
use selfcycle_cycle::{Compaction, CycleId, Phase, Progress, Proof, Spec, Time};
use selfcycle_store::Plan;
use selfcycle_system::Doing;
use selfcycle_system::redact::Redactor;

use super::prompt_text;
use crate::Result;

/// How much of a reply the journal keeps.
const REPLY_CHARS: usize = 600;
const COMMAND_OUTPUT_CHARS: usize = 100_000;
/// How much of an error message a cycle's reason quotes.
const ERROR_WORDS: usize = 60;

pub struct Prover {
    binding: Binding,
    transcript: Option<Box<dyn Transcript>>,
    cursor: Cursor,
    pub findings: Findings,
}

/// What the records so far have shown.
pub struct Findings {
    adapter: &'static dyn Adapter,
    tag: String,
    armed_at: Time,
    pub phase: Phase,
    pub proof: Proof,
    /// A person has prompted the agent since the cycle was armed.
    pub person_spoke: bool,
    /// The model has replied or failed since the cycle was armed.
    pub has_new_turn: bool,
    /// What the input box changed of our text, in sentences.
    pub text_changes: Vec<String>,
    pub compaction: Option<Compaction>,
    pub checkpoints: Ledger,
    prompt: Option<String>,
    reply: Option<String>,
}

impl Prover {
    /// For the phase that `progress` is in.
    pub fn new(cycle: &CycleId, plan: &Plan, spec: &Spec, progress: &Progress) -> Prover {
        let tag = prompt_text::tag(cycle, spec, progress);
        let findings = Findings {
            phase: progress.phase,
            checkpoints: Ledger::starting_from(plan.checkpoint_at_cursor.clone()),
            ..Findings::new(plan.binding.kind, tag, spec.armed_at)
        };
        let (binding, cursor) = match progress.handoff_under_way(spec) {
            Some(handoff) => (
                plan.binding.on_conversation(&handoff.to),
                plan.destination_cursor,
            ),
            None => (plan.binding.clone(), plan.cursor),
        };
        Prover {
            binding,
            transcript: None,
            cursor,
            findings,
        }
    }

    /// Whether this prover looks for the text that the cycle has now, in the right conversation.
    pub fn fits(&self, cycle: &CycleId, plan: &Plan, spec: &Spec, progress: &Progress) -> bool {
        let handoff = progress.handoff_under_way(spec);
        let session = handoff.map_or(&plan.binding.session_id, |handoff| &handoff.to);
        self.findings.phase == progress.phase
            && self.findings.tag == prompt_text::tag(cycle, spec, progress)
            && self.binding.session_id == *session
    }

    /// The file to watch for new records.
    pub fn transcript_file(&self) -> Option<&Path> {
        Some(self.transcript.as_ref()?.file())
    }

    pub fn evidence(&self, redactor: &Redactor) -> Option<Evidence> {
        let most = match self.findings.phase {
            Phase::Command => COMMAND_OUTPUT_CHARS,
            _ => REPLY_CHARS,
        };
        let reply_start = |reply: &String| redactor.redact(reply).chars().take(most).collect();
        Some(Evidence {
            prompt: redactor.redact(self.findings.prompt.as_ref()?),
            reply: self.findings.reply.as_ref().map(reply_start),
        })
    }

    /// Reads the new records. `expected` builds the whole prompt, and is called only if our tag
    /// turns up.
    pub fn catch_up(
        &mut self,
        typed_at: Option<Time>,
        expected: impl Fn() -> Option<String>,
    ) -> Result<Proof> {
        // An agent may move its transcript, as Claude Code does when it enters a worktree.
        if !self.transcript_file().is_some_and(Path::exists) {
            self.transcript = self.binding.transcript();
        }
        let findings = &mut self.findings;
        if let Some(transcript) = &self.transcript {
            let read = transcript.read_from(&mut self.cursor, &mut |record| {
                findings.checkpoints.take(&record);
                findings.has_new_turn |= matches!(record, Record::Reply(_) | Record::NoReply(_));
                match findings.phase {
                    Phase::Compact => findings.take_for_compaction(record, typed_at),
                    Phase::Command => findings.take_for_command(record, typed_at, &expected),
                    Phase::Pause | Phase::Prompt => findings.take(record, &expected),
                }
            });
            match read {
                // The file has moved just now. The next call finds it.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                read => read.doing(|| "read the transcript".into())?,
            }
        }
        Ok(findings.proof.clone())
    }
}

impl Findings {
    fn new(kind: AgentKind, tag: String, armed_at: Time) -> Findings {
        Findings {
            adapter: kind.adapter(),
            tag,
            armed_at,
            phase: Phase::Prompt,
            proof: Proof::Absent,
            person_spoke: false,
            has_new_turn: false,
            text_changes: Vec::new(),
            compaction: None,
            checkpoints: Ledger::default(),
            prompt: None,
            reply: None,
        }
    }

    /// A compaction has no tag, because a tag would end up in the summary's instructions.
    /// So a compaction counts as ours if it came after we typed the command.
    fn take_for_compaction(&mut self, record: Record, typed_at: Option<Time>) {
        let is_ours = |at: Option<Time>| typed_at.is_some() && at >= typed_at;
        self.proof = match (&self.proof, record) {
            (Proof::Absent | Proof::Arrived { .. }, Record::Compacted(at, compaction))
                if is_ours(at) =>
            {
                self.compaction = Some(compaction);
                Proof::Answered
            }
            (Proof::Absent, Record::Command { name, at })
                if is_ours(at) && name == self.adapter.profile().compact_command =>
            {
                Proof::Arrived { error: None }
            }
            (Proof::Arrived { .. }, Record::Output(why) | Record::ErrorOutput(why)) => {
                Proof::Rejected(first_words(why.trim_end_matches('.')))
            }
            _ => return,
        };
    }

    /// A slash command has no tag either. It is recorded under its main name, which need not be the
    /// name that we typed.
    fn take_for_command(
        &mut self,
        record: Record,
        typed_at: Option<Time>,
        expected: impl Fn() -> Option<String>,
    ) {
        let is_ours = |at: Option<Time>| typed_at.is_some() && at >= typed_at;
        let command = expected().unwrap_or_default();
        let name = command.split_whitespace().next().unwrap_or_default();
        self.proof = match (&self.proof, record) {
            (Proof::Absent, Record::Command { at, .. }) if is_ours(at) => {
                Proof::Arrived { error: None }
            }
            (Proof::Absent, Record::Prompt { text, at })
                if is_ours(at) && text.starts_with(name) =>
            {
                Proof::Rejected(
                    "the agent has no such command, and gave the text to its model".into(),
                )
            }
            // A skill is a prompt, which names the command.
            (Proof::Absent, Record::Prompt { text, at })
                if is_ours(at) && text.contains(&name[1..]) =>
            {
                Proof::Arrived { error: None }
            }
            (Proof::Absent, Record::Blocked(why)) if typed_at.is_some() && why.contains(name) => {
                Proof::Rejected(first_words(&why))
            }
            (Proof::Arrived { .. }, Record::ErrorOutput(why)) => Proof::Rejected(first_words(&why)),
            (Proof::Arrived { .. }, Record::Output(words) | Record::Reply(Reply { words, .. })) => {
                self.reply = Some(console::strip_ansi_codes(&words).trim_end().into());
                Proof::Answered
            }
            (Proof::Arrived { error: None }, Record::NoReply(why)) => Proof::Arrived {
                error: Some(first_words(&why)),
            },
            _ => return,
        };
        self.prompt = Some(command.trim_end().into());
    }

    fn take(&mut self, record: Record, expected: impl Fn() -> Option<String>) {
        let is_awaited = matches!(self.proof, Proof::Absent | Proof::Queued);
        self.proof = match (&self.proof, record) {
            (_, Record::Prompt { text, .. }) if is_awaited && text.contains(&self.tag) => {
                self.compare(text, expected())
            }
            (_, Record::Queued(text)) if is_awaited && text.contains(&self.tag) => Proof::Queued,
            (_, Record::Blocked(notice)) if is_awaited && notice.contains(&self.tag) => {
                let before_quoted_prompt = notice.split(&self.tag).next().unwrap_or_default();
                Proof::Rejected(first_words(before_quoted_prompt))
            }
            // A request to pause is answered only when the turn ends.
            (Proof::Arrived { .. }, Record::Reply(reply)) if self.phase == Phase::Pause => {
                self.reply = Some(reply.words);
                Proof::Arrived { error: None }
            }
            (Proof::Arrived { error: None }, Record::TurnEnd) if self.reply.is_some() => {
                Proof::Answered
            }
            (Proof::Arrived { .. } | Proof::Answered, Record::Reply(reply)) => {
                // The first reply is empty if the model began by thinking.
                if self.reply.as_ref().is_none_or(String::is_empty) {
                    self.reply = Some(reply.words);
                }
                Proof::Answered
            }
            (Proof::Arrived { error: None }, Record::NoReply(why) | Record::Filler(why)) => {
                Proof::Arrived {
                    error: Some(first_words(&why)),
                }
            }
            // Any later reply would be to this newer prompt, and not to ours.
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

    /// Checks that the recorded prompt, which has our tag, also has our whole text.
    fn compare(&mut self, recorded: String, expected: Option<String>) -> Proof {
        let comparable = |text: &str| self.adapter.comparable(text);
        let is_whole = expected
            .as_ref()
            .is_some_and(|expected| comparable(&recorded).contains(&comparable(expected)));
        let expected = expected.unwrap_or_default();
        let non_ascii = |text: &str| {
            text.chars()
                .filter(|character| !character.is_ascii())
                .collect::<String>()
        };
        self.text_changes.clear();
        if expected.contains('\t') && !recorded.contains('\t') {
            self.text_changes
                .push("typing turned its tabs into spaces".into());
        }
        if !non_ascii(&recorded).contains(&non_ascii(&expected)) {
            self.text_changes
                .push("the agent composed its accents or dropped invisible characters".into());
        }
        self.prompt = Some(recorded);
        if is_whole {
            Proof::Arrived { error: None }
        } else {
            Proof::Altered
        }
    }
}

fn first_words(text: &str) -> String {
    text.split_whitespace()
        .take(ERROR_WORDS)
        .collect::<Vec<_>>()
        .join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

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
    fn a_command_is_proven_by_its_own_record_and_output() {
        let command = |at| Record::Command {
            name: "/go".into(),
            at: Some(Time(at)),
        };
        let output = || Record::Output("\u{1b}[1mDone\u{1b}[0m".into());
        let is_rejected = |proof: &Proof| matches!(proof, Proof::Rejected(_));
        let after = |records: Vec<Record>| {
            let mut findings = after(Vec::new());
            for record in records {
                findings.take_for_command(record, Some(Time(15)), || Some("/go\n".into()));
            }
            findings
        };
        let proven = after(vec![command(20), output()]);
        assert_eq!(
            (proven.proof, proven.reply),
            (Proof::Answered, Some("Done".into()))
        );
        assert_eq!(after(vec![command(10), output()]).proof, Proof::Absent);
        for records in [
            vec![command(20), Record::ErrorOutput("No".into())],
            vec![Record::Blocked("Unknown command: /go".into())],
            vec![prompt("/go"), Record::Reply(Reply::default())],
        ] {
            assert!(is_rejected(&after(records).proof));
        }
    }

    #[test]
    fn a_compaction_is_ours_only_from_our_typing_on() {
        let boundary = |at| Record::Compacted(Some(Time(at)), Compaction::default());
        let (command, output) = (
            |at| Record::Command {
                name: "/compact".into(),
                at: Some(Time(at)),
            },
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
