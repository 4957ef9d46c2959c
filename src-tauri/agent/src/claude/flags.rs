//! Parses the agent's command line, and picks the flags to keep on a restart.

use crate::adapter::FlagDifference;
use crate::words::listed;

#[derive(Clone, Debug, PartialEq)]
pub struct Flag {
    pub name: String,
    pub values: Vec<String>,
    /// Written as `--name=value`.
    joined: bool,
}

/// How many values a flag takes.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Switch,
    One,
    Optional,
    Many,
}

const SHAPES: [(Shape, &str); 4] = [
    (
        Shape::Switch,
        "--allow-dangerously-skip-permissions --ax-screen-reader --background --bare --bg \
         --brief --chrome --continue --dangerously-skip-permissions --desktop \
         --disable-slash-commands --exclude-dynamic-system-prompt-sections --fork-session \
         --help --ide --mcp-debug --no-chrome --no-session-persistence --print --restricted \
         --safe-mode --strict-mcp-config --tmux --verbose --version",
    ),
    (
        Shape::One,
        "--agent --agents --append-system-prompt --append-system-prompt-file --autocompact \
         --debug-file --effort --environment --fallback-model --input-format --json-schema \
         --max-budget-usd --model --name --output-format --permission-mode --permission-prompts \
         --plugin-dir --plugin-url --remote-control-session-name-prefix --session-id \
         --setting-sources --settings --system-prompt --system-prompt-file \
         --system-prompt-snapshot --teammate-mode \
         --advisor --agent-color --agent-id --agent-name --agent-type \
         --append-subagent-system-prompt --append-subagent-system-prompt-file --fast-mode \
         --inherit-permission-mode --lead-verify-key --managed-settings --max-thinking-tokens \
         --max-turns --messaging-socket-path --parent-session-id --permission-prompt-tool \
         --plan-mode-instructions --plugin-dir-no-mcp --prefill --proactivity \
         --resume-session-at --task-budget --team-name --thinking --thinking-display --workload",
    ),
    (
        Shape::Optional,
        "--cloud --debug --from-pr --prompt-suggestions --rc --remote-control --resume \
         --teleport --worktree",
    ),
    (
        Shape::Many,
        "--add-dir --allowed-tools --allowedTools --betas --disallowed-tools --disallowedTools \
         --channels --dangerously-load-development-channels --file --mcp-config --tools",
    ),
];

const SHORT: [(char, &str); 8] = [
    ('c', "--continue"),
    ('d', "--debug"),
    ('h', "--help"),
    ('n', "--name"),
    ('p', "--print"),
    ('r', "--resume"),
    ('v', "--version"),
    ('w', "--worktree"),
];

/// These flags choose or create a conversation, so they applied to the first start only.
const FIRST_START_ONLY: &str = "\
    --background --bg --cloud --continue --desktop --environment --file --fork-session --from-pr \
    --prefill --resume --resume-session-at --session-id --teleport --tmux --worktree";

/// The agent will not start if any of these flags names a missing file.
pub const NAMES_FILES: &str = "\
    --append-subagent-system-prompt-file --append-system-prompt-file --mcp-config --settings \
    --system-prompt-file";

/// Without any of these flags, an agent could do more.
const RESTRICTIONS: &str = "\
    --disallowed-tools --disallowedTools --managed-settings --restricted --safe-mode --settings \
    --strict-mcp-config --tools";

const SUBCOMMANDS: &str = "\
    accept-program auth auto-mode daemon doctor gateway import install kill logs mcp plugin \
    plugins purge respawn rm setup-token stop ultrareview update upgrade";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Interactive,
    Print,
    /// Shows background agents.
    Viewer,
    /// A member of a team, which its lead has started.
    Teammate,
    /// A subcommand that holds no conversation.
    Tool,
}

pub fn role(args: &[String]) -> Role {
    let flags = all(args);
    let has = |name: &str| flags.iter().any(|flag| flag.name == name);
    match args.get(1).map(String::as_str) {
        Some("attach" | "agents") => Role::Viewer,
        Some(first) if listed(SUBCOMMANDS, first) => Role::Tool,
        _ if has("--version") || has("--help") => Role::Tool,
        _ if has("--print") => Role::Print,
        _ if has("--agent-id") && has("--team-name") => Role::Teammate,
        _ => Role::Interactive,
    }
}

pub fn all(args: &[String]) -> Vec<Flag> {
    parse(args).0
}

pub fn value_of<'a>(flags: &'a [Flag], name: &str) -> Option<&'a String> {
    flags.iter().rfind(|flag| flag.name == name)?.values.first()
}

pub fn set(flags: &mut Vec<Flag>, name: &str, value: Option<&str>) {
    flags.retain(|flag| flag.name != name);
    flags.push(Flag::new(name, value));
}

pub fn is_restriction(flag: &Flag) -> bool {
    listed(RESTRICTIONS, &flag.name)
}

pub fn is_for_first_start(flag: &Flag) -> bool {
    listed(FIRST_START_ONLY, &flag.name)
}

/// Whether a second copy of the flag overrides the first.
pub fn takes_last_value(flag: &Flag) -> bool {
    shape(&flag.name) == Some(Shape::One) && !flag.name.starts_with("--plugin-")
}

pub fn needs_value(flag: &Flag) -> bool {
    matches!(shape(&flag.name), Some(Shape::One | Shape::Many))
}

pub fn inline_permission_rules(args: &[String]) -> Vec<String> {
    let of_settings = |json: &String| {
        let settings: serde_json::Value = serde_json::from_str(json).unwrap_or_default();
        ["permissions", "hooks", "sandbox"].map(|key| settings[key].to_string())
    };
    let of_flag = |flag: Flag| match flag.name.as_str() {
        "--settings" => flag.values.iter().flat_map(of_settings).collect(),
        "--agents" => flag.values,
        _ => Vec::new(),
    };
    all(args).into_iter().flat_map(of_flag).collect()
}

/// The flags for a restart, each once, without the old prompt.
pub fn for_resume(args: &[String]) -> Result<Vec<Flag>, String> {
    if let (_, Some(name)) = parse(args) {
        return Err(format!(
            "the flag {name} is unknown to us, and the word after it could be its value or a \
             prompt; start the agent with {name}=VALUE, or with -- before its prompt"
        ));
    }
    Ok(lasting(args))
}

/// The flags that hold for more than the first start, each once.
pub fn lasting(args: &[String]) -> Vec<Flag> {
    let flags = all(args);
    // A wrapper script adds its flags again at every start. The last copy of a flag counts.
    let last_copies = flags
        .iter()
        .enumerate()
        .filter(|(at, flag)| !flags[at + 1..].contains(flag));
    last_copies
        .map(|(_, flag)| flag.clone())
        .filter(|flag| !is_for_first_start(flag))
        .collect()
}

const ONLY_REPORTS_MORE: &str = "--debug --debug-file --verbose";

/// A wrapper may write a new file for each start, so flags that name files count by name alone.
pub fn difference(planned: &[Flag], actual: &[Flag]) -> Option<FlagDifference> {
    let is_among = |flag: &Flag, others: &[Flag]| {
        let mut namesakes = others.iter().filter(|other| other.name == flag.name);
        namesakes.any(|other| {
            other.values == flag.values || listed(NAMES_FILES, &flag.name) || takes_last_value(flag)
        })
    };
    let is_overridden = |flag: &&Flag| {
        takes_last_value(flag)
            && !listed(NAMES_FILES, &flag.name)
            && value_of(planned, &flag.name) != value_of(actual, &flag.name)
    };
    let difference = |how: &str, flag: &Flag, overrides_ours| FlagDifference {
        how: format!("{how} {}", flag.name),
        overrides_ours,
    };
    if let Some(flag) = planned.iter().find(|flag| !is_among(flag, actual)) {
        return Some(difference("without its", flag, true));
    }
    if let Some(flag) = planned.iter().find(is_overridden) {
        return Some(difference("with another", flag, true));
    }
    let changes_agent = |flag: &&Flag| !listed(ONLY_REPORTS_MORE, &flag.name);
    let added = actual
        .iter()
        .filter(changes_agent)
        .find(|flag| !is_among(flag, planned))?;
    Some(difference("with a new", added, false))
}

/// The flags after the program's name, and the first unknown flag that may have a value.
fn parse(args: &[String]) -> (Vec<Flag>, Option<String>) {
    let is_value = |word: &&String| !word.starts_with('-') || *word == "-";
    let mut flags = Vec::new();
    let mut uncertain = None;
    let mut words = args.iter().skip(1).peekable();
    while let Some(word) = words.next().filter(|word| *word != "--") {
        if is_value(&word) {
            continue;
        }
        let mut named = split(word);
        let Some(flag) = named.last_mut() else {
            continue;
        };
        match shape(&flag.name) {
            _ if flag.joined => {}
            Some(Shape::Switch) => {}
            Some(Shape::One) => flag.values.extend(words.next().cloned()),
            Some(Shape::Optional) => flag.values.extend(words.next_if(is_value).cloned()),
            Some(Shape::Many) => {
                flag.values.extend(words.next().cloned());
                flag.values
                    .extend(std::iter::from_fn(|| words.next_if(is_value)).cloned());
            }
            None if words.peek().is_some_and(is_value) => {
                uncertain.get_or_insert(flag.name.clone());
            }
            None => {}
        }
        flags.extend(named);
    }
    (flags, uncertain)
}

/// The flags in one word, by their long names: `--a=b`, `-c`, or a cluster such as `-cnName`.
fn split(word: &str) -> Vec<Flag> {
    if word.starts_with("--") {
        return vec![word.split_once('=').map_or_else(
            || Flag::new(word, None),
            |(name, value)| Flag::joined(name, value),
        )];
    }
    let mut flags = Vec::new();
    for (at, letter) in word.char_indices().skip(1) {
        let Some((_, name)) = SHORT.iter().find(|(short, _)| *short == letter) else {
            flags.push(Flag::new(&format!("-{}", &word[at..]), None));
            break;
        };
        let rest = &word[at + 1..];
        if shape(name) != Some(Shape::Switch) && !rest.is_empty() {
            flags.push(Flag::joined(name, rest));
            break;
        }
        flags.push(Flag::new(name, None));
    }
    flags
}

fn shape(name: &str) -> Option<Shape> {
    SHAPES
        .iter()
        .find(|(_, names)| listed(names, name))
        .map(|(shape, _)| *shape)
}

impl Flag {
    pub fn new(name: &str, value: Option<&str>) -> Flag {
        Flag {
            name: name.into(),
            values: value.map(String::from).into_iter().collect(),
            joined: false,
        }
    }

    fn joined(name: &str, value: &str) -> Flag {
        Flag {
            joined: true,
            ..Flag::new(name, Some(value))
        }
    }

    pub fn words(self) -> Vec<String> {
        if self.joined {
            vec![format!("{}={}", self.name, self.values.concat())]
        } else {
            std::iter::once(self.name).chain(self.values).collect()
        }
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    fn args(line: &str) -> Vec<String> {
        shlex::split(&format!("claude {line}")).unwrap()
    }

    fn resumed(line: &str) -> Result<String, String> {
        for_resume(&args(line)).map(|flags| {
            selfcycle_system::shell::shell_words(flags.into_iter().flat_map(Flag::words))
        })
    }

    #[test]
    fn flags_stay_and_prompts_and_conversation_pickers_go() {
        for (line, expected) in [
            ("'fix it' --verbose", "--verbose"),
            ("--verbose 'fix it'", "--verbose"),
            ("--model opus 'fix it'", "--model opus"),
            ("--add-dir a b -- --verbose", "--add-dir a b"),
            ("--add-dir=a 'fix it'", "'--add-dir=a'"),
            ("--tools '' -c", "--tools ''"),
            (
                "--append-system-prompt --resume --ide",
                "--append-system-prompt --resume --ide",
            ),
            (
                "-r abc --fork-session --session-id=x -w tree --tmux=classic --file a b --ide",
                "--ide",
            ),
            ("-cnBob -d api", "'--name=Bob' --debug api"),
            (
                "--ide --plugin-dir a --ide --plugin-dir b --plugin-dir a",
                "--ide --plugin-dir b --plugin-dir a",
            ),
            ("--new=1 'fix it'", "'--new=1'"),
            (
                "--channels plugin:a plugin:b --prefill words --thinking adaptive",
                "--channels plugin:a plugin:b --thinking adaptive",
            ),
            ("--new --newer -- 'fix it'", "--new --newer"),
        ] {
            assert_eq!(resumed(line).unwrap(), expected, "{line}");
        }
    }

    #[test]
    fn an_unknown_flag_before_a_bare_word_is_named_and_its_value_is_not() {
        let error = resumed("--ide --new hunter2").unwrap_err();
        assert!(
            error.contains("--new") && !error.contains("hunter2"),
            "{error}"
        );
        assert!(resumed("-z word").unwrap_err().contains("-z"));
    }

    #[test]
    fn a_flag_differs_if_it_is_dropped_overridden_or_added() {
        let planned = "--model opus --settings a.json --add-dir x";
        for (actual, expected) in [
            (
                format!("--model haiku --settings b.json {planned} --resume id"),
                None,
            ),
            (
                format!("{planned} --model haiku"),
                Some("with another --model"),
            ),
            (
                format!("{planned} --add-dir y"),
                Some("with a new --add-dir"),
            ),
            (format!("--ide {planned}"), Some("with a new --ide")),
            (format!("--verbose {planned}"), None),
            (
                "--model opus --add-dir x".into(),
                Some("without its --settings"),
            ),
        ] {
            let found = difference(&lasting(&args(planned)), &lasting(&args(&actual)));
            assert_eq!(
                found.map(|found| found.how).as_deref(),
                expected,
                "{actual}"
            );
        }
    }

    #[test]
    fn only_a_conversation_in_the_terminal_is_interactive() {
        for (line, expected) in [
            ("'mcp is broken'", Role::Interactive),
            ("-- -p", Role::Interactive),
            ("-p hi", Role::Print),
            ("attach 1f", Role::Viewer),
            ("mcp serve", Role::Tool),
            ("--version", Role::Tool),
        ] {
            assert_eq!(role(&args(line)), expected, "{line}");
        }
    }
}
