//! Which changes of a variable leave an agent the same agent.

use selfcycle_system::process::Environment;
use selfcycle_system::redact;

use sha2::{Digest, Sha256};

use crate::binding::Binding;

/// Variables that a terminal, a login or a shell sets anew each time.
const TERMINAL_NAMES: &str = "\
    COLORFGBG COLORTERM COLUMNS DISPLAY GPG_TTY INIT_CWD LINES LSCOLORS LS_COLORS OLDPWD PROMPT \
    PROMPT_COMMAND PS1 PS2 PWD RPROMPT SECURITYSESSIONID SHLVL STY TERM TERMINFO WAYLAND_DISPLAY \
    WINDOWID XAUTHORITY INVOCATION_ID JOURNAL_STREAM LaunchInstanceID SESSION_MANAGER";
const TERMINAL_PREFIXES: &str = "\
    _ ALACRITTY_ ATUIN_ BASH_FUNC_ CMUX_ DBUS_ DIRENV_ FNM_MULTISHELL GHOSTTY_ GNOME_ ITERM_ \
    KITTY_ KONSOLE_ P9K_ POSH_ SSH_ STARSHIP_ TERM_ TMUX VSCODE_ VTE_ WEZTERM_ XDG_SESSION_ XPC_ \
    ZELLIJ npm_command npm_config_npm_version npm_config_user_agent npm_lifecycle_ npm_package_";

pub fn describes_one_terminal(name: &str) -> bool {
    TERMINAL_NAMES
        .split_whitespace()
        .any(|listed| name == listed)
        || TERMINAL_PREFIXES
            .split_whitespace()
            .any(|prefix| name.starts_with(prefix))
}

/// Tells a secret from another secret, and is too short to give one away.
pub fn fingerprint(value: &str) -> u16 {
    let digest = Sha256::digest(value);
    u16::from_be_bytes([digest[0], digest[1]])
}

/// Returns the variables that a wrapper has set anew, as it does at every start. The error has words
/// that can follow "came back", and never a value.
///
/// `helper_variables` lead to a helper, which may listen elsewhere each time.
pub fn compare(
    old: &Binding,
    planned: &Environment,
    actual: &Environment,
    helper_variables: &[&String],
) -> Result<Vec<String>, String> {
    let adapter = old.kind.adapter();
    let mut renewed = Vec::new();
    // A shell script passes on only the variables whose names it could use.
    let is_plain = |name: &str| {
        name.chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    };
    for (name, value) in planned
        .iter()
        .filter(|(name, _)| is_plain(name) && !describes_one_terminal(name))
    {
        match actual.get(name) {
            None => return Err(format!("without its variable {name}")),
            Some(new) if new == value => {}
            Some(_) if helper_variables.contains(&name) => renewed.push(name.clone()),
            Some(new) => {
                let is_kept = |part: &str, kept: &str| {
                    kept == part || (part.starts_with('/') && differ_in_generated_parts(part, kept))
                };
                let keeps_every_part = value
                    .split([':', ' '])
                    .all(|part| new.split([':', ' ']).any(|kept| is_kept(part, kept)));
                let is_fresh_secret = redact::names_a_secret(name);
                let is_of_one_run =
                    !adapter.is_needed_for_restore(name) && differ_in_generated_parts(value, new);
                if adapter.is_way_to_model(name)
                    || !(keeps_every_part || is_fresh_secret || is_of_one_run)
                {
                    return Err(format!("with another value of {name}"));
                }
                renewed.push(name.clone());
            }
        }
    }
    let is_new_way = |name: &&String| adapter.is_way_to_model(name) && !old.env.contains_key(*name);
    match actual.keys().find(is_new_way) {
        Some(name) if !old.borrowed_env => Err(format!("with the new variable {name}")),
        _ => Ok(renewed),
    }
}

/// Whether the values differ only in a pid, a time, a version, a random id or a temporary file.
fn differ_in_generated_parts(old: &str, new: &str) -> bool {
    let both = |test: &dyn Fn(&str) -> bool| test(old) && test(new);
    let is_temporary = |value: &str| {
        ["/tmp/", "/var/folders/"]
            .iter()
            .any(|folder| value.contains(folder))
    };
    let has_long_number = |value: &str| {
        let mut numbers =
            value.split(|character: char| !character.is_ascii_digit() && character != '.');
        numbers.any(|number| number.len() >= 3)
    };
    let words = |value: &str| -> Vec<String> {
        value
            .split(|character: char| !character.is_ascii_alphanumeric())
            .map(String::from)
            .collect()
    };
    let is_number = |word: &str| {
        word.contains(|character: char| character.is_ascii_digit())
            || word.chars().all(|character| character.is_ascii_hexdigit())
    };
    let (old_words, new_words) = (words(old), words(new));
    let differ_in_numbers = old_words.len() == new_words.len()
        && old_words
            .iter()
            .zip(&new_words)
            .all(|(old, new)| old == new || (is_number(old) && is_number(new)));
    both(&is_temporary)
        || both(&redact::looks_random)
        || (both(&has_long_number) && differ_in_numbers)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::AgentKind;

    fn env(text: &str) -> Environment {
        let pairs = text
            .split_whitespace()
            .filter_map(|pair| pair.split_once('='));
        pairs
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    #[test]
    fn a_wrapper_may_renew_what_it_makes_for_each_run_and_nothing_else() {
        for (before, after, expected) in [
            ("A=1 SHLVL=1", "A=1 SHLVL=2 B=2", Ok("")),
            ("PATH=/a:/b", "PATH=/a:/a:/b", Ok("PATH")),
            (
                "RUN=4711 VAULT_TOKEN=old",
                "RUN=4712 VAULT_TOKEN=new",
                Ok("RUN VAULT_TOKEN"),
            ),
            ("PATH=/a:/b", "PATH=/a", Err("with another value of PATH")),
            (
                "STAGE=dev",
                "STAGE=prod",
                Err("with another value of STAGE"),
            ),
            (
                "MAX_THINKING_TOKENS=1000",
                "MAX_THINKING_TOKENS=2000",
                Err("with another value of MAX_THINKING_TOKENS"),
            ),
            (
                "TOOL=20.1.0 PATH=/node/20.1.0/bin",
                "TOOL=22.2.0 PATH=/node/22.2.0/bin",
                Ok("PATH TOOL"),
            ),
            (
                "DB=pg://db:5432/dev",
                "DB=pg://db:5432/prod",
                Err("with another value of DB"),
            ),
            (
                "HTTPS_PROXY=http://proxy:3128",
                "HTTPS_PROXY=http://proxy:8080",
                Err("with another value of HTTPS_PROXY"),
            ),
            ("A=1", "", Err("without its variable A")),
            (
                "",
                "ANTHROPIC_BASE_URL=http://other",
                Err("with the new variable ANTHROPIC_BASE_URL"),
            ),
        ] {
            let old = Binding {
                env: env(before),
                ..Binding::new(AgentKind::Claude, "s".into(), "/".into())
            };
            let outcome =
                compare(&old, &old.env, &env(after), &[]).map(|renewed| renewed.join(" "));
            assert_eq!(
                outcome,
                expected.map(String::from).map_err(String::from),
                "{after}"
            );
        }
    }
}
