//! A thread's model and permissions, as its rollout last recorded them.
//!
//! A resume can widen the permissions in two ways. The old flags would undo a later choice of
//! `/permissions`. And with no flag, a sandbox that has no name falls to the config's default. So a
//! launch drops the old flags, and derives new flags from the record.

use std::path::{Path, PathBuf};

use selfcycle_cycle::Time;
use selfcycle_system::process::Environment;
use serde_json::{Value, json};

use super::flags::Flag;
use super::protocol::items;
use super::rollout::{Line, TURN_STARTED};
use crate::lines;

pub const APPLIED: &str = "thread_settings_applied";
const TURN_CONTEXT: &str = "turn_context";

pub const READ_ONLY: &str = "read-only";
pub const WORKSPACE_WRITE: &str = "workspace-write";
const FULL_ACCESS: &str = "danger-full-access";
/// Each value of `--sandbox` with the built-in profile of the same reach, narrowest first.
const SANDBOXES: [(&str, &str); 3] = [
    (READ_ONLY, ":read-only"),
    (WORKSPACE_WRITE, ":workspace"),
    (FULL_ACCESS, ":danger-full-access"),
];

/// The mode of a thread that has recorded none, and so still has what its flags gave it.
pub const AS_STARTED: &str = "as started";
pub const NARROWEST: &str = "read-only, on-request";

pub struct Settings(Value);

impl Settings {
    pub fn latest(rollout: &Path) -> Option<Settings> {
        Settings::latest_before(rollout, Time(i64::MAX))
    }

    /// A turn's context has the settings that the turn began with. A change during the turn beats them.
    pub fn latest_before(rollout: &Path, time: Time) -> Option<Settings> {
        let mut of_turn = None;
        let applied = lines::backward(rollout, u64::MAX, |bytes| {
            let mut line = Line::of_kind(&[APPLIED, TURN_CONTEXT, TURN_STARTED], bytes)?;
            match line.kind() {
                _ if line.at() >= Some(time) => None,
                APPLIED => Some(line.payload["thread_settings"].take()),
                TURN_CONTEXT => {
                    of_turn.get_or_insert(line.payload);
                    None
                }
                _ => of_turn.take(),
            }
        });
        applied.or(of_turn).map(Settings)
    }

    pub fn model(&self) -> Option<&str> {
        self.0["model"].as_str()
    }

    pub fn effort(&self) -> Option<&str> {
        self.0["reasoning_effort"]
            .as_str()
            .or(self.0["effort"].as_str())
    }

    pub fn folder(&self) -> Option<PathBuf> {
        self.0["cwd"].as_str().map(PathBuf::from)
    }

    fn writable(&self) -> impl Iterator<Item = &Value> {
        let entries = items(&self.0["permission_profile"]["file_system"]["entries"]);
        let writable = entries.filter(|entry| entry["access"] == "write");
        writable.map(|entry| &entry["path"])
    }

    /// The name of the permission profile, or else the value of `--sandbox` that has the same reach.
    pub fn sandbox(&self) -> &str {
        match self.0["active_permission_profile"]["id"].as_str() {
            Some(profile) => profile,
            None if self.0["permission_profile"]["type"] == "disabled" => FULL_ACCESS,
            None if self.writable().next().is_some() => WORKSPACE_WRITE,
            None => READ_ONLY,
        }
    }

    /// The folders that the thread's sandbox lets it write. None with full access, which has no sandbox.
    pub fn writable_folders(&self, env: &Environment) -> Vec<PathBuf> {
        let folder = |path: &Value| match path["value"]["kind"].as_str() {
            Some("slash_tmp") => Some("/tmp".into()),
            Some("tmpdir") => env.get("TMPDIR").map(PathBuf::from),
            Some(_) => self.folder(),
            None => path["path"].as_str().map(PathBuf::from),
        };
        self.writable()
            .filter_map(folder)
            .filter_map(|folder| folder.canonicalize().ok())
            .collect()
    }

    /// As in `workspace-write, on-request`.
    pub fn mode(&self) -> String {
        let approval = self.0["approval_policy"].as_str().unwrap_or("custom");
        format!("{}, {approval}", self.sandbox())
    }

    /// A `workspace-write` sandbox, exactly, in the protocol's form.
    pub fn workspace_policy(&self) -> Value {
        let has = |kind: &str| self.writable().any(|path| path["value"]["kind"] == kind);
        let folders = self.writable().filter_map(|path| path["path"].as_str());
        json!({
            "type": "workspaceWrite",
            "writableRoots": Vec::from_iter(folders.filter(|folder| self.0["cwd"] != *folder)),
            "networkAccess": self.0["permission_profile"]["network"] == "enabled",
            "excludeSlashTmp": !has("slash_tmp"),
            "excludeTmpdirEnvVar": !has("tmpdir"),
        })
    }
}

fn parts(mode: &str) -> (&str, &str) {
    mode.rsplit_once(", ").unwrap_or((mode, ""))
}

fn rank(sandbox: &str) -> Option<usize> {
    let mut sandboxes = SANDBOXES.iter();
    sandboxes.position(|(flag, profile)| sandbox == *flag || sandbox == *profile)
}

/// The flags that resume a thread in this `mode`. `recorded` is what the thread would resume with.
pub fn flags_for(mode: &str, recorded: Option<&Settings>, uses_daemon: bool) -> Vec<Flag> {
    let (sandbox, approval) = parts(mode);
    let is_profile = SANDBOXES.iter().all(|(flag, _)| sandbox != *flag);
    let mut flags = Vec::new();
    if is_profile && !uses_daemon {
        flags.push(Flag::setting("default_permissions", sandbox));
    } else if !is_profile || recorded.is_none_or(|recorded| recorded.sandbox() != sandbox) {
        // No flag names a profile without leaving the daemon.
        let (nearest, _) = SANDBOXES[rank(sandbox).unwrap_or(0)];
        flags.push(Flag::new("--sandbox", Some(nearest)));
    }
    if has_flag_for_approval(mode) {
        flags.push(Flag::new("--ask-for-approval", Some(approval)));
    }
    flags
}

pub fn has_flag_for_approval(mode: &str) -> bool {
    matches!(parts(mode).1, "on-request" | "never")
}

pub fn is_wider(new: &str, old: &str) -> bool {
    let ((new_sandbox, new_approval), (old_sandbox, old_approval)) = (parts(new), parts(old));
    let reaches_no_further = new_sandbox == old_sandbox
        || rank(new_sandbox) == Some(0)
        || rank(new_sandbox).is_some_and(|new| Some(new) <= rank(old_sandbox));
    let asks_no_less = new_approval == old_approval || new == NARROWEST;
    !(reaches_no_further && asks_no_less)
}

#[cfg(test)]
mod tests {
    use super::super::rollout::tests::{event, file_of};
    use super::*;

    fn with_profile(id: &str) -> Value {
        json!({ "active_permission_profile": { "id": id }, "approval_policy": "never" })
    }

    #[test]
    fn a_choice_during_a_turn_beats_the_turns_own_context() {
        let chosen = event(
            2,
            APPLIED,
            json!({ "thread_settings": with_profile(":read-only") }),
        );
        let start = event(1, TURN_STARTED, json!({}));
        let context = event(3, TURN_CONTEXT, with_profile(":workspace"));
        let mode = |lines: &[String]| Settings::latest(file_of(lines).path()).unwrap().mode();
        let during = [start.clone(), chosen.clone(), context.clone()];
        assert_eq!(mode(&during), ":read-only, never");
        assert_eq!(mode(&[chosen, start, context]), ":workspace, never");
    }

    #[test]
    fn a_recorded_profile_needs_no_flag_and_any_other_sandbox_does() {
        let recorded = Settings(with_profile("team"));
        for (mode, uses_daemon, expected) in [
            ("team, untrusted", true, ""),
            (
                "team, custom",
                false,
                "--config default_permissions=\"team\"",
            ),
            ("other, custom", true, "--sandbox read-only"),
            (":workspace, custom", true, "--sandbox workspace-write"),
            (
                "workspace-write, never",
                true,
                "--sandbox workspace-write --ask-for-approval never",
            ),
        ] {
            let flags = flags_for(mode, Some(&recorded), uses_daemon).into_iter();
            assert_eq!(
                Vec::from_iter(flags.flat_map(Flag::words)).join(" "),
                expected
            );
        }
    }

    #[test]
    fn an_unknown_mode_counts_as_wider() {
        assert!(is_wider("team, never", "workspace-write, never"));
        assert!(is_wider(":workspace, never", "read-only, never"));
        assert!(!is_wider(":read-only, never", "workspace-write, never"));
        assert!(!is_wider(NARROWEST, AS_STARTED));
    }
}
