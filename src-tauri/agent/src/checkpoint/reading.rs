//! Recognising a checkpoint, and a resume from a checkpoint, in what a model or a person wrote.

use std::sync::LazyLock;

use regex_lite::Regex;

const ACTIVE: &str = "PAUSE_CHECKPOINT:ACTIVE";
const RESUMED: &str = "PAUSE_CHECKPOINT:RESUMED";

/// A checkpoint has eight fields. A model may merge or drop some fields, but a reply that only
/// mentions the marker has fewer than this.
const FEWEST_FIELDS: usize = 4;

/// Labels can be in any language, so they are known by their shape: before a colon, bold, or a
/// heading.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let heading = r"#+ [^:：]+[:：]?";
    let bold = r"\*\*[^*]{1,80}\*\*[:：]?";
    let plain = r"[^:：]{1,80}(?:\*\*)?(?::(?:\s|$|\*\*)|：)";
    Regex::new(&format!(
        r"^\s*(?:[-*+] |\d+[.)] )?(?:{heading}|{bold}|{plain})"
    ))
    .expect("a fixed, tested pattern")
});

const POLITENESS: [&str; 8] = ["ok", "okay", "yes", "please", "now", "and", "so", "thanks"];
const CONTINUE: [&str; 25] = [
    "continue",
    "resume",
    "proceed",
    "go on",
    "carry on",
    "keep going",
    "continuar",
    "continúa",
    "continua",
    "sigue",
    "continuer",
    "continuez",
    "reprends",
    "weiter",
    "mach weiter",
    "weitermachen",
    "fortfahren",
    "ga door",
    "fortsätt",
    "kontynuuj",
    "devam",
    "продолжай",
    "продолжить",
    "продолжи",
    "продовжуй",
];
/// Words for "continue" in scripts that put no space after a word.
const CONTINUE_JOINED: [&str; 7] = ["继续", "请继续", "繼續", "請繼續", "続け", "続行", "계속"];

fn is_marker(line: &str, marker: &str) -> bool {
    line.chars()
        .filter(|character| !character.is_whitespace() && !"*`#\\".contains(*character))
        .eq(marker.chars())
}

fn is_fence(line: &str) -> bool {
    line.trim_start().starts_with("```")
}

/// The checkpoint in a reply: from the marker, or the code fence around the marker, to the reply's
/// end.
pub fn checkpoint(reply: &str) -> Option<String> {
    let lines: Vec<_> = reply.lines().collect();
    let marker = lines.iter().rposition(|line| is_marker(line, ACTIVE))?;
    let fences: Vec<_> = (0..marker).filter(|at| is_fence(lines[*at])).collect();
    let start = if fences.len() % 2 == 1 {
        fences[fences.len() - 1]
    } else {
        marker
    };
    (filled_fields(&lines[marker + 1..]) >= FEWEST_FIELDS)
        .then(|| lines[start..].join("\n").trim().to_owned())
}

fn filled_fields(lines: &[&str]) -> usize {
    let mut count = 0;
    let mut awaits_value = false;
    for line in lines.iter().filter(|line| !is_fence(line)) {
        let label = LABEL.find(line);
        awaits_value |= label.is_some();
        if awaits_value
            && line[label.map_or(0, |label| label.end())..]
                .chars()
                .any(char::is_alphanumeric)
        {
            count += 1;
            awaits_value = false;
        }
    }
    count
}

/// Our skill makes the agent write this marker, whatever words the person resumed with.
pub fn says_resumed(reply: &str) -> bool {
    reply.lines().any(|line| is_marker(line, RESUMED))
}

pub fn asks_to_continue(prompt: &str) -> bool {
    let start: String = prompt.chars().take(80).collect::<String>().to_lowercase();
    let words = start
        .split_whitespace()
        .map(|word| word.trim_matches(|character: char| !character.is_alphanumeric()));
    let words: Vec<_> = words
        .skip_while(|word| word.is_empty() || POLITENESS.contains(word))
        .collect();
    let begins = |phrase: &&str| words.starts_with(&phrase.split(' ').collect::<Vec<_>>());
    let asks = CONTINUE.iter().any(begins)
        || CONTINUE_JOINED
            .iter()
            .any(|word| words.concat().starts_with(word));
    asks && !prompt.trim_end().ends_with(['?', '？'])
}

#[cfg(test)]
mod tests {

    use super::*;

    const LABELS: [&str; 8] = [
        "Goal and done condition",
        "Completed",
        "Current stopping point",
        "Remaining work",
        "First action on resume",
        "Do not repeat",
        "Constraints and settled decisions",
        "Live state, running work, and facts to recheck",
    ];

    fn fields(form: &str) -> String {
        LABELS.map(|label| form.replace("LABEL", label)).join("\n")
    }

    #[test]
    fn a_checkpoint_is_read_in_any_of_the_ways_that_models_write_one() {
        let forms = [
            "LABEL: fact",
            "- **LABEL:** fact",
            "1. **LABEL**: fact",
            "**LABEL**\n- fact\n- fact\n",
            "### LABEL\nfact",
            "LABEL:\r\n  - fact\r",
            "目标与完成条件：事实",
            "- Ziel und Abschlussbedingung: läuft",
        ];
        for marker in [
            "PAUSE_CHECKPOINT: ACTIVE",
            "**PAUSE_CHECKPOINT: ACTIVE**",
            " `PAUSE_CHECKPOINT: ACTIVE`",
        ] {
            for form in forms {
                let written = format!("{marker}\n{}\nSay continue.", fields(form));
                let read = checkpoint(&format!("Stopping here.\n{written}"));
                assert_eq!(
                    read,
                    Some(written.replace('\r', "").trim().into()),
                    "{form}"
                );
            }
        }
        let fenced = format!(
            "```text\nPAUSE_CHECKPOINT: ACTIVE\n{}\n```",
            fields(forms[0])
        );
        assert_eq!(
            checkpoint(&format!("```\nls\n```\nPaused.\n{fenced}")),
            Some(fenced)
        );
    }

    const REPLIES: &[&str] = &[
        "Stopping.\nPAUSE_CHECKPOINT: ACTIVE\n- **Goal:** a\n- **Done:** b\n- **Next:** c\n- **Avoid:** d\n- **Live:** e",
        "```\n**PAUSE_CHECKPOINT: ACTIVE**\n### 目标\n甲\n完成：乙\n1. Next: c\nAvoid:\n  - d\nLive: e\n```",
        "PAUSE_CHECKPOINT: RESUMED\nok, please continue",
    ];

    proptest::proptest! {
        #![proptest_config(selfcycle_system::fuzz::config())]

        #[test]
        fn a_checkpoint_is_the_replys_own_end_and_reads_the_same_when_quoted(
            reply in selfcycle_system::fuzz::text(REPLIES),
        ) {
            let bare = |text: &str| text.split_whitespace().collect::<String>();
            asks_to_continue(&reply);
            if let Some(found) = checkpoint(&reply) {
                proptest::prop_assert!(bare(&reply).ends_with(&bare(&found)));
                proptest::prop_assert_eq!(checkpoint(&found).as_deref().map(bare), Some(bare(&found)));
            }
        }
    }

    #[test]
    fn talk_of_the_marker_is_no_checkpoint() {
        for reply in [
            include_str!("../../texts/pause.md").into(),
            format!(
                "It begins with PAUSE_CHECKPOINT: ACTIVE\n{}",
                fields("LABEL: fact")
            ),
            format!("PAUSE_CHECKPOINT: INACTIVE\n{}", fields("LABEL: fact")),
            format!("PAUSE_CHECKPOINT: ACTIVE\n{}", fields("- **LABEL:** …")),
            format!("PAUSE_CHECKPOINT: ACTIVE\n{}", fields("LABEL:")),
            "The line is:\nPAUSE_CHECKPOINT: ACTIVE\nSee: https://a.example and\nhttps://b.example"
                .into(),
        ] {
            assert_eq!(checkpoint(&reply), None, "{reply}");
        }
    }

    #[test]
    fn only_a_request_to_continue_counts() {
        for yes in [
            "continue",
            "Continue.",
            "\"continue\"",
            "ok, please go on",
            "continue, but skip the docs",
            "继续吧",
            "Weiter!",
        ] {
            assert!(asks_to_continue(yes), "{yes}");
        }
        for no in [
            "don't continue yet",
            "what is left?",
            "resume.pdf is where?",
            "go online",
            "go ahead and commit",
            "Resume is broken, why?",
            "ok",
            "不要继续",
        ] {
            assert!(!asks_to_continue(no), "{no}");
        }
    }
}
