//! Small tests of words, which every adapter needs.

const UUID_LENGTH: usize = 36;

/// Whether `word` is in the space-separated `list`.
pub fn listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|entry| entry == word)
}

/// Whether the id is safe to use as a file name and as an argument.
pub fn is_uuid(id: &str) -> bool {
    id.len() == UUID_LENGTH
        && id
            .chars()
            .all(|digit| digit.is_ascii_hexdigit() || digit == '-')
}

/// The text before the UUID that it ends with. A row that wraps at the space before the UUID loses that
/// space, so that space is trimmed.
pub fn before_last_uuid(text: &str) -> Option<&str> {
    let (before, id) = text.split_at_checked(text.len().checked_sub(UUID_LENGTH)?)?;
    is_uuid(id).then(|| before.trim_end())
}
