use std::path::PathBuf;

use clap::Args;
use selfcycle_engine::{Config, Engine, Result, StoredMessage, prompt};

use crate::output::{Exit, Output};

#[derive(Args)]
pub struct Message {
    /// Your instruction to yourself (up to 50 KB); put `--` before one that starts with a dash
    #[arg(required_unless_present = "prompt_file")]
    text: Option<String>,
    /// Read it from a file, or from standard input for `-`
    #[arg(long, value_name = "FILE", conflicts_with = "text")]
    prompt_file: Option<PathBuf>,
}

impl Message {
    pub async fn run(self, engine: &Engine, config: &Config, output: Output) -> Result<Exit> {
        let text = self
            .prompt_file
            .as_deref()
            .map(prompt::read)
            .transpose()?
            .or(self.text);
        let left = engine
            .leave_message(config, &text.unwrap_or_default())
            .await?;
        let StoredMessage {
            message,
            depth,
            max_depth,
            over_limit,
        } = &left;
        output.show(&left, || match over_limit {
            false => format!("Message {message} is stored, as {depth} of at most {max_depth} in a row. End your turn to get it."),
            true => format!(
                "You have reached the limit of {max_depth} messages in a row. Message {message} is kept until the end of \
                 your next turn. Tell the user where things stand, and end your turn."
            ),
        });
        Ok(Exit::Ok)
    }
}
