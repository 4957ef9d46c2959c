//! What runs at the end of each of an agent's turns, and hands the agent a waiting message.

use std::io::{self, Read, Write};
use std::time::Duration;

use selfcycle_agent::checkpoint::{self, RestingPoint};
use selfcycle_agent::{AgentKind, HookAnswer, Stop};
use selfcycle_cycle::{CycleMode, CycleState, Phase, Rule, Time, Wait, When};
use selfcycle_store::Store;
use selfcycle_store::journal::{Chain, Cycle, Journal, Level, Message, MessageState, NewEvent};
use selfcycle_store::mailbox::{self, Mailbox};
use selfcycle_system::paths::Paths;
use selfcycle_system::redact::Redactor;
use selfcycle_system::{Doing, clock, log, pause_point};

use super::late;
use crate::Result;
use crate::fleet::pause;
use crate::run::chain::counting::{self, Handover, TurnEnd};
use crate::run::{chain, prompt_text, runtime};

/// The agent does nothing until its hook has answered. The hook's work takes some milliseconds.
const GIVE_UP_AFTER: Duration = Duration::from_secs(3);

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
    let Some(state) = mailbox::state_folder_of(paths, &stop.session_id) else {
        mailbox::remove_links_folder_if_empty(paths);
        return Ok(());
    };
    let paths = Paths::with_state(state)?;
    let advance = async {
        let store = Store::open(paths.clone()).await?;
        store.ensure_journal_intact()?;
        advance_chain(&store, &stop, kind.timings().transcript_lag).await
    };
    let outcome = runtime()?.block_on(async {
        let outcome = tokio::time::timeout(GIVE_UP_AFTER, advance).await;
        pause_point::reach(&paths, "hook-decided").await;
        outcome
    });
    let outcome = outcome.unwrap_or_else(|_| {
        tracing::warn!(
            "the Stop hook could not use the journal within {} s, and let the agent stop",
            GIVE_UP_AFTER.as_secs()
        );
        Ok(Outcome::DeliverLate)
    });
    match outcome? {
        Outcome::Answer(answer) => writeln!(io::stdout(), "{}", plugin.answer_stop(&answer))
            .doing(|| "answer the agent".into())?,
        Outcome::DeliverLate => late::start(&paths, &stop.session_id)?,
        Outcome::LetStop => {}
    }
    Ok(())
}

enum Outcome {
    Answer(HookAnswer),
    /// The agent stops with a message waiting, and nothing may come to give it another turn.
    DeliverLate,
    LetStop,
}

async fn advance_chain(store: &Store, stop: &Stop, transcript_lag: Duration) -> Result<Outcome> {
    let session = &stop.session_id;
    let journal = &store.journal;
    let mailbox = Mailbox::open(&store.paths, session).await?;
    let mut change = ChainChange {
        chain: chain::read(journal, session, Some(&*stop.transcript))
            .await?
            .unwrap_or_default(),
        messages: chain::open_messages(journal, session).await?,
        events: Vec::new(),
    };
    change.confirm_handed_message(stop, transcript_lag);
    let outcome = if stop.ends_conversation {
        change.drop_waiting_messages();
        Outcome::LetStop
    } else {
        change.hand_over_next(stop, read_turn_end(journal, stop).await?, &mailbox)
    };

    let has_open_message = change.messages.iter().any(Message::is_open);
    if !has_open_message && !change.messages.is_empty() {
        change
            .events
            .push(change.event(Level::Info, "has ended its chain of messages"));
    }
    let is_over = !has_open_message && !counting::is_under_way(&change.chain);
    journal
        .save_chain(&change.chain, is_over, &change.messages, &change.events)
        .await?;
    for message in change.messages.iter().filter(|message| !message.is_open()) {
        mailbox.discard(&message.id);
    }
    if !has_open_message {
        mailbox.remove_link();
    }
    Ok(outcome)
}

/// The transcript trails the turn, so it may still lack the request to pause, the checkpoint or the
/// resume. The agent's last reply and our own open cycles fill those gaps.
async fn read_turn_end(journal: &Journal, stop: &Stop) -> Result<TurnEnd> {
    let mut cycles = journal.open_cycles().await?;
    cycles.retain(|cycle| cycle.binding.session_id == stop.session_id);
    let acting = || cycles.iter().filter(|cycle| !cycle.progress.untouched());
    let is_pausing = checkpoint::ends_with_one(&stop.last_reply)
        || acting().any(|cycle| cycle.progress.phase == Phase::Pause)
        || cycles
            .iter()
            .any(|cycle| cycle.spec.mode == CycleMode::Pause);
    let is_resuming = acting().any(|cycle| cycle.progress.resumes);
    let pauses = journal.pauses_and_resumes(&stop.session_id).await?;
    let was_paused = || pause::current(&pauses, RestingPoint::of(&*stop.transcript)).is_some();
    let awaits_turn_end = |cycle: &Cycle| {
        // An agent that messages itself would never leave these a turn's end.
        let frees_context = cycle.spec.needs_note() || cycle.spec.rule == Some(Rule::FullContext);
        let is_at_turn_end = cycle.spec.mode.restarts_agent() && cycle.spec.when == When::TurnEnd;
        let is_waiting_for_it = matches!(cycle.progress.waiting_for, None | Some(Wait::TurnEnd));
        (is_at_turn_end || (frees_context && is_waiting_for_it)) && cycle.progress.untouched()
    };
    Ok(TurnEnd {
        was_continued: stop.continued,
        is_paused: is_pausing || (!is_resuming && was_paused()),
        awaits_restart: cycles.iter().any(awaits_turn_end),
    })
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

    fn drop_waiting_messages(&mut self) {
        while let Some(index) = self.position_of(MessageState::Waiting) {
            self.drop_message(index, "since it has left that conversation");
        }
    }

    fn drop_message(&mut self, index: usize, why: &str) {
        self.messages[index].state = MessageState::Dropped;
        let Message { id, text, .. } = &self.messages[index];
        let event = self.event(
            Level::Warn,
            &format!("does not get message {id}, which is dropped {why}"),
        );
        self.events
            .push(event.excerpt(text).notice_of(CycleState::Failed));
    }

    fn hand_over_next(&mut self, stop: &Stop, turn: TurnEnd, mailbox: &Mailbox) -> Outcome {
        let next = self.first_readable_message(mailbox);
        let handover = counting::end_turn(&mut self.chain, next.is_some(), turn, clock::now());
        let Some((index, text)) = next else {
            return Outcome::LetStop;
        };
        let id = self.messages[index].id.clone();
        match handover {
            Handover::NoMessage => Outcome::LetStop,
            Handover::KeepForResume => self.keep(&format!("is pausing, so message {id} is kept")),
            Handover::KeepForRestart => self.keep(&format!(
                "is to be restarted, so message {id} is kept until then"
            )),
            Handover::KeepAtLimit => {
                let links = if self.chain.has_cycles {
                    "messages and cycles"
                } else {
                    "messages from itself"
                };
                let why = format!(
                    "has had {} {links} in a row, which is the limit. \
                     Message {id} is kept, and is handed over once you have spoken to it.",
                    self.chain.max_depth
                );
                self.events.push(
                    self.event(Level::Warn, &why)
                        .notice_of(CycleState::NeedsPerson),
                );
                Outcome::Answer(HookAnswer::TellPerson(format!(
                    "Selfcycle: this agent {why}"
                )))
            }
            Handover::HandOver => Outcome::Answer(HookAnswer::Continue {
                heading: self.hand_over(index, stop),
                text,
            }),
        }
    }

    /// The position and the text of the first waiting message that still has its file.
    fn first_readable_message(&mut self, mailbox: &Mailbox) -> Option<(usize, String)> {
        loop {
            let index = self.position_of(MessageState::Waiting)?;
            match mailbox.read(&self.messages[index].id) {
                Ok(text) => return Some((index, text)),
                Err(_) => self.drop_message(index, "since its file is gone"),
            }
        }
    }

    /// The pause or the restart may yet be called off, or may bring no prompt.
    fn keep(&mut self, predicate: &str) -> Outcome {
        self.events.push(self.event(Level::Info, predicate));
        Outcome::DeliverLate
    }

    /// Returns the line that goes before the message's text.
    fn hand_over(&mut self, index: usize, stop: &Stop) -> String {
        let Chain {
            depth, max_depth, ..
        } = self.chain;
        let id = self.messages[index].id.clone();
        self.events.push(self.event(
            Level::Info,
            &format!("is handed message {id}, {depth} of at most {max_depth}"),
        ));
        let message = &mut self.messages[index];
        message.state = MessageState::Handed;
        message.depth = Some(depth);
        message.handed_at = Some(clock::now().0);
        message.cursor = Some(stop.transcript.end());
        let caveat = match stop.transcript.person_spoke_after(Time(message.left_at)) {
            Some(_) => " The person has spoken since you wrote it, and their words come first.",
            None => "",
        };
        // The heading has to be an instruction. An agent treats text that a hook only relays as
        // data.
        format!(
            "{}{caveat} Carry on from this message, which you left yourself:",
            prompt_text::message_tag(&id)
        )
    }
}
