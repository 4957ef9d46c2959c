//! Fuzz tests: no answer from cmux makes us panic, target the wrong surface or trust a foreign
//! binding.

use proptest::prelude::*;
use selfcycle_system::fuzz;

use super::connection::Rejection;
use super::{binding, listing};

const TREES: &[&str] = &[
    r#"{"windows":[{"workspaces":[{"id":"w","title":"api","panes":[{"surfaces":[{"id":"67456e39-a5ca-4a6c-93c8-e5dd2ccc97e0","type":"terminal","tty":"/dev/ttys001"},{"id":"surface:2"}]}]}]},{"workspaces":[]}]}"#,
];
const BINDINGS: &[&str] = &[
    r#"{"resume_binding":{"kind":"claude","source":"agent-hook","cwd":"/p","checkpoint_id":"5cc4c7eb-f50e-4aaa-b08f-a4153dd90226","environment":{"A":"b"},"launch_command":{"launcher":"claude","arguments":["claude","--model","opus"]}}}"#,
    r#"{"resume_binding":{"kind":"claude","source":"cli","cwd":"/p","checkpoint_id":"5cc4c7eb-f50e-4aaa-b08f-a4153dd90226","command":"claude"}}"#,
];
const COMMANDS: &[&str] = &[
    r#"cd -- '/p' 2>/dev/null || [ ! -d '/p' ] && /bin/sh -c 'env A=b "$CMUX_CLAUDE_WRAPPER_SHIM" --resume id'"#,
    "cd /p && A=b /abs/claude --resume id",
];
const REJECTIONS: &[&str] = &[
    r#"{"code":"rate_limited","message":"slow","data":{"retry_after_ms":5}}"#,
    r#"{"code":"overloaded","message":"full","data":{"retry_after_ms":5}}"#,
    r#"{"code":"internal_error","message":"rate_limited","data":{"retry_after_ms":5}}"#,
];

proptest! {
    #![proptest_config(fuzz::config())]

    #[test]
    fn every_surface_has_an_id_that_cmux_will_not_take_for_the_focused_one(tree in fuzz::json(TREES)) {
        let nodes = listing::nodes(tree);
        prop_assert!(nodes.iter().all(|node| listing::is_uuid(&node.id)));
    }

    #[test]
    fn a_binding_is_trusted_only_from_the_hook(reply in fuzz::json(BINDINGS)) {
        let Some(tracked) = binding::of(&reply) else { return Ok(()) };
        prop_assert_eq!(tracked.trusted, reply["resume_binding"]["source"] == "agent-hook");
    }

    #[test]
    fn a_command_gives_the_agent_or_nothing(command in fuzz::text(COMMANDS)) {
        let tracked = binding::of(&serde_json::json!({ "resume_binding": { "kind": "claude", "command": command } })).unwrap();
        prop_assert!(tracked.args.first().is_none_or(|program| std::path::Path::new(program).ends_with("claude")));
    }

    #[test]
    fn only_a_request_that_was_put_off_is_sent_again(error in fuzz::json(REJECTIONS)) {
        let rejection: Rejection = serde_json::from_value(error).unwrap_or_default();
        prop_assert_eq!(rejection.retry_delay().is_some(), ["rate_limited", "overloaded"].contains(&&*rejection.code));
    }
}
