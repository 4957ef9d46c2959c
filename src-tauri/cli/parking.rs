//! Waking parked agents for a command that needs them.

use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::parking::Parked;
use selfcycle_engine::{Change, Error, RefusalKind, Result};

use crate::output::{Exit, tell};
use crate::pane;

/// The agents that a command is for.
#[derive(Default)]
pub struct Wanted<'a> {
    /// What was given to `--pane`.
    pub words: &'a [String],
    /// For a command that is for all agents: which of the parked agents that includes.
    pub all: Option<Parked>,
    pub except: &'a [String],
    pub change: Change,
}

/// Whether an agent that the command is for has stayed parked.
#[derive(Clone, Copy, Default)]
pub struct Woken {
    has_missed_some: bool,
}

impl Woken {
    /// `exit` is the command's own, which knows only of the agents that were up.
    pub fn exit(self, exit: Exit) -> Exit {
        match exit {
            Exit::Ok => Exit::ok_if(!self.has_missed_some),
            other => other,
        }
    }
}

/// A command for all agents goes on without those that cannot be woken.
pub async fn wake_first(api: &Api, wanted: Wanted<'_>) -> Result<Woken> {
    let Wanted {
        words,
        all,
        except,
        change,
    } = wanted;
    let mut agents = Vec::new();
    if !words.is_empty() || all.is_some() {
        let which = all.unwrap_or(Parked::Any);
        agents = api
            .only_for(words)?
            .call(calls::ParkedAgents { which })
            .await?;
    }
    if !agents.is_empty() {
        let except = api.without_unreachable(except.to_vec()).await?;
        let named = pane::agent_ids(api, if all.is_some() { &except } else { words }).await?;
        agents.retain(|agent| named.contains(agent) != all.is_some());
    }
    if agents.is_empty() {
        return Ok(Woken::default());
    }
    match api.call(calls::WakeAndWait { agents, change }).await {
        Err(Error::Refused(refusal))
            if all.is_some() && refusal.kind != RefusalKind::BadRequest =>
        {
            tell(&refusal.message);
            Ok(Woken {
                has_missed_some: true,
            })
        }
        Err(Error::Host(why)) if all.is_some() => {
            tell(&why);
            Ok(Woken {
                has_missed_some: true,
            })
        }
        woken => woken.map(|()| Woken::default()),
    }
}
