//! Which version a process of Codex runs.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};

use selfcycle_cycle::Time;
use selfcycle_system::process::ProcessId;
use serde_json::Value;

pub fn of_process(process: ProcessId, started_at: Time) -> Option<String> {
    let program = process.program()?;
    // On macOS, the path may lead to the upgrade that has taken the program's place.
    let was_replaced =
        !cfg!(target_os = "linux") && program.metadata().ok()?.ctime() > started_at.0 / 1000;
    if was_replaced {
        return Some("an earlier version".into());
    }
    in_manifest(&program).or_else(|| printed_by(&program))
}

fn in_manifest(program: &Path) -> Option<String> {
    let manifest = program.parent()?.with_file_name("codex-package.json");
    let manifest: Value = serde_json::from_slice(&std::fs::read(manifest).ok()?).ok()?;
    manifest["version"].as_str().map(String::from)
}

fn printed_by(program: &Path) -> Option<String> {
    let mut command = Command::new(program);
    let output = command
        .arg("--version")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let line = String::from_utf8(output.stdout).ok()?;
    line.split_whitespace().nth(1).map(String::from)
}

/// False if either is no version. The daemon updates itself, so it may well be the newer.
pub fn is_older(version: &str, other: &str) -> bool {
    let parse = |text| semver::Version::parse(text).ok();
    parse(version)
        .zip(parse(other))
        .is_some_and(|(version, other)| version < other)
}
