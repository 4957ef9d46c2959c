use std::ffi::OsString;
use std::io::{
    Write, {self},
};

use clap::Args;
use selfcycle_engine::{Result, supervisor};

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
    /// Standard output is the command's, so our own lines go to standard error.
    pub fn run(self) -> Result<u8> {
        let say = |line: &str| _ = writeln!(io::stderr(), "selfcycle: {line}");
        selfcycle_engine::runtime()?.block_on(supervisor::supervise(
            &self.command,
            self.check.as_deref(),
            say,
        ))
    }
}
