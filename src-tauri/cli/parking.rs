//! Waking parked agents for a command that needs them.

use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::parking::Parked;
use selfcycle_engine::{Error, Result};

use crate::output::tell;
use crate::pane;

/// Wakes the parked agents that `words` name. With `all`, wakes each of that kind that `except` does
/// not name.
pub async fn wake_first(
    api: &Api,
    words: &[String],
    all: Option<Parked>,
    except: &[String],
) -> Result<()> {
    if words.is_empty() && all.is_none() {
        return Ok(());
    }
    let which = all.unwrap_or(Parked::Any);
    let mut agents = api.call(calls::ParkedAgents { which }).await?;
    if agents.is_empty() {
        return Ok(());
    }
    let named = pane::agent_ids(api, if all.is_some() { except } else { words }).await?;
    agents.retain(|agent| named.contains(agent) != all.is_some());
    if agents.is_empty() {
        return Ok(());
    }
    match api.call(calls::WakeAndWait { agents }).await {
        // The command's own report names each agent that is still parked.
        Err(Error::Refused(refusal)) if all.is_some() => {
            tell(&refusal.message);
            Ok(())
        }
        woken => woken,
    }
}
