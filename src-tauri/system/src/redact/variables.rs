//! Whether a variable's value may be a secret. Any value may be, unless its name or form shows
//! otherwise.

use std::path::Path;

/// Shorter values are settings such as `true`, and masking them would fill the log with masks.
pub const SHORTEST_SECRET: usize = 6;

pub const SECRET_WORDS: &str =
    "key|token|secret|passw|passphrase|credential|authorization|cookie|capability";

/// Variables that systems, shells, terminals and agents set.
const HARMLESS_NAMES: &str = "\
    _ BROWSER CC COLORFGBG COLORTERM CXX DBUS_SESSION_BUS_ADDRESS DESKTOP_SESSION DISPLAY \
    GDMSESSION GOPRIVATE GOPROXY LANG LANGUAGE LESS LOGNAME LSCOLORS NODE_OPTIONS NO_PROXY \
    OLDPWD PGDATABASE PS1 PS2 PWD SHELL SSH_CLIENT SSH_CONNECTION STARSHIP_SHELL TZ \
    VIRTUAL_ENV_PROMPT VISUAL WAYLAND_DISPLAY no_proxy";
const HARMLESS_PREFIXES: &str = "\
    __CF CARGO_PKG_ CLAUDE_CODE_ CMUX_ CONDA_ GDK_ GHOSTTY_ GTK_ LC_ QT_ SELFCYCLE_ TERM TMUX \
    XDG_ XPC_ npm_package_";
const HARMLESS_SUFFIXES: &str = "\
    DIR EDITOR ENV ENVIRONMENT FLAGS HOME HOST NAME NAMESPACE PAGER PATH TARGET USER _BASE_URL \
    _BETAS _BRANCH _COLORS _CONTEXT _DB _FILE _LEVEL _LOG _MODE _MODEL _MODULE _PROFILE _PROJECT \
    _PROJECT_ID _PYTHON _REGION _SOCK _STAGE _THEME _TOOLCHAIN _TYPE _VERSION _ZONE";

/// Common values of settings. Some of these words appear in our own messages too.
const HARMLESS_VALUES: &str = "\
    always claude default development disabled docker enabled linux-gnu localhost manual master \
    medium nightly normal postgres production python python3 release selfcycle stable staging \
    testing verbose warning";

/// Longer numbers may be PINs or account numbers.
const LONGEST_HARMLESS_NUMBER: usize = 7;

pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let by_word = name
        .split(['_', '-'])
        .any(|word| matches!(word, "pass" | "pat" | "auth" | "dsn"));
    let points_elsewhere = ["_sock", "_file", "_path", "_dir", "_tokens"]
        .iter()
        .any(|end| name.ends_with(end));
    (by_word || SECRET_WORDS.split('|').any(|word| name.contains(word))) && !points_elsewhere
}

pub fn is_harmless(name: &str, value: &str) -> bool {
    // An existing path only says where a secret is, even under a name like
    // GOOGLE_APPLICATION_CREDENTIALS.
    let is_existing_path = value.starts_with('/') && Path::new(value).exists();
    if value.len() < SHORTEST_SECRET || is_existing_path {
        return true;
    }
    !names_a_secret(name) && (has_harmless_name(name) || has_harmless_form(value))
}

fn has_harmless_name(name: &str) -> bool {
    HARMLESS_NAMES
        .split_whitespace()
        .any(|harmless| name == harmless)
        || HARMLESS_PREFIXES
            .split_whitespace()
            .any(|prefix| name.starts_with(prefix))
        || HARMLESS_SUFFIXES
            .split_whitespace()
            .any(|suffix| name.ends_with(suffix))
}

fn has_harmless_form(value: &str) -> bool {
    let is_common_word = HARMLESS_VALUES
        .split_whitespace()
        .any(|word| value.eq_ignore_ascii_case(word));
    is_common_word || is_number(value) || is_bare_url(value) || value.split(':').all(is_path)
}

/// Whether the value is a short number, a version or an IP address.
fn is_number(value: &str) -> bool {
    let is_short_number = |part: &str| {
        part.len() <= LONGEST_HARMLESS_NUMBER && part.bytes().all(|byte| byte.is_ascii_digit())
    };
    value.split(['.', ':']).all(is_short_number)
}

/// Whether the value is a URL with no user, path or query. Any of those parts could grant access.
fn is_bare_url(value: &str) -> bool {
    value
        .split_once("://")
        .is_some_and(|(_, rest)| !rest.trim_end_matches('/').contains(['@', '/', '?', ' ']))
}

/// Base64 can begin with a slash too, so the first folder has to exist.
pub fn is_path(value: &str) -> bool {
    let first_folder: Option<&Path> = value
        .match_indices('/')
        .nth(1)
        .map(|(at, _)| value[..at].as_ref());
    value.is_empty() || (value.starts_with('/') && first_folder.unwrap_or(value.as_ref()).exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_harmless_only_for_a_reason() {
        for (name, value, harmless) in [
            ("STRIPE", "quince77", false),
            ("GREETING", "swordfish", false),
            ("PIN", "83920174", false),
            ("HOOK", "https://hooks.example/services/T01", false),
            ("BLOB", "/k3JxQ/9aZp", false),
            ("CLAUDE_CODE_OAUTH_TOKEN", "quince77", false),
            ("POSTGRES_PASSWORD", "default", false),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/usr/lib", true),
            ("DEBUG", "true", true),
            ("APP_ENV", "production", true),
            ("MAX_THINKING_TOKENS", "128000", true),
            ("PROXY", "http://proxy.example:3128/", true),
            ("PYTHONPATH", "/usr/lib/python:/usr/nowhere", true),
            ("ANTHROPIC_MODEL", "claude-opus-5", true),
            ("TERM_PROGRAM", "ghostty", true),
        ] {
            assert_eq!(is_harmless(name, value), harmless, "{name}={value}");
        }
    }
}
