//! What differs between versions of tmux.

/// A server's version, which may differ from the version of the `tmux` on the PATH.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Version(u32, u32);

impl Version {
    /// From `3.3a`, `tmux 3.4` or `next-3.8`. A build with no number, such as `master`, counts as
    /// the newest.
    pub fn parse(text: &str) -> Version {
        let words = text.split(|character: char| !character.is_ascii_digit());
        let mut numbers = words.filter_map(|word| word.parse().ok());
        Version(
            numbers.next().unwrap_or(u32::MAX),
            numbers.next().unwrap_or(0),
        )
    }

    pub fn is_supported(self) -> bool {
        self >= Version(3, 2)
    }

    /// From 3.7, `send-keys` fails if the most recently active client is read-only.
    /// Naming a client that does not exist avoids the failure. Versions before 3.4 reject the flag.
    pub fn send_keys_flags(self) -> &'static str {
        if self >= Version(3, 4) {
            "-c selfcycle-no-client"
        } else {
            ""
        }
    }

    /// A status message freezes the panes on view. Where `-C` cannot prevent the freeze, the
    /// message is brief.
    pub fn status_message_flags(self) -> &'static [&'static str] {
        if self >= Version(3, 6) {
            &["-C", "-d", "10000"]
        } else {
            &["-d", "2000"]
        }
    }

    /// A session's name as the person gave it.
    pub fn session_name(self, printed: &str) -> String {
        unescape(&self.as_stored(printed))
    }

    /// A pane's title, or its window's name, as it was given.
    pub fn title(self, printed: &str) -> String {
        let stored = self.as_stored(printed);
        if self >= Version(3, 7) {
            unescape(&stored)
        } else {
            stored
        }
    }

    /// Undoes an escape of tmux 3.4, whose output has a backslash before a `$` that could start a
    /// variable.
    fn as_stored(self, printed: &str) -> String {
        if self != Version(3, 4) {
            return printed.into();
        }
        let starts_variable =
            |character: char| character.is_ascii_alphabetic() || "_{".contains(character);
        let mut parts = printed.split(r"\$");
        let mut stored = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            stored.push_str(if part.starts_with(starts_variable) {
                "$"
            } else {
                r"\$"
            });
            stored.push_str(part);
        }
        stored
    }
}

/// tmux stores a name with each backslash doubled, and up to 3.4 with a backslash before `$`.
fn unescape(stored: &str) -> String {
    let parts: Vec<_> = stored
        .split(r"\\")
        .map(|part| part.replace(r"\$", "$"))
        .collect();
    parts.join(r"\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_versions_before_3_2_are_unsupported() {
        for (text, supported) in [
            ("2.9a", false),
            ("tmux 3.1c", false),
            ("3.2a", true),
            ("3.10", true),
            ("next-3.8", true),
            ("master", true),
        ] {
            assert_eq!(Version::parse(text).is_supported(), supported, "{text}");
        }
    }

    /// Each row is what that version printed.
    #[test]
    fn names_come_back_as_they_were_given() {
        for (version, session, title) in [
            ("3.2a", r"\$work a\\b $1 \\\$c", r"t$y \z \$q"),
            ("3.4", r"\\$work a\\b $1 \\\\$c", r"t\$y \z \\$q"),
            ("3.5a", r"$work a\\b $1 \\$c", r"t$y \z \$q"),
            ("3.7c", r"$work a\\b $1 \\$c", r"t$y \\z \\$q"),
        ] {
            assert_eq!(
                Version::parse(version).session_name(session),
                r"$work a\b $1 \$c",
                "{version}"
            );
            assert_eq!(
                Version::parse(version).title(title),
                r"t$y \z \$q",
                "{version}"
            );
        }
    }
}
