//! Ending a cycle that no watchdog can run, and removing the plans of cycles that are over.

use std::time::Duration;

use selfcycle_agent as agent;
use selfcycle_cycle::{CycleId, CycleState, Step};
use selfcycle_store::journal::{Cycle, CycleUpdate, Level, NewEvent};
use selfcycle_store::{Plan, Store};
use selfcycle_system::clock;
use selfcycle_system::config::Config;
use selfcycle_system::process::ProcessTable;

use super::pane_notice;
use crate::Result;

/// Ends the cycle as failed.
pub async fn retire(store: &Store, id: &CycleId, why: &str) -> Result<()> {
    let Some(cycle) = store.journal.cycle(id).await? else {
        Plan::discard(&store.paths, id);
        return Ok(());
    };
    let capture = cycle.address.handle().capture().await.ok();
    let redactor = match Plan::load(&store.paths, id) {
        Ok(plan) => plan.redactor(),
        // A missing plan may be why we are here. The agent's own process has the same secrets.
        Err(_) => {
            let root = capture.as_ref().and_then(|capture| capture.root);
            agent::in_pane(&ProcessTable::read(), root, agent::PaneSigns::default())
                .map(|agent| agent.redactor())
                .unwrap_or_default()
        }
    };
    let screen = capture
        .map(|capture| capture.screen.excerpt())
        .unwrap_or_default();
    let end = CycleUpdate {
        state: CycleState::Failed,
        reason: redactor.redact(why),
        ..cycle.unchanged()
    };
    let event = NewEvent::new(&redactor, Level::Error, why)
        .excerpt(&screen)
        .notice_of(end.state);
    let was_open = store.journal.update_cycle(&cycle, &end, &[event]).await?;
    if was_open
        && Config::load(&store.paths.config)
            .unwrap_or_default()
            .notifies(end.state)
    {
        pane_notice::send_for_cycle(&store.paths, &cycle, end.state, &end.reason).await;
    }
    if !awaits_launcher(&cycle) {
        Plan::discard(&store.paths, id);
    }
    Ok(())
}

/// Removes the plans that no watchdog or launcher will read, since a plan holds secrets.
pub async fn discard_spent_plans(store: &Store, plans: Vec<CycleId>) -> Result<()> {
    for id in plans {
        let cycle = match store.journal.cycle(&id).await {
            Err(selfcycle_store::Error::UnreadableCycle(_)) => continue,
            read => read?,
        };
        let plan_age = clock::modified(&store.paths.cycle(&id))
            .map_or(Duration::MAX, |written| clock::now().since(written));
        let hold_limit = Config::load(&store.paths.config)
            .unwrap_or_default()
            .limits()
            .hold;
        if !needs_plan(cycle.as_ref(), plan_age, hold_limit) {
            Plan::discard(&store.paths, &id);
        }
    }
    Ok(())
}

/// A respawn can sit in a stalled multiplexer for a long time. When the respawn runs, it kills the
/// agent, and without the plan the launcher could not bring the agent back.
fn awaits_launcher(cycle: &Cycle) -> bool {
    cycle.progress.step == Step::Stopping && cycle.launch.is_none()
}

fn needs_plan(cycle: Option<&Cycle>, plan_age: Duration, hold_limit: Duration) -> bool {
    match cycle {
        Some(cycle) if cycle.is_open() => true,
        Some(cycle) => awaits_launcher(cycle) && plan_age < hold_limit,
        // The journal that knew the cycle has been replaced, so a respawn may be on its way.
        None => plan_age < hold_limit,
    }
}

#[cfg(test)]
mod tests {
    use selfcycle_store::samples;

    use super::*;

    #[test]
    fn a_plan_is_kept_for_as_long_as_a_respawn_may_still_need_it() {
        let (young, limit, old) = (
            Duration::ZERO,
            Duration::from_secs(10),
            Duration::from_secs(10),
        );
        let mut cycle = samples::cycle("c1", "api", CycleState::Failed);
        assert!(needs_plan(
            Some(&samples::cycle("c1", "api", CycleState::Holding)),
            old,
            limit
        ));
        assert!(!needs_plan(Some(&cycle), young, limit));
        assert!(needs_plan(None, young, limit) && !needs_plan(None, old, limit));

        cycle.progress.step = Step::Stopping;
        assert!(needs_plan(Some(&cycle), young, limit) && !needs_plan(Some(&cycle), old, limit));
        cycle.launch = Some(Default::default());
        assert!(!needs_plan(Some(&cycle), young, limit));
    }
}
