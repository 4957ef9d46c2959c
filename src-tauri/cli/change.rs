//! The flags with which `refresh` and `sweep` change an agent.

use clap::Args;
use selfcycle_engine::{Change, Error, Result};

#[derive(Args)]
#[command(next_help_heading = "Changing the agent")]
pub struct ChangeFlags {
    /// Give the agent this variable, with the value that it has here; may be given several times
    #[arg(long = "env", value_name = "NAME")]
    set: Vec<String>,
    /// Take this variable from the agent; may be given several times
    #[arg(long, value_name = "NAME")]
    unset: Vec<String>,
    /// Give the agent the variables of a new login shell, in place of its own
    #[arg(long)]
    fresh_env: bool,
    /// Switch to this model. Your default model stays as it is
    #[arg(long)]
    model: Option<String>,
    /// Switch to this effort
    #[arg(long)]
    effort: Option<String>,
    /// Add a flag of the agent's, as in --add-arg=--add-dir=../lib; may be given several times
    #[arg(long = "add-arg", value_name = "FLAG", allow_hyphen_values = true)]
    add_args: Vec<String>,
    /// Drop a flag of the agent's, or with FLAG=VALUE only that value; may be given several times
    #[arg(long = "drop-arg", value_name = "FLAG", allow_hyphen_values = true)]
    drop_args: Vec<String>,
}

impl ChangeFlags {
    pub fn read(self) -> Result<Change> {
        // The word is not quoted back, since it may be a secret.
        if !self.set.iter().chain(&self.unset).all(|name| is_name(name)) {
            return Err(Error::Usage(
                "--env and --unset take only a variable's name, so that `ps` shows no value; \
                 write `NAME=VALUE selfcycle … --env NAME`"
                    .into(),
            ));
        }
        let with_value = |name: String| match std::env::var(&name) {
            Ok(value) => Ok((name, value)),
            Err(error) => Err(Error::Usage(format!(
                "--env {name}: {error}; export it first, or use --unset to remove it"
            ))),
        };
        Ok(Change {
            conversation: None,
            set: self
                .set
                .into_iter()
                .map(with_value)
                .collect::<Result<_>>()?,
            unset: self.unset,
            fresh_env: self.fresh_env,
            login: None,
            model: self.model,
            effort: self.effort,
            add_args: self.add_args,
            drop_args: self.drop_args,
        })
    }
}

fn is_name(word: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    !word.is_empty() && word.chars().all(is_allowed)
}
