use selfcycle_cycle::CycleMode;

use crate::journal::Journal;
use crate::journal::events::{Level, NewEvent};
use crate::journal::log_query::{Event, LONGEST_SEARCH, LogFilter};
use crate::samples::{ScratchStore, binding};

async fn messages(journal: &Journal, filter: &LogFilter) -> Vec<String> {
    let events = journal.last_events(filter, None, 100).await.unwrap();
    events.into_iter().map(|event| event.message).collect()
}

#[tokio::test]
async fn a_search_ignores_case_and_takes_every_character_literally() {
    let scratch = ScratchStore::new().await;
    let journal = &scratch.store.journal;
    for message in [
        "100% Done",
        "a_b",
        "axb",
        r"C:\dir",
        "ÉTÉ [1]*?",
        "été 1",
        "Straße",
    ] {
        journal
            .log(None, NewEvent::plain(Level::Info, message))
            .await
            .unwrap();
    }
    journal
        .log(
            None,
            NewEvent::plain(Level::Info, "with details")
                .seen("Idle")
                .excerpt("Draft"),
        )
        .await
        .unwrap();
    for (text, expected) in [
        ("% dONE", vec!["100% Done"]),
        ("%", vec!["100% Done"]),
        ("a_b", vec!["a_b"]),
        (r"\", vec![r"C:\dir"]),
        ("Été", vec!["ÉTÉ [1]*?", "été 1"]),
        ("é [1]*?", vec!["ÉTÉ [1]*?"]),
        ("AßE", vec!["Straße"]),
        ("idle", vec!["with details"]),
        ("draft", vec!["with details"]),
        ("absent", vec![]),
    ] {
        assert_eq!(
            messages(
                journal,
                &LogFilter {
                    text: text.into(),
                    ..LogFilter::default()
                }
            )
            .await,
            expected,
            "{text}"
        );
    }
    let longest = LogFilter {
        text: "𐐀".repeat(LONGEST_SEARCH),
        ..LogFilter::default()
    };
    assert!(messages(journal, &longest).await.is_empty());
}

#[tokio::test]
async fn an_agents_log_has_its_cycles_and_the_events_about_it() {
    let scratch = ScratchStore::new().await;
    let journal = &scratch.store.journal;
    let api = scratch.see(&binding("api", "one", 1), 0, &[1]).await;
    let web = scratch.see(&binding("web", "two", 2), 0, &[2]).await;
    scratch.arm("c1", &api, CycleMode::Send).await;
    scratch.arm("c2", &web, CycleMode::Refresh).await;
    journal
        .log(
            None,
            NewEvent::plain(Level::Warn, "crashed").about_agent(&api.id),
        )
        .await
        .unwrap();
    journal
        .log(None, NewEvent::plain(Level::Error, "unrelated"))
        .await
        .unwrap();
    assert_eq!(
        messages(
            journal,
            &LogFilter {
                agent: Some(api.id),
                ..LogFilter::default()
            }
        )
        .await,
        ["armed c1", "crashed"]
    );
    assert_eq!(
        messages(
            journal,
            &LogFilter {
                level: Level::Warn,
                ..LogFilter::default()
            }
        )
        .await,
        ["crashed", "unrelated"]
    );
}

#[tokio::test]
async fn pages_meet_without_a_gap_in_either_direction() {
    let scratch = ScratchStore::new().await;
    let journal = &scratch.store.journal;
    for level in [Level::Warn, Level::Info].repeat(4) {
        journal
            .log(None, NewEvent::plain(level, "line"))
            .await
            .unwrap();
    }
    let filter = LogFilter {
        level: Level::Warn,
        ..LogFilter::default()
    };
    let ids = |events: Vec<Event>| events.iter().map(|event| event.id).collect::<Vec<_>>();
    assert_eq!(
        ids(journal.last_events(&filter, None, 2).await.unwrap()),
        [5, 7]
    );
    assert_eq!(
        ids(journal.last_events(&filter, Some(5), 2).await.unwrap()),
        [1, 3]
    );
    assert_eq!(
        ids(journal.events_after(&filter, 1, 2).await.unwrap()),
        [3, 5]
    );
    assert_eq!(
        journal.first_of_last_events(&filter, 3).await.unwrap(),
        Some(3)
    );
}
