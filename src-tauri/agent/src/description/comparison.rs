//! Comparing the new agent with the description of the old agent.

use selfcycle_cycle::comparison::{Aspect, Finding, Likeness};
use selfcycle_system::process::{Endpoint, Limits, Privileges};
use serde::{Deserialize, Serialize};

use super::Description;
use crate::binding::{Binding, Launch};
use crate::change::Change;
use crate::loss::Loss;
use crate::variables;

/// What a launcher set out to start. Holds secrets.
#[derive(Serialize, Deserialize)]
pub struct Restart {
    /// The launch that the description gave, with the pane's current variables.
    pub launch: Launch,
    pub permission_mode: String,
    /// The launcher's own limits.
    pub starter_limits: Limits,
    /// What the launch has changed on purpose.
    #[serde(default)]
    pub change: Change,
}

/// `Ok` has what was found to be the same, and `Err` has the difference.
type Outcome = Result<String, String>;

impl Description {
    /// `unmade_change` is the error of [`after_start`](crate::Launching::after_start). The details may hold
    /// secrets.
    pub fn compare(
        &self,
        new: &Binding,
        restart: &Restart,
        unmade_change: Option<String>,
    ) -> Vec<Finding> {
        let old = &self.binding;
        let adapter = old.kind.adapter();
        let privileges = new.privileges.as_ref().zip(old.privileges.as_ref());
        let limits = new.limits.difference(&old.limits, &restart.starter_limits);
        let flags = adapter.flag_difference(&restart.launch.args, new);
        let flags = flags.map(|difference| difference.how).or(unmade_change);
        let wider_mode = adapter.widened_by_flags(&restart.launch.args, &new.args);
        let knows_both_environments =
            !new.borrowed_env && (!old.borrowed_env || old.own_variables.is_some());
        let outcomes = [
            (
                Aspect::History,
                Some(self.history_outcome(new, &restart.change)),
            ),
            (
                Aspect::User,
                privileges.map(|(new, old)| compare_user(new, old)),
            ),
            (
                Aspect::Confinement,
                privileges.map(|(new, old)| compare_confinement(new, old)),
            ),
            (
                Aspect::Limits,
                (old.limits != Limits::default())
                    .then(|| limits.map_or(Ok(shown_limits(&new.limits)), Err)),
            ),
            (
                Aspect::PermissionMode,
                Some(wider_mode.map_or(Ok(restart.permission_mode.clone()), Err)),
            ),
            (
                Aspect::Flags,
                Some(flags.map_or(Ok(flag_names(&restart.launch)), Err)),
            ),
            (Aspect::Folders, Some(compare_folders(old, new))),
            (
                Aspect::Environment,
                knows_both_environments.then(|| self.compare_environment(new, restart)),
            ),
            (Aspect::Helpers, self.compare_helpers(new)),
        ];
        let findings = outcomes.map(|(aspect, outcome)| finding(aspect, outcome));
        findings
            .map(|finding| with_accepted_losses(finding, &self.accepted_losses))
            .into()
    }

    /// The history again, once the new agent has written its first records.
    pub fn compare_history(&self, new: &Binding, change: &Change) -> Finding {
        let outcome = self.history_outcome(new, change);
        with_accepted_losses(
            finding(Aspect::History, Some(outcome)),
            &self.accepted_losses,
        )
    }

    fn history_outcome(&self, new: &Binding, change: &Change) -> Outcome {
        let expected = change
            .conversation
            .as_ref()
            .unwrap_or(&self.binding.session_id);
        if new.session_id != *expected {
            return Err(format!("on conversation {}", new.session_id));
        }
        if !new.kind.adapter().builds_on_earlier_turns(new) {
            return Err("without its latest turns".into());
        }
        // A lost agent's turn may have gone on in its daemon, and joining that is all that it needs.
        if self.binding.process.is_some() && new.kind.adapter().has_joined_old_conversation(new) {
            return Err(
                "without loading its conversation anew, since something else has that open".into(),
            );
        }
        Ok(format!("conversation {}", new.session_id))
    }

    fn compare_environment(&self, new: &Binding, restart: &Restart) -> Outcome {
        let Restart { launch, change, .. } = restart;
        let (old, planned) = (&change.applied_to(&self.binding), &launch.env);
        let mut actual = new.env.clone();
        old.kind.adapter().remove_session_variables(&mut actual);
        change.contradiction_in(&actual).map_or(Ok(()), Err)?;
        // A restore leaves these to the wrapper.
        let is_still_missing = |name: &&String| {
            !actual.contains_key(*name)
                && !variables::describes_one_terminal(name)
                && launch.script_mentions(name)
                && !self
                    .accepted_losses
                    .contains(&format!("{}{name}", Loss::VARIABLE))
        };
        if let Some(name) = old.own_variables.iter().flatten().find(is_still_missing) {
            return Err(format!("without its variable {name}"));
        }
        let mut renewed = variables::compare(old, planned, &actual, &self.helper_variables())?;
        let was_renewed_by_us = |(name, value): &(&String, &String)| {
            old.env.get(*name).is_some_and(|old| old != *value)
                && !variables::describes_one_terminal(name)
        };
        renewed.extend(
            planned
                .iter()
                .filter(was_renewed_by_us)
                .map(|(name, _)| name.clone()),
        );
        renewed.sort();
        renewed.dedup();
        let mut detail = format!("{} variables", planned.len());
        if old.borrowed_env {
            detail += ", with secrets from the login shell";
        }
        if !renewed.is_empty() {
            detail += &format!("; renewed: {}", renewed.join(", "));
        }
        Ok(detail)
    }

    /// The old agent's variables that lead to a helper.
    fn helper_variables(&self) -> Vec<&String> {
        let leading_to_helper = self.binding.env.iter().filter(|(_, value)| {
            let mut endpoints = self.helpers.iter().flat_map(|helper| &helper.endpoints);
            endpoints.any(|endpoint| endpoint.is_named_in(value))
        });
        let names = leading_to_helper.map(|(name, _)| name);
        names.chain(&self.binding.helper_variables).collect()
    }

    /// For an agent that had gone before the cycle, whose helpers we know only by its variables.
    fn compare_remembered_helpers(&self, new: &Binding) -> Outcome {
        let old = &self.binding;
        let leads_nowhere = |name: &&String| {
            new.env
                .get(*name)
                .is_none_or(|value| old.env.get(*name) == Some(value) || names_closed_port(value))
        };
        match old.helper_variables.iter().find(leads_nowhere) {
            Some(variable) => Err(format!("without the helper that its {variable} led to")),
            None if old.helper_variables.is_empty() => Ok("none".into()),
            None => Ok(format!("through {}", old.helper_variables.join(", "))),
        }
    }

    /// `None` if no variable says where a helper is.
    fn compare_helpers(&self, new: &Binding) -> Option<Outcome> {
        if self.helpers.is_empty() {
            return Some(self.compare_remembered_helpers(new));
        }
        let names: Vec<_> = self
            .helpers
            .iter()
            .map(|helper| helper.name.as_str())
            .collect();
        let variables = self.helper_variables();
        let leads_nowhere = |name: &&&String| {
            let mut before_wrapper = self
                .helpers
                .iter()
                .filter_map(|helper| helper.restarted_with.as_ref()?.get(**name));
            new.env.get(**name).is_none_or(|value| {
                // A value that the wrapper has not set again leads past the helper.
                let was_left_unset = *value != self.binding.env[**name]
                    && before_wrapper.any(|before| before == value);
                was_left_unset || names_closed_port(value)
            })
        };
        match variables.iter().find(leads_nowhere) {
            Some(variable) => Some(Err(format!(
                "without {}, which its {variable} led to",
                names.join(" and ")
            ))),
            None => (!variables.is_empty()).then(|| Ok(names.join(", "))),
        }
    }
}

impl Binding {
    /// A variable that sends the agent's requests to a port of this machine on which nothing listens.
    pub fn closed_way_to_model(&self) -> Option<&str> {
        let adapter = self.kind.adapter();
        let mut ways = self
            .env
            .iter()
            .filter(|(name, _)| adapter.is_way_to_model(name));
        let (name, _) = ways.find(|(_, value)| names_closed_port(value))?;
        Some(name)
    }
}

fn names_closed_port(value: &str) -> bool {
    Endpoint::ports_in(value).any(|port| !Endpoint::port_is_open(port))
}

fn finding(aspect: Aspect, outcome: Option<Outcome>) -> Finding {
    let (likeness, detail) = match outcome {
        Some(Ok(detail)) => (Likeness::Same, detail),
        Some(Err(how)) => (Likeness::Different, how),
        None => (Likeness::NotCompared, "it could not be read".into()),
    };
    Finding {
        aspect,
        likeness,
        detail,
    }
}

/// A loss is accepted in the launch itself, so only a helper's loss shows as a difference.
fn with_accepted_losses(finding: Finding, accepted: &[String]) -> Finding {
    let starts: &[&str] = match finding.aspect {
        Aspect::History => &[Loss::HISTORY, Loss::REWIND],
        Aspect::Flags => &[Loss::FILE, Loss::INLINE_SECRETS],
        Aspect::Environment => &[Loss::VARIABLE, Loss::ENVIRONMENT],
        Aspect::Helpers => &[Loss::HELPER],
        _ => &[],
    };
    let is_of_aspect = |name: &&str| starts.iter().any(|start| name.starts_with(start));
    let names: Vec<_> = accepted
        .iter()
        .map(String::as_str)
        .filter(is_of_aspect)
        .collect();
    let is_another_difference =
        finding.likeness == Likeness::Different && finding.aspect != Aspect::Helpers;
    if names.is_empty() || is_another_difference {
        return finding;
    }
    Finding {
        likeness: Likeness::LossAccepted,
        detail: names.join(", "),
        ..finding
    }
}

fn compare_user(new: &Privileges, old: &Privileges) -> Outcome {
    let (new_name, old_name) = (new.user_name(), old.user_name());
    if new.user == old.user {
        Ok(new_name)
    } else {
        Err(format!("as the user {new_name}, not {old_name}"))
    }
}

fn compare_confinement(new: &Privileges, old: &Privileges) -> Outcome {
    let as_old_user = Privileges {
        user: old.user,
        ..new.clone()
    };
    match as_old_user.beyond(old).or_else(|| new.new_restriction(old)) {
        Some(how) => Err(how),
        None => Ok("groups and any sandbox".into()),
    }
}

fn compare_folders(old: &Binding, new: &Binding) -> Outcome {
    let folder = new.cwd.display();
    if new.cwd.canonicalize().ok() == old.cwd.canonicalize().ok() {
        Ok(folder.to_string())
    } else {
        Err(format!("in the folder {folder}"))
    }
}

fn shown_limits(limits: &Limits) -> String {
    let umask = limits.umask.map(|umask| format!("umask {umask:03o}"));
    let nice = limits.nice.map(|nice| format!("nice {nice}"));
    let resources = (!limits.resources.is_empty())
        .then(|| format!("{} resource limits", limits.resources.len()));
    [umask, nice, resources]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ")
}

fn flag_names(launch: &Launch) -> String {
    let names = launch
        .args
        .iter()
        .filter(|arg| arg.starts_with("--"))
        .filter_map(|flag| flag.split(['=', ' ']).next());
    names.collect::<Vec<_>>().join(" ")
}
