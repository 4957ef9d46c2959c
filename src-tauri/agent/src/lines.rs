//! Reading a transcript's lines from either end, at a cost that does not grow with the file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Longer lines hold images or tool output, and are skipped. The largest prompt, with every
/// character escaped, is a third of this length.
const LONGEST: usize = 2 * 1024 * 1024;
const BLOCK: usize = 64 * 1024;

/// Gives `each` every whole line from `cursor` on, and moves `cursor` past them. A line that is
/// still being written is left for the next call.
pub fn forward(path: &Path, cursor: &mut u64, mut each: impl FnMut(&[u8])) -> io::Result<()> {
    let mut file = File::open(path)?;
    if file.metadata()?.len() < *cursor {
        // The agent rewrote the file shorter, so the cursor is no longer valid.
        *cursor = 0;
    }
    file.seek(SeekFrom::Start(*cursor))?;
    let mut reader = BufReader::with_capacity(BLOCK, file);
    let mut line = Vec::new();
    let mut length = 0;
    loop {
        line.clear();
        let read = reader
            .by_ref()
            .take(LONGEST as u64)
            .read_until(b'\n', &mut line)?;
        length += read;
        if line.ends_with(b"\n") {
            if length == read {
                each(&line);
            }
            *cursor += length as u64;
            length = 0;
        } else if read < LONGEST {
            return Ok(());
        }
    }
}

/// The first answer that `each` gives, going from the first line on.
pub fn first<T>(path: &Path, mut each: impl FnMut(&[u8]) -> Option<T>) -> Option<T> {
    let lines = BufReader::new(File::open(path).ok()?).split(b'\n');
    lines.map_while(Result::ok).find_map(|line| each(&line))
}

/// The first answer that `each` gives, going from the last line back over at most `budget` bytes.
pub fn backward<T>(
    path: &Path,
    budget: u64,
    mut each: impl FnMut(&[u8]) -> Option<T>,
) -> Option<T> {
    backward_with_offsets(path, budget, |_, line| each(line))
}

/// Like [`backward`], and also gives `each` the offset at which the line starts.
pub fn backward_with_offsets<T>(
    path: &Path,
    budget: u64,
    mut each: impl FnMut(u64, &[u8]) -> Option<T>,
) -> Option<T> {
    let file = File::open(path).ok()?;
    let mut end = file.metadata().ok()?.len();
    let floor = end.saturating_sub(budget);
    let mut block = vec![0; BLOCK];
    let mut line = Vec::new();
    let mut line_end = end;
    while end > floor {
        let start = end.saturating_sub(BLOCK as u64).max(floor);
        let block = &mut block[..(end - start) as usize];
        file.read_exact_at(block, start).ok()?;
        let line_starts = memchr::memrchr_iter(b'\n', block).map(|at| start + at as u64 + 1);
        for line_start in line_starts.chain((start == 0).then_some(0)) {
            let length = (line_end - line_start) as usize;
            line_end = line_start;
            if (1..=LONGEST).contains(&length) {
                line.resize(length, 0);
                file.read_exact_at(&mut line, line_start).ok()?;
                if let Some(answer) = each(line_start, &line) {
                    return Some(answer);
                }
            }
        }
        end = start;
    }
    None
}

/// Whether the file has the text, in a line of any length. The search starts from the end.
pub fn contains(path: &Path, text: &str) -> bool {
    let search = || -> io::Result<bool> {
        let file = File::open(path)?;
        let mut end = file.metadata()?.len();
        let mut block = vec![0; BLOCK + text.len()];
        loop {
            let start = end.saturating_sub(block.len() as u64);
            let block = &mut block[..(end - start) as usize];
            file.read_exact_at(block, start)?;
            let is_found = memchr::memmem::find(block, text.as_bytes()).is_some();
            if is_found || start == 0 {
                return Ok(is_found);
            }
            // The blocks overlap, so that no match is cut in two.
            end = start + text.len() as u64;
        }
    };
    search().unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn file(text: &str) -> tempfile::NamedTempFile {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file
    }

    fn read_on(path: &Path, cursor: &mut u64) -> Vec<String> {
        let mut lines = Vec::new();
        forward(path, cursor, |line| {
            lines.push(String::from_utf8_lossy(line).trim().to_owned())
        })
        .unwrap();
        lines
    }

    fn read_back(path: &Path, budget: u64) -> Vec<String> {
        let mut lines = Vec::new();
        backward::<()>(path, budget, |line| {
            lines.push(String::from_utf8_lossy(line).trim().to_owned());
            None
        });
        lines
    }

    #[test]
    fn a_half_written_line_is_read_once_it_is_whole() {
        let mut file = file("one\ntw");
        let mut cursor = 0;
        assert_eq!(read_on(file.path(), &mut cursor), ["one"]);
        file.write_all(b"o\n").unwrap();
        assert_eq!(read_on(file.path(), &mut cursor), ["two"]);
        assert!(read_on(file.path(), &mut cursor).is_empty());
    }

    #[test]
    fn an_enormous_line_is_skipped_from_either_end() {
        let long = "y".repeat(3 * BLOCK);
        let file = file(&format!("one\n{}\n{long}\ntwo\n", "x".repeat(2 * LONGEST)));
        assert_eq!(read_on(file.path(), &mut 0), ["one", &long, "two"]);
        assert_eq!(read_back(file.path(), u64::MAX), ["two", &long, "one"]);
    }

    #[test]
    fn reading_back_stops_at_its_budget() {
        assert_eq!(
            read_back(file("one\ntwo\nsix\n").path(), 10),
            ["six", "two"]
        );
    }
}
