//! The files and folders that the agent's flags name.

use crate::adapter::FlagDifference;
use std::path::{Path, PathBuf};

use super::digest::{self, Dated};
use super::flags::{self, Flag, NAMES_FILES};
use super::paths::{self, has_moved, launch_folder};
use super::{plugin, shim};
use crate::binding::Binding;
use crate::loss::Loss;
use crate::words::listed;

const NAMES_FOLDERS: &str = "--add-dir --plugin-dir";
const ADD_FOLDER: &str = "--add-dir";

/// The flags to keep, with paths that still lead where they did, and with the folders that were added
/// since the start.
pub fn located_flags(binding: &Binding) -> Result<Vec<Flag>, String> {
    let mut flags = flags::for_resume(&binding.args)?;
    shim::restore_flags(&mut flags, &binding.env)?;
    let origin = launch_folder(binding);
    let moved = has_moved(binding);
    for Flag { name, values, .. } in &mut flags {
        if !listed(NAMES_FILES, name) && !listed(NAMES_FOLDERS, name) {
            continue;
        }
        for path in values.iter_mut().filter(|value| !is_inline(value)) {
            if moved && origin.join(&path).exists() {
                *path = origin.join(&path).to_string_lossy().into();
            }
            // Settings may hold deny rules, so no person can accept their loss.
            if name == "--settings"
                && let Some(loss) = loss_of(name, path, binding)
            {
                return Err(format!("{}; {}", loss.text, loss.advice));
            }
        }
    }
    for folder in folders_added_since(&flags, binding) {
        flags.push(Flag::new(ADD_FOLDER, Some(&folder)));
    }
    Ok(flags)
}

pub fn named(binding: &Binding) -> Vec<(String, PathBuf)> {
    let values = files_of(flags::all(&binding.args)).map(|(_, value)| value);
    values
        .map(|value| (value.clone(), launch_folder(binding).join(value)))
        .collect()
}

pub fn losses(binding: &Binding) -> Vec<Loss> {
    let files = files_of(located_flags(binding).unwrap_or_default());
    files
        .filter_map(|(flag, path)| loss_of(&flag, &path, binding))
        .collect()
}

/// Takes out the files that the agent would fail on. Their loss has been accepted.
pub fn drop_unreadable(flags: &mut Vec<Flag>, binding: &Binding) {
    flags.retain_mut(|Flag { name, values, .. }| {
        if !listed(NAMES_FILES, name) {
            return true;
        }
        values.retain(|value| is_inline(value) || loss_of(name, value, binding).is_none());
        !values.is_empty()
    });
}

/// A wrapper may write a new settings file for each start, but the rules in the file must stay.
pub fn other_rules(planned: &[Flag], actual: &[Flag], new: &Binding) -> Option<FlagDifference> {
    let rules = |flags: &[Flag]| {
        let value = flags::value_of(flags, "--settings")?;
        let text = if is_inline(value) {
            value.clone()
        } else {
            // Reading a pipe would take its content from the agent.
            let file = Some(new.cwd.join(value)).filter(|file| file.is_file())?;
            std::fs::read_to_string(file).ok()?
        };
        let mut settings: serde_json::Map<_, _> = serde_json::from_str(&text).ok()?;
        Some([settings.remove("permissions"), settings.remove("sandbox")])
    };
    (rules(planned)? != rules(actual)?).then(|| FlagDifference {
        how: "with other rules in its --settings".into(),
        overrides_ours: true,
    })
}

/// The folders that the agent works in, besides its own.
pub fn added_folders(binding: &Binding) -> Vec<PathBuf> {
    folders_of(&located_flags(binding).unwrap_or_default(), binding)
}

fn folders_of(flags: &[Flag], binding: &Binding) -> Vec<PathBuf> {
    let values = flags
        .iter()
        .filter(|flag| flag.name == ADD_FOLDER)
        .flat_map(|flag| &flag.values);
    values.map(|folder| binding.cwd.join(folder)).collect()
}

/// The working folders that neither a flag nor a setting would give the agent again.
fn folders_added_since(flags: &[Flag], binding: &Binding) -> Vec<String> {
    let digest = digest::of(binding).unwrap_or_default();
    let Some(in_use) = Dated::of_process(&digest.added_folders, binding)
        .filter(|folders| !folders.value.is_empty())
    else {
        return Vec::new();
    };
    let mut given = folders_of(flags, binding);
    for (_, file) in paths::settings_files(binding) {
        let settings = plugin::settings(&file);
        let listed = settings["permissions"]["additionalDirectories"]
            .as_array()
            .into_iter()
            .flatten();
        let home = Path::new(binding.env.get("HOME").map_or("/", String::as_str));
        given.extend(listed.filter_map(|folder| folder.as_str()).map(|folder| {
            folder
                .strip_prefix("~/")
                .map_or_else(|| binding.cwd.join(folder), |inside| home.join(inside))
        }));
    }
    let mut given: Vec<_> = given
        .iter()
        .filter_map(|folder| folder.canonicalize().ok())
        .collect();
    let mut added = Vec::new();
    for folder in &in_use.value {
        if let Ok(real) = Path::new(folder).canonicalize()
            && !given.contains(&real)
        {
            given.push(real);
            added.push(folder.clone());
        }
    }
    added
}

/// Each flag's name with each path that it has.
fn files_of(flags: Vec<Flag>) -> impl Iterator<Item = (String, String)> {
    let naming_files = flags
        .into_iter()
        .filter(|flag| listed(NAMES_FILES, &flag.name));
    naming_files.flat_map(|flag| {
        let paths = flag.values.into_iter().filter(|value| !is_inline(value));
        paths.map(move |path| (flag.name.clone(), path))
    })
}

fn is_inline(value: &str) -> bool {
    value.trim_start().starts_with('{')
}

fn loss_of(flag: &str, path: &str, binding: &Binding) -> Option<Loss> {
    // `<(…)` gives a path that the old process alone could open.
    let is_pipe = ["/dev/fd/", "/proc/self/", "/dev/stdin"]
        .iter()
        .any(|start| path.starts_with(start));
    let advice = if is_pipe {
        "save the text that came through that pipe in a file, and resume the agent by hand with that file"
    } else if binding.cwd.join(path).exists() {
        return None;
    } else {
        "restore that file"
    };
    let text = format!("{flag} names {path}, which the agent could not read again");
    Some(Loss::new(format!("{}{path}", Loss::FILE), text, advice))
}
