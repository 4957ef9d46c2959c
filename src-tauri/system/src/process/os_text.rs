//! Holding an argument or a variable in a `String` without loss, even if it is not UTF-8.
//!
//! Each invalid byte becomes one private-use character, from U+10FE80 to U+10FEFF. If valid text
//! already has such a character, the character's own bytes are escaped too, so every round trip is
//! exact. All other text is unchanged.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use super::Environment;

/// A byte's escape is the character with this code plus the byte. ASCII is never escaped.
const ESCAPE_BASE: u32 = 0x10_FE00;

pub fn encode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if unescape(character).is_some() {
                text.extend(character.to_string().bytes().map(escape));
            } else {
                text.push(character);
            }
        }
        text.extend(chunk.invalid().iter().copied().map(escape));
    }
    text
}

/// The bytes that [`encode`] was given.
pub fn decode(text: &str) -> OsString {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match unescape(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    OsString::from_vec(bytes)
}

/// The variables as `Command::envs` takes them.
pub fn decode_environment(env: &Environment) -> impl Iterator<Item = (OsString, OsString)> {
    env.iter()
        .map(|(name, value)| (decode(name), decode(value)))
}

fn escape(byte: u8) -> char {
    char::from_u32(ESCAPE_BASE + u32::from(byte)).expect("every escape is a valid character")
}

/// The byte that the character stands for, if the character is an escape.
fn unescape(character: char) -> Option<u8> {
    let offset = u32::from(character).checked_sub(ESCAPE_BASE)?;
    u8::try_from(offset).ok().filter(|byte| !byte.is_ascii())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fuzz;

    #[test]
    fn ordinary_text_is_unchanged() {
        let text = "café 日本 👩‍👧 \\xe9 %E9 \u{fffd} \u{10fe41}";
        assert_eq!(encode(text.as_bytes()), text);
        assert_eq!(decode(text), text);
    }

    proptest! {
        #![proptest_config(fuzz::config())]

        #[test]
        fn any_bytes_come_back_even_beside_text_that_looks_escaped(before: Vec<u8>, after: Vec<u8>) {
            let bytes = [before, encode(&after).into_bytes(), after].concat();
            prop_assert_eq!(decode(&encode(&bytes)).into_vec(), bytes);
        }
    }
}
