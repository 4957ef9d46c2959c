//! Writing commands for a shell.

/// The words as a person could paste them into a shell.
pub fn shell_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quote = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
    words
        .into_iter()
        .map(|word| quote(word.as_ref()))
        .collect::<Vec<_>>()
        .join(" ")
}

/// The reverse of [`shell_words`]. `None` if a quotation is left open.
pub fn split_words(command: &str) -> Option<Vec<String>> {
    shlex::split(command)
}
