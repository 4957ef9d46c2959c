//! The Stop hook's input and output, and whether an agent would run our hook.

use std::io;

use serde_json::{Value, json};

use super::{flags, paths, plugin, transcript};
use crate::binding::Binding;
use crate::extension::{self, HookAnswer, Stop};
use crate::words::listed;

/// In UTF-16 units. The agent cuts the middle out of a longer reason.
const LONGEST_REASON: usize = 50_000;

pub fn read(input: &[u8]) -> io::Result<Stop> {
    extension::read_stop(input, transcript::at)
}

pub fn answer(verdict: &HookAnswer) -> String {
    match verdict {
        HookAnswer::Continue { heading, text } => continuation(heading, text).to_string(),
        HookAnswer::TellPerson(text) => json!({ "systemMessage": text }).to_string(),
    }
}

/// Text that does not fit in the reason goes in a second field, which takes 9,000 more units.
fn continuation(heading: &str, text: &str) -> Value {
    let whole = format!("{heading}\n{text}");
    if whole.encode_utf16().count() <= LONGEST_REASON {
        return json!({ "decision": "block", "reason": whole });
    }
    let (start, rest) = split_at_utf16(text, LONGEST_REASON);
    let rest = if rest.is_empty() {
        String::new()
    } else {
        format!(", and goes on:\n{rest}")
    };
    let more = json!({
        "hookEventName": "Stop",
        "additionalContext": format!("{heading} it is the Stop hook's feedback{rest}"),
    });
    json!({ "decision": "block", "reason": start, "hookSpecificOutput": more })
}

/// Splits the text so that the first part has at most `limit` UTF-16 units.
fn split_at_utf16(text: &str, limit: usize) -> (&str, &str) {
    let mut units = 0;
    for (at, character) in text.char_indices() {
        units += character.len_utf16();
        if units > limit {
            return text.split_at(at);
        }
    }
    (text, "")
}

pub fn obstacle(binding: &Binding) -> Option<String> {
    let flags = flags::all(&binding.args);
    let values = |name: &'static str| {
        flags
            .iter()
            .filter(move |flag| flag.name == name)
            .flat_map(|flag| &flag.values)
    };
    if let Some(flag) = flags
        .iter()
        .find(|flag| listed("--bare --restricted --safe-mode", &flag.name))
    {
        return Some(format!(
            "this agent runs with {}, so it has no Stop hook; start it without that",
            flag.name
        ));
    }
    let sources = values("--setting-sources").next_back();
    let files = paths::settings_files(binding);
    let files = files
        .iter()
        .filter(|(source, _)| sources.is_none_or(|sources| sources.contains(source)));
    let given = values("--settings").map(|given| {
        serde_json::from_str(given).unwrap_or_else(|_| plugin::settings(&binding.cwd.join(given)))
    });
    let managed: Vec<Value> = paths::managed_settings_files(&binding.env)
        .iter()
        .map(|file| plugin::settings(file))
        .collect();
    if let Some(key) = forbidding_policy(&managed) {
        return Some(format!(
            "the organisation's managed settings have {key}, so our Stop hook does not run; use `selfcycle send` on yourself instead"
        ));
    }
    // Later layers win.
    let layers: Vec<Value> = files
        .map(|(_, file)| plugin::settings(file))
        .chain(given)
        .chain(managed)
        .collect();
    let setting = |pointer: &str| {
        layers
            .iter()
            .rev()
            .find_map(|layer| layer.pointer(pointer)?.as_bool())
    };
    let hook_exists = paths::home(&binding.env).is_some_and(|home| plugin::has_hook(&home));
    if setting(&format!("/enabledPlugins/{}", plugin::ID)) != Some(true) || !hook_exists {
        return Some(
            "our Stop hook is not installed for this agent; ask the user to run `selfcycle setup`"
                .into(),
        );
    }
    if setting("/disableAllHooks") == Some(true) {
        return Some(
            "this agent's settings have disableAllHooks, so our Stop hook does not run; \
             ask the user to remove that"
                .into(),
        );
    }
    None
}

/// The managed setting that keeps our hook from running. Later `layers` win.
fn forbidding_policy(layers: &[Value]) -> Option<&'static str> {
    let setting = |pointer: &str| {
        layers
            .iter()
            .rev()
            .find_map(|layer| layer.pointer(pointer)?.as_bool())
    };
    let our_plugin = setting(&format!("/enabledPlugins/{}", plugin::ID));
    if setting("/disableAllHooks") == Some(true) {
        Some("disableAllHooks")
    } else if our_plugin == Some(false) {
        Some("our plugin switched off")
    } else if setting("/allowManagedHooksOnly") == Some(true) && our_plugin.is_none() {
        Some("allowManagedHooksOnly")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_forbids_our_hook_unless_it_enables_our_plugin_itself() {
        let only_managed = json!({ "allowManagedHooksOnly": true });
        let ours = |enabled: bool| json!({ "enabledPlugins": { plugin::ID: enabled } });
        assert_eq!(forbidding_policy(&[json!({})]), None);
        assert_eq!(
            forbidding_policy(&[ours(false)]),
            Some("our plugin switched off")
        );
        assert_eq!(
            forbidding_policy(std::slice::from_ref(&only_managed)),
            Some("allowManagedHooksOnly")
        );
        assert_eq!(forbidding_policy(&[only_managed, ours(true)]), None);
    }
}
