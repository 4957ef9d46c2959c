//! `message`.

use std::path::PathBuf;

use clap::Args;
use selfcycle_engine::Result;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::messages::{self, StoredMessage};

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
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let text = match self.prompt_file {
            Some(file) => messages::read_file(&file)?,
            None => self.text.unwrap_or_default(),
        };
        let stored = api.call(calls::LeaveMessage { text }).await?;
        output.show(&stored, || advice(&stored));
        Ok(Exit::Ok)
    }
}

fn advice(stored: &StoredMessage) -> String {
    let StoredMessage {
        message,
        depth,
        max_depth,
        over_limit,
    } = stored;
    if *over_limit {
        format!(
            "You have reached the limit of {max_depth} messages and cycles in a row. Message {message} is \
             kept until the user has spoken. Tell the user where things stand, and end \
             your turn."
        )
    } else {
        format!(
            "Message {message} is stored, as {depth} of at most {max_depth} in a row. End your \
             turn to get it."
        )
    }
}
