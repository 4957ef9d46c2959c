//! Whatever the agent's files, screen and flags hold, we do not panic and we assume nothing unsafe.

use proptest::prelude::*;
use proptest::sample::select;
use selfcycle_mux::Screen;
use selfcycle_system::config::ResumeFrom;
use selfcycle_system::fuzz;

use super::transcript::Line;
use super::{dialog, flags, screen, text};
use crate::binding::Binding;
use crate::kind::AgentKind;
use crate::reading::View;
use crate::record::Record;

const LINES: &[&str] = &[
    r#"{"type":"user","message":{"content":"[selfcycle c1] hi"},"origin":{"kind":"human"},"timestamp":"2026-01-02T03:04:05.678Z"}"#,
    r#"{"type":"assistant","uuid":"5cc4c7eb-f50e","message":{"model":"claude-opus-5","content":[{"text":"ok"},{"name":"Bash"}],"usage":{"input_tokens":3,"output_tokens":5}}}"#,
    r#"{"type":"assistant","isApiErrorMessage":true,"message":{"model":"<synthetic>","content":"API Error"}}"#,
    r#"{"type":"attachment","attachment":{"type":"queued_command","prompt":[{"text":"hi"}]}}"#,
    r#"{"type":"system","subtype":"local_command","content":"<command-name>/compact</command-name>"}"#,
    r#"{"type":"system","subtype":"compact_boundary","compactMetadata":{"trigger":"manual","preTokens":9,"postTokens":2}}"#,
];
const SCREENS: &[&str] = &[
    "● Done.\n\n────────────────────\n❯\u{a0}\x1b[2mrun the tests\x1b[0m\n────────────────────\n  ⏸ manual mode on\n",
    "──────────── a name ─\n❯\u{a0}a draft that\n  wraps \x1b[7m \x1b[0m\n────────────────────\n  ⏵⏵ accept edits on\n",
    "────────────────────\n Bash command\n\n   rm -r x\n\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n\n Esc to cancel\n",
    "────────────────────\n Accessing workspace:\n\n /tmp\n\n Quick safety check\n\n ❯ No, exit\n   Yes, I trust this folder\n\n Enter to confirm · Esc to cancel\n",
    "────────────────────\n  This session is 3h old.\n\n  ❯ 1. Resume from summary (instant, recommended)\n    2. Resume full session as-is\n    3. Don't ask me again\n\n  enter to confirm · esc to cancel\n",
];
const WORDS: &[&str] = &[
    "--verbose",
    "--model",
    "--model=a",
    "--add-dir",
    "--debug",
    "--resume",
    "-r",
    "-cnBob",
    "-d",
    "-é",
    "-",
    "--",
    "",
    "--new",
    "--new=1",
    "--tools",
    "--settings",
    r#"{"hooks":1}"#,
    "opus",
    "fix it",
    "--fork-session",
];

fn binding() -> Binding {
    Binding {
        args: vec!["claude".into()],
        ..Binding::new(AgentKind::Claude, Default::default(), "/tmp".into())
    }
}

fn record(line: &[u8]) -> Option<Record> {
    let line = Line::parse(line)?;
    line.context_tokens();
    line.record()
}

proptest! {
    #![proptest_config(fuzz::config())]

    #[test]
    fn a_multiplexers_binding_never_names_a_path_as_its_conversation(
        session_id in prop_oneof!["[0-9a-f-]{36}", "[0-9a-f./-]{36}", ".{0,40}"]
    ) {
        let is_uuid = session_id.len() == 36 && session_id.chars().all(|digit| digit.is_ascii_hexdigit() || digit == '-');
        let record = selfcycle_mux::ResumeBinding {
            mux: selfcycle_mux::MuxKind::Cmux,
            kind: "claude".into(),
            session_id: Some(session_id),
            cwd: Some("/code".into()),
            source: None,
            trusted: true,
            remote: false,
            command: String::new(),
            args: vec!["claude".into()],
            env: Default::default(),
        };
        prop_assert_eq!(crate::from_resume_binding(&record).is_some(), is_uuid);
    }

    #[test]
    fn only_a_real_model_replies_and_only_a_user_prompts(line in fuzz::json(LINES), mangled in fuzz::text(LINES)) {
        let bytes = line.to_string().into_bytes();
        if let Some(Record::Reply(_)) = record(&bytes) {
            prop_assert!(line["type"] == "assistant");
            prop_assert!(line["isApiErrorMessage"] != true);
            prop_assert!(line["message"]["model"] != "<synthetic>");
        }
        if let Some(Record::Prompt { .. }) = record(&bytes) {
            prop_assert!(line["type"] == "attachment" || (line["type"] == "user" && line["isMeta"] != true));
        }
        // Text that is no JSON at all must not make the reader panic.
        record(mangled.as_bytes());
    }

    #[test]
    fn no_screen_is_an_empty_box_or_our_question_without_its_marks(
        shown in fuzz::text(SCREENS),
        width in 0..120usize,
        plain: bool,
        solid in prop::option::of(0..20usize),
    ) {
        let screen = if plain {
            Screen { solid_in_box: solid, ..Screen::from_plain(&shown, Some(width), 12) }
        } else {
            Screen::from_ansi(&shown, width)
        };
        let text = screen.excerpt();
        if screen::read(&screen).view == View::EmptyBox {
            prop_assert!(text.contains('❯') && text.lines().filter(|row| row.contains('─')).count() >= 2);
        }
        if let Some(answer) = dialog::answer(&screen, &binding(), &Default::default(), ResumeFrom::default()) {
            let allowed = ["Yes, I trust this folder", "Resume full session"];
            prop_assert!(allowed.iter().any(|label| answer.question.wanted.starts_with(label)));
        }
        prop_assert!(screen::crash_screen(&screen).is_none_or(|crash_screen| crash_screen.row < screen.rows.len()));
    }

    #[test]
    fn a_prompt_is_typed_whole_in_any_pane(
        prompt in fuzz::text(SCREENS),
        width in 0..200usize,
        height in 0..60usize,
        keys_only: bool,
    ) {
        let prompt = text::without_unsupported_chars(&selfcycle_system::prompt::clean(&prompt));
        let typed = text::pieces(&prompt, width, height, keys_only).concat();
        prop_assert_eq!(text::comparable(&typed), text::comparable(&prompt));
    }

    #[test]
    fn a_resume_has_one_conversation_no_old_prompt_and_the_same_flags_next_time(
        words in prop::collection::vec(select(WORDS), 0..8),
    ) {
        let line = |words: Vec<String>| [vec!["claude".to_owned()], words].concat();
        // The last words stand for the value that any real command line has after its last flag.
        let old = words.into_iter().chain(["x", "--", "old prompt"]).map(String::from).collect();
        let Ok(kept) = flags::for_resume(&line(old)) else { return Ok(()) };
        let mut new: Vec<_> = kept.iter().cloned().flat_map(flags::Flag::words).collect();
        prop_assert!(!new.contains(&"old prompt".into()));
        new.extend(["--resume", "ID"].map(String::from));
        let resumes: Vec<_> = flags::all(&line(new.clone())).into_iter().filter(|flag| flag.name == "--resume").collect();
        prop_assert_eq!(resumes, [flags::Flag::new("--resume", Some("ID"))]);
        prop_assert_eq!(flags::for_resume(&line(new)), Ok(kept));
    }
}
