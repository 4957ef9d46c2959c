//! The text log: a copy of the journal's events. A write to the log also wakes the journal's
//! followers.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use selfcycle_cycle::Time;

use crate::redact::Redactor;
use crate::{clock, files};

/// A log of this size is renamed to end in `.1`, which replaces the previous `.1` file.
const ROTATE_AT: u64 = 5 * 1024 * 1024;

/// Opens the file for each line, because macOS reports a change only when a file is closed.
pub fn write_to(path: PathBuf) {
    let writer = move || -> Box<dyn Write> {
        match open(&path) {
            Ok(file) => Box::new(file),
            Err(_) => Box::new(io::stderr()),
        }
    };
    // A second call in one process keeps the first file.
    let _ = tracing_subscriber::fmt()
        .with_target(false)
        .with_writer(writer)
        .try_init();
}

/// Sends panics to the log. A detached process has no standard error to print them on.
pub fn record_panics(process_name: String) {
    std::panic::set_hook(Box::new(move |panic| {
        let message = Redactor::default().redact(&panic.to_string());
        tracing::error!("{process_name} {message}");
    }));
}

/// Removes the entries from before `cutoff`, from the log and from its `.1` file.
pub fn forget_before(path: &Path, cutoff: Time) -> io::Result<()> {
    for file in [path.with_added_extension("1"), path.into()] {
        let Ok(bytes) = std::fs::read(&file) else {
            continue;
        };
        // Only an entry's first line begins with a time.
        let begins_kept_entry = |line: &[u8]| {
            let first_word = line.split(|byte| *byte == b' ').next().unwrap_or_default();
            String::from_utf8_lossy(first_word)
                .parse()
                .is_ok_and(|at| clock::of(at) >= cutoff)
        };
        let lines = bytes.split_inclusive(|byte| *byte == b'\n');
        let old_bytes: usize = lines
            .take_while(|line| !begins_kept_entry(line))
            .map(<[u8]>::len)
            .sum();
        if old_bytes > 0 {
            files::replace(&file, &bytes[old_bytes..], None)?;
        }
    }
    Ok(())
}

fn open(path: &Path) -> io::Result<File> {
    let append = || {
        File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path)
    };
    let file = append()?;
    let opened = file.metadata()?;
    if opened.len() < ROTATE_AT || file.try_lock().is_err() {
        return Ok(file);
    }
    // Another process may have rotated the log since we opened it.
    if path
        .metadata()
        .is_ok_and(|current| current.ino() == opened.ino())
    {
        std::fs::rename(path, path.with_added_extension("1"))?;
    }
    append()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_log_replaces_the_older_one() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("a.log");
        let older = folder.path().join("a.log.1");
        std::fs::write(&older, "oldest").unwrap();
        open(&log).unwrap().set_len(ROTATE_AT).unwrap();
        open(&log).unwrap().write_all(b"new").unwrap();
        assert_eq!(
            [log, older].map(|file| file.metadata().unwrap().len()),
            [3, ROTATE_AT]
        );
    }
}
