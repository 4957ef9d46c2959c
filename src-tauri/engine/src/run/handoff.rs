//! What a hand-off needs besides a restart: the conversation that it leads to, and the agent's chain
//! there.

use selfcycle_agent::Binding;
use selfcycle_cycle::{AgentId, Handoff, SessionId};
use selfcycle_store::journal::Journal;
use selfcycle_store::mailbox::Mailbox;
use selfcycle_system::paths::Paths;

use crate::{Refusal, RefusalKind, Result};

/// A hand-off to a conversation that does not exist yet.
pub(super) fn to_new_conversation(binding: &Binding) -> Result<Handoff, Refusal> {
    let Some(to) = binding.kind.adapter().new_session_id() else {
        return Err(RefusalKind::Unsupported
            .because("this kind of agent cannot be handed off; compact it instead"));
    };
    if !binding.has_had_turn() {
        return Err(RefusalKind::NothingToDo.because(
            "the conversation is empty, so there is nothing to hand off; use `selfcycle send`",
        ));
    }
    Ok(Handoff {
        from: binding.session_id.clone(),
        to,
        goes_back: false,
    })
}

/// Undoes the hand-off that began the agent's conversation.
pub(super) async fn back(journal: &Journal, agent: &AgentId, binding: &Binding) -> Result<Handoff> {
    let cycles = journal.handoffs(agent).await?;
    let mut handoffs = cycles.into_iter().filter_map(|cycle| cycle.spec.handoff);
    let Some(earlier) =
        handoffs.find(|handoff| handoff.to == binding.session_id && !handoff.goes_back)
    else {
        let why = "no hand-off in the history began this conversation, so there is none to go back to; `selfcycle status` shows the history";
        return Err(RefusalKind::NothingToDo.because(why).into());
    };
    let old = binding.on_conversation(&earlier.from);
    if old.transcript().is_none() {
        let why = format!(
            "conversation {} is not on disk any more; restore its transcript",
            earlier.from
        );
        return Err(RefusalKind::CannotRestart.because(why).into());
    }
    if let Some(why) = old.open_elsewhere() {
        return Err(RefusalKind::CannotRestart.because(why).into());
    }
    Ok(Handoff {
        from: earlier.to,
        to: earlier.from,
        goes_back: true,
    })
}

/// The chain goes with its agent, so that a hand-off lifts no limit and loses no message.
pub(super) async fn move_chain(
    journal: &Journal,
    paths: &Paths,
    from: &SessionId,
    to: &SessionId,
) -> Result<()> {
    if journal.chain(from).await?.is_none() && journal.chain(to).await?.is_none() {
        return Ok(());
    }
    let mailbox = Mailbox::open(paths, to).await?;
    if journal.move_chain(from, to).await? {
        mailbox.create_link(paths)?;
    }
    drop(mailbox);
    Mailbox::open(paths, from).await?.remove_link();
    Ok(())
}
