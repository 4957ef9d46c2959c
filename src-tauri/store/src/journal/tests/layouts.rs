use selfcycle_cycle::Time;
use selfcycle_mux::Layout;
use selfcycle_system::redact::Redactor;
use serde_json::json;

use crate::identity::Sighting;
use crate::known_agent::{KnownAgent, RememberedAgent};
use crate::samples::{self, Alive, ScratchStore, binding};

fn layout(fingerprint: u32, folder: &str) -> Layout {
    let panes = json!([{ "id": "%0", "folder": folder }]);
    let window = json!({ "index": 0, "columns": 80, "rows": 24, "splits": "", "panes": panes });
    serde_json::from_value(json!({ "fingerprint": fingerprint, "windows": [window] })).unwrap()
}

async fn see(scratch: &ScratchStore, number: i32, layout: &Layout) -> KnownAgent {
    let binding = binding("api", &format!("conversation {number}"), number);
    let record = RememberedAgent {
        layout_fingerprint: Some(layout.fingerprint),
        ..samples::record(&binding, number)
    };
    let sighting = Sighting {
        binding: &binding,
        address: &record.address,
        server: None,
        record: Some(&record),
        layout: Some(layout),
        redactor: Some(&Redactor::default()),
    };
    let journal = &scratch.store.journal;
    journal.see_agent(&sighting, &Alive(&[1, 2])).await.unwrap()
}

async fn layout_of(scratch: &ScratchStore, agent: &KnownAgent) -> Option<Layout> {
    let record = agent.record.as_ref().unwrap();
    scratch.store.journal.layout_of(record).await.unwrap()
}

#[tokio::test]
async fn a_layout_stays_for_as_long_as_some_record_names_it() {
    let scratch = ScratchStore::new().await;
    let journal = &scratch.store.journal;
    let first = layout(u32::MAX, "/first");
    see(&scratch, 1, &first).await;
    let lost = see(&scratch, 2, &first).await;
    let mut seen = Vec::new();
    for fingerprint in 1..=3 {
        seen.push(see(&scratch, 1, &layout(fingerprint, "/later")).await);
    }
    assert_eq!(layout_of(&scratch, &lost).await, Some(first));
    assert_eq!(layout_of(&scratch, &seen[0]).await, None);

    journal.forget_record(&lost).await.unwrap();
    journal.forget_before(Time(0)).await.unwrap();
    assert_eq!(layout_of(&scratch, &lost).await, None);
    assert_eq!(
        layout_of(&scratch, &seen[2]).await,
        Some(layout(3, "/later"))
    );
}

#[tokio::test]
async fn a_layout_is_stored_redacted() {
    let scratch = ScratchStore::new().await;
    let secret = format!("ghp_{}", "madeUp".repeat(6));
    let agent = see(&scratch, 1, &layout(1, &format!("/tmp/{secret}"))).await;
    let stored = format!("{:?}", layout_of(&scratch, &agent).await);
    assert!(stored.contains("/tmp/") && !stored.contains(&secret));
}
