//! What runs at the end of each of an agent's turns, and hands a waiting message over.

use std::io::{self, Read, Write};
use std::path::Path;

use selfcycle_agent as agent;
use selfcycle_agent::checkpoint::{self, Ledger};
use selfcycle_agent::tag::TAG_START;
use selfcycle_agent::{AgentKind, HOOK_COMMAND, HookAnswer, Record, Stop};
use selfcycle_cycle::{Phase, TRANSCRIPT_LAG, Time};
use selfcycle_store::journal::{Chain, Level, Message, MessageState, NewEvent};
use selfcycle_store::mailbox;
use selfcycle_system::redact::Redactor;
use selfcycle_system::{Doing, clock, log, pause_point};

use super::mailbox::Mailbox;
use crate::{CycleState, Engine, Paths, Result, message};

/// The hidden subcommand that calls [`main`]. Installed plugins name it, so it never changes.
pub const COMMAND: &str = HOOK_COMMAND;

/// A fault of ours is logged, and lets the agent stop as it would have.
pub fn main() {
    let Ok(paths) = Paths::discover() else { return };
    if let Err(error) = run(&paths) {
        let _ = paths.create();
        log::write_to(paths.log());
        tracing::error!(
            "the Stop hook failed, and let the agent stop: {}",
            Redactor::default().redact(&error.to_string())
        );
    }
}

fn run(paths: &Paths) -> Result<()> {
    let (adapter, mut input) = (AgentKind::Claude.adapter(), Vec::new());
    let stop = io::stdin()
        .read_to_end(&mut input)
        .and_then(|_| adapter.read_stop(&input));
    let stop = stop.doing(|| "read what the agent sent".into())?;
    let Some(state) = mailbox::state_of(paths, &stop.session_id) else {
        return Ok(());
    };
    let verdict = crate::runtime()?.block_on(async {
        let engine = Engine::open(Paths::with_state(state)?, crate::own_program()?).await?;
        engine.ensure_journal_intact()?;
        let verdict = engine.at_stop(&stop).await;
        pause_point::reach(&engine.paths, "hook-decided").await;
        verdict
    })?;
    let said = verdict.map_or(Ok(()), |verdict| {
        writeln!(io::stdout(), "{}", adapter.answer_stop(&verdict))
    });
    Ok(said.doing(|| "answer the agent".into())?)
}

/// One stop's changes to a chain, which are written together.
struct Change<'a> {
    chain: Chain,
    messages: Vec<Message>,
    entries: Vec<NewEvent<'a>>,
    redactor: &'a Redactor,
}

impl<'a> Change<'a> {
    fn entry(&self, level: Level, predicate: &str) -> NewEvent<'a> {
        NewEvent::new(
            self.redactor,
            level,
            &format!("{} {predicate}", self.chain.folder),
        )
    }

    /// A hook that died after its write never gave the message to the agent.
    fn settle_handed(&mut self, stop: &Stop) {
        let Some(at) = self
            .messages
            .iter()
            .position(|message| message.state == MessageState::Handed)
        else {
            return;
        };
        let Message {
            id,
            handed_at,
            cursor,
            ..
        } = self.messages[at].clone();
        let unsaved = clock::now().since(Time(handed_at.unwrap_or_default())) < TRANSCRIPT_LAG;
        let lost = !stop.continued
            && !unsaved
            && agent::lacks(
                &stop.transcript,
                cursor.unwrap_or_default() as u64,
                &message::chain_tag(&id),
            );
        self.messages[at].state = match (lost, self.chain.stopped_at) {
            (false, _) => MessageState::Delivered,
            (true, None) => MessageState::Waiting,
            (true, Some(_)) => MessageState::Dropped,
        };
        self.entries
            .extend(lost.then(|| self.entry(Level::Warn, &format!("never got message {id}"))));
    }

    fn take_next(&mut self, stop: &Stop, pausing: bool, mailbox: &Mailbox) -> Option<HookAnswer> {
        let depth = if stop.continued { self.chain.depth } else { 0 };
        (self.chain.depth, self.chain.stopped_at) = (0, None);
        let at = self
            .messages
            .iter()
            .position(|message| message.state == MessageState::Waiting)?;
        let (id, most) = (self.messages[at].id.clone(), self.chain.max_depth);
        if pausing {
            self.entries
                .push(self.entry(Level::Info, &format!("is pausing, so message {id} is kept")));
            return None;
        }
        if depth >= most {
            let why = format!(
                "has had {most} messages from itself in a row, which is the limit. \
                 Message {id} is kept, and is handed over at the end of its next turn."
            );
            self.entries.push(
                self.entry(Level::Warn, &why)
                    .step(CycleState::NeedsPerson)
                    .notice(true),
            );
            return Some(HookAnswer::TellPerson(format!(
                "Selfcycle: this agent {why}"
            )));
        }
        let read = mailbox.read(&id);
        let message = &mut self.messages[at];
        let Ok(text) = read else {
            message.state = MessageState::Dropped;
            let entry = self.entry(
                Level::Error,
                &format!("cannot have message {id}, whose file is gone"),
            );
            self.entries.push(
                entry
                    .excerpt(&self.messages[at].text)
                    .step(CycleState::Failed)
                    .notice(true),
            );
            return None;
        };
        self.chain.depth = depth + 1;
        let caveat = match person_spoke_since(&stop.transcript, Time(message.left_at)) {
            true => " The person has spoken since you wrote it, and their words come first.",
            false => "",
        };
        (message.state, message.depth, message.handed_at) =
            (MessageState::Handed, Some(depth + 1), Some(clock::now().0));
        message.cursor = stop
            .transcript
            .metadata()
            .ok()
            .map(|file| file.len() as i64);
        self.entries.push(self.entry(
            Level::Info,
            &format!("is handed message {id}, {} of at most {most}", depth + 1),
        ));
        // The agent follows what a hook asks, and takes what it only relays for data.
        let heading = format!(
            "{}{caveat} Carry on from this message, which you left yourself:",
            message::chain_tag(&id)
        );
        Some(HookAnswer::Continue { heading, text })
    }
}

fn person_spoke_since(transcript: &Path, time: Time) -> bool {
    let mut spoke = false;
    agent::records_from(
        AgentKind::Claude,
        transcript,
        "",
        checkpoint::RECENT_BYTES,
        |record| {
            spoke |= matches!(record, Record::Prompt { text, at } if at > Some(time) && !text.starts_with(TAG_START));
        },
    );
    spoke
}

impl Engine {
    async fn at_stop(&self, stop: &Stop) -> Result<Option<HookAnswer>> {
        let (session, redactor) = (&stop.session_id, &Redactor::default());
        let mailbox = Mailbox::open(&self.paths, session)?;
        let is_open = |message: &Message| {
            matches!(message.state, MessageState::Waiting | MessageState::Handed)
        };
        let mut messages = self.messages(session).await?;
        messages.retain(is_open);
        let chain = self.chain(session).await?.unwrap_or_default();
        let mut cycles = self.journal.open_cycles().await?;
        cycles.retain(|cycle| cycle.binding.session_id == *session && !cycle.progress.untouched());
        // The transcript trails the turn, so it may lack the request to pause, the checkpoint or the resume.
        let pausing = checkpoint::ends_with_one(&stop.last_reply)
            || cycles
                .iter()
                .any(|cycle| cycle.progress.phase == Phase::Pause)
            || (cycles.iter().all(|cycle| !cycle.progress.resumes)
                && Ledger::read_file(
                    AgentKind::Claude,
                    &stop.transcript,
                    checkpoint::RECENT_BYTES,
                )
                .resting_on()
                .is_some());

        let mut change = Change {
            chain,
            messages,
            entries: Vec::new(),
            redactor,
        };
        change.settle_handed(stop);
        let verdict = change.take_next(stop, pausing, &mailbox);
        let Change {
            chain,
            messages,
            mut entries,
            ..
        } = change;
        let over = !messages.iter().any(is_open);
        let ended = format!("{} has ended its chain of messages", chain.folder);
        entries.extend(
            (over && !messages.is_empty()).then(|| NewEvent::new(redactor, Level::Info, &ended)),
        );
        self.journal
            .save_chain(&chain, over, &messages, &entries)
            .await?;
        messages
            .iter()
            .filter(|message| !is_open(message))
            .for_each(|message| mailbox.discard(&message.id));
        if over {
            mailbox.close();
        }
        Ok(verdict)
    }
}
