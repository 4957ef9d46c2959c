//! Whether the `--settings` that cmux's wrapper gave an agent have the person's own merged into them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use selfcycle_system::paths;
use selfcycle_system::process::Environment;
use serde_json::Value;

use super::flags;

/// Far longer than any agent runs without a restart.
const NOTES_KEPT_FOR: Duration = Duration::from_hours(24 * 180);

/// Fails if that cannot be known any more.
pub fn may_have_own_keys(json_or_path: &str, env: &Environment) -> Result<bool, String> {
    if json_or_path.trim_start().starts_with('{') {
        return Ok(!has_only_wrapper_settings(json_or_path.as_bytes()));
    }
    let file = Path::new(env.get("PWD").map_or("/", String::as_str)).join(json_or_path);
    let note = note_for(&file, env);
    match std::fs::read(&file) {
        Ok(text) if has_only_wrapper_settings(&text) => {
            note.iter().for_each(|note| write_note(note));
            Ok(false)
        }
        Ok(_) => Ok(true),
        Err(_) if note.is_some_and(|note| note.exists()) => Ok(false),
        Err(error) => Err(format!(
            "cmux's settings file {json_or_path} cannot be read ({error}), and any --settings of your own, \
             with their deny rules, were only in there; exit the agent and resume it by hand"
        )),
    }
}

/// Whether the settings have nothing but what the wrapper writes by itself.
fn has_only_wrapper_settings(json: &[u8]) -> bool {
    fn list(value: &Value) -> impl Iterator<Item = &Value> {
        value.as_array().into_iter().flatten()
    }
    let settings: Value = serde_json::from_slice(json).unwrap_or_default();
    let Some(fields) = settings.as_object() else {
        return false;
    };
    let groups = settings["hooks"]
        .as_object()
        .into_iter()
        .flat_map(|events| events.values())
        .flat_map(list);
    let mut hooks = groups.flat_map(|group| list(&group["hooks"]));
    let was_merged = settings["__cmux"].get("hookFingerprints").is_some();
    !was_merged
        && fields
            .keys()
            .all(|key| flags::listed("__cmux hooks preferredNotifChannel", key))
        && hooks.all(|hook| {
            hook["command"]
                .as_str()
                .is_some_and(|command| command.contains("CMUX_"))
        })
}

/// macOS removes a temporary file after three days, and agents run for longer. So an empty file of the same
/// name notes that we have seen nothing of the person's in it.
fn note_for(file: &Path, env: &Environment) -> Option<PathBuf> {
    Some(paths::shared_folder(Path::new(env.get("HOME")?), "cmux-settings").join(file.file_name()?))
}

/// A note that cannot be written costs only a refusal, some days later.
fn write_note(note: &Path) {
    let Some(folder) = note.parent().filter(|_| !note.exists()) else {
        return;
    };
    for old in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = old
            .metadata()
            .and_then(|file| file.modified())
            .ok()
            .and_then(|at| at.elapsed().ok());
        if age > Some(NOTES_KEPT_FOR) {
            let _ = std::fs::remove_file(old.path());
        }
    }
    if paths::create_private(folder).is_ok() {
        let _ = std::fs::write(note, "");
    }
}
