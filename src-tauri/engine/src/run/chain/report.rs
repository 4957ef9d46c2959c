//! Chains as people and programs see them.

use selfcycle_cycle::SessionId;
use selfcycle_store::journal::{Chain, Journal, Message};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::counting;
use crate::Result;
use crate::fleet::{pane, target};

/// An agent's chain, with its latest messages.
#[derive(Debug, Serialize, Deserialize, TS)]
pub struct ChainReport {
    pub pane: String,
    #[serde(flatten)]
    pub chain: Chain,
    pub messages: Vec<Message>,
}

/// Every chain that is under way.
pub async fn all(journal: &Journal) -> Result<Vec<Chain>> {
    let mut chains = Vec::new();
    for stored in journal.chains().await? {
        chains.extend(under_way(journal, &stored.session_id).await?);
    }
    Ok(chains)
}

/// The chain of one pane's agent. With no pane: the calling agent's, or outside an agent every
/// live agent's.
pub async fn of_pane(journal: &Journal, pane: Option<&str>) -> Result<Vec<ChainReport>> {
    let mut reports = Vec::new();
    for (pane, session) in conversations(journal, pane).await? {
        if let Some(chain) = under_way(journal, &session).await? {
            reports.push(ChainReport {
                pane,
                chain,
                messages: journal.recent_messages(&session).await?,
            });
        }
    }
    Ok(reports)
}

async fn conversations(journal: &Journal, pane: Option<&str>) -> Result<Vec<(String, SessionId)>> {
    let live = target::conversations(pane).await?;
    // An agent that refreshes itself in a loop is often between two processes.
    if live.is_empty()
        && let Some(pane) = pane
        && let Some(agent) = pane::known_agent_in(journal, pane).await?
    {
        return Ok(vec![(pane.into(), agent.session_id)]);
    }
    Ok(live
        .into_iter()
        .map(|(pane, binding)| (pane, binding.session_id))
        .collect())
}

async fn under_way(journal: &Journal, session: &SessionId) -> Result<Option<Chain>> {
    let agent = journal.agent_on_conversation(session).await?;
    let transcript = agent.and_then(|agent| agent.record?.binding.transcript());
    let Some(chain) = super::read(journal, session, transcript.as_deref()).await? else {
        return Ok(None);
    };
    let has_messages = !super::open_messages(journal, session).await?.is_empty();
    Ok((has_messages || counting::is_under_way(&chain)).then_some(chain))
}
