use selfcycle_agent::Binding;
use selfcycle_cycle::{CycleMode, Time};
use selfcycle_system::process::ProcessId;

use crate::identity::Sighting;
use crate::journal::events::{Level, NewEvent};
use crate::known_agent::{AgentFlag, KnownAgent};
use crate::samples::{self, Alive, ScratchStore, binding};
use crate::store::Store;

#[tokio::test]
async fn an_agent_keeps_its_id_name_and_exemption_through_clear_restart_and_a_new_pane() {
    let scratch = ScratchStore::new().await;
    let first = scratch.see(&binding("api", "one", 1), 0, &[1]).await;
    scratch
        .store
        .journal
        .set_exempt(&first.id, true, NewEvent::plain(Level::Info, "exempt"))
        .await
        .unwrap();
    for (what, session, process, pane) in [
        ("/clear", "two", 1, 0),
        ("a restart", "two", 2, 0),
        ("a new pane", "two", 3, 7),
    ] {
        let agent = scratch
            .see(&binding("api", session, process), pane, &[process])
            .await;
        assert_eq!(
            (&agent.id, agent.name.as_str(), agent.exempt),
            (&first.id, "api", true),
            "after {what}"
        );
    }
    assert_eq!(scratch.store.journal.all_agents().await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_fork_and_a_second_process_on_one_conversation_are_new_agents_with_their_own_names() {
    let scratch = ScratchStore::new().await;
    let mut names = Vec::new();
    for (session, process) in [("one", 1), ("fork", 2), ("one", 3)] {
        names.push(
            scratch
                .see(&binding("api", session, process), process, &[1, 2, 3])
                .await
                .name,
        );
    }
    assert_eq!(names, ["api", "api-2", "api-3"]);
}

#[tokio::test]
async fn a_pid_and_a_pane_that_repeat_after_a_reboot_are_not_the_old_agent() {
    let scratch = ScratchStore::new().await;
    let old = scratch.see(&binding("api", "one", 1), 0, &[1]).await;
    let after_reboot = Binding {
        started_at: Time(5000),
        ..binding("web", "two", 1)
    };
    assert_ne!(scratch.see(&after_reboot, 0, &[1]).await.id, old.id);
}

#[tokio::test]
async fn a_lost_agent_keeps_its_name_and_a_forgotten_one_yields_it_but_keeps_its_id() {
    let scratch = ScratchStore::new().await;
    let journal = &scratch.store.journal;
    let old = scratch.see(&binding("api", "one", 1), 0, &[1]).await;
    assert_eq!(
        scratch.see(&binding("api", "two", 2), 1, &[2]).await.name,
        "api-2"
    );
    journal.forget_record(&old).await.unwrap();
    assert_eq!(
        scratch
            .see(&binding("api", "three", 3), 2, &[2, 3])
            .await
            .name,
        "api"
    );
    assert_eq!(
        journal.agent(&old.id).await.unwrap().unwrap().name,
        format!("api~{}", old.id)
    );
    let reopened = scratch.see(&binding("api", "one", 4), 3, &[2, 3, 4]).await;
    assert_eq!((reopened.id, reopened.name.as_str()), (old.id, "api-3"));
}

#[tokio::test]
async fn a_slow_command_cannot_undo_what_is_known_of_the_next_process() {
    let scratch = ScratchStore::new().await;
    let journal = &scratch.store.journal;
    let stale = scratch.see(&binding("api", "one", 1), 0, &[1]).await;
    let current = scratch.see(&binding("api", "one", 2), 0, &[2]).await;
    scratch.see(&binding("api", "one", 1), 0, &[2]).await;
    journal.forget_record(&stale).await.unwrap();
    journal
        .flag_agent(&stale, AgentFlag::CrashTold, &[])
        .await
        .unwrap();
    assert_eq!(journal.all_agents().await.unwrap(), [current]);
}

#[tokio::test]
async fn commands_that_see_an_agent_at_once_give_it_one_id() {
    let scratch = ScratchStore::new().await;
    let other = Store::open(scratch.store.paths.clone()).await.unwrap();
    let binding = binding("api", "one", 1);
    let record = samples::record(&binding, 0);
    let sighting = Sighting {
        binding: &binding,
        address: &record.address,
        server: None,
        record: Some(&record),
        layout: None,
        redactor: None,
    };
    let (first, second) = tokio::join!(
        scratch.see(&binding, 0, &[1]),
        other.journal.see_agent(&sighting, &Alive(&[1]))
    );
    assert_eq!(first.id, second.unwrap().id);
}

#[tokio::test]
async fn a_flag_is_logged_once_for_each_process() {
    let scratch = ScratchStore::new().await;
    let journal = &scratch.store.journal;
    for process in [1, 1, 2, 2] {
        let agent = scratch
            .see(&binding("api", "one", process), 0, &[process])
            .await;
        journal
            .flag_agent(
                &agent,
                AgentFlag::CrashTold,
                &[NewEvent::plain(Level::Warn, "crashed")],
            )
            .await
            .unwrap();
    }
    assert_eq!(journal.last_event_id().await.unwrap(), 2);
}

#[tokio::test]
async fn flags_with_a_secret_come_back_whole_and_never_reach_the_journal() {
    const SECRET: &str = "sk-ant-api03-Zq8xK2mN4pR7sT9vW1yB3dF5gH6j";
    let scratch = ScratchStore::new().await;
    let mut binding = binding("api", "one", 1);
    binding
        .args
        .push(format!("--append-system-prompt=use {SECRET}"));
    let agent = scratch.see(&binding, 0, &[1]).await;
    let mut record = agent.record.clone().unwrap();
    assert_eq!(record.binding, binding);
    record.missed_at = Some(Time(9));
    scratch
        .store
        .journal
        .revise_record(&agent, &record)
        .await
        .unwrap();
    assert_eq!(
        scratch.store.journal.remembered_agents().await.unwrap()[0].record,
        Some(record)
    );
    let state = &scratch.store.paths.state;
    for file in ["journal.db", "journal.db-wal"] {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(state.join(file)).unwrap()).contains(SECRET),
            "{file}"
        );
    }
    scratch.store.journal.forget_record(&agent).await.unwrap();
    assert_eq!(std::fs::read_dir(state.join("flags")).unwrap().count(), 0);
}

#[tokio::test]
async fn agent_files_are_imported_once_with_their_exemption_and_flags() {
    let scratch = ScratchStore::new().await;
    let journal = &scratch.store.journal;
    let folder = scratch.store.paths.state.join("agents");
    std::fs::create_dir(&folder).unwrap();
    let record = samples::record(&binding("api", "one", 1), 3);
    let exemption = format!("{}.exempt", record.address.handle().key());
    for (name, text) in [
        ("one.json", serde_json::to_string(&record).unwrap()),
        ("one-1.told", String::new()),
        (&exemption, String::new()),
        ("two.json", "{".into()),
    ] {
        std::fs::write(folder.join(name), text).unwrap();
    }
    scratch.store.import_agent_files().await;
    let [agent] = &journal.all_agents().await.unwrap()[..] else {
        panic!("expected one agent")
    };
    assert_eq!(
        (agent.exempt, agent.crash_told, agent.record.as_ref()),
        (true, true, Some(&record))
    );
    assert!(folder.join("two.damaged").exists());

    journal
        .set_exempt(&agent.id, false, NewEvent::plain(Level::Info, "no longer"))
        .await
        .unwrap();
    scratch.store.import_agent_files().await;
    assert!(!scratch.see(&binding("api", "one", 2), 3, &[2]).await.exempt);
}

#[tokio::test]
async fn pruning_keeps_an_agent_that_is_remembered_or_has_history() {
    let scratch = ScratchStore::new().await;
    let journal = &scratch.store.journal;
    scratch.see(&binding("lost", "one", 1), 0, &[1]).await;
    let with_cycle = scratch.see(&binding("busy", "two", 2), 1, &[2]).await;
    scratch.arm("c1", &with_cycle, CycleMode::Send).await;
    let gone = scratch.see(&binding("gone", "three", 3), 2, &[3]).await;
    for agent in [&with_cycle, &gone] {
        journal.forget_record(agent).await.unwrap();
    }
    journal.forget_before(Time(i64::MAX)).await.unwrap();
    let names: Vec<_> = journal
        .all_agents()
        .await
        .unwrap()
        .into_iter()
        .map(|agent| agent.name)
        .collect();
    assert_eq!(names, ["busy", "lost"]);
}

#[tokio::test]
async fn an_agent_that_has_resumed_anothers_conversation_is_still_itself_after_a_refresh() {
    let scratch = ScratchStore::new().await;
    let api = scratch.see(&binding("api", "one", 1), 0, &[1]).await;
    let web = scratch.see(&binding("web", "two", 2), 1, &[1, 2]).await;
    exempt(&scratch, &web).await;
    scratch.arm("c1", &api, CycleMode::Refresh).await;
    scratch.see(&binding("api", "two", 1), 0, &[1]).await;
    let refreshed = scratch.see(&binding("api", "two", 3), 0, &[3]).await;
    assert_eq!((refreshed.id, refreshed.exempt), (api.id, true));
}

async fn exempt(scratch: &ScratchStore, agent: &KnownAgent) {
    let event = NewEvent::plain(Level::Info, "exempt");
    scratch
        .store
        .journal
        .set_exempt(&agent.id, true, event)
        .await
        .unwrap();
}

#[tokio::test]
async fn a_bare_start_that_then_resumes_a_lost_conversation_is_the_lost_agent() {
    let scratch = ScratchStore::new().await;
    let lost = scratch.see(&binding("api", "one", 1), 0, &[1]).await;
    exempt(&scratch, &lost).await;
    assert_eq!(
        scratch.see(&binding("api", "bare", 2), 1, &[2]).await.name,
        "api-2"
    );
    for _ in 0..2 {
        let resumed = scratch.see(&binding("api", "one", 2), 1, &[2]).await;
        assert_eq!(
            (&resumed.id, resumed.name.as_str(), resumed.exempt),
            (&lost.id, "api", true)
        );
    }
    assert_eq!(
        scratch
            .store
            .journal
            .remembered_agents()
            .await
            .unwrap()
            .len(),
        1
    );
}

#[tokio::test]
async fn two_agents_on_one_conversation_keep_their_ids_when_both_restart_at_once() {
    let scratch = ScratchStore::new().await;
    let first = scratch.see(&binding("api", "one", 1), 0, &[1]).await;
    let second = scratch.see(&binding("api", "one", 2), 1, &[1, 2]).await;
    scratch.arm("c1", &first, CycleMode::Refresh).await;
    scratch.arm("c2", &second, CycleMode::Refresh).await;
    assert_eq!(
        scratch.see(&binding("api", "one", 3), 0, &[3]).await.id,
        first.id
    );
    assert_eq!(
        scratch.see(&binding("api", "one", 4), 1, &[3, 4]).await.id,
        second.id
    );
}

#[tokio::test]
async fn of_two_forgotten_agents_the_last_to_have_a_conversation_gets_it_back() {
    let scratch = ScratchStore::new().await;
    let journal = &scratch.store.journal;
    let older = scratch.see(&binding("api", "one", 1), 0, &[1]).await;
    let younger = scratch.see(&binding("api", "one", 2), 1, &[1, 2]).await;
    journal.forget_record(&younger).await.unwrap();
    sqlx::query("UPDATE agents SET changed_at = 0")
        .execute(&journal.pool)
        .await
        .unwrap();
    journal.forget_record(&older).await.unwrap();
    assert_eq!(
        scratch.see(&binding("api", "one", 3), 5, &[3]).await.id,
        older.id
    );
}

#[tokio::test]
async fn what_an_older_app_learns_after_the_first_import_is_imported_too() {
    let scratch = ScratchStore::new().await;
    let journal = &scratch.store.journal;
    let running = |session| Binding {
        process: ProcessId::of(std::process::id() as i32),
        ..binding("api", session, 1)
    };
    let agent = scratch.see(&running("one"), 3, &[]).await;
    sqlx::query("UPDATE agents SET changed_at = 0")
        .execute(&journal.pool)
        .await
        .unwrap();

    let folder = scratch.store.paths.state.join("agents");
    std::fs::create_dir(&folder).unwrap();
    let cleared = samples::record(&running("two"), 3);
    std::fs::write(
        folder.join("two.json"),
        serde_json::to_string(&cleared).unwrap(),
    )
    .unwrap();
    std::fs::write(
        folder.join(format!("{}.exempt", cleared.address.handle().key())),
        "",
    )
    .unwrap();
    scratch.store.import_agent_files().await;
    let agent = journal.agent(&agent.id).await.unwrap().unwrap();
    assert_eq!((agent.session_id.as_str(), agent.exempt), ("two", true));
}
