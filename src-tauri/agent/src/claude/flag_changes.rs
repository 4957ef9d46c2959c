//! Changing the flags of a launch as a person or an agent has asked.

use super::choices::EFFORTS;
use super::flags::{self, Flag, Role};
use super::{PROGRAM_NAME, permissions};
use crate::change::Change;
use crate::words::listed;

/// An agent may add or drop these flags. None of them lets an agent do more.
const HARMLESS: &str = "\
    --autocompact --debug --effort --fallback-model --max-thinking-tokens --model --name --thinking \
    --thinking-display --verbose";
/// An agent may add these flags too.
const ONLY_FORBIDS: &str = "--disallowed-tools --disallowedTools --disable-slash-commands";

/// `args` are a launch's, so they end with the flags that name the conversation.
pub fn apply(args: &[String], change: &Change) -> Result<Vec<String>, String> {
    let (conversation, mut flags): (Vec<_>, Vec<_>) = flags::all(args)
        .into_iter()
        .partition(flags::is_for_first_start);
    // The flag would beat the variable.
    if change.set.contains_key("ANTHROPIC_MODEL") {
        flags.retain(|flag| flag.name != "--model");
    }
    for word in &change.drop_args {
        drop_flag(&mut flags, word)?;
    }
    let chosen = [("--model", &change.model), ("--effort", &change.effort)];
    let chosen = chosen
        .into_iter()
        .filter_map(|(name, value)| Some(Flag::new(name, Some(value.as_ref()?))));
    for flag in added_flags(change)?.into_iter().chain(chosen) {
        check_value(&flag)?;
        if let Some(mode) = permissions::starting_mode(std::slice::from_ref(&flag)) {
            permissions::set_mode(&mut flags, mode);
        } else if !flags.contains(&flag) {
            flags.retain(|other| other.name != flag.name || !flags::takes_last_value(&flag));
            flags.push(flag);
        }
    }
    let words = flags.into_iter().chain(conversation).flat_map(Flag::words);
    Ok(args[..1].iter().cloned().chain(words).collect())
}

fn as_command_line(words: &[String]) -> Vec<String> {
    [&[PROGRAM_NAME.into()], words].concat()
}

fn added_flags(change: &Change) -> Result<Vec<Flag>, String> {
    let args = as_command_line(&change.add_args);
    let added = flags::all(&args);
    let is_value = |word: &String| added.iter().any(|flag| flag.values.contains(word));
    let is_stray = |word: &String| (word == "--" || !word.starts_with('-')) && !is_value(word);
    if change.add_args.iter().any(is_stray) {
        return Err(
            "a word of --add-arg is neither a flag nor the value of a flag that we know, and \
                    would be taken for a prompt; write --add-arg=--FLAG=VALUE"
                .into(),
        );
    }
    if let Some(flag) = added.iter().find(|flag| flags::is_for_first_start(flag)) {
        return Err(format!(
            "{} chooses a conversation, and a refresh keeps the conversation; leave it out",
            flag.name
        ));
    }
    let saves_nothing = added
        .iter()
        .any(|flag| flag.name == "--no-session-persistence");
    if saves_nothing || flags::role(&args) != Role::Interactive {
        return Err(
            "with those flags the agent would not stay in its conversation; leave them out".into(),
        );
    }
    Ok(added)
}

fn check_value(flag: &Flag) -> Result<(), String> {
    // The agent looks for some flags among all its words, and so would find one that poses as a value.
    if flag.clone().words()[1..]
        .iter()
        .any(|word| word.starts_with('-'))
    {
        return Err(format!(
            "the value of {0} starts with a dash; write --add-arg={0}=VALUE",
            flag.name
        ));
    }
    let value = flag.values.first().filter(|value| !value.trim().is_empty());
    match value {
        None if flags::needs_value(flag) => {
            Err(format!("{0} needs a value, as in {0}=VALUE", flag.name))
        }
        // The agent starts with any effort, and then ignores one that it does not know.
        Some(effort) if flag.name == "--effort" && !listed(EFFORTS, effort) => Err(format!(
            "{effort:?} is no effort; use one of: {}",
            EFFORTS.replace(' ', ", ")
        )),
        _ => Ok(()),
    }
}

fn dropped_flag(word: &String) -> Option<Flag> {
    flags::all(&as_command_line(std::slice::from_ref(word))).pop()
}

/// One value of a flag for tools may list several, as in `Read,Bash(git log)`.
fn items_of<'a>(flag: &Flag, value: &'a str) -> Vec<&'a str> {
    if !flag.name.to_lowercase().ends_with("tools") {
        return vec![value];
    }
    let mut depth = 0;
    let separates = |letter: char| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        depth == 0 && matches!(letter, ',' | ' ')
    };
    value
        .split(separates)
        .filter(|item| !item.is_empty())
        .collect()
}

/// `word` is a flag's name, or `NAME=VALUE` for only that value.
fn drop_flag(flags: &mut Vec<Flag>, word: &String) -> Result<(), String> {
    let dropped =
        dropped_flag(word).ok_or("write --drop-arg=--FLAG, or --drop-arg=--FLAG=VALUE")?;
    if dropped.name == "--model" {
        return Err("a resumed conversation keeps its model; name another with --model".into());
    }
    // `--allowedTools` is also spelt `--allowed-tools`.
    let plain = |name: &str| name.to_lowercase().replace('-', "");
    let is_meant = |flag: &Flag| plain(&flag.name) == plain(&dropped.name);
    if !flags.iter().any(is_meant) {
        return Ok(());
    }
    let unwanted: Vec<_> = dropped
        .values
        .iter()
        .flat_map(|value| items_of(&dropped, value))
        .collect();
    flags.retain_mut(|flag| {
        if !is_meant(flag) {
            return true;
        }
        let without_unwanted = |value: &String| {
            let mut items = items_of(flag, value);
            if !items.iter().any(|item| unwanted.contains(item)) {
                return Some(value.clone());
            }
            items.retain(|item| !unwanted.contains(item));
            (!items.is_empty()).then(|| items.join(","))
        };
        flag.values = flag.values.iter().filter_map(without_unwanted).collect();
        // With no `--tools` at all, an agent has every tool.
        if flag.name == "--tools" && !unwanted.is_empty() && flag.values.is_empty() {
            flag.values.push(String::new());
        }
        !unwanted.is_empty() && !flag.values.is_empty()
    });
    permissions::after_dropping(flags, &dropped.name);
    Ok(())
}

pub fn that_may_widen(change: &Change) -> Option<String> {
    let mut added = flags::all(&as_command_line(&change.add_args));
    added.retain(|flag| !listed(ONLY_FORBIDS, &flag.name));
    let dropped = change.drop_args.iter().filter_map(dropped_flag);
    let mut changed = added.into_iter().chain(dropped);
    let flag = changed.find(|flag| !listed(HARMLESS, &flag.name))?;
    Some(format!("a change of {}", flag.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        shlex::split(line).unwrap()
    }

    fn change(add: &str, drop: &str) -> Change {
        Change {
            add_args: words(add),
            drop_args: words(drop),
            ..Change::default()
        }
    }

    fn changed(flags: &str, change: &Change) -> Result<String, String> {
        let args = apply(&words(&format!("claude {flags} --resume ID")), change)?;
        assert_eq!(args[args.len() - 2..], ["--resume", "ID"]);
        Ok(args[1..args.len() - 2].join(" "))
    }

    #[test]
    fn flags_are_added_replaced_and_dropped() {
        const BYPASS: &str = "--dangerously-skip-permissions --permission-mode bypassPermissions";
        for (flags, add, drop, expected) in [
            ("--verbose", "--verbose", "", "--verbose"),
            ("--model a", "--model b", "", "--model b"),
            ("--add-dir a", "--add-dir=b", "", "--add-dir a --add-dir=b"),
            (
                "--add-dir a b --verbose",
                "",
                "--add-dir=a",
                "--add-dir b --verbose",
            ),
            ("--add-dir a b --debug", "", "--add-dir -d --chrome", ""),
            (
                "--allowed-tools 'Read,Bash(a, b) Edit'",
                "",
                "--allowedTools=Read",
                "--allowed-tools Bash(a, b),Edit",
            ),
            ("--tools Read", "", "--tools=Read", "--tools "),
            ("", "--unknown=1", "", "--unknown=1"),
            (
                BYPASS,
                "",
                "--dangerously-skip-permissions",
                "--permission-mode manual",
            ),
            (
                "--permission-mode auto",
                "",
                "--permission-mode",
                "--permission-mode manual",
            ),
            (
                BYPASS,
                "--permission-mode plan",
                "",
                "--allow-dangerously-skip-permissions --permission-mode plan",
            ),
            (
                "--permission-mode plan",
                "--dangerously-skip-permissions",
                "",
                "--permission-mode bypassPermissions",
            ),
        ] {
            assert_eq!(changed(flags, &change(add, drop)).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn a_change_that_would_send_a_prompt_or_lose_the_conversation_is_refused() {
        for add in [
            "hello",
            "--modle opus",
            "-- x",
            "--continue",
            "-p",
            "--model",
            "--effort huge",
            "--name --settings=mine.json",
        ] {
            assert!(changed("", &change(add, "")).is_err(), "{add}");
        }
        assert!(changed("", &change("", "verbose")).is_err());
    }

    #[test]
    fn an_agent_may_forbid_more_and_never_less() {
        for (add, drop, may_widen) in [
            ("--model opus --verbose", "--effort", false),
            ("--disallowedTools Bash", "", false),
            ("", "--disallowedTools", true),
            ("--add-dir /", "", true),
            ("--mcp-config a.json", "", true),
            ("--name x --dangerously-skip-permissions", "", true),
            ("--unknown", "", true),
        ] {
            assert_eq!(that_may_widen(&change(add, drop)).is_some(), may_widen);
        }
    }
}
