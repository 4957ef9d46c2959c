//! Showing the agent's command line as the launcher's own.
//!
//! Tools such as tmux-resurrect take the child of a pane's first process for what runs in the pane,
//! and start that command again after a reboot. That child is the launcher.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use selfcycle_agent::surroundings::LAUNCHER_VARIABLE;
use selfcycle_cycle::CycleId;
use selfcycle_store::RestartFiles;
use selfcycle_system::paths::Paths;
use selfcycle_system::process::os_text;
use selfcycle_system::shell::split_words;

/// The state folder and the cycle, if this process is a launcher whose arguments are its agent's.
pub fn job_in_environment() -> Option<(PathBuf, CycleId)> {
    let job = std::env::var(LAUNCHER_VARIABLE).ok()?;
    let [pid, cycle, state] = job.splitn(3, ' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    // The pid keeps a child that has inherited the variable from taking itself for a launcher.
    (pid == std::process::id().to_string()).then(|| (state.into(), cycle.into()))
}

/// Runs our program again in this process, under the agent's arguments. Returns if that has been done,
/// or cannot be.
pub fn take_agents_command_line(paths: &Paths, id: &CycleId) {
    if job_in_environment().is_some() {
        return;
    }
    let words = RestartFiles::of(paths, id)
        .resume_command()
        .and_then(|command| split_words(&command));
    if let (Some([name, args @ ..]), Ok(program), Some(state)) = (
        words.as_deref(),
        std::env::current_exe(),
        paths.state.to_str(),
    ) {
        let _ = Command::new(program)
            .arg0(os_text::decode(name))
            .args(args.iter().map(|arg| os_text::decode(arg)))
            .env(
                LAUNCHER_VARIABLE,
                format!("{} {id} {state}", std::process::id()),
            )
            .exec();
    }
}
