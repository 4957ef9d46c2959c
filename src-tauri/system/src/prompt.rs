//! Reading a user's prompt, and reducing it to text that can never act as a key.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use crate::{Error, Result};

pub const MAX_BYTES: usize = 100 * 1024;
/// [`MAX_BYTES`], as messages word it.
pub const LIMIT: &str = "100 KB (102,400 bytes)";

/// Reads a prompt file, or standard input for `-`.
pub fn read(path: &Path) -> Result<String> {
    // UTF-16 and CRLF together can make a file four times the size of its text.
    let max_bytes = 4 * MAX_BYTES + 2;
    let text = match path.to_str() {
        Some("-") => read_text(io::stdin().lock(), max_bytes),
        _ => File::open(path).and_then(|file| read_text(file, max_bytes)),
    };
    let bad_input = |why: String| {
        Error::BadInput(format!(
            "cannot use the prompt file {}: {why}",
            path.display()
        ))
    };
    match text {
        Ok(text) if clean(&text).is_empty() => Err(bad_input(
            "it is empty; write the prompt into it first".into(),
        )),
        Ok(text) => Ok(text),
        Err(error) if error.kind() == ErrorKind::FileTooLarge => Err(Error::PromptTooLarge),
        Err(error) => Err(bad_input(error.to_string())),
    }
}

/// Reads UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(source: impl Read, max_bytes: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    if source.take(max_bytes as u64 + 1).read_to_end(&mut bytes)? > max_bytes {
        return Err(io::Error::new(
            ErrorKind::FileTooLarge,
            format!("it is over {max_bytes} bytes; shorten it"),
        ));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        return Err(io::Error::new(
            ErrorKind::InvalidData,
            "it is not UTF-8 text; save it as UTF-8",
        ));
    }
    Ok(text.into_owned())
}

/// Makes every line break an LF, drops control characters other than tab, and trims the ends.
pub fn clean(text: &str) -> String {
    let unified = text.replace("\r\n", "\n");
    let kept = unified.chars().filter_map(|character| match character {
        '\r' | '\n' | '\u{b}' | '\u{c}' | '\u{85}' | '\u{2028}' | '\u{2029}' => Some('\n'),
        _ => (character == '\t' || !character.is_control()).then_some(character),
    });
    kept.collect::<String>().trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_go_and_line_breaks_agree() {
        assert_eq!(
            clean(" a\r\nb\rc\u{3}\u{1b}[201~\td\u{7f}\u{9b}\u{2028}e\n"),
            "a\nb\nc[201~\td\ne"
        );
    }

    #[test]
    fn files_read_alike_however_an_editor_marked_them() {
        for bytes in [
            &b"caf\xc3\xa9"[..],
            b"\xef\xbb\xbfcaf\xc3\xa9",
            b"\xff\xfec\0a\0f\0\xe9\0",
        ] {
            assert_eq!(read_text(bytes, 100).unwrap(), "café");
        }
    }

    #[test]
    fn other_encodings_are_named_rather_than_guessed() {
        for bytes in [&b"caf\xe9"[..], b"c\0a\0f\0"] {
            assert!(
                read_text(bytes, 100)
                    .unwrap_err()
                    .to_string()
                    .contains("save it as UTF-8")
            );
        }
    }

    #[test]
    fn an_endless_source_is_refused() {
        assert_eq!(
            read_text(io::repeat(b'a'), 100).unwrap_err().kind(),
            ErrorKind::FileTooLarge
        );
    }
}
