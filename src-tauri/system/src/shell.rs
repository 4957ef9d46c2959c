//! Writing commands for a shell.

/// The words as a person could paste them into sh, bash, zsh, fish or tcsh.
pub fn shell_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted: Vec<_> = words.into_iter().map(|word| quote(word.as_ref())).collect();
    quoted.join(" ")
}

/// `shlex` would escape inside double quotes, which tcsh does not understand.
fn quote(word: &str) -> String {
    if shlex::try_quote(word).is_ok_and(|quoted| quoted == word) {
        return word.into();
    }
    // Even inside single quotes, fish acts on a backslash and tcsh on an exclamation mark.
    let escaped = |character: char| match character {
        '\'' | '\\' | '!' => format!("'\\{character}'"),
        _ => character.into(),
    };
    format!("'{}'", word.chars().map(escaped).collect::<String>())
}

/// The reverse of [`shell_words`]. `None` if a quotation is left open.
pub fn split_words(command: &str) -> Option<Vec<String>> {
    shlex::split(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_quoted_only_in_ways_that_all_shells_share() {
        let words = ["plain", "", r#"it's "$x""#, r"a\b!"];
        let command = shell_words(words);
        assert_eq!(command, r#"plain '' 'it'\''s "$x"' 'a'\\'b'\!''"#);
        assert_eq!(split_words(&command).unwrap(), words);
    }
}
