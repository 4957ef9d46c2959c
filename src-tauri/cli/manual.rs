//! `manual`.

use std::io;
use std::path::{Path, PathBuf};

use clap::{Args, Command};
use clap_mangen::Man;
use selfcycle_engine::{Error, Result};
use serde_json::json;

use crate::output::{EXIT_CODES, Exit, Output};

#[derive(Args)]
pub struct Manual {
    /// Instead, write a page for each command into this folder
    #[arg(long, value_name = "FOLDER")]
    write_to: Option<PathBuf>,
}

impl Manual {
    pub fn run(self, cli: Command, output: Output) -> Result<Exit> {
        let cli = public_commands(&cli);
        let written = match self.write_to {
            Some(folder) => write_pages(cli, &folder, output),
            None => all_pages(cli).map(|pages| output.document(&pages)),
        };
        written.map_err(|source| Error::Io {
            doing: "write the manual".into(),
            source,
        })
    }
}

fn write_pages(cli: Command, folder: &Path, output: Output) -> io::Result<Exit> {
    std::fs::create_dir_all(folder)?;
    clap_mangen::generate_to(cli, folder)?;
    output.show(&json!({ "folder": folder.to_string_lossy() }), || {
        format!("Wrote the manual pages in {}.", folder.display())
    });
    Ok(Exit::Ok)
}

/// The program's own page, followed by the page of each command.
fn all_pages(mut cli: Command) -> io::Result<Vec<u8>> {
    cli.build();
    let mut pages = Vec::new();
    for command in std::iter::once(&cli).chain(cli.get_subcommands()) {
        Man::new(command.clone()).render(&mut pages)?;
    }
    Ok(pages)
}

/// The command line as the manual and completion show it.
pub fn public_commands(cli: &Command) -> Command {
    Command::new("selfcycle")
        .version(env!("CARGO_PKG_VERSION"))
        .about(cli.get_about().cloned().unwrap_or_default())
        .after_help(EXIT_CODES)
        .args(cli.get_arguments())
        .subcommands(cli.get_subcommands().cloned())
        .disable_help_subcommand(true)
}
