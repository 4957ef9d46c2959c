//! Keeping secrets out of everything that we show or journal. A command that we launch is never
//! redacted.

mod inline_json;
mod shapes;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use std::sync::{LazyLock, PoisonError, RwLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

pub use self::inline_json::without_credentials;
pub use self::shapes::looks_random;
use self::variables::SHORTEST_SECRET;
pub use self::variables::names_a_secret;
use crate::process::{os_text, own_environment};

pub const MASK: &str = "[redacted]";

/// Any run of this many bytes from a known token is masked, since the rest of the token may have
/// been cut off.
const FRAGMENT_LEN: usize = 10;

/// Fields of an agent's configuration whose values are names, such as a model's or a plugin's.
const HARMLESS_FIELDS: [&str; 5] = [
    "$schema",
    "enabledPlugins",
    "extraKnownMarketplaces",
    "model",
    "permissions",
];

/// Masks the secrets that it has learned, and anything shaped like a secret.
#[derive(Clone, Debug)]
pub struct Redactor {
    /// Secrets with their whitespace removed, so that a secret is found even when a screen wraps
    /// it.
    known: BTreeSet<String>,
    /// Values of only letters, from variables whose names suggest no secret. Masked only as whole
    /// words.
    known_words: BTreeSet<String>,
    fragments: HashSet<[u8; FRAGMENT_LEN]>,
}

impl Default for Redactor {
    /// Knows the secrets of our own environment, which we inherited from whoever ran the command.
    fn default() -> Redactor {
        OWN.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

static OWN: LazyLock<RwLock<Redactor>> = LazyLock::new(|| {
    let mut redactor = Redactor::empty();
    redactor.learn(&own_environment(), &[]);
    RwLock::new(redactor)
});

/// For a caller on another machine, whose environment we have not inherited. Every later redactor knows these.
pub fn learn_callers_secrets(secrets: &[String]) {
    let mut own = OWN.write().unwrap_or_else(PoisonError::into_inner);
    secrets.iter().for_each(|secret| own.know(secret));
}

/// Whether the variable's value is known to be no secret, and so may be stored.
pub fn is_harmless(name: &str, value: &str) -> bool {
    variables::is_harmless(name, value) && shapes::tokens(value).next().is_none()
}

/// Whether nothing in the variable's name or text hints at a key, a token or a password.
pub fn shows_no_secret(name: &str, text: &str) -> bool {
    const HINTS: [&str; 7] = ["mnemonic", "otp", "pin", "pw", "pwd", "salt", "seed"];
    if names_a_secret(name)
        || name
            .to_lowercase()
            .split('_')
            .any(|word| HINTS.contains(&word))
    {
        return false;
    }
    let mut words = text.split(|character: char| !character.is_ascii_alphanumeric());
    shapes::tokens(text).next().is_none()
        && shapes::secrets(text).is_empty()
        && !words.any(shapes::looks_random)
}

impl Redactor {
    fn empty() -> Redactor {
        Redactor {
            known: BTreeSet::new(),
            known_words: BTreeSet::new(),
            fragments: HashSet::new(),
        }
    }

    /// Learns the secrets in a process's environment and arguments.
    pub fn learn(&mut self, env: &BTreeMap<String, String>, args: &[String]) {
        let folder = env.get("PWD").map_or("", String::as_str);
        for (name, value) in env {
            if name.ends_with("_ARGV_B64")
                && let Ok(decoded) = BASE64_STANDARD.decode(value)
            {
                // A wrapper script records the original arguments here before it rewrites them.
                let original_args: Vec<_> = String::from_utf8_lossy(&decoded)
                    .split('\0')
                    .map(String::from)
                    .collect();
                self.know_exactly(value);
                self.learn(&BTreeMap::new(), &original_args);
            } else if names_a_secret(name) || !folder.split('/').any(|part| part == value) {
                // A variable that only repeats the project's name must not hide the project's
                // folder.
                self.learn_variable(name, value);
            }
        }
        for arg in args {
            if let Some((flag, json)) = inline_json::split(arg) {
                self.know_exactly(&arg[flag.len()..]);
                self.learn_json(&json);
            } else if arg.starts_with('-') {
                self.learn_shapes(arg);
            }
        }
    }

    /// Learns the secrets in an agent's settings or MCP servers, or in the text of another file
    /// that the agent reads.
    pub fn learn_json(&mut self, json: &Value) {
        self.learn_field("", "", json);
    }

    /// The known secrets in `text`, to pass to a process that cannot learn them from our
    /// environment.
    pub fn known_in(&self, text: &str) -> Vec<String> {
        let compact = without_layout(text);
        self.known
            .iter()
            .chain(&self.known_words)
            .filter(|secret| compact.contains(*secret))
            .cloned()
            .collect()
    }

    pub fn know(&mut self, secret: &str) {
        self.know_exactly(secret);
        // Prose, paths and URLs share their parts with ordinary text. Only their random parts give
        // anything away.
        let is_compound = secret.contains("://") || secret.trim().contains(char::is_whitespace);
        if is_compound || variables::is_path(secret) {
            self.learn_random_words(secret);
        } else {
            self.know_fragments(secret.trim());
        }
    }

    fn know_exactly(&mut self, secret: &str) {
        let secret = without_layout(secret);
        if secret.len() >= SHORTEST_SECRET {
            // A screen shows a byte that is not UTF-8 as U+FFFD, and not as our escape.
            let as_shown = os_text::decode(&secret).to_string_lossy().into_owned();
            self.known.insert(as_shown);
            self.known.insert(secret);
        }
    }

    fn know_fragments(&mut self, token: &str) {
        self.fragments
            .extend(token.as_bytes().array_windows::<FRAGMENT_LEN>());
    }

    fn learn_variable(&mut self, name: &str, value: &str) {
        if variables::is_harmless(name, value) {
            // A harmless name such as JAVA_FLAGS can still have a password in its value.
            if value.contains("://") || (value.contains('=') && name != "LS_COLORS") {
                self.learn_shapes(value);
            }
        } else if name.ends_with("HEADERS") {
            for header in value.split(['\n', ',']) {
                if let Some((_, header_value)) = header.split_once([':', '=']) {
                    self.learn_header(header_value);
                }
            }
        } else if names_a_secret(name) || shapes::looks_random(value) {
            self.know(value);
        } else if value.bytes().all(|byte| byte.is_ascii_alphabetic())
            && value.len() < 2 * FRAGMENT_LEN
        {
            self.known_words.insert(value.into());
        } else {
            self.know_exactly(value);
            self.learn_shapes(value);
        }
    }

    fn learn_header(&mut self, value: &str) {
        self.know(value);
        // Also the token without its scheme, as in `Bearer TOKEN`.
        self.know(value.split_whitespace().last().unwrap_or_default());
    }

    /// `name` is the field that holds `value`, and `table` the field that holds `name`.
    fn learn_field(&mut self, table: &str, name: &str, value: &Value) {
        match value {
            Value::String(text) if table == "headers" => self.learn_header(text),
            Value::String(text) if table == "env" || name == "url" || names_a_secret(name) => {
                self.learn_variable(name, text);
            }
            Value::String(text) if name == "args" => {
                let (flag, value) = text.split_once('=').unwrap_or(("", text));
                // Most arguments are a package's name, a subcommand or a file.
                if !flag.is_empty() || shapes::looks_random(value) {
                    self.learn_variable(flag, value);
                }
            }
            Value::String(text) => self.learn_random_words(text),
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    let is_secret = index > 0 && inline_json::is_secret_flag(&items[index - 1]);
                    self.learn_field(table, if is_secret { "secret" } else { name }, item);
                }
            }
            Value::Object(fields) => {
                for (field_name, field) in fields {
                    if HARMLESS_FIELDS.contains(&field_name.as_str()) {
                        self.learn_shapes(&field.to_string());
                    } else {
                        self.learn_field(name, field_name, field);
                    }
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn learn_shapes(&mut self, text: &str) {
        for range in shapes::tokens(text) {
            self.know_exactly(&text[range.clone()]);
            for token in text[range].split_whitespace() {
                self.know_fragments(token);
            }
        }
    }

    fn learn_random_words(&mut self, text: &str) {
        self.learn_shapes(text);
        let is_separator =
            |character: char| !character.is_ascii_alphanumeric() && !"-_+".contains(character);
        let not_paths = text
            .split_whitespace()
            .filter(|word| !variables::is_harmless("", word));
        for word in not_paths
            .flat_map(|word| word.split(is_separator))
            .filter(|word| shapes::looks_random(word))
        {
            self.know_exactly(word);
            self.know_fragments(word);
        }
    }

    /// The text without secrets, and without anything that a terminal would act on.
    /// Shorten a text only after redacting it, since a cut can remove the prefix that identifies a
    /// secret.
    pub fn redact(&self, text: &str) -> String {
        // Escapes go first, since a colour code can stand in the middle of a secret.
        let text = without_escapes(text);
        let mut secrets = shapes::secrets(&text);
        secrets.extend(self.find_known(&text));
        secrets.sort_by_key(|range| range.start);
        let mut redacted = String::new();
        // Secrets that overlap or touch share one mask.
        let mut masked_until = None;
        for range in secrets {
            if masked_until.is_none_or(|end| range.start > end) {
                let start = text.floor_char_boundary(range.start);
                redacted.push_str(&text[masked_until.unwrap_or(0)..start]);
                redacted.push_str(MASK);
            }
            masked_until = masked_until.max(Some(text.ceil_char_boundary(range.end)));
        }
        redacted + &text[masked_until.unwrap_or(0)..]
    }

    fn find_known(&self, text: &str) -> Vec<Range<usize>> {
        let mut compact = String::new();
        // For each byte of `compact`, its offset in `text`.
        let mut origins = Vec::new();
        for (at, character) in text
            .char_indices()
            .filter(|(_, character)| !is_layout(*character))
        {
            compact.push(character);
            origins.extend(at..at + character.len_utf8());
        }
        let in_text = |at: usize, length: usize| origins[at]..origins[at + length - 1] + 1;
        let ranges_of = |secrets: &BTreeSet<String>| -> Vec<Range<usize>> {
            let found = secrets
                .iter()
                .flat_map(|secret| compact.match_indices(secret.as_str()));
            found
                .map(|(at, secret)| in_text(at, secret.len()))
                .collect()
        };
        let is_whole_word = |range: &Range<usize>| {
            !text[..range.start].ends_with(char::is_alphabetic)
                && !text[range.end..].starts_with(char::is_alphabetic)
        };
        let windows = compact
            .as_bytes()
            .array_windows::<FRAGMENT_LEN>()
            .enumerate();
        let fragments = windows.filter(|(_, window)| self.fragments.contains(*window));

        let mut found = ranges_of(&self.known);
        found.extend(
            ranges_of(&self.known_words)
                .into_iter()
                .filter(is_whole_word),
        );
        found.extend(fragments.map(|(at, _)| in_text(at, FRAGMENT_LEN)));
        found
    }
}

/// What a screen may put in the middle of a word that it wraps.
fn is_layout(character: char) -> bool {
    character.is_whitespace() || character == '│'
}

fn without_layout(text: &str) -> String {
    text.replace(is_layout, "")
}

fn without_escapes(text: &str) -> String {
    struct Printable(String);

    impl vte::Perform for Printable {
        fn print(&mut self, character: char) {
            if !character.is_control() {
                self.0.push(character);
            }
        }

        fn execute(&mut self, byte: u8) {
            if matches!(byte, b'\n' | b'\t') {
                self.0.push(char::from(byte));
            }
        }
    }

    let mut printable = Printable(String::new());
    // A line at a time, so that a sequence which never ends cannot swallow the rest.
    for line in text.split_inclusive('\n') {
        vte::Parser::new().advance(&mut printable, line.trim_end_matches('\n').as_bytes());
        if line.ends_with('\n') {
            printable.0.push('\n');
        }
    }
    printable.0
}
