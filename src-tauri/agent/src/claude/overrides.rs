//! What would make the agent ignore a change that it has been started with.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::{flags, paths, startup};
use crate::binding::Binding;
use crate::change::Change;

const EFFORT_VARIABLE: &str = "CLAUDE_CODE_EFFORT_LEVEL";

/// Every readable layer of the agent's settings, with where it comes from. Later layers win.
pub fn settings_layers(binding: &Binding) -> Vec<(String, Arc<Value>)> {
    let of_file = |file: PathBuf| Some((file.display().to_string(), startup::json(&file).ok()?));
    let flags = flags::all(&binding.args);
    let of_flag =
        flags::value_of(&flags, "--settings").and_then(|value| match serde_json::from_str(value) {
            Ok(inline) => Some(("its --settings".into(), Arc::new(inline))),
            Err(_) => of_file(paths::launch_folder(binding).join(value)),
        });
    let own = paths::settings_files(binding).map(|(_, file)| file);
    let managed = paths::managed_settings_files(&binding.env);
    let own = own.into_iter().filter_map(of_file);
    own.chain(of_flag)
        .chain(managed.into_iter().filter_map(of_file))
        .collect()
}

/// `changed` is the binding with the change made. The error says what to do.
pub fn check(changed: &Binding, change: &Change) -> Result<(), String> {
    let layers = settings_layers(changed);
    let in_settings = |name: &str| {
        let mut newest_first = layers.iter().rev();
        newest_first.find_map(|(source, settings)| Some((source, settings["env"][name].as_str()?)))
    };
    let beaten_in = |name: &str, source| {
        format!("{name} is set in {source}, which beats the change; change it there")
    };
    for name in change.set.keys().chain(&change.unset) {
        if let Some((source, value)) = in_settings(name)
            && change.set.get(name).is_none_or(|wanted| wanted != value)
        {
            return Err(beaten_in(name, source));
        }
    }
    let Some(effort) = &change.effort else {
        return Ok(());
    };
    match (
        in_settings(EFFORT_VARIABLE),
        changed.env.get(EFFORT_VARIABLE),
    ) {
        (Some((source, value)), _) if value != effort => Err(beaten_in(EFFORT_VARIABLE, source)),
        (None, Some(value)) if value != effort => Err(format!(
            "the agent's {EFFORT_VARIABLE} beats --effort; add --unset {EFFORT_VARIABLE}"
        )),
        _ => Ok(()),
    }
}
