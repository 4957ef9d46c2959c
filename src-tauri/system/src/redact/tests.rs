//! Tests of what the redactor masks, and what it leaves readable.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::fuzz;

const KEY_ROW: &str = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";

fn redactor_for(env: &[(&str, &str)], args: &[&str]) -> Redactor {
    let mut redactor = Redactor::empty();
    let env = env
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()))
        .collect();
    redactor.learn(
        &env,
        &args.iter().map(|arg| arg.to_string()).collect::<Vec<_>>(),
    );
    redactor
}

fn assert_redacts(redactor: &Redactor, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(redactor.redact(text), *expected);
    }
}

#[test]
fn known_values_go_even_when_a_screen_wraps_them() {
    let redactor = redactor_for(
        &[
            ("DB_PASSWORD", "plüm-tree-9"),
            ("DB_URL", "pg://me:quince77@db/x"),
        ],
        &[r#"--settings={"env":{"MY_TOKEN":"medlar-42"}}"#],
    );
    assert_eq!(
        redactor.redact("a plüm-t\n  ree-9 b quince77 c medlar-42"),
        "a [redacted] b [redacted] c [redacted]"
    );
}

#[test]
fn a_secret_that_is_not_utf8_goes_both_escaped_and_as_a_screen_shows_it() {
    let escaped = os_text::encode(b"pl\xfcm-tree");
    let redactor = redactor_for(&[("DB_PASSWORD", &escaped)], &[]);
    assert_redacts(&redactor, &[(&escaped, MASK), ("pl\u{fffd}m-tree", MASK)]);
}

#[test]
fn inline_json_goes_whole_when_a_screen_shows_it() {
    let json = r#"{"env": {"STRIPE": "quince77"}}"#;
    assert_eq!(
        redactor_for(&[], &[json]).redact(&format!("claude --settings '{json}'")),
        "claude --settings '[redacted]'"
    );
}

#[test]
fn token_shapes_go_untaught() {
    assert_redacts(
        &Redactor::empty(),
        &[
            (
                "use sk-ant-api03-abcdefghijklmnopqrst now",
                "use [redacted] now",
            ),
            ("ghp_abcdefghijklmnopqrstuvwxyz0123456789", "[redacted]"),
            (
                "Authorization: Bearer abc.def.ghi.jkl",
                "Authorization: Bearer [redacted]",
            ),
            ("export API_KEY='hunter22'", "export API_KEY='[redacted]'"),
            (
                "STRIPE=hunter22 NODE_ENV=production A=$FROM_B",
                "STRIPE=[redacted] NODE_ENV=production A=$FROM_B",
            ),
            ("curl -H 'X-Team: hunter22'", "curl -H 'X-Team: [redacted]'"),
            (
                r#"{"password": "hunter22"}"#,
                r#"{"password": "[redacted]"}"#,
            ),
            (
                "deploy --token hunter22 now",
                "deploy --token [redacted] now",
            ),
            ("https://me:hunter2@host/", "https://me:[redacted]@host/"),
        ],
    );
}

#[test]
fn a_value_goes_whatever_its_variable_is_called() {
    let redactor = redactor_for(
        &[
            ("STRIPE", "quince77"),
            ("WORD", "swordfish"),
            ("HOOK", "https://hooks.example/services/x9Kq2mZp7Lw4"),
            (
                "ANTHROPIC_CUSTOM_HEADERS",
                "X-Team: plum-tree\nAuthorization: Token medlar-jam",
            ),
        ],
        &[],
    );
    assert_redacts(
        &redactor,
        &[
            (
                "quince77, swordfish, plum-tree, medlar-jam",
                "[redacted], [redacted], [redacted], [redacted]",
            ),
            ("post to /x9Kq2mZp7Lw4", "post to /[redacted]"),
            (
                "swordfishing at hooks.example",
                "swordfishing at hooks.example",
            ),
        ],
    );
}

#[test]
fn values_in_an_agents_files_go() {
    let mut redactor = Redactor::empty();
    redactor.learn_json(&json!({
        "model": "claude-opus-5",
        "env": { "STRIPE": "plum-tree" },
        "mcpServers": { "db": { "command": "serve", "args": ["--login=medlar-jam", "sloe4gin7"], "headers": { "Team": "rowan-jelly" } } },
    }));
    redactor.learn_json(&json!("You are careful. The door code is quince77."));
    assert_eq!(
        redactor
            .redact("plum-tree medlar-jam sloe4gin7 rowan-jelly quince77, careful claude-opus-5"),
        "[redacted] [redacted] [redacted] [redacted] [redacted], careful claude-opus-5"
    );
}

#[test]
fn colour_codes_hide_no_secret() {
    assert_redacts(
        &redactor_for(&[("DB_PASSWORD", "plum-tree-9")], &[]),
        &[
            (
                "got \x1b[31mghp_abcdefghijklmnopqrstuvwxyz0123456789\x1b[0m",
                "got [redacted]",
            ),
            (
                "got \x1b[01;31m\x1b[Kplum\x1b[m\x1b[K-tree-9",
                "got [redacted]",
            ),
            (
                "\x1b[34m\"password\"\x1b[0m: \x1b[32m\"hunter22\"\x1b[0m",
                r#""password": "[redacted]""#,
            ),
            (
                "a\u{1b}]0;title\u{7}\nb\u{9b}\x1b]never ended\nc",
                "a\nb\nc",
            ),
        ],
    );
}

#[test]
fn an_unknown_token_goes_from_every_row_that_it_is_wrapped_over() {
    assert_redacts(
        &Redactor::empty(),
        &[
            (
                "❯ use sk-ant-api03-abcdefghijkl\n  mnopqrstuvwxyzabcdefghijklmno\n  pq now",
                "❯ use [redacted] now",
            ),
            (
                "  a long row of words, then gh\n  p_abcdefghijklmnopqrstuvwxyz",
                "  a long row of words, then [redacted]",
            ),
            (
                "a much longer row than any of the folded ones\nghp_abcdefghijklmnopqrst\n0123456789abcdef",
                "a much longer row than any of the folded ones\n[redacted]",
            ),
            (
                "API_KEY=hunter22\nHOME=/home/me",
                "API_KEY=[redacted]\nHOME=/home/me",
            ),
        ],
    );
}

#[test]
fn what_a_cut_leaves_of_a_secret_goes() {
    assert_redacts(
        &redactor_for(&[("DEPLOY_TOKEN", "q7Lm2Xw9Rt4Zp8Kd3Vn6")], &[]),
        &[
            ("use q7Lm2Xw9Rt4Z…", "use [redacted]…"),
            ("9Rt4Zp8Kd3Vn6 was refused", "[redacted] was refused"),
            (
                "Us8cKj\nAB==\n-----END PRIVATE KEY-----\ndone",
                "[redacted]\n[redacted]\n-----END PRIVATE KEY-----\ndone",
            ),
            (
                &format!("  {KEY_ROW}\n  {KEY_ROW}\nit ends here"),
                "  [redacted]\n  [redacted]\nit ends here",
            ),
        ],
    );
}

#[test]
fn ordinary_text_stays() {
    let redactor = redactor_for(
        &[
            ("PWD", "/home/me/billing"),
            ("APP", "billing"),
            ("SSH_AUTH_SOCK", "/tmp/agent"),
            ("KEYTIMEOUT", "1"),
        ],
        &[],
    );
    let text = "cd /home/me/billing; ls /tmp/agent; the task-list-of-the-whole-team has 1 key point\n\
                commit 0123456789abcdef0123456789abcdef01234567\n\tand 日本語";
    assert_eq!(redactor.redact(text), text);
}

#[test]
fn a_developers_usual_variables_and_servers_leave_a_failed_build_readable() {
    let mut redactor = redactor_for(
        &[
            (
                "GOOGLE_APPLICATION_CREDENTIALS",
                "/usr/share/a-missing-file.json",
            ),
            ("PGUSER", "postgres"),
            ("ENVIRONMENT", "testing"),
            ("CLOUDSDK_PYTHON", "python3"),
            ("DJANGO_SETTINGS_MODULE", "shop.settings"),
            ("RUSTUP_TOOLCHAIN", "stable-x86_64-unknown-linux-gnu"),
        ],
        &[],
    );
    redactor.learn_json(&json!({
        "hooks": { "Stop": [{ "command": "./run_e2e_tests.sh" }] },
        "mcpServers": { "docs": { "args": ["server", "context"] } },
    }));
    let text = "CC=clang-17 TARGET=frontend python3 -m pytest: testing the postgres shop.settings \
             failed in /usr/share/project/src/server.rs at `let context`, by run_e2e_tests.sh \
             for x86_64-unknown-linux-gnu";
    assert_eq!(redactor.redact(text), text);
}

const SAMPLES: &[&str] = &[
    "❯ use plüm-tree-9é and sk-ant-api03-abcdefghijkl\n  mnop TOKEN=日本語日本語\n│ X-Team: abcdefg",
    "-----BEGIN PRIVATE KEY-----\nMIIEvQ\n-----END PRIVATE KEY-----\n\x1b[31mswordfish",
];

proptest! {
    #![proptest_config(fuzz::config())]

    #[test]
    fn no_text_keeps_a_known_secret_or_an_escape(text in fuzz::text(SAMPLES)) {
        let redacted = redactor_for(&[("DB_PASSWORD", "plüm-tree-9é"), ("WORD", "swordfish")], &[]).redact(&text);
        prop_assert!(!redacted.contains("plüm-tree-9é") && !redacted.contains('\x1b'), "{redacted:?}");
    }
}
