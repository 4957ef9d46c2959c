use selfcycle_cycle::{CommitState, CycleMode, CycleState, Step};

use super::execute;
use crate::journal::control::{Abort, Proceed};
use crate::journal::cycles::Cycle;
use crate::journal::log_query::LogFilter;
use crate::samples::{ScratchStore, binding};

/// An agent with the open cycles `send` and then `refresh`.
async fn with_two_cycles() -> ScratchStore {
    let scratch = ScratchStore::new().await;
    let agent = scratch.see(&binding("api", "one", 1), 0, &[1]).await;
    scratch.arm("send", &agent, CycleMode::Send).await;
    scratch.arm("refresh", &agent, CycleMode::Refresh).await;
    scratch
}

fn ids(cycles: Vec<Cycle>) -> Vec<String> {
    cycles
        .into_iter()
        .map(|cycle| cycle.id.to_string())
        .collect()
}

#[tokio::test]
async fn only_one_of_abort_and_commit_wins() {
    let scratch = with_two_cycles().await;
    let journal = &scratch.store.journal;
    for id in ["send", "refresh"] {
        scratch.step(id, CycleState::Running, Step::Typing).await;
    }
    assert_eq!(
        journal.abort(&"send".into()).await.unwrap(),
        Some(Abort::Accepted)
    );
    assert_eq!(
        journal
            .commit_to_deliver(&"send".into(), None)
            .await
            .unwrap()
            .unwrap()
            .commit_state,
        CommitState::Aborted
    );
    journal
        .commit_to_deliver(&"refresh".into(), None)
        .await
        .unwrap();
    assert_eq!(
        journal.abort(&"refresh".into()).await.unwrap(),
        Some(Abort::TooLate)
    );
}

#[tokio::test]
async fn an_ended_cycle_takes_no_update() {
    let scratch = with_two_cycles().await;
    let journal = &scratch.store.journal;
    let before = scratch.cycle("send").await;
    assert_eq!(journal.abort(&before.id).await.unwrap(), Some(Abort::Ended));
    assert!(
        !journal
            .update_cycle(&before, &before.unchanged(), &[])
            .await
            .unwrap()
    );
    assert_eq!(scratch.cycle("send").await.state, CycleState::Aborted);
}

#[tokio::test]
async fn proceed_never_outlasts_the_work_that_the_person_saw() {
    let scratch = with_two_cycles().await;
    let journal = &scratch.store.journal;
    assert_eq!(
        journal.proceed(&"refresh".into()).await.unwrap(),
        Proceed::Accepted
    );
    assert!(scratch.cycle("refresh").await.proceed);
    scratch
        .step("send", CycleState::Running, Step::Typing)
        .await;
    assert!(!scratch.cycle("refresh").await.proceed);
    assert_eq!(
        journal.proceed(&"refresh".into()).await.unwrap(),
        Proceed::BehindActingCycle("send".into())
    );
    assert_eq!(
        journal.proceed(&"send".into()).await.unwrap(),
        Proceed::NotHolding
    );
}

#[tokio::test]
async fn a_row_from_a_newer_version_is_skipped_and_reported() {
    let scratch = with_two_cycles().await;
    let journal = &scratch.store.journal;
    execute(&scratch, r#"UPDATE cycles SET address = '{"mux":"zellij"}' WHERE id = 'send'; UPDATE events SET state = 'parked'"#).await;
    assert_eq!(ids(journal.open_cycles().await.unwrap()), ["refresh"]);
    assert_eq!(ids(journal.recent_cycles(10).await.unwrap()), ["refresh"]);
    assert_eq!(
        journal.unreadable_open_cycles().await.unwrap(),
        ["send".into()]
    );
    assert_eq!(
        journal
            .last_events(&LogFilter::default(), None, 10)
            .await
            .unwrap()
            .len(),
        2
    );
}

#[tokio::test]
async fn an_agents_history_has_its_newest_cycles_and_its_open_ones() {
    let scratch = with_two_cycles().await;
    let other = scratch.see(&binding("web", "two", 2), 0, &[2]).await;
    scratch.arm("other", &other, CycleMode::Pause).await;
    let agent = scratch.cycle("send").await.agent;
    scratch
        .step("refresh", CycleState::Done, Step::Proving)
        .await;
    let history = async |most| {
        ids(scratch
            .store
            .journal
            .cycles_of_agent(&agent, most)
            .await
            .unwrap())
    };
    assert_eq!(history(0).await, ["send"]);
    assert_eq!(history(9).await, ["refresh", "send"]);
}

#[tokio::test]
async fn a_cycle_that_names_no_agent_gets_the_agent_of_its_conversation() {
    let scratch = with_two_cycles().await;
    execute(
        &scratch,
        "INSERT INTO cycles (id, mode, pane, address, spec, binding, state, reason, progress)
                 SELECT 'known', 'pause', pane, address, spec, binding, state, reason, progress
                 FROM cycles
             WHERE id = 'send'
             UNION SELECT 'new', 'compact', pane, address, spec, json_set(binding,
                 '$.session_id', 'x'), state, reason, progress FROM cycles
             WHERE id = 'send'",
    )
    .await;
    let agent = scratch.cycle("send").await.agent;
    assert_eq!(scratch.cycle("known").await.agent, agent);
    assert_ne!(scratch.cycle("new").await.agent, agent);
}
