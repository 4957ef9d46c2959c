use std::fs::File;
use std::os::unix::fs::FileExt;

use super::execute;
use crate::journal::Journal;
use crate::samples::{self, ScratchStore, binding};

#[tokio::test]
async fn a_process_that_is_stopped_while_it_opens_the_journal_holds_up_nobody() {
    let scratch = ScratchStore::new().await;
    let path = scratch.store.paths.journal();
    let stopped_process = File::create(path.with_extension("setup-lock")).unwrap();
    stopped_process.lock().unwrap();
    Journal::open(&path).await.unwrap();
}

#[tokio::test]
async fn a_commit_asks_a_mac_to_flush_its_drive() {
    let scratch = ScratchStore::new().await;
    let query = sqlx::query_scalar::<_, bool>("PRAGMA fullfsync");
    assert!(query.fetch_one(&scratch.store.journal.pool).await.unwrap());
}

#[tokio::test]
async fn a_journal_from_a_newer_version_is_refused() {
    let scratch = ScratchStore::new().await;
    execute(
        &scratch,
        "INSERT INTO _sqlx_migrations VALUES (9999, 'later', 0, 1, x'00', 0)",
    )
    .await;
    assert!(
        Journal::open(&scratch.store.paths.journal())
            .await
            .is_err_and(|error| error.is_newer_journal())
    );
}

#[tokio::test]
async fn remembered_agents_outlast_damage_elsewhere_in_the_journal() {
    let scratch = ScratchStore::new().await;
    let agent = scratch.see(&binding("api", "one", 1), 0, &[1]).await;
    execute(
        &scratch,
        "WITH RECURSIVE counted(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < 3000)
         INSERT INTO events (at, level, message) SELECT n, 'info', hex(zeroblob(100)) FROM counted;
         PRAGMA wal_checkpoint(TRUNCATE)",
    )
    .await;
    let path = scratch.store.paths.journal();
    File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .write_all_at(&[0xff; 8192], 4096 * 100)
        .unwrap();
    assert!(
        Journal::open(&path)
            .await
            .unwrap()
            .examine()
            .await
            .unwrap()
            .is_some()
    );
    assert_eq!(
        Journal::open(&path)
            .await
            .unwrap()
            .remembered_agents()
            .await
            .unwrap(),
        [agent]
    );
}

#[tokio::test]
async fn each_conversation_in_a_released_journal_becomes_an_agent_with_its_cycles() {
    let folder = tempfile::tempdir().unwrap();
    let paths = samples::paths(folder.path());
    paths.create().unwrap();
    std::fs::copy(
        concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../tests/fixtures/journal-0004.db"
        ),
        paths.journal(),
    )
    .unwrap();
    let journal = Journal::open(&paths.journal()).await.unwrap();
    let cycles = journal.recent_cycles(u32::MAX).await.unwrap();
    assert!(cycles.len() > 1);
    for cycle in cycles {
        let agent = journal.agent(&cycle.agent).await.unwrap().unwrap();
        assert_eq!(agent.session_id, cycle.binding.session_id);
        assert_eq!(
            agent.name.split('~').next(),
            Some(cycle.binding.folder_name())
        );
    }
    assert_eq!(
        journal.last_notified().await.unwrap(),
        journal.last_event_id().await.unwrap()
    );
}
