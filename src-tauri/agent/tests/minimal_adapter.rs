//! The least that a new kind of agent must implement. A new required method breaks this test.

use std::time::Duration;

use selfcycle_agent::PaneSigns;
use selfcycle_agent::{
    Adapter, Binding, Ending, Inspection, Launch, Launching, LiveAgent, Permissions, Reading,
    SeenPermissionMode, Transcript, Typing,
};
use selfcycle_cycle::{AgentProfile, Timings};
use selfcycle_mux::{Key, Screen, Stroke};
use selfcycle_system::process::{Invocation, Process, ProcessId};

struct Minimal;

impl Adapter for Minimal {
    fn recognise(
        &self,
        _process: &Process,
        _invocation: &Invocation,
        _signs: &PaneSigns<'_>,
    ) -> Option<LiveAgent> {
        None
    }

    fn process_on_conversation(&self, _binding: &Binding) -> Option<ProcessId> {
        None
    }

    fn profile(&self) -> AgentProfile {
        let second = Duration::from_secs(1);
        AgentProfile {
            compact_command: "/compact",

            timings: Timings {
                start_unwatched: second,
                start_poll: second,
                start_settle: second,
                idle_settle: second,
                transcript_lag: second,
                prompt_lost: second,
                pause_before_enter: second,
                enter_lingers: second,
                enter_dropped: second,
                erase_echo: second,
                dialog_settle: second,
                key_ignored: second,
            },
        }
    }

    fn transcript(&self, _binding: &Binding) -> Option<Box<dyn Transcript>> {
        None
    }

    fn read_screen(&self, _screen: &Screen) -> Reading {
        Reading::default()
    }

    fn launch(&self, _binding: &Binding, _mode: Option<&str>) -> Result<Launch, String> {
        Err("this agent cannot be restarted".into())
    }

    fn resume_command(&self, binding: &Binding, _mode: Option<&str>) -> Vec<String> {
        vec!["minimal".into(), binding.session_id.to_string()]
    }

    fn ending(&self, _binding: &Binding) -> Ending {
        Ending::Exited
    }

    fn is_needed_for_restore(&self, variable: &str) -> bool {
        matches!(variable, "HOME" | "PATH")
    }
}

impl Permissions for Minimal {
    fn mode_after_stop(&self, _binding: &Binding, _seen: &SeenPermissionMode) -> String {
        "ask".into()
    }

    fn is_wider_mode(&self, new: &str, old: &str) -> bool {
        new != old
    }

    fn widened_by_flags(&self, planned: &[String], actual: &[String]) -> Option<String> {
        (planned != actual).then(|| "with other flags".into())
    }

    fn inline_permission_rules(&self, args: &[String]) -> Vec<String> {
        args.to_vec()
    }
}

impl Typing for Minimal {}
impl Inspection for Minimal {}
impl Launching for Minimal {}

const ADAPTER: &dyn Adapter = &Minimal;

#[test]
fn by_default_a_text_is_typed_in_one_paste() {
    let text = "a long line\n".repeat(100);
    let screen = Screen::default();
    let binding = Binding::new(Default::default(), "s".into(), "/".into());
    assert!(ADAPTER.has_room(&text, &screen));
    assert_eq!(ADAPTER.pieces(&text, &screen), [text.as_str()]);
    assert_eq!(
        ADAPTER.strokes(&binding, None, &text, &screen),
        [Stroke::Paste(text)]
    );
    assert_eq!(ADAPTER.submit_keys(&binding, 0), [Key::Enter]);
}

#[test]
fn by_default_the_version_is_the_first_word_that_starts_with_a_digit() {
    assert_eq!(
        ADAPTER.version_in("minimal-cli 0.4.1 (2026)"),
        Some("0.4.1")
    );
    assert_eq!(ADAPTER.version_in("unknown option"), None);
}

#[test]
fn by_default_the_optional_features_are_off() {
    assert!(ADAPTER.plugin().is_none());
    assert!(ADAPTER.startup_files().is_none());
    assert!(ADAPTER.compact_command(None).is_none());
    assert!(!ADAPTER.takes_piped_prompt("0.4.1"));
}
