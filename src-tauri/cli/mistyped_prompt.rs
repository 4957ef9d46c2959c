//! Catching a prompt that was surely meant as an agent, a pane or a flag. Taken as a prompt, it would act on
//! the wrong agents.

use clap::{ArgMatches, Command};
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::{HostName, RefusalKind, Result, looks_like_command, shell_words};

/// The commands whose prompt is checked for a pane's id. All but `send` are checked for a flag's
/// name too.
const TAKE_A_PROMPT: [&str; 7] = [
    "refresh", "sweep", "continue", "compact", "handoff", "resume", "send",
];

/// Words that name another job, with the command for it.
const OTHER_JOBS: [(&str, &str); 8] = [
    ("abort", "abort ID"),
    ("cancel", "abort ID"),
    ("stop", "abort ID"),
    ("list", "list"),
    ("logs", "logs"),
    ("status", "status"),
    ("all", "sweep"),
    ("outdated", "sweep --outdated"),
];

/// `args` is a command line that has been parsed without error, with the program's name first.
pub fn check(cli: Command, args: &[String]) -> Result<()> {
    refuse(find(cli, args))
}

/// Catches an agent's name as the prompt of a command that names no agent, as in `sweep api`.
pub async fn check_for_name(api: &Api, mut cli: Command, args: &[String]) -> Result<()> {
    let Ok(matches) = cli.try_get_matches_from_mut(args) else {
        return Ok(());
    };
    let Some((name, matches)) = matches
        .subcommand()
        .filter(|(name, _)| TAKE_A_PROMPT.contains(name))
    else {
        return Ok(());
    };
    let is_suspect = |word: &&String| {
        !word.contains(char::is_whitespace)
            && !names_panes(matches)
            && !args.iter().any(|arg| arg == "--")
    };
    let Some(word) = matches.get_one::<String>("prompt").filter(is_suspect) else {
        return Ok(());
    };
    if api.has_host(word) {
        return refuse(Some((word.clone(), format!("{name} --host {word}"))));
    }
    // No host that the word does not name may hold the command up.
    let fleet = if api.has_several_machines() && without_host(word) == word {
        api.call(calls::ListWithoutAsking {}).await?
    } else {
        api.only_for(std::slice::from_ref(word))?
            .call(calls::List {})
            .await?
    };
    let names: Vec<_> = fleet.agents().iter().map(|agent| agent.name).collect();
    let meant = names
        .iter()
        .find(|name| *name == word)
        .or(names.iter().find(|name| without_host(name) == word));
    refuse(meant.map(|agent| (word.clone(), format!("{name} -p {}", shell_words([agent])))))
}

/// A prompt has a tag in front, so the model would get a slash command as mere text.
pub fn check_for_command(prompt: Option<&str>) -> Result<()> {
    let is_meant_as_text = std::env::args_os().any(|arg| arg == "--");
    let Some(prompt) = prompt.filter(|prompt| looks_like_command(prompt) && !is_meant_as_text)
    else {
        return Ok(());
    };
    let name = prompt.split_whitespace().next().unwrap_or_default();
    let advice = format!(
        "{name} would reach the model as text; to run it, use `selfcycle send --command`. To send \
         it as text, put -- before it"
    );
    Err(RefusalKind::BadRequest.because(advice).into())
}

fn names_panes(matches: &ArgMatches) -> bool {
    matches.ids().any(|id| id == "pane" || id == "panes")
}

/// `slip` is the prompt, and the arguments that were probably meant.
fn refuse(slip: Option<(String, String)>) -> Result<()> {
    let Some((prompt, meant)) = slip else {
        return Ok(());
    };
    let advice = format!(
        "\"{prompt}\" would be the prompt; did you mean `selfcycle {meant}`? To send just that, \
         put -- before it"
    );
    Err(RefusalKind::BadRequest.because(advice).into())
}

/// If the prompt is mistyped, returns the prompt and the arguments that were probably meant.
fn find(mut cli: Command, args: &[String]) -> Option<(String, String)> {
    let matches = cli.try_get_matches_from_mut(args).ok()?;
    let (name, matches) = matches
        .subcommand()
        .filter(|(name, _)| TAKE_A_PROMPT.contains(name))?;
    let prompt = matches.get_one::<String>("prompt")?;
    if args.iter().any(|arg| arg == "--") {
        return None;
    }
    let word = prompt.trim();
    let names_panes = names_panes(matches);
    let are_pane_ids = !word.is_empty() && word.split_whitespace().all(is_pane_id);
    let replacement = if are_pane_ids && !(name == "send" && names_panes) {
        let is_sweep = matches!(name, "sweep" | "continue");
        if !is_sweep && (names_panes || word.contains(' ')) {
            let meant = if name == "refresh" {
                "sweep --pane ID --pane ID".into()
            } else {
                format!("{name} --pane ID")
            };
            return Some((word.into(), meant));
        }
        word.split_whitespace()
            .flat_map(|id| ["--pane".into(), id.into()])
            .collect()
    } else if name == "send" {
        return None;
    } else if let Some(flag) = as_flag(cli.find_subcommand(name)?, word) {
        flag
    } else {
        // With a pane named, "status" is more likely a question for its agent.
        let picks_by_itself = name == "sweep" || (name == "refresh" && !names_panes);
        let (_, command) = OTHER_JOBS
            .iter()
            .find(|(job, _)| *job == word && picks_by_itself)?;
        return Some((word.into(), command.to_string()));
    };

    // A pane's id needs no quotes, though a cautious quoter would add them.
    let quoted = |arg: &String| {
        if is_pane_id(arg) && !arg.contains('/') {
            arg.clone()
        } else {
            shell_words([arg])
        }
    };
    let mut meant = args[1..].to_vec();
    let place = meant.iter().rposition(|arg| arg == prompt)?;
    meant.splice(place..=place, replacement);
    Some((
        word.into(),
        meant.iter().map(quoted).collect::<Vec<_>>().join(" "),
    ))
}

/// `%4`, `tmux:work:%4`, `cmux:…`, `term_…`, a UUID or its start, or the places `work:2.0` and `surface:3`.
fn is_pane_id(word: &str) -> bool {
    let word = without_host(word);
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_tmux_id = |text: &str| text.strip_prefix('%').is_some_and(is_number);
    let is_position = |text: &str| {
        text.split_once('.')
            .is_some_and(|(window, pane)| is_number(window) && is_number(pane))
    };
    let is_uuid = [8, 36].contains(&word.len())
        && word
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        && !word.starts_with('-');
    let is_terminal_id = word.strip_prefix("term_").is_some_and(|digits| {
        digits.len() >= 8 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
    });
    match word.rsplit_once(':') {
        _ if word.contains(char::is_whitespace) => false,
        Some(("surface", number)) => is_number(number),
        Some((_, last)) => {
            word.starts_with("tmux:") || word.starts_with("cmux:") || is_position(last)
        }
        None => is_tmux_id(word) || is_uuid || is_terminal_id,
    }
}

fn without_host(word: &str) -> &str {
    match word.split_once('/') {
        Some((host, rest)) if host.parse::<HostName>().is_ok() => rest,
        _ => word,
    }
}

/// The arguments that a word stands for, if it is a flag that has lost its dashes, or had them made
/// a long dash.
fn as_flag(command: &Command, word: &str) -> Option<Vec<String>> {
    let bare = word.trim_start_matches(['–', '—', '−']).to_lowercase();
    let has_long_dash = word.starts_with(['–', '—', '−']);
    let is_spelt = |long: &str| long.replace('-', "") == bare.replace(['-', '_'], "");
    let flag = command
        .get_arguments()
        .find(|flag| flag.get_long().is_some_and(is_spelt));
    let is_meant = flag.is_some_and(|flag| has_long_dash || !flag.get_action().takes_values());
    match (command.get_name(), bare.as_str()) {
        _ if is_meant => Some(vec![format!("--{}", flag?.get_long()?)]),
        (_, "help") => Some(vec!["--help".into()]),
        ("refresh", when @ ("now" | "turn-end")) => Some(vec!["--when".into(), when.into()]),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn meant(line: &[&str]) -> Option<String> {
        let args: Vec<_> = ["selfcycle"]
            .iter()
            .chain(line)
            .map(|arg| arg.to_string())
            .collect();
        crate::Cli::command().try_get_matches_from(&args).unwrap();
        find(crate::Cli::command(), &args).map(|(_, meant)| meant)
    }

    #[test]
    fn a_slip_is_answered_with_the_command_that_was_meant() {
        for (line, expected) in [
            ("refresh %4", "refresh --pane %4"),
            (
                "refresh --wait tmux:work:%4",
                "refresh --wait --pane tmux:work:%4",
            ),
            ("refresh cmux:0A1B2C3D", "refresh --pane cmux:0A1B2C3D"),
            ("compact 0a1b2c3d", "compact --pane 0a1b2c3d"),
            ("send %4", "send --pane %4"),
            ("sweep --pane a %2", "sweep --pane a --pane %2"),
            ("sweep outdated", "sweep --outdated"),
            (
                "--json sweep Outdated --wait",
                "--json sweep --outdated --wait",
            ),
            ("sweep —dry-run", "sweep --dry-run"),
            ("sweep all", "sweep"),
            ("sweep abort", "abort ID"),
            ("sweep dryrun", "sweep --dry-run"),
            ("refresh abort", "abort ID"),
            ("refresh outdated", "sweep --outdated"),
            ("refresh --pane %0 %1", "sweep --pane ID --pane ID"),
            ("resume all", "resume --all"),
            ("refresh now", "refresh --when now"),
            ("refresh help", "refresh --help"),
        ] {
            assert_eq!(
                meant(&line.split(' ').collect::<Vec<_>>()).as_deref(),
                Some(expected),
                "{line}"
            );
        }
    }

    #[test]
    fn several_ids_in_one_argument_are_a_slip_too() {
        assert_eq!(
            meant(&["sweep", "%0 %1"]).unwrap(),
            "sweep --pane %0 --pane %1"
        );
    }

    #[test]
    fn a_real_prompt_passes() {
        for line in [
            &["refresh", "%4 of the tests fail"][..],
            &["refresh", "continue"],
            &["refresh", "check"],
            &["refresh", "--pane", "%1", "status"],
            &["refresh", "--", "%4"],
            &["sweep", "--", "outdated"],
            &["send", "--pane", "%1", "wait"],
            &["send", "--pane", "%1", "0a1b2c3d"],
            &["status", "0a1b2c3d"],
        ] {
            assert_eq!(meant(line), None, "{line:?}");
        }
    }
}
