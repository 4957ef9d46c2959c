//! Renewing the paths that a version manager has moved on from.
//!
//! Tools such as mise and nvm put a release's own folder on the PATH. A running agent keeps that
//! folder, where a new shell would get the next release's.

use std::path::{Path, PathBuf};

use selfcycle_system::process::{Environment, login};

use crate::binding::Binding;

/// The binding with the releases that a new shell would have. `None` if nothing has gone stale.
pub fn renewed(binding: &Binding, program_name: &str) -> Option<Binding> {
    let stale = stale_releases(&binding.env, program_name);
    let path = binding.env.get("PATH");
    let has_program =
        |path: Option<&String>| which::which_in(program_name, path, &binding.cwd).ok();
    let is_started_by_name = binding
        .args
        .first()
        .is_none_or(|first| first == program_name);
    // Asking the login shell can take seconds.
    if stale.is_empty() && (!is_started_by_name || has_program(path).is_some()) {
        return None;
    }
    let login = login::environment_in(Some(&binding.cwd)).ok()?;
    let mut renewed = binding.clone();
    for (variable, old) in stale {
        let in_login = login
            .get(&variable)
            .into_iter()
            .flat_map(|value| value.split(':'));
        let Some(new) = in_login
            .filter_map(release_folder)
            .find(|new| new.parent() == old.parent())
        else {
            continue;
        };
        let new_path = path.map(|path| with_release(path, &old, &new));
        if old.exists() && has_program(new_path.as_ref()).is_none() {
            continue;
        }
        for text in renewed.env.values_mut().chain(renewed.args.first_mut()) {
            *text = with_release(text, &old, &new);
        }
    }
    if has_program(renewed.env.get("PATH")).is_none()
        && let Some(program) = has_program(login.get("PATH"))
        && let Some(path) = renewed.env.get_mut("PATH")
    {
        *path += &format!(":{}", program.parent()?.display());
    }
    Some(renewed)
}

/// The folders of releases that have gone or that hold the program, where another release is
/// installed beside them. Each comes with the variable that names it.
fn stale_releases(env: &Environment, program_name: &str) -> Vec<(String, PathBuf)> {
    let mut stale = Vec::new();
    for (variable, value) in env {
        for entry in value.split(':') {
            let Some(release) = release_folder(entry) else {
                continue;
            };
            let holds = |name: &str| Path::new(entry).join(name).exists();
            // A folder with `node` is a release of Node, which the person may have chosen with `nvm use`.
            let holds_program = variable == "PATH" && holds(program_name) && !holds("node");
            if (holds_program || !release.exists()) && has_other_release(&release) {
                stale.push((variable.clone(), release));
            }
        }
    }
    stale
}

/// The path as far as its last part that is a version, such as `2.1.358` or `v22.1.0`.
fn release_folder(path: &str) -> Option<PathBuf> {
    if !path.starts_with('/') {
        return None;
    }
    Path::new(path)
        .ancestors()
        .find(|folder| is_version(folder))
        .map(Path::to_owned)
}

fn is_version(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let number = name.strip_prefix('v').unwrap_or(&name);
    number.split_once('.').is_some_and(|(major, rest)| {
        major.parse::<u32>().is_ok() && rest.starts_with(|first: char| first.is_ascii_digit())
    })
}

fn has_other_release(release: &Path) -> bool {
    let beside = release.parent().and_then(|parent| parent.read_dir().ok());
    // A link such as `2.1` is another name for a release.
    beside.into_iter().flatten().flatten().any(|entry| {
        let other = entry.path();
        other != release && is_version(&other) && !other.is_symlink()
    })
}

fn with_release(list: &str, old: &Path, new: &Path) -> String {
    let moved = |entry: &str| match release_folder(entry) {
        Some(release) if release == old => {
            entry.replacen(&*old.to_string_lossy(), &new.to_string_lossy(), 1)
        }
        _ => entry.to_owned(),
    };
    list.split(':').map(moved).collect::<Vec<_>>().join(":")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_stale_release_is_replaced() {
        let (old, new) = (
            Path::new("/tools/node/v20.1.0"),
            Path::new("/tools/node/v22.3.0"),
        );
        assert_eq!(
            with_release(
                "/tools/node/v20.1.0/bin:/tools/node/v20.1.01/bin:/usr/bin",
                old,
                new
            ),
            "/tools/node/v22.3.0/bin:/tools/node/v20.1.01/bin:/usr/bin"
        );
    }

    #[test]
    fn a_release_is_stale_only_beside_another() {
        let tools = tempfile::tempdir().unwrap();
        let release = |version: &str| tools.path().join(version);
        std::fs::create_dir(release("1.0")).unwrap();
        std::fs::write(release("1.0/claude"), "").unwrap();
        std::os::unix::fs::symlink("1.0", release("1.1")).unwrap();
        let env = Environment::from([("PATH".into(), release("1.0").display().to_string())]);
        assert_eq!(stale_releases(&env, "claude"), []);
        std::fs::create_dir(release("2.0")).unwrap();
        assert_eq!(
            stale_releases(&env, "claude"),
            [("PATH".into(), release("1.0"))]
        );
        assert_eq!(stale_releases(&env, "python"), []);
        std::fs::write(release("1.0/node"), "").unwrap();
        assert_eq!(stale_releases(&env, "claude"), []);
    }
}
