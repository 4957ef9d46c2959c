//! The programs that agents run, kept so that an upgrade which removes them can be rolled back.
//!
//! A program is kept as a hard link, which takes no space until the original goes. Where no link can be
//! made, Linux still lets us copy a removed program from a process that runs it.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use selfcycle_agent::{AgentKind, Launch, RunningProgram};
use selfcycle_system::paths::{self, Paths};
use selfcycle_system::{clock, volume};

/// Another command may have kept a program for an agent that it has yet to remember.
const KEPT_AT_LEAST: Duration = Duration::from_secs(60);
/// A copy must not take the room that transcripts need.
const ROOM_LEFT_AFTER_COPY: u64 = 1024 * 1024 * 1024;

fn folder(paths: &Paths, version: &str) -> PathBuf {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '.';
    paths.programs().join(format!(
        "v{}",
        version.replace(|letter| !is_plain(letter), "-")
    ))
}

/// Where this version is, if it has been kept.
fn kept_file(paths: &Paths, kind: AgentKind, version: &str) -> PathBuf {
    folder(paths, version).join(kind.to_string())
}

/// The file that runs this program now. A file may have been replaced, so each is asked for its version.
pub async fn find(
    paths: &Paths,
    kind: AgentKind,
    wanted: &RunningProgram,
    launch: &Launch,
) -> Option<PathBuf> {
    for program in [kept_file(paths, kind, &wanted.version), wanted.file.clone()] {
        let candidate = Launch {
            program,
            ..launch.clone()
        };
        let line = candidate.probe().await.unwrap_or_default();
        if kind.adapter().version_in(&line) == Some(&wanted.version) {
            return Some(candidate.program);
        }
    }
    None
}

pub fn keep(paths: &Paths, kind: AgentKind, program: &RunningProgram) -> io::Result<()> {
    let kept = kept_file(paths, kind, &program.version);
    if kept.exists() {
        return Ok(());
    }
    paths::create_private(&folder(paths, &program.version)).map_err(io::Error::other)?;
    let is_removed = program.file.starts_with("/proc");
    if is_removed {
        copy(&program.file, &kept)
    } else {
        fs::hard_link(&program.file, &kept)
    }
}

fn copy(program: &Path, kept: &Path) -> io::Result<()> {
    let needed = program.metadata()?.len() + ROOM_LEFT_AFTER_COPY;
    if kept.parent().and_then(volume::free_bytes) < Some(needed) {
        return Err(io::ErrorKind::StorageFull.into());
    }
    let partial = kept.with_extension(std::process::id().to_string());
    let copied = fs::copy(program, &partial).and_then(|_| fs::rename(&partial, kept));
    copied.inspect_err(|_| drop(fs::remove_file(&partial)))
}

/// Removes every program but these versions.
pub fn prune<'a>(paths: &Paths, versions: impl IntoIterator<Item = &'a str>) {
    let wanted: Vec<_> = versions
        .into_iter()
        .map(|version| folder(paths, version))
        .collect();
    for entry in paths.programs().read_dir().into_iter().flatten().flatten() {
        let folder = entry.path();
        let is_old =
            || clock::modified(&folder).is_some_and(|at| clock::now().since(at) >= KEPT_AT_LEAST);
        if !wanted.contains(&folder) && is_old() {
            let _ = fs::remove_dir_all(&folder);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_program_outlasts_its_removal_until_no_agent_has_its_version() {
        let scratch = tempfile::tempdir().unwrap();
        let paths = Paths::with_state(scratch.path().into()).unwrap();
        let (kind, version) = (AgentKind::Claude, "../2.1.0");
        let program = RunningProgram {
            version: version.into(),
            file: scratch.path().join("installed"),
        };
        fs::write(&program.file, "old").unwrap();
        keep(&paths, kind, &program).unwrap();
        fs::remove_file(&program.file).unwrap();

        let kept = kept_file(&paths, kind, version);
        assert!(
            kept.canonicalize()
                .unwrap()
                .starts_with(paths.programs().canonicalize().unwrap())
        );
        prune(&paths, []);
        let folder = fs::File::open(kept.parent().unwrap()).unwrap();
        folder.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        prune(&paths, [version]);
        assert_eq!(fs::read_to_string(&kept).unwrap(), "old");
        prune(&paths, ["2.2.0"]);
        assert!(!kept.exists());
    }
}
