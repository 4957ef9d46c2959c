//! Its own test program, because a process has only one panic hook and one log.

use selfcycle_system::log;

#[test]
fn a_panic_reaches_the_log_with_its_place_and_without_secrets() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("log");
    log::write_to(file.clone());
    log::record_panics("the watchdog".into());
    let panicked =
        std::panic::catch_unwind(|| panic!("bad key sk-ant-api03-Zq8xK2mN4pR7sT9vW1yB3dF5gH6j"));
    drop(std::panic::take_hook());
    assert!(panicked.is_err());
    let text = std::fs::read_to_string(file).unwrap();
    assert!(
        text.contains("the watchdog panicked at") && text.contains("panic_log.rs"),
        "{text}"
    );
    assert!(text.contains("bad key [redacted]"), "{text}");
}
