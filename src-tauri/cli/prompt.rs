//! The two ways to give a prompt.

use std::path::PathBuf;

use clap::Args;
use selfcycle_engine::{Result, prompt};

#[derive(Args)]
#[group(skip)]
pub struct Prompt {
    /// The agent's next prompt; put `--` before one that starts with a dash
    prompt: Option<String>,
    /// Read the prompt from a file, or from standard input for `-` (up to 100 KB)
    #[arg(long, value_name = "FILE", conflicts_with = "prompt")]
    prompt_file: Option<PathBuf>,
}

impl Prompt {
    pub fn read(&self) -> Result<Option<String>> {
        Ok(self
            .prompt_file
            .as_deref()
            .map(prompt::read)
            .transpose()?
            .or(self.prompt.clone()))
    }
}
