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

const FIELDS: usize = 8;

/// The one line that our instructions ask for after the fields, in any language: a few words around
/// this word in quotation marks.
static CLOSING_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)^.{0,16}["'`*“”„«‘「]continue["'`*“”»’」].{0,32}$"#)
        .expect("a fixed, tested pattern")
});

#[derive(Debug, PartialEq)]
pub struct Found {
    /// From the marker, or the code fence around the marker, to the reply's end.
    pub text: String,
    /// False if the reply goes on to other things, as it does after quoting an example.
    pub ends_reply: bool,
}

fn is_marker(line: &str, marker: &str) -> bool {
    line.chars()
        .filter(|character| !character.is_whitespace() && !"*`#\\".contains(*character))
        .eq(marker.chars())
}

fn is_fence(line: &str) -> bool {
    line.trim_start().starts_with("```")
}

pub fn checkpoint(reply: &str) -> Option<Found> {
    let lines: Vec<_> = reply.trim_end().lines().collect();
    let marker = lines.iter().rposition(|line| is_marker(line, ACTIVE))?;
    let fields = &lines[marker + 1..];
    if filled_fields(fields) < FEWEST_FIELDS {
        return None;
    }
    let fences: Vec<_> = (0..marker).filter(|at| is_fence(lines[*at])).collect();
    let opening_fence = fences.last().copied().filter(|_| fences.len() % 2 == 1);
    let text_after = match opening_fence {
        Some(at) => after_fence(lines[at], fields),
        None => after_last_field(fields),
    };
    let mut lines_after = text_after
        .iter()
        .filter(|line| line.chars().any(char::is_alphanumeric));
    Some(Found {
        text: lines[opening_fence.unwrap_or(marker)..]
            .join("\n")
            .trim()
            .to_owned(),
        ends_reply: lines_after
            .next()
            .is_none_or(|line| CLOSING_LINE.is_match(line))
            && lines_after.next().is_none(),
    })
}

/// The lines after the fence that closes the `opening` fence.
fn after_fence<'a>(opening: &str, lines: &'a [&'a str]) -> &'a [&'a str] {
    let backticks: String = opening
        .trim()
        .chars()
        .take_while(|character| *character == '`')
        .collect();
    let closing = lines.iter().position(|line| line.trim() == backticks);
    closing.map_or(&[], |at| &lines[at + 1..])
}

/// The lines after the last paragraph that belongs to a field.
fn after_last_field<'a>(lines: &'a [&'a str]) -> &'a [&'a str] {
    let first_label = lines.iter().find(|line| LABEL.is_match(line));
    let is_field = |line: &str| {
        LABEL.is_match(line) && first_label.is_some_and(|first| markup(first) == markup(line))
    };
    let mut fields_seen = 0;
    let mut end_of_fields = 0;
    let mut paragraph_is_field = true;
    let mut awaits_value = false;
    for (index, line) in lines.iter().enumerate() {
        if line.trim().is_empty() {
            paragraph_is_field = awaits_value;
            continue;
        }
        let begins_field = is_field(line) && fields_seen < FIELDS;
        fields_seen += usize::from(begins_field);
        paragraph_is_field |= begins_field || line.starts_with([' ', '\t']) || is_fence(line);
        let after_label = LABEL.find(line).map(|label| &line[label.end()..]);
        awaits_value = paragraph_is_field
            && after_label.is_some_and(|value| !value.chars().any(char::is_alphanumeric));
        if paragraph_is_field {
            end_of_fields = index + 1;
        }
    }
    &lines[end_of_fields..]
}

/// What stands before a line's first letter, apart from a number. A checkpoint's labels share this.
fn markup(line: &str) -> String {
    line.chars()
        .take_while(|character| !character.is_alphabetic())
        .filter(|character| !character.is_ascii_digit())
        .collect()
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

/// Our skill makes the agent begin its reply with this marker, whatever words the person resumed with.
pub fn says_resumed(reply: &str) -> bool {
    reply
        .trim_start()
        .lines()
        .next()
        .is_some_and(|line| is_marker(line, RESUMED))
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

    fn text_in(reply: &str) -> Option<String> {
        checkpoint(reply).map(|found| found.text)
    }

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
                let read = text_in(&format!("Stopping here.\n{written}"));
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
            text_in(&format!("```\nls\n```\nPaused.\n{fenced}")),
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
            if let Some(found) = text_in(&reply) {
                proptest::prop_assert!(bare(&reply).ends_with(&bare(&found)));
                proptest::prop_assert_eq!(text_in(&found).as_deref().map(bare), Some(bare(&found)));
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
    fn a_checkpoint_ends_its_reply_and_a_quoted_example_does_not() {
        let plain = format!("PAUSE_CHECKPOINT: ACTIVE\n{}", fields("- **LABEL:** fact"));
        let spaced = format!(
            "PAUSE_CHECKPOINT: ACTIVE\n\n{}",
            fields("### LABEL\n\nfact\n")
        );
        let fenced = format!("```text\n{plain}\n```");
        for block in [plain, spaced, fenced] {
            for (after, expected) in [
                ("", true),
                ("\n\nSay \"continue\" to resume.", true),
                ("\n\n---\n\n说“continue”即可继续。\n", true),
                ("\n\nThat is only an example. I have not paused.", false),
                ("\n\nNote: I have not paused.", false),
                ("\n\n- This is an example\n- I have not paused", false),
                (
                    "\n\nI have not paused, so no need to say \"continue\".",
                    false,
                ),
                (
                    "\n\nIt is an example.\nYou would then say \"continue\".",
                    false,
                ),
            ] {
                let reply = format!("Here it is.\n\n{block}{after}");
                assert_eq!(checkpoint(&reply).unwrap().ends_reply, expected, "{reply}");
            }
        }
    }
}
