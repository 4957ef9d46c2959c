//! The shell that takes over the pane when the agent exits or is suspended.
//!
//! It gets the old shell's folder and exported variables. The person's start-up files would overwrite
//! those, so they are exported again afterwards, from files that delete themselves.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use selfcycle_system::process::{Environment, os_text};
use selfcycle_system::{Doing, files, paths};

use crate::Result;

/// The file that `/bin/sh` must read to become the shell.
pub const START_FILE: &str = "start";
/// The new shell works these out by itself.
const OWN_VARIABLES: [&str; 9] = [
    "_",
    "BASHOPTS",
    "COLUMNS",
    "LINES",
    "OLDPWD",
    "PS1",
    "PWD",
    "SHELLOPTS",
    "SHLVL",
];

/// Setting one of these would end a `/bin/sh` that is bash.
const READ_ONLY: [&str; 4] = ["BASH_VERSINFO", "EUID", "PPID", "UID"];

pub struct Shell {
    pub program: PathBuf,
    pub env: Environment,
    pub folder: PathBuf,
    pub is_login: bool,
    /// Where its start-up files go.
    pub files: PathBuf,
}

impl Shell {
    /// Writes the start-up files, and returns the first. `over_agent` if the agent is only suspended.
    /// The agent is no job of this shell's, so `fg` then leaves the shell.
    pub fn prepare(&self, over_agent: bool) -> Result<PathBuf> {
        paths::create_private(&self.files)?;
        let (program, own_files) = (quoted(&self.program), quoted(&self.files));
        let exports = self.exports();
        let clean_up = format!("/bin/rm -rf {own_files}");
        let login = if self.is_login { "-l" } else { "" };
        let if_over_agent = |code: &'static str| if over_agent { code } else { "" };
        let last_step = match self.program.file_name().and_then(|name| name.to_str()) {
            Some("bash") => {
                let users_files = if self.is_login {
                    "[ -r /etc/profile ] && . /etc/profile\n\
                     if [ -r ~/.bash_profile ]; then . ~/.bash_profile; elif [ -r ~/.bash_login ]; then . ~/.bash_login; \
                     elif [ -r ~/.profile ]; then . ~/.profile; fi"
                } else {
                    "[ -r ~/.bashrc ] && . ~/.bashrc"
                };
                let fg = if_over_agent(
                    r#"fg() { if [ -n "$(jobs -s)" ]; then builtin fg "$@"; else exit; fi; }"#,
                );
                self.write(
                    "bashrc",
                    &format!("{clean_up}\n{users_files}\n{exports}\n{fg}\n"),
                )?;
                format!("exec {program} --rcfile {own_files}/bashrc -i")
            }
            Some("zsh") => {
                let own_folder = self
                    .env
                    .get("ZDOTDIR")
                    .map_or("unset ZDOTDIR".into(), |folder| {
                        format!("ZDOTDIR={}", quoted(folder))
                    });
                let fg = if_over_agent(
                    r#"fg() { if [[ ${jobstates[*]} == *suspended* ]]; then builtin fg "$@"; else setopt no_hup no_check_jobs; exit; fi }"#,
                );
                self.write(".zshenv", &format!(
                    "{clean_up}\n{own_folder}\n[[ -r ${{ZDOTDIR:-$HOME}}/.zshenv ]] && . ${{ZDOTDIR:-$HOME}}/.zshenv\n\
                     _selfcycle_once() {{\nprecmd_functions=(${{precmd_functions:#_selfcycle_once}})\n{exports}\n{fg}\n}}\n\
                     precmd_functions+=(_selfcycle_once)\n"
                ))?;
                format!("export ZDOTDIR={own_files}\nexec {program} -i {login}")
            }
            Some("fish") => format!(
                "{clean_up}\nexec {program} -i {login} -C '{}'",
                if_over_agent("function fg; exit; end")
            ),
            // These take `-l` only alone, and are interactive on any terminal.
            Some("csh" | "tcsh") => format!("{clean_up}\nexec {program} {login}"),
            _ => format!("{clean_up}\nexec {program} -i {login}"),
        };
        self.write(
            START_FILE,
            &format!(
                "cd {} 2>/dev/null\n{exports}\n{last_step}\n",
                quoted(&self.folder)
            ),
        )?;
        Ok(self.files.join(START_FILE))
    }

    fn exports(&self) -> String {
        let can_export = |name: &str| {
            let is_word = name
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
            is_word
                && !name.starts_with(|first: char| first.is_ascii_digit())
                && !OWN_VARIABLES.contains(&name)
        };
        let exported = self.env.iter().filter(|(name, _)| can_export(name));
        exported
            .map(|(name, value)| {
                if READ_ONLY.contains(&name.as_str()) {
                    format!("export {name}\n")
                } else {
                    format!("export {name}={}\n", quoted(value))
                }
            })
            .collect()
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let file = self.files.join(name);
        Ok(
            files::replace_unsynced(&file, os_text::decode(text).as_bytes())
                .doing(|| format!("write {}", file.display()))?,
        )
    }
}

/// Always in single quotes, so that bytes which are not UTF-8 stay as they are.
fn quoted(text: impl AsRef<Path>) -> String {
    format!(
        "'{}'",
        text.as_ref().to_string_lossy().replace('\'', r"'\''")
    )
}
