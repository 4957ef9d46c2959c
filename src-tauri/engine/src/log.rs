//! The text log: a copy of the journal's events, and the bell that tells followers of them.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

/// Opens the file for each line, because macOS reports a change only when a file is closed.
pub fn write_to(path: PathBuf) {
    let open = move || -> Box<dyn Write> {
        match File::options().append(true).create(true).mode(0o600).open(&path) {
            Ok(file) => Box::new(file),
            Err(_) => Box::new(io::stderr()),
        }
    };
    // A second call in one process keeps the first file.
    let _ = tracing_subscriber::fmt().with_target(false).with_writer(open).try_init();
}
