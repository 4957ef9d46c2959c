//! `[hosts.NAME]`: the other machines, each of which runs its own Selfcycle.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;

use super::numbers::Seconds;

/// What `--host` calls this machine.
pub const LOCAL: &str = "local";
const LONGEST_NAME: usize = 40;

pub type HostTables = BTreeMap<HostName, HostTable>;

/// Goes in front of names and ids, and into file names. So it has few kinds of character.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct HostName(String);

/// What follows `ssh` on a command line.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct SshDestination(String);

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HostTable {
    pub ssh: SshDestination,
    /// How the host's shell runs Selfcycle, if that is in no usual place.
    pub command: Option<String>,
    timeout_secs: Option<Seconds>,
}

impl HostTable {
    pub fn new(ssh: SshDestination, command: Option<String>) -> HostTable {
        HostTable {
            ssh,
            command,
            timeout_secs: None,
        }
    }

    /// How long the host may take to let us in, or stay silent.
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_secs.map_or(5, |Seconds(count)| count.into()))
    }
}

impl HostName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl SshDestination {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for HostName {
    type Error = String;

    fn try_from(name: String) -> Result<HostName, String> {
        if name == LOCAL {
            return Err(format!(
                "`{LOCAL}` means this machine; give the host another name"
            ));
        }
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        let begins_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
        if !begins_well || !name.chars().all(is_allowed) || name.len() > LONGEST_NAME {
            return Err(format!(
                "a host's name is up to {LONGEST_NAME} letters, digits, dots, dashes and underscores, as in `box`"
            ));
        }
        Ok(HostName(name))
    }
}

impl TryFrom<String> for SshDestination {
    type Error = String;

    fn try_from(text: String) -> Result<SshDestination, String> {
        let is_odd = |letter: char| letter.is_whitespace() || letter.is_control();
        if text.is_empty() || text.starts_with('-') || text.contains(is_odd) {
            return Err("expected one destination for ssh, as in \"box\" or \"me@example.org\"; options such as a port belong in ~/.ssh/config".into());
        }
        Ok(SshDestination(text))
    }
}

impl FromStr for HostName {
    type Err = String;

    fn from_str(name: &str) -> Result<HostName, String> {
        name.to_owned().try_into()
    }
}

impl FromStr for SshDestination {
    type Err = String;

    fn from_str(text: &str) -> Result<SshDestination, String> {
        text.to_owned().try_into()
    }
}

/// Reads only the hosts, so that a mistake in another table hides no machine.
pub(super) fn parse(text: &str) -> Result<HostTables, toml::de::Error> {
    #[derive(Deserialize)]
    struct OnlyHosts {
        #[serde(default)]
        hosts: HostTables,
    }

    if !text.contains("hosts") {
        return Ok(HostTables::new());
    }
    Ok(toml::from_str::<OnlyHosts>(text)?.hosts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_elsewhere_hides_no_host() {
        let hosts = parse("[limits]\nhold_secs = 'soon'\n[hosts.box]\nssh = 'me@box'").unwrap();
        assert_eq!(hosts[&"box".parse().unwrap()].ssh.as_str(), "me@box");
        assert!(parse("not toml").unwrap().is_empty());
        assert!(parse("[hosts.box\nssh = 'box'").is_err());
    }

    #[test]
    fn a_name_is_no_path_and_a_destination_is_no_option() {
        for name in [
            "",
            "local",
            "..",
            "a/b",
            "a b",
            "-a",
            "tmux:a",
            &"a".repeat(41),
        ] {
            assert!(name.parse::<HostName>().is_err(), "{name}");
        }
        for text in ["", "-oProxyCommand=true", "box -p 22", "box\n"] {
            assert!(text.parse::<SshDestination>().is_err(), "{text}");
        }
        assert!("gpu-1.lab".parse::<HostName>().is_ok());
        assert!("ssh://me@[::1]:2222".parse::<SshDestination>().is_ok());
    }
}
