//! The keys that act in the input box, once the person's `keybindings.json` has had its say.

use selfcycle_mux::Key;

use super::{paths, plugin};
use crate::binding::Binding;

/// The bindings of the `Chat` context that we could use, as the agent has them by default.
const DEFAULTS: [(&str, &str); 4] = [
    ("enter", SUBMIT),
    ("ctrl+x enter", "chat:queueSubmit"),
    ("shift+enter", NEWLINE),
    ("ctrl+j", NEWLINE),
];
const SUBMIT: &str = "chat:submit";
const NEWLINE: &str = "chat:newline";

/// Each chord with its action. The action is empty for a chord that the person has unbound.
pub struct Bindings(Vec<(Vec<Key>, String)>);

impl Bindings {
    pub fn of(binding: &Binding) -> Bindings {
        Bindings::parse(&plugin::settings(
            &paths::home(&binding.env)
                .unwrap_or_default()
                .join("keybindings.json"),
        ))
    }

    fn parse(file: &serde_json::Value) -> Bindings {
        let blocks = file["bindings"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|block| block["context"] == "Chat");
        let own = blocks
            .filter_map(|block| block["bindings"].as_object())
            .flatten();
        let own = own.map(|(chord, action)| (chord.as_str(), action.as_str().unwrap_or_default()));
        let mut bindings: Vec<(Vec<Key>, String)> = Vec::new();
        for (chord, action) in DEFAULTS.into_iter().chain(own) {
            if let Some(keys) = chord
                .split_whitespace()
                .map(key)
                .collect::<Option<Vec<_>>>()
            {
                bindings.retain(|(bound, _)| *bound != keys);
                bindings.push((keys, action.into()));
            }
        }
        Bindings(bindings)
    }

    fn chords_for<'a>(&'a self, wanted: &'a str) -> impl Iterator<Item = &'a Vec<Key>> {
        self.0
            .iter()
            .filter(move |(_, action)| action == wanted)
            .map(|(keys, _)| keys)
    }

    /// Not every terminal passes on every key, so each `attempt` after the first takes the next chord.
    pub fn submit(&self, attempt: usize) -> Vec<Key> {
        let enter = vec![Key::Enter];
        // tmux sends Shift-Enter as Enter, unless extended keys are on.
        let submitting = self
            .chords_for(SUBMIT)
            .filter(|keys| !keys.contains(&Key::ShiftEnter));
        let chords: Vec<_> = submitting
            .chain(self.chords_for("chat:queueSubmit"))
            .collect();
        if chords.is_empty() || chords.contains(&&enter) {
            return enter;
        }
        chords[attempt % chords.len()].clone()
    }

    pub fn newline(&self) -> Key {
        let single = self.chords_for(NEWLINE).find(|keys| keys.len() == 1);
        single.map_or(Key::ShiftEnter, |keys| keys[0])
    }

    /// Whether the key has been given an action, and so no longer edits the text.
    pub fn is_taken(&self, key: Key) -> bool {
        self.0.iter().any(|(keys, _)| keys.first() == Some(&key))
    }
}

/// `None` for a key that we cannot send.
fn key(name: &str) -> Option<Key> {
    let name = name.to_lowercase();
    let (modifier, base) = name.rsplit_once('+').unwrap_or(("", &name));
    let letter = base.parse::<char>().ok().filter(char::is_ascii_lowercase);
    let is_enter = matches!(base, "enter" | "return");
    match modifier {
        "" if is_enter => Some(Key::Enter),
        "shift" if is_enter => Some(Key::ShiftEnter),
        "meta" | "alt" | "opt" | "option" if is_enter => Some(Key::MetaEnter),
        "meta" | "alt" | "opt" | "option" => letter.map(Key::Meta),
        "ctrl" | "control" => letter.map(Key::Control),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn chat(bindings: serde_json::Value) -> Bindings {
        Bindings::parse(&json!({ "bindings": [{ "context": "Chat", "bindings": bindings }] }))
    }

    #[test]
    fn the_persons_own_chord_comes_first_and_the_agents_spare_chord_next() {
        let spare = [Key::Control('x'), Key::Enter];
        assert_eq!(chat(json!({})).submit(1), [Key::Enter]);
        let swapped = chat(json!({ "enter": NEWLINE, "meta+enter": SUBMIT }));
        assert_eq!(
            (swapped.submit(0), swapped.submit(1)),
            (vec![Key::MetaEnter], spare.into())
        );
        assert_eq!(
            chat(json!({ "enter": null, "cmd+enter": SUBMIT })).submit(0),
            spare
        );
    }

    #[test]
    fn a_line_break_is_never_typed_with_a_key_that_submits() {
        assert_eq!(chat(json!({})).newline(), Key::ShiftEnter);
        assert_eq!(
            chat(json!({ "shift+enter": SUBMIT })).newline(),
            Key::Control('j')
        );
    }
}
