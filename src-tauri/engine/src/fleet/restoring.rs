//! Turning what we remember of an agent into a binding that brings the agent back.
//!
//! We store no secret, so secrets have to come from the multiplexer or from a login shell.

use std::path::Path;

use selfcycle_agent::{Binding, Loss, describes_one_terminal, fingerprint};
use selfcycle_store::RememberedAgent;
use selfcycle_system::process::{Environment, Invocation, Privileges, ProcessId, login};
use selfcycle_system::redact;

use super::{keeper, readiness};
use crate::refusal::{Refusal, RefusalKind};

const FLAGS_WERE_MASKED: &str =
    "an earlier Selfcycle masked a part of its flags when it stored them; resume it by hand";
/// Each of these shows that a tool set the agent's variables for its folder.
const SET_BY_FOLDER: [&str; 2] = ["DIRENV_DIR", "__MISE_DIFF"];

pub struct Restoration {
    pub binding: Binding,
    /// The names of the losses that it has, all of which were accepted.
    pub losses: Vec<String>,
    /// For a multiplexer that has to be started.
    pub login: Environment,
}

/// Runs the login shell. Fails unless the agent can come back, with no loss but the `accepted`.
pub fn prepare(record: &RememberedAgent, accepted: &[String]) -> Result<Restoration, Refusal> {
    require_restorable(record)?;
    if let Some(binding) = from_keeper(record) {
        return Ok(Restoration {
            losses: Refusal::unless_accepted(losses_of_files(&binding), accepted)?,
            binding,
            login: readiness::login_environment().unwrap_or_default(),
        });
    }
    let login = readiness::login_environment()?;
    let mut binding = with_variables(record, login.clone());
    let had = |name: &&str| {
        record
            .binding
            .own_variables
            .as_ref()
            .is_some_and(|names| names.contains(*name))
    };
    if (SET_BY_FOLDER.iter().any(had) || !missing_variables(record, &binding).is_empty())
        && let Ok(in_folder) = login::environment_in(Some(&binding.cwd))
    {
        binding = with_variables(record, in_folder);
    }
    let binding = binding.kind.adapter().renewed(&binding).unwrap_or(binding);
    let losses = Refusal::unless_accepted(losses(record, &binding), accepted)?;
    Ok(Restoration {
        binding,
        losses,
        login,
    })
}

/// Fails if the agent could not come back, as far as that shows without asking a login shell.
pub fn require_restorable(record: &RememberedAgent) -> Result<(), Refusal> {
    let cannot_restart = |why: String| RefusalKind::CannotRestart.because(why);
    let stored = match from_keeper(record) {
        Some(binding) => binding,
        None => stored_binding(record).map_err(cannot_restart)?,
    };
    let starter = match record.server {
        Some(server) if server.is_alive() => Privileges::given_by(server.pid),
        // A multiplexer that has gone will be started by us, or by a person with our privileges.
        _ => Privileges::own(),
    };
    stored.check_starter(starter).map_err(cannot_restart)?;
    if let Some(why) = stored.open_elsewhere() {
        return Err(cannot_restart(why));
    }
    stored.bare_launch().map(drop).map_err(cannot_restart)
}

fn stored_binding(record: &RememberedAgent) -> Result<Binding, String> {
    record.obstacle.clone().map_or(Ok(()), Err)?;
    let stored = Binding {
        process: None,
        ..record.binding.clone()
    };
    // Only records with no list of the agent's variables date from when flags were stored redacted.
    if stored.own_variables.is_none() && stored.args.iter().any(|arg| arg.contains(redact::MASK)) {
        return Err(FLAGS_WERE_MASKED.into());
    }
    Ok(stored)
}

/// For a parked agent whose pane has lasted.
fn from_keeper(record: &RememberedAgent) -> Option<Binding> {
    let parking = record.parking.as_ref()?;
    let Invocation { args, env } = keeper::agents_invocation(parking.keeper)?;
    (!env.is_empty()).then(|| Binding {
        process: None,
        worker: None,
        started_at: parking.since,
        args,
        env,
        borrowed_env: false,
        own_variables: None,
        ..record.binding.clone()
    })
}

fn with_variables(record: &RememberedAgent, mut env: Environment) -> Binding {
    let stored = &record.binding;
    env.retain(|name, _| stored.may_have_had(name));
    // An API key that the agent never had could be sent to a gateway that the key was not meant for.
    env.retain(|name, _| !stored.kind.is_credential(name) || record.credentials.contains(name));
    let server = record
        .server
        .and_then(ProcessId::process)
        .and_then(|server| server.invocation());
    let of_server = server.unwrap_or_default().env.into_iter();
    env.extend(of_server.filter(|(name, _)| record.credentials_from_server.contains(name)));
    for (name, value) in &stored.env {
        // A socket or a temporary folder gets a new path at each login.
        let is_stale_path =
            value.starts_with('/') && !value.contains(':') && !Path::new(value).exists();
        if !(is_stale_path
            && env.contains_key(name)
            && !stored.kind.adapter().is_needed_for_restore(name))
        {
            env.insert(name.clone(), value.clone());
        }
    }
    Binding {
        process: None,
        worker: None,
        env,
        borrowed_env: true,
        ..stored.clone()
    }
}

/// The variables that `binding` lacks, or has with another account's value.
fn missing_variables<'a>(record: &'a RememberedAgent, binding: &Binding) -> Vec<&'a String> {
    let is_as_before = |name: &String| {
        let expected = record.fingerprints.get(name);
        binding
            .env
            .get(name)
            .is_some_and(|value| expected.is_none_or(|expected| *expected == fingerprint(value)))
    };
    let mut missing: Vec<_> = record
        .credentials
        .iter()
        .filter(|name| !is_as_before(name) && !describes_one_terminal(name))
        .collect();
    // The comparison after the start checks that the wrapper did set them.
    if let Ok(launch) = binding.bare_launch() {
        missing.retain(|name| !launch.script_mentions(name));
    }
    missing
}

/// The transcript, and the files that the flags name.
fn losses_of_files(binding: &Binding) -> Vec<Loss> {
    // Turns that only the dead process had are gone already, so a refusal would save nothing.
    let mut losses = selfcycle_agent::losses(binding, &[]);
    losses.retain(|loss| loss.name != Loss::HISTORY || binding.transcript().is_none());
    losses
}

fn losses(record: &RememberedAgent, binding: &Binding) -> Vec<Loss> {
    let mut losses = losses_of_files(binding);
    losses.extend(missing_variables(record, binding).into_iter().map(|name| {
        let fault = if binding.env.contains_key(name) {
            "sets to another value"
        } else {
            "does not set"
        };
        Loss::new(
            format!("{}{name}", Loss::VARIABLE),
            format!("the agent had the variable {name}, which a login shell in its folder {fault}"),
            "export that in your shell's start-up files",
        )
    }));
    if record.lacks_inline_secrets {
        let text = "the JSON in the agent's flags had headers or secrets, which we do not store";
        losses.push(Loss::new(
            Loss::INLINE_SECRETS,
            text,
            "resume the agent by hand",
        ));
    }
    if record.binding.borrowed_env {
        let text =
            "the system hid the agent's environment, so we do not know which variables it had";
        losses.push(Loss::new(
            Loss::ENVIRONMENT,
            text,
            "resume the agent by hand",
        ));
    }
    if let Some(variable) = binding.closed_way_to_model() {
        let text = format!("nothing listens at the agent's {variable} any more");
        losses.push(Loss::new(
            format!("{}{variable}", Loss::HELPER),
            text,
            "start that relay first",
        ));
    }
    losses
}
