//! The other processes in an agent's pane: its wrappers, its helpers, and unrelated jobs.

use serde_json::Value;
use std::path::Path;

use selfcycle_system::clock;
use selfcycle_system::process::{
    self, Endpoint, Environment, Invocation, Process, ProcessId, ProcessTable,
};
use serde::{Deserialize, Serialize};

use crate::binding::{Binding, Launch};

/// Set for our own launcher, whose arguments look like its agent's.
pub const LAUNCHER_VARIABLE: &str = "SELFCYCLE_LAUNCHER";

/// Programs that run for as long as the agent does, and have no work of their own.
const COMPANIONS: [&str; 2] = ["caffeinate", "tee"];

/// A process that serves the agent, and that would end with the pane.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Helper {
    pub process: ProcessId,
    pub name: String,
    pub endpoints: Vec<Endpoint>,
    /// Set if a restart runs the wrapper that started the helper. Has that wrapper's own environment.
    pub restarted_with: Option<Environment>,
}

/// The name still tells where the system hides the environment.
pub(crate) fn is_launcher(process: &Process, invocation: &Invocation) -> bool {
    process.name == "selfcycle" || invocation.env.contains_key(LAUNCHER_VARIABLE)
}

fn is_ours(process: &Process) -> bool {
    is_launcher(process, &process.invocation().unwrap_or_default())
}

/// The programs that started the agent and now wait for it, nearest first.
pub fn wrappers<'a>(table: &'a ProcessTable, agent: &'a Process) -> Vec<&'a Process> {
    let ancestors = table.ancestors_on_terminal(agent).into_iter();
    ancestors
        .take_while(|ancestor| !ancestor.is_interactive_shell() && !is_ours(ancestor))
        .collect()
}

/// The processes that a restart would end, and that the agent did not start itself.
pub fn jobs<'a>(table: &'a ProcessTable, binding: &Binding) -> Vec<&'a Process> {
    let Some(agent) = binding.process.and_then(|process| table.get(process.pid)) else {
        return Vec::new();
    };
    // After `job & exec claude`, the job is the agent's child.
    let agents_age = clock::now().since(binding.started_at);
    let inherited = table
        .children(agent.id.pid)
        .filter(|child| process::age(child.id).is_some_and(|age| age > agents_age));
    let was_started_by_agent = |job: &&Process| {
        job.invocation()
            .is_some_and(|job| binding.kind.adapter().has_started(binding, &job))
    };
    let mut jobs = table.jobs_beside(agent);
    jobs.extend(inherited);
    jobs.retain(|job| !was_started_by_agent(job) && !COMPANIONS.contains(&job.name.as_str()));
    jobs
}

/// `launch` is how the agent would be restarted.
pub fn helpers(table: &ProcessTable, binding: &Binding, launch: &Launch) -> Vec<Helper> {
    let Some(agent) = binding.process.and_then(|process| table.get(process.pid)) else {
        return Vec::new();
    };
    let wrappers = wrappers(table, agent);
    let mut candidates = table.ancestors_on_terminal(agent);
    candidates.retain(|ancestor| !ancestor.is_shell() && !is_ours(ancestor));
    for job in jobs(table, binding) {
        candidates.extend(table.on_terminal_of(job.id.pid));
    }
    // `jobs` knows these by their age, and so misses them once the clock has been set forward.
    for child in table.children(agent.id.pid) {
        if candidates.iter().all(|known| known.id != child.id)
            && environment_if_started_again(child, agent, launch).is_some()
        {
            candidates.push(child);
        }
    }
    let mut helpers = Vec::new();
    for candidate in candidates {
        let is_wrapper = wrappers.iter().any(|wrapper| wrapper.id == candidate.id);
        let mut endpoints = process::listening_on(candidate.id.pid);
        // A wrapper has no reason to open a port but to serve its agent.
        endpoints.retain(|endpoint| {
            (is_wrapper && matches!(endpoint, Endpoint::Port(_))) || is_used_by(binding, endpoint)
        });
        if endpoints.is_empty() {
            continue;
        }
        let mut starters = table
            .lineage(candidate.id.pid)
            .filter(|ancestor| wrappers.iter().any(|wrapper| wrapper.id == ancestor.id));
        helpers.push(Helper {
            process: candidate.id,
            name: candidate.name.clone(),
            endpoints,
            restarted_with: starters
                .find_map(|wrapper| environment_if_run_again(wrapper, binding, launch))
                .or_else(|| environment_if_started_again(candidate, agent, launch)),
        });
    }
    helpers
}

/// Gives the variables that lead to a helper the values that they had before its wrapper ran. The
/// wrapper sets them again, and may read them first, as a relay does to find its upstream.
pub fn undo_wrappers_variables(env: &mut Environment, helpers: &[Helper]) {
    for helper in helpers {
        let Some(before_wrapper) = &helper.restarted_with else {
            continue;
        };
        let leads_to_helper = |_: &String, value: &mut String| {
            helper
                .endpoints
                .iter()
                .any(|endpoint| endpoint.is_named_in(value))
        };
        let names: Vec<_> = env
            .extract_if(.., leads_to_helper)
            .map(|(name, _)| name)
            .collect();
        env.extend(
            names
                .into_iter()
                .filter_map(|name| Some((name.clone(), before_wrapper.get(&name)?.clone()))),
        );
    }
}

fn is_used_by(binding: &Binding, endpoint: &Endpoint) -> bool {
    let adapter = binding.kind.adapter();
    // Any other variable with a port is the project's, as for a dev server.
    let is_agents_own = |name: &str| {
        name == "url" || adapter.is_way_to_model(name) || !matches!(endpoint, Endpoint::Port(_))
    };
    let settings = adapter.secret_sources(&binding.env, &binding.args);
    binding
        .env
        .iter()
        .any(|(name, value)| is_agents_own(name) && endpoint.is_named_in(value))
        || binding.args.iter().any(|arg| endpoint.is_named_in(arg))
        || settings.iter().any(|json| {
            has_field(json, &|name, text| {
                is_agents_own(name) && endpoint.is_named_in(text)
            })
        })
}

fn has_field(json: &Value, is_wanted: &dyn Fn(&str, &str) -> bool) -> bool {
    match json {
        Value::Object(fields) => fields.iter().any(|(name, value)| {
            value.as_str().is_some_and(|text| is_wanted(name, text)) || has_field(value, is_wanted)
        }),
        Value::Array(items) => items.iter().any(|item| has_field(item, is_wanted)),
        _ => false,
    }
}

/// After `helper & exec claude`, no wrapper is left to ask. The script that the launch runs names the
/// helper, and the helper has the environment that the script had.
fn environment_if_started_again(
    helper: &Process,
    agent: &Process,
    launch: &Launch,
) -> Option<Environment> {
    let invocation = helper
        .invocation()
        .filter(|_| helper.parent == agent.id.pid)?;
    let mut names = invocation
        .args
        .iter()
        .take(2)
        .filter_map(|arg| Path::new(arg).file_name()?.to_str());
    names
        .any(|name| !name.starts_with('-') && launch.script_mentions(name))
        .then_some(invocation.env)
}

/// The wrapper's own environment, if the launch runs this wrapper and the launcher would not have to
/// go round the wrapper.
fn environment_if_run_again(
    wrapper: &Process,
    binding: &Binding,
    launch: &Launch,
) -> Option<Environment> {
    let invocation = wrapper.invocation()?;
    let program = launch.program.canonicalize().ok()?;
    let is_program = |arg: &String| {
        launch
            .cwd
            .join(Path::new(arg))
            .canonicalize()
            .is_ok_and(|file| file == program)
    };
    let given = match invocation.args.iter().position(is_program) {
        Some(position) => &invocation.args[position + 1..],
        None if wrapper.id.program()? == program => invocation.args.get(1..)?,
        None => return None,
    };
    // Flags that the wrapper put after the given ones beat ours. With none given, any flag may.
    let passed = binding.args.get(1..)?;
    let end_of_given = (given.len()..=passed.len()).find(|end| passed[..*end].ends_with(given));
    let predicted = [&launch.args, &passed[end_of_given.unwrap_or(0)..]].concat();
    let adapter = binding.kind.adapter();
    let widens = adapter.widened_by_flags(&launch.args, &predicted).is_some();
    let difference = adapter.flag_difference(
        &launch.args,
        &Binding {
            args: predicted,
            ..binding.clone()
        },
    );
    let overrides_ours = difference.is_some_and(|difference| difference.overrides_ours);
    (!widens && !overrides_ours).then_some(invocation.env)
}
