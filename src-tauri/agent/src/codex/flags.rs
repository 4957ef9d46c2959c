//! Codex's command line.

use crate::words::listed;

const SHORT_NAMES: [(&str, &str); 9] = [
    ("-a", "--ask-for-approval"),
    ("-C", "--cd"),
    ("-c", "--config"),
    ("-h", "--help"),
    ("-i", "--image"),
    ("-m", "--model"),
    ("-p", "--profile"),
    ("-s", "--sandbox"),
    ("-V", "--version"),
];
const WITH_VALUE: &str = "\
    --add-dir --ask-for-approval --cd --config --disable --enable --env --image --local-provider \
    --model --profile --remote --remote-auth-token-env --sandbox";
const WITHOUT_VALUE: &str = "\
    --all --approve-for-me --cloud --dangerously-bypass-approvals-and-sandbox \
    --dangerously-bypass-hook-trust --full-auto --help --include-non-interactive --last \
    --no-alt-screen --no-daemon --oss --search --strict-config --version --worktree --yolo";
/// These apply to one start only, or choose its thread or its folder.
const OF_ONE_START: &str = "--all --cd --image --include-non-interactive --last --worktree";
const SETS_PERMISSIONS: &str = "\
    --approve-for-me --ask-for-approval --dangerously-bypass-approvals-and-sandbox --full-auto \
    --sandbox --yolo approval_policy approvals_reviewer default_permissions sandbox_mode";

const OPENS_THREADS: &str = "agents fork resume";
const RUNS_ONE_PROMPT: &str = "e exec review";
const OTHER_COMMANDS: &str = "\
    a app app-server apply archive cloud completion debug delete doctor exec-server features help \
    login logout mcp mcp-server migrate-nfs-db migrate-rollouts plugin queue remote-control sandbox \
    unarchive update";

pub const EFFORT: &str = "model_reasoning_effort";

#[derive(Clone, Debug, PartialEq)]
pub struct Flag {
    /// The long name.
    pub name: String,
    pub value: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Role {
    /// The terminal interface.
    Interactive,
    /// `codex exec`, which takes no second prompt.
    OnePrompt,
    /// `codex app-server`, which runs threads for other programs.
    Server,
    Other,
}

#[derive(Debug, Default)]
pub struct CommandLine {
    pub flags: Vec<Flag>,
    /// The subcommand, the thread and the prompt.
    pub words: Vec<String>,
    /// A flag that we do not know, before a word that may be its value or a prompt.
    pub doubtful_flag: Option<String>,
}

impl Flag {
    pub fn new(name: &str, value: Option<&str>) -> Flag {
        Flag {
            name: name.into(),
            value: value.map(String::from),
        }
    }

    /// `--config KEY="VALUE"`.
    pub fn setting(key: &str, value: &str) -> Flag {
        let quoted = toml::Value::from(value);
        Flag::new("--config", Some(&format!("{key}={quoted}")))
    }

    /// What the flag sets: the key of a `--config`, or else the flag's own name.
    pub fn subject(&self) -> &str {
        match &self.value {
            Some(value) if self.name == "--config" => {
                value.split('=').next().unwrap_or_default().trim()
            }
            _ => &self.name,
        }
    }

    pub fn sets_permissions(&self) -> bool {
        listed(SETS_PERMISSIONS, self.subject())
    }

    pub fn words(self) -> Vec<String> {
        match self.value {
            None => vec![self.name],
            Some(value) if listed(WITH_VALUE, &self.name) && !value.starts_with('-') => {
                vec![self.name, value]
            }
            Some(value) => vec![format!("{}={value}", self.name)],
        }
    }
}

impl CommandLine {
    /// `args` has the program's name first.
    pub fn of(args: &[String]) -> CommandLine {
        CommandLine::parse(args.get(1..).unwrap_or_default())
    }

    pub fn parse(args: &[String]) -> CommandLine {
        let mut line = CommandLine::default();
        let mut args = args.iter().peekable();
        while let Some(arg) = args.next() {
            if arg == "--" {
                // A prompt after this is never a subcommand.
                line.words.push(arg.clone());
                line.words.extend(args.by_ref().cloned());
            } else if arg.len() > 1 && arg.starts_with('-') {
                let mut flag = split(arg);
                let takes_value = listed(WITH_VALUE, &flag.name);
                if takes_value && flag.value.is_none() {
                    flag.value = args.next().cloned();
                }
                let is_known = takes_value || listed(WITHOUT_VALUE, &flag.name);
                let may_be_value =
                    |next: &&String| !next.starts_with('-') && !listed(OPENS_THREADS, next);
                if !is_known && flag.value.is_none() && args.peek().is_some_and(may_be_value) {
                    line.doubtful_flag = Some(flag.name.clone());
                }
                line.flags.push(flag);
            } else {
                line.words.push(arg.clone());
            }
        }
        line
    }

    pub fn role(&self) -> Role {
        let command = self.words.first().map_or("", String::as_str);
        if self.has("--help") || self.has("--version") {
            Role::Other
        } else if command == "app-server" && self.words.get(1).is_none_or(|next| next != "daemon") {
            Role::Server
        } else if listed(RUNS_ONE_PROMPT, command) {
            Role::OnePrompt
        } else if listed(OTHER_COMMANDS, command) {
            Role::Other
        } else {
            Role::Interactive
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.flags.iter().any(|flag| flag.name == name)
    }

    pub fn value_of(&self, name: &str) -> Option<&str> {
        let flag = self.flags.iter().rfind(|flag| flag.name == name)?;
        flag.value.as_deref()
    }

    /// The thread of `codex resume ID`.
    pub fn resumed_thread(&self) -> Option<&str> {
        match &self.words[..] {
            [command, thread, ..] if command == "resume" => Some(thread),
            _ => None,
        }
    }

    /// The flags that a later start should have too.
    pub fn lasting_flags(&self) -> Vec<Flag> {
        let mut flags = self.flags.clone();
        flags.retain(|flag| !listed(OF_ONE_START, &flag.name));
        flags
    }
}

/// Takes `--name=value`, `-nVALUE` and `-n=VALUE` apart.
fn split(arg: &str) -> Flag {
    if let Some((short, long)) = SHORT_NAMES.iter().find(|(short, _)| arg.starts_with(short)) {
        let rest = &arg[short.len()..];
        let value = rest.strip_prefix('=').unwrap_or(rest);
        return Flag::new(long, (!rest.is_empty()).then_some(value));
    }
    match arg.split_once('=') {
        Some((name, value)) => Flag::new(name, Some(value)),
        None => Flag::new(arg, None),
    }
}

/// `program FLAGS resume THREAD`. The thread comes last, where other code looks for it.
pub fn resume_args(program: &str, flags: Vec<Flag>, thread: &str) -> Vec<String> {
    let mut args = vec![program.to_owned()];
    args.extend(flags.into_iter().flat_map(Flag::words));
    args.extend(["resume".into(), thread.into()]);
    args
}

#[cfg(test)]
pub fn line_of(command: &str) -> CommandLine {
    CommandLine::of(&shlex::split(command).unwrap())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_terminal_interface_is_interactive() {
        for (command, role) in [
            ("codex", Role::Interactive),
            ("codex -m exec 'fix the tests'", Role::Interactive),
            ("codex -- exec", Role::Interactive),
            ("codex -c a=b resume --last", Role::Interactive),
            ("codex --search exec hello", Role::OnePrompt),
            ("codex app-server --listen unix://", Role::Server),
            ("codex app-server daemon pid-update-loop", Role::Other),
            ("codex -V", Role::Other),
            ("codex mcp list", Role::Other),
        ] {
            assert_eq!(line_of(command).role(), role, "{command}");
        }
    }

    #[test]
    fn a_later_start_has_neither_the_prompt_nor_the_flags_of_one_start() {
        let line = line_of("codex -mgpt -C sub -i a.png --search -c=x=-1 resume --last 'go on'");
        assert_eq!(
            resume_args("codex", line.lasting_flags(), "ID").join(" "),
            "codex --model gpt --search --config x=-1 resume ID"
        );
    }

    #[test]
    fn an_unknown_flag_is_doubtful_only_before_a_word() {
        let doubtful = |command| line_of(command).doubtful_flag;
        assert_eq!(doubtful("codex --new word").as_deref(), Some("--new"));
        assert_eq!(doubtful("codex --new=word prompt"), None);
        assert_eq!(doubtful("codex --new resume ID"), None);
    }
}
