//! What the launcher starts: the agent's command and variables, and the shell that follows the agent.

use std::path::PathBuf;

use selfcycle_agent::Launch;
use selfcycle_system::process::{Privileges, own_environment};

use super::respawn;
use super::shell::Shell;
use super::start::Starter;
use crate::Result;
use selfcycle_agent::surroundings::LAUNCHER_VARIABLE;
use selfcycle_agent::{Binding, Change};
use selfcycle_system::process::Environment;
use std::path::Path;

const SSH_SOCKET: &str = "SSH_AUTH_SOCK";

impl Starter {
    pub fn change(&self) -> Change {
        self.record.change_in_effect(&self.plan)
    }

    pub fn binding_to_launch(&self) -> Result<Binding, String> {
        let binding = self.description.binding_to_launch(&self.paths.kept_files());
        binding.map_err(|error| {
            format!("a copy of a file that its flags name cannot be written: {error}")
        })
    }

    pub fn shell(&self) -> Shell {
        let binding = &self.plan.binding;
        let mut exported = binding.clone();
        if let Some(env) = &self.description.shell_environment {
            exported.env.clone_from(env);
        }
        // Or the command that resumes the agent would bring an old key back.
        let mut env = self.change().applied_to(&exported).env;
        binding.kind.adapter().remove_session_variables(&mut env);
        if let Some(pane) = &self.pane {
            pane.handle()
                .renew_environment(&mut env, &pane_environment());
        }
        Shell {
            program: respawn::shell(binding),
            folder: env
                .get("PWD")
                .map_or_else(|| binding.cwd.clone(), PathBuf::from),
            env,
            is_login: self.description.is_login_shell,
            files: self.paths.shells().join(self.id.as_str()),
        }
    }

    pub fn plan_launch(&self) -> Result<Launch, String> {
        let binding = &self.binding_to_launch()?;
        binding.check_starter(Privileges::own())?;
        let change = self.change();
        let mut launch = change.launch(binding, self.record.permission_mode.as_deref())?;
        // macOS gives this error for a folder that the privacy settings protect.
        if std::fs::read_dir(&launch.cwd)
            .is_err_and(|error| error.raw_os_error() == Some(libc::EPERM))
        {
            return Err(format!(
                "a privacy setting keeps this pane out of {}; allow that folder for the app \
                 that started the multiplexer",
                launch.cwd.display()
            ));
        }
        if let Some(program) = &self.unwrapped_program {
            launch.program.clone_from(program);
        }
        // A wrapper's own `nice` would add to ours at each restart. The watchdog makes up any shortfall.
        if !binding.kind.adapter().is_own_program(&launch.program) {
            launch.limits.nice = None;
        }
        self.apply_pane_environment(&mut launch, &change.applied_to(binding));
        launch.env.extend(change.set);
        launch.env.retain(|name, _| !change.unset.contains(name));
        Ok(launch)
    }

    /// A respawned pane has new variables, which the multiplexer has given to this process. The
    /// agent needs them too.
    fn apply_pane_environment(&self, launch: &mut Launch, binding: &Binding) {
        let pane_env = pane_environment();
        if binding.borrowed_env {
            // A login shell's environment lacks what a terminal sets, such as `TERM`.
            let mut env = pane_env.clone();
            env.retain(|name, _| !binding.kind.is_credential(name) && binding.may_have_had(name));
            env.append(&mut launch.env);
            launch.env = env;
        }
        if let Some(pane) = &self.pane {
            pane.handle().renew_environment(&mut launch.env, &pane_env);
        }
        // A new SSH login has a new socket for its keys, and the multiplexer knows the latest.
        if let (Some(old), Some(new)) = (launch.env.get_mut(SSH_SOCKET), pane_env.get(SSH_SOCKET))
            && !Path::new(old).exists()
        {
            old.clone_from(new);
        }
    }
}

/// The variables that the multiplexer has given to the pane's new process.
fn pane_environment() -> Environment {
    let mut env = own_environment();
    env.remove(LAUNCHER_VARIABLE);
    env
}
