//! What a restart is to change about an agent: its variables and its flags.

use std::collections::BTreeSet;

use selfcycle_cycle::SessionId;
use selfcycle_system::process::{Environment, login};
use selfcycle_system::redact::{Redactor, names_a_secret};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::binding::{Binding, Launch, shown_command};
use crate::life::StartupQuestion;
use crate::variables::describes_one_terminal;

/// Lists the variables that a change has set, in the agent's own environment. No login shell has
/// them, so a restore has to keep them.
pub const SET_VARIABLES: &str = "SELFCYCLE_SET";

/// An agent may change these, and tokens. Any other variable may lead some program to run code.
const ONLY_REPORT_MORE: [&str; 4] = ["DEBUG", "LOG_LEVEL", "RUST_LOG", "VERBOSE"];
/// Whatever else their names say, these steer a program that the agent depends on.
const POWERFUL_PREFIXES: &str = "\
    AWS_ AZURE_ BASH BUN_ CARGO_ CMUX_ DYLD_ GIT_ GOOGLE_ IS_SANDBOX JAVA LD_ NODE_ NPM_ PERL PIP_ PYTHON RUBY RUSTC \
    SELFCYCLE_ SELF_MSG_ SSH_ SSL_ TMUX UV_ XDG_";
const POWERFUL_SUFFIXES: &str = "\
    ASKPASS BROWSER CERTS CMD COMMAND CONFIG DIR EDITOR ENV_FILE FLAGS HELPER HOME OPT OPTIONS OPTS PAGER \
    PATH PROXY SHELL VISUAL";

/// Holds secrets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default)]
pub struct Change {
    pub set: Environment,
    pub unset: Vec<String>,
    /// A new login shell's variables take the place of the agent's.
    pub fresh_env: bool,
    /// What that shell gave in the agent's folder. Filled in by [`Change::for_agent`].
    pub login: Option<Environment>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub add_args: Vec<String>,
    pub drop_args: Vec<String>,
    /// The conversation to come back on, which need not exist yet. Only a hand-off sets this.
    pub conversation: Option<SessionId>,
}

impl Change {
    pub fn is_empty(&self) -> bool {
        *self == Change::default()
    }

    pub fn changes_variables(&self) -> bool {
        !self.set.is_empty() || !self.unset.is_empty() || self.fresh_env
    }

    /// Checks the change against one agent, and runs the login shell if the change needs that. The
    /// error tells the caller what to do.
    pub fn for_agent(&self, binding: &Binding, is_by_agent: bool) -> Result<Change, String> {
        let mut change = self.clone();
        if change.is_empty() {
            return Ok(change);
        }
        if let Some(name) = self.unset.iter().find(|name| self.set.contains_key(*name)) {
            return Err(format!("{name} cannot be both set and unset; choose one"));
        }
        if is_by_agent && let Some(part) = self.part_that_may_widen(binding) {
            return Err(format!(
                "{part} could let an agent do more, so only a person can ask for it; ask the user \
                 to run this command in a terminal"
            ));
        }
        if self.fresh_env {
            change.login = Some(login::environment_in(Some(&binding.cwd))?);
        }
        let adapter = binding.kind.adapter();
        let mut changed = change.applied_to(binding);
        if adapter.status_folder(&changed.env) != adapter.status_folder(&binding.env) {
            return Err(
                "with those variables the agent would not find its conversation; leave \
                        them as they are"
                    .into(),
            );
        }
        if binding.bare_launch().is_ok() {
            changed.args = change.launch(binding, None)?.args;
        }
        adapter.check_not_overridden(&changed, &change)?;
        Ok(change)
    }

    /// Fails if none of these agents has a flag that is to be dropped, which is then misspelt.
    pub fn require_dropped_flags(&self, bindings: &[&Binding]) -> Result<(), String> {
        for word in &self.drop_args {
            let only_this = Change {
                drop_args: vec![word.clone()],
                ..Change::default()
            };
            let lacks_it = |binding: &&Binding| {
                let launches = binding
                    .bare_launch()
                    .ok()
                    .zip(only_this.launch(binding, None).ok());
                launches.is_some_and(|(old, new)| old.args == new.args)
            };
            if !bindings.is_empty() && bindings.iter().all(lacks_it) {
                return Err(format!(
                    "there is no {word} to drop; `selfcycle refresh --dry-run` shows an agent's flags"
                ));
            }
        }
        Ok(())
    }

    fn part_that_may_widen(&self, binding: &Binding) -> Option<String> {
        if self.fresh_env {
            return Some("--fresh-env".into());
        }
        let adapter = binding.kind.adapter();
        let is_powerful = |name: &&String| {
            let name = name.to_uppercase();
            let mut prefixes = POWERFUL_PREFIXES.split_whitespace();
            let mut suffixes = POWERFUL_SUFFIXES.split_whitespace();
            let only_reports = ONLY_REPORT_MORE.iter().any(|end| name.ends_with(end));
            !(names_a_secret(&name) || only_reports)
                || adapter.is_needed_for_restore(&name)
                || prefixes.any(|prefix| name.starts_with(prefix))
                || suffixes.any(|suffix| name.ends_with(suffix))
        };
        match self.set.keys().chain(&self.unset).find(is_powerful) {
            Some(name) => Some(format!("a change of {name}")),
            None => adapter.flag_that_may_widen(self),
        }
    }

    /// The binding with its variables changed. Its flags are changed only in the launch, so that the
    /// change beats a model that the person chose earlier in the session.
    pub fn applied_to(&self, binding: &Binding) -> Binding {
        let mut changed = binding.clone();
        if self.set.is_empty() && self.unset.is_empty() && self.login.is_none() {
            return changed;
        }
        let env = &mut changed.env;
        if let Some(login) = &self.login {
            let adapter = binding.kind.adapter();
            let is_kept = |name: &str| {
                describes_one_terminal(name)
                    || name == "SELFCYCLE_HOME"
                    || adapter.locates_conversation(name)
            };
            env.retain(|name, _| is_kept(name));
            env.extend(login.clone().into_iter().filter(|(name, _)| !is_kept(name)));
        }
        env.extend(self.set.clone());
        env.retain(|name, _| !self.unset.contains(name));
        let earlier = env.remove(SET_VARIABLES).unwrap_or_default();
        let mut names: BTreeSet<_> = earlier.split_whitespace().collect();
        names.extend(self.set.keys().map(String::as_str));
        names.retain(|name| env.contains_key(*name));
        if !names.is_empty() {
            env.insert(SET_VARIABLES.into(), Vec::from_iter(names).join(" "));
        }
        if let Some(names) = &mut changed.own_variables {
            names.retain(|name| {
                let is_dropped = self.login.is_some() && !describes_one_terminal(name);
                !is_dropped && !self.unset.contains(name)
            });
            names.extend(changed.env.keys().cloned());
        }
        changed
    }

    /// As [`Adapter::launch`](crate::Adapter::launch), with the change made.
    pub fn launch(&self, binding: &Binding, mode: Option<&str>) -> Result<Launch, String> {
        let adapter = binding.kind.adapter();
        if self.is_empty() {
            return adapter.launch(binding, mode);
        }
        let mut launch = adapter.launch(&self.applied_to(binding), mode)?;
        if let Some(session) = &self.conversation {
            adapter.change_conversation(&mut launch, binding, session)?;
        }
        adapter.change_flags(&mut launch, self)?;
        Ok(launch)
    }

    /// What the changed agent would ask as it starts.
    pub fn startup_questions(&self, binding: &Binding) -> Vec<StartupQuestion> {
        let mut changed = self.applied_to(binding);
        if !self.is_empty()
            && let Ok(launch) = self.launch(binding, None)
        {
            changed.args = launch.args;
        }
        binding.kind.adapter().startup_questions(&changed)
    }

    /// What the change does to this agent, in words. Has no variable's value.
    pub fn describe(&self, binding: &Binding) -> Vec<String> {
        if self.is_empty() {
            return Vec::new();
        }
        let (Ok(old), Ok(new)) = (binding.bare_launch(), self.launch(binding, None)) else {
            return Vec::new();
        };
        let mut redactor = binding.redactor();
        self.teach(&mut redactor);
        let adapter = binding.kind.adapter();
        let (old_flags, new_flags) = (adapter.flags(&old.args), adapter.flags(&new.args));
        let mut lines = adapter.changes_without_flags(binding, self);
        for (verb, flags, others) in [
            ("drops", &old_flags, &new_flags),
            ("adds", &new_flags, &old_flags),
        ] {
            let differing = flags.iter().filter(|flag| !others.contains(flag));
            lines
                .extend(differing.map(|flag| format!("{verb} {}", shown_command(flag, &redactor))));
        }
        let names: BTreeSet<_> = old.env.keys().chain(new.env.keys()).collect();
        for name in names.into_iter().filter(|name| *name != SET_VARIABLES) {
            let verb = match (old.env.get(name), new.env.get(name)) {
                (old, new) if old == new => continue,
                (None, _) => "sets",
                (_, None) => "unsets",
                _ => "replaces",
            };
            let may_log_out = binding.kind.is_credential(name) && !new.env.contains_key(name);
            let warning = if may_log_out {
                ", which the agent may need to log in"
            } else {
                ""
            };
            lines.push(format!("{verb} {name}{warning}"));
        }
        if lines.is_empty() {
            lines.push("nothing, since the agent is like that already".into());
        }
        lines
    }

    pub fn teach(&self, redactor: &mut Redactor) {
        redactor.learn(&self.set, &self.add_args);
        if let Some(login) = &self.login {
            redactor.learn(login, &[]);
        }
    }

    /// How a new agent's variables go against the change, as words that can follow "came back". A
    /// wrapper may have set them again.
    pub(crate) fn contradiction_in(&self, actual: &Environment) -> Option<String> {
        let mut set = self.set.iter();
        if let Some((name, _)) = set.find(|(name, value)| actual.get(*name) != Some(value)) {
            return Some(format!("without the new value of {name}"));
        }
        let kept = self.unset.iter().find(|name| actual.contains_key(*name))?;
        Some(format!("with {kept} still set"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::AgentKind;

    fn env(text: &str) -> Environment {
        let pairs = text.split(',').filter_map(|pair| pair.split_once('='));
        pairs
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    fn binding(variables: &str) -> Binding {
        Binding {
            env: env(variables),
            ..Binding::new(AgentKind::Claude, "s".into(), "/no such folder".into())
        }
    }

    #[test]
    fn the_agent_keeps_a_list_of_the_variables_that_changes_have_set() {
        let change = Change {
            set: env("B=2"),
            unset: vec!["C".into()],
            ..Change::default()
        };
        assert_eq!(
            change
                .applied_to(&binding("A=1,B=1,C=1,SELFCYCLE_SET=A C"))
                .env,
            env("A=1,B=2,SELFCYCLE_SET=A B")
        );
    }

    #[test]
    fn a_fresh_environment_keeps_only_the_terminal_and_the_way_to_the_conversation() {
        let change = Change {
            login: Some(env("NEW=1,PATH=/new,TERM=dumb,CLAUDE_CONFIG_DIR=/other")),
            ..Change::default()
        };
        assert_eq!(
            change
                .applied_to(&binding("OLD=1,PATH=/old,TERM=tmux,HOME=/h"))
                .env,
            env("NEW=1,PATH=/new,TERM=tmux,HOME=/h")
        );
    }

    #[test]
    fn an_agent_may_set_only_variables_that_give_no_power() {
        let verdict = |name: &str, is_by_agent| {
            let change = Change {
                set: env(&format!("{name}=x")),
                ..Change::default()
            };
            change.for_agent(&binding("HOME=/h"), is_by_agent).is_ok()
        };
        for name in ["GITHUB_TOKEN", "BILLING_LOG_LEVEL", "DEBUG"] {
            assert!(verdict(name, true), "{name}");
        }
        for name in [
            "PATH",
            "NODE_OPTIONS",
            "https_proxy",
            "ANTHROPIC_BASE_URL",
            "BASH_ENV",
            "SERVER",
            "AWS_SECRET_ACCESS_KEY",
            "TOKEN_COMMAND",
        ] {
            assert!(!verdict(name, true) && verdict(name, false), "{name}");
        }
        assert!(!verdict("HOME", false) && !verdict("CLAUDE_CONFIG_DIR", false));
    }
}
