//! `supervise`.

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Args;
use selfcycle_engine::Result;
use selfcycle_engine::run::runtime;
use selfcycle_engine::service::rerun;

#[derive(Args)]
pub struct Supervise {
    /// Before each rerun, run this with /bin/sh until it passes
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// The command and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Supervise {
    /// Returns the command's exit code.
    pub fn run(self) -> Result<u8> {
        // Standard output belongs to the command, so our own lines go to standard error.
        let say = |line: &str| {
            let _ = writeln!(io::stderr(), "selfcycle: {line}");
        };
        runtime()?.block_on(rerun::supervise(&self.command, self.check.as_deref(), say))
    }
}
