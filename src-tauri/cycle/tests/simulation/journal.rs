//! Progress that another version of Selfcycle has journalled still reads.

use selfcycle_cycle::{Delivery, FallbackReason, Phase, Progress, Wait};

#[test]
fn progress_keeps_its_stored_names_and_needs_no_wait() {
    let json =
        r#"{"by_typing":true,"leg":"pause","second_leg":true,"setback":{"cannot_restart":"why"}}"#;
    let expected = Progress {
        delivery: Delivery::Keys,
        phase: Phase::Pause,
        is_second_phase: true,
        fallback: Some(FallbackReason::CannotRestart("why".into())),
        waiting_for: None,
        ..Progress::default()
    };
    assert_eq!(serde_json::from_str::<Progress>(json).unwrap(), expected);
}

#[test]
fn a_wait_from_a_newer_version_reads_as_unknown() {
    for (name, wait) in [("turn_end", Wait::TurnEnd), ("full_moon", Wait::Unknown)] {
        let json = format!(r#"{{"waiting_for":"{name}"}}"#);
        let progress: Progress = serde_json::from_str(&json).unwrap();
        assert_eq!(progress.waiting_for, Some(wait));
    }
}
