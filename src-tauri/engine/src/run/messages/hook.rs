//! What runs at the end of each of an agent's turns, and hands the agent a waiting message.

use std::io::{self, Read, Write};
use std::time::Duration;

use selfcycle_agent::checkpoint::{self, Ledger};
use selfcycle_agent::tag::TAG_START;
use selfcycle_agent::{AgentKind, HookAnswer, Record, Stop, Transcript};
use selfcycle_cycle::{CycleState, Phase, Time};
use selfcycle_store::Store;
use selfcycle_store::journal::{Chain, Journal, Level, Message, MessageState, NewEvent};
use selfcycle_store::mailbox::{self, Mailbox};
use selfcycle_system::paths::Paths;
use selfcycle_system::redact::Redactor;
use selfcycle_system::{Doing, clock, log, pause_point};

use crate::Result;
use crate::run::{prompt_text, runtime};

/// How far back we look for a prompt that came after a message was left.
const RECENT_BYTES: u64 = 1024 * 1024;

/// Never fails: an error of ours is logged, and the agent stops as it would have without us.
pub fn main(kind: AgentKind) {
    let Ok(paths) = Paths::discover() else { return };
    if let Err(error) = run(&paths, kind) {
        let _ = paths.create();
        log::write_to(paths.log());
        tracing::error!(
            "the Stop hook failed, and let the agent stop: {}",
            Redactor::default().redact(&error.to_string())
        );
    }
}

fn run(paths: &Paths, kind: AgentKind) -> Result<()> {
    let Some(plugin) = kind.adapter().plugin() else {
        return Ok(());
    };
    let mut input = Vec::new();
    let stop = io::stdin()
        .read_to_end(&mut input)
        .and_then(|_| plugin.read_stop(&input))
        .doing(|| "read what the agent sent".into())?;
    // Most turns end here, with no database opened.
    let Some(state) = mailbox::state_folder_of(paths, &stop.session_id) else {
        return Ok(());
    };
    let answer = runtime()?.block_on(async {
        let store = Store::open(Paths::with_state(state)?).await?;
        store.ensure_journal_intact()?;
        let answer = advance_chain(&store, &stop, kind.timings().transcript_lag).await;
        pause_point::reach(&store.paths, "hook-decided").await;
        answer
    })?;
    if let Some(answer) = answer {
        writeln!(io::stdout(), "{}", plugin.answer_stop(&answer))
            .doing(|| "answer the agent".into())?;
    }
    Ok(())
}

async fn advance_chain(
    store: &Store,
    stop: &Stop,
    transcript_lag: Duration,
) -> Result<Option<HookAnswer>> {
    let session = &stop.session_id;
    let mailbox = Mailbox::open(&store.paths, session).await?;
    let mut messages = store.journal.recent_messages(session).await?;
    messages.retain(Message::is_open);
    let mut change = ChainChange {
        chain: store.journal.chain(session).await?.unwrap_or_default(),
        messages,
        events: Vec::new(),
    };
    change.confirm_handed_message(stop, transcript_lag);
    let answer = change.hand_over_next(stop, is_pausing(&store.journal, stop).await?, &mailbox);

    let is_over = !change.messages.iter().any(Message::is_open);
    if is_over && !change.messages.is_empty() {
        change
            .events
            .push(change.event(Level::Info, "has ended its chain of messages"));
    }
    store
        .journal
        .save_chain(&change.chain, is_over, &change.messages, &change.events)
        .await?;
    for message in change.messages.iter().filter(|message| !message.is_open()) {
        mailbox.discard(&message.id);
    }
    if is_over {
        mailbox.remove_link();
    }
    Ok(answer)
}

/// The transcript trails the turn, so it may still lack the request to pause, the checkpoint or the
/// resume. The agent's last reply and our own open cycles fill those gaps.
async fn is_pausing(journal: &Journal, stop: &Stop) -> Result<bool> {
    let mut acting = journal.open_cycles().await?;
    acting
        .retain(|cycle| cycle.binding.session_id == stop.session_id && !cycle.progress.untouched());
    if checkpoint::ends_with_one(&stop.last_reply)
        || acting
            .iter()
            .any(|cycle| cycle.progress.phase == Phase::Pause)
    {
        return Ok(true);
    }
    let is_resuming = acting.iter().any(|cycle| cycle.progress.resumes);
    Ok(!is_resuming && Ledger::resting_point(&*stop.transcript).is_some())
}

/// The changes that one turn's end makes to a chain. They are written in one transaction.
struct ChainChange {
    chain: Chain,
    messages: Vec<Message>,
    events: Vec<NewEvent<'static>>,
}

impl ChainChange {
    /// An event whose sentence starts with the agent's name.
    fn event(&self, level: Level, predicate: &str) -> NewEvent<'static> {
        NewEvent::plain(level, &format!("{} {predicate}", self.chain.folder))
    }

    fn position_of(&self, state: MessageState) -> Option<usize> {
        self.messages
            .iter()
            .position(|message| message.state == state)
    }

    /// The last hook may have died after it wrote to the journal, but before it answered the agent.
    fn confirm_handed_message(&mut self, stop: &Stop, transcript_lag: Duration) {
        let Some(index) = self.position_of(MessageState::Handed) else {
            return;
        };
        let message = &mut self.messages[index];
        let may_not_be_saved_yet =
            clock::now().since(Time(message.handed_at.unwrap_or_default())) < transcript_lag;
        let never_arrived = !stop.continued
            && !may_not_be_saved_yet
            && stop.transcript.lacks(
                message.cursor.unwrap_or_default(),
                &prompt_text::message_tag(&message.id),
            );
        if !never_arrived {
            message.state = MessageState::Delivered;
            return;
        }
        message.state = if self.chain.stopped_at.is_some() {
            MessageState::Dropped
        } else {
            MessageState::Waiting
        };
        let predicate = format!("never got message {}", message.id);
        self.events.push(self.event(Level::Warn, &predicate));
    }

    fn hand_over_next(
        &mut self,
        stop: &Stop,
        is_pausing: bool,
        mailbox: &Mailbox,
    ) -> Option<HookAnswer> {
        let depth = if stop.continued { self.chain.depth } else { 0 };
        // Unless a message is handed over below, the agent stops here, and its chain starts afresh.
        self.chain.depth = 0;
        self.chain.stopped_at = None;
        let index = self.position_of(MessageState::Waiting)?;
        let id = self.messages[index].id.clone();
        let max_depth = self.chain.max_depth;
        if is_pausing {
            self.events
                .push(self.event(Level::Info, &format!("is pausing, so message {id} is kept")));
            return None;
        }
        if depth >= max_depth {
            let why = format!(
                "has had {max_depth} messages from itself in a row, which is the limit. \
                 Message {id} is kept, and is handed over at the end of its next turn."
            );
            self.events.push(
                self.event(Level::Warn, &why)
                    .notice_of(CycleState::NeedsPerson),
            );
            return Some(HookAnswer::TellPerson(format!(
                "Selfcycle: this agent {why}"
            )));
        }
        let Ok(text) = mailbox.read(&id) else {
            self.messages[index].state = MessageState::Dropped;
            let event = self.event(
                Level::Error,
                &format!("cannot have message {id}, whose file is gone"),
            );
            self.events.push(
                event
                    .excerpt(&self.messages[index].text)
                    .notice_of(CycleState::Failed),
            );
            return None;
        };

        self.chain.depth = depth + 1;
        self.events.push(self.event(
            Level::Info,
            &format!(
                "is handed message {id}, {} of at most {max_depth}",
                depth + 1
            ),
        ));
        let message = &mut self.messages[index];
        message.state = MessageState::Handed;
        message.depth = Some(depth + 1);
        message.handed_at = Some(clock::now().0);
        message.cursor = Some(stop.transcript.end());
        let caveat = if person_spoke_since(&*stop.transcript, Time(message.left_at)) {
            " The person has spoken since you wrote it, and their words come first."
        } else {
            ""
        };
        // The heading has to be an instruction. An agent treats text that a hook only relays as
        // data.
        let heading = format!(
            "{}{caveat} Carry on from this message, which you left yourself:",
            prompt_text::message_tag(&id)
        );
        Some(HookAnswer::Continue { heading, text })
    }
}

fn person_spoke_since(transcript: &dyn Transcript, time: Time) -> bool {
    let mut spoke = false;
    transcript.read_recent("", RECENT_BYTES, &mut |record| {
        if let Record::Prompt { text, at } = record {
            spoke |= at > Some(time) && !text.starts_with(TAG_START);
        }
    });
    spoke
}
