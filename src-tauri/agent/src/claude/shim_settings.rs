//! Whether the `--settings` that cmux's wrapper gave an agent include the person's own settings.

use std::path::{Path, PathBuf};
use std::time::Duration;

use selfcycle_system::paths;
use selfcycle_system::process::Environment;
use serde_json::Value;

use crate::words::listed;

/// Far longer than any agent runs without a restart.
const NOTES_KEPT_FOR: Duration = Duration::from_hours(24 * 180);

/// Where the settings came from.
#[derive(PartialEq)]
pub enum Origin {
    WrapperOnly,
    MayIncludePersons,
}

/// Finds the origin of the settings. For a file that has only the wrapper's settings, also writes a
/// note, which gives the answer once the file is gone. Fails if both the file and the note are
/// missing.
pub fn find_and_note_origin(json_or_path: &str, env: &Environment) -> Result<Origin, String> {
    if json_or_path.trim_start().starts_with('{') {
        return Ok(if has_only_wrapper_settings(json_or_path.as_bytes()) {
            Origin::WrapperOnly
        } else {
            Origin::MayIncludePersons
        });
    }
    let file = Path::new(env.get("PWD").map_or("/", String::as_str)).join(json_or_path);
    let note = note_for(&file, env);
    match std::fs::read(&file) {
        Ok(text) if has_only_wrapper_settings(&text) => {
            if let Some(note) = &note {
                write_note(note);
            }
            Ok(Origin::WrapperOnly)
        }
        Ok(_) => Ok(Origin::MayIncludePersons),
        Err(_) if note.is_some_and(|note| note.exists()) => Ok(Origin::WrapperOnly),
        Err(error) => Err(format!(
            "cmux's settings file {json_or_path} cannot be read ({error}), and any --settings \
             of your own, with their deny rules, were only in there; exit the agent and resume \
             it by hand"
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
            .all(|key| listed("__cmux hooks preferredNotifChannel", key))
        && hooks.all(|hook| {
            hook["command"]
                .as_str()
                .is_some_and(|command| command.contains("CMUX_"))
        })
}

/// The path of the note for a settings file. macOS removes a temporary file after three days, and
/// agents run for longer. So an empty file of the same name records that the settings file had none
/// of the person's settings.
fn note_for(file: &Path, env: &Environment) -> Option<PathBuf> {
    Some(paths::shared_folder(Path::new(env.get("HOME")?), "cmux-settings").join(file.file_name()?))
}

/// Writes the note, and removes expired notes. Errors are ignored: a missing note costs only a
/// refusal, some days later.
fn write_note(note: &Path) {
    if note.exists() {
        return;
    }
    let Some(folder) = note.parent() else {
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
