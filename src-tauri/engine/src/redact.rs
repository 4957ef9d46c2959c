//! Keeping secrets out of everything that we store or show.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex_lite::Regex;

const MASK: &str = "[redacted]";

/// Shorter values are settings such as `true`, and masking them would riddle the log.
const SHORTEST_SECRET: usize = 6;

const SECRET_WORDS: &str = "key|token|secret|passw|passphrase|credential|authorization|cookie|capability";

/// The first group of each is the secret.
static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    [
        r"\b((?:sk|rk)[-_][A-Za-z0-9_-]{16,}|(?:gh[pousr]|github_pat|npm|hf)_[A-Za-z0-9_]{20,}|(?:xox[a-z]|glpat)-[A-Za-z0-9_-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[A-Za-z0-9_-]{30,}|eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_.-]{16,})".into(),
        r"(?:[Bb]earer|Basic) +([A-Za-z0-9._~+/=-]{12,})".into(),
        r"://[^\s:/@]*:([^\s@/]+)@".into(),
        format!(r#"(?i)(?:{SECRET_WORDS})[a-z_-]*(?:=|["']: *)["']?([^\s"',;&}}]{{{SHORTEST_SECRET},}})"#),
        r#"(?i)--[a-z-]*(?:api-key|token|secret|password) +["']?([^\s"'-][^\s"']{5,})"#.into(),
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.*?)(?:-----END|$)".into(),
    ]
    .iter()
    .map(|pattern: &String| Regex::new(pattern).expect("the patterns are fixed and tested"))
    .collect()
});

/// Masks the values that it was taught, and anything shaped like a token.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    /// Without whitespace, so that they are found when a screen wraps them too.
    known: Vec<String>,
}

impl Redactor {
    /// Learns the secrets in a process's environment and arguments.
    pub fn learn(&mut self, env: &BTreeMap<String, String>, args: &[String]) {
        for (name, value) in env {
            if names_a_secret(name) {
                self.know(value);
            } else if let Some(Ok(given)) = name.ends_with("_ARGV_B64").then(|| BASE64_STANDARD.decode(value))
            {
                // A wrapper's record of the flags that it has rewritten.
                let given: Vec<_> = String::from_utf8_lossy(&given).split('\0').map(String::from).collect();
                self.know(value);
                self.learn(&BTreeMap::new(), &given);
            } else if value.contains("://") || name.ends_with("HEADERS") {
                self.learn_shapes(value);
            }
        }
        for arg in args {
            let inline = arg.find('{').map(|start| &arg[start..]);
            match inline.and_then(|text| Some((text, serde_json::from_str(text).ok()?))) {
                // Also as a whole, since people put credentials there under names we cannot foresee.
                Some((text, json)) => {
                    self.know(text);
                    self.learn_json(&json, false);
                }
                None if arg.starts_with('-') => self.learn_shapes(arg),
                None => {}
            }
        }
    }

    fn learn_json(&mut self, value: &serde_json::Value, secret: bool) {
        match value {
            serde_json::Value::String(text) if secret => self.know(text),
            serde_json::Value::String(text) => self.learn_shapes(text),
            serde_json::Value::Array(items) => {
                let mut after_flag = false;
                for item in items {
                    self.learn_json(item, secret || after_flag);
                    after_flag =
                        item.as_str().is_some_and(|word| word.starts_with('-') && names_a_secret(word));
                }
            }
            serde_json::Value::Object(fields) => {
                for (name, field) in fields {
                    self.learn_json(field, secret || names_a_secret(name) || name == "headers");
                }
            }
            _ => {}
        }
    }

    fn learn_shapes(&mut self, text: &str) {
        shaped(text).for_each(|range| self.know(&text[range]));
    }

    fn know(&mut self, secret: &str) {
        let secret: String = secret.split_whitespace().collect();
        if secret.len() >= SHORTEST_SECRET && !self.known.contains(&secret) {
            self.known.push(secret);
        }
    }

    /// The text without secrets, and without characters that a terminal would act on.
    pub fn redact(&self, text: &str) -> String {
        let mut secrets: Vec<_> = shaped(text).chain(self.known_in(text)).collect();
        secrets.sort_by_key(|range| range.start);
        let (mut redacted, mut done) = (String::new(), 0);
        for range in secrets {
            if range.start >= done {
                redacted.extend([&text[done..range.start], MASK]);
            }
            done = done.max(range.end);
        }
        redacted.push_str(&text[done..]);
        redacted.retain(|character| !character.is_control() || matches!(character, '\n' | '\t'));
        redacted
    }

    /// An argument that still works, but for its secrets: inline JSON keeps its other fields.
    pub fn without_secrets(&self, arg: &str) -> String {
        let inline =
            arg.find('{').and_then(|start| Some((&arg[..start], serde_json::from_str(&arg[start..]).ok()?)));
        let Some((flag, mut json)) = inline else { return self.redact(arg) };
        self.drop_secrets(&mut json);
        format!("{flag}{json}")
    }

    fn drop_secrets(&self, value: &mut serde_json::Value) {
        let is_secret =
            |value: &serde_json::Value| value.as_str().is_some_and(|text| self.redact(text).contains(MASK));
        match value {
            serde_json::Value::Array(items) => {
                items.retain(|item| !is_secret(item));
                items.iter_mut().for_each(|item| self.drop_secrets(item));
            }
            serde_json::Value::Object(fields) => {
                fields.retain(|_, field| !is_secret(field));
                fields.values_mut().for_each(|field| self.drop_secrets(field));
            }
            _ => {}
        }
    }

    fn known_in(&self, text: &str) -> Vec<Range<usize>> {
        let (mut squeezed, mut origin) = (String::new(), Vec::new());
        for (at, character) in text.char_indices().filter(|(_, character)| !character.is_whitespace()) {
            squeezed.push(character);
            origin.extend(at..at + character.len_utf8());
        }
        let found = self.known.iter().flat_map(|secret| squeezed.match_indices(secret.as_str()));
        found.map(|(at, secret)| origin[at]..origin[at + secret.len() - 1] + 1).collect()
    }
}

fn shaped(text: &str) -> impl Iterator<Item = Range<usize>> {
    let found = PATTERNS.iter().flat_map(move |pattern| pattern.captures_iter(text));
    found.filter_map(|groups| groups.get(1)).map(|secret| secret.range())
}

pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let by_word = name.split(['_', '-']).any(|word| matches!(word, "pass" | "pat" | "auth" | "dsn"));
    let points_elsewhere =
        ["_sock", "_file", "_path", "_dir", "_tokens"].iter().any(|end| name.ends_with(end));
    (by_word || SECRET_WORDS.split('|').any(|word| name.contains(word))) && !points_elsewhere
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taught(env: &[(&str, &str)], args: &[&str]) -> Redactor {
        let mut redactor = Redactor::default();
        let env = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        redactor.learn(&env, &args.iter().map(|arg| arg.to_string()).collect::<Vec<_>>());
        redactor
    }

    #[test]
    fn known_values_go_even_when_a_screen_wraps_them() {
        let redactor = taught(
            &[("DB_PASSWORD", "plüm-tree-9"), ("DB_URL", "pg://me:quince77@db/x")],
            &[r#"--settings={"env":{"MY_TOKEN":"medlar-42"}}"#],
        );
        assert_eq!(
            redactor.redact("a plüm-t\n  ree-9 b quince77 c medlar-42"),
            "a [redacted] b [redacted] c [redacted]"
        );
    }

    #[test]
    fn inline_json_goes_whole_when_a_screen_shows_it() {
        let json = r#"{"env": {"STRIPE": "quince77"}}"#;
        assert_eq!(
            taught(&[], &[json]).redact(&format!("claude --settings '{json}'")),
            "claude --settings '[redacted]'"
        );
    }

    #[test]
    fn inline_json_keeps_working_without_its_headers_and_secret_arguments() {
        let json = r#"{"a":{"args":["--api-key","quince77","serve"],"headers":{"X-Team":"medlar-42"}}}"#;
        assert_eq!(
            taught(&[], &[json]).without_secrets(json),
            r#"{"a":{"args":["--api-key","serve"],"headers":{}}}"#
        );
    }

    #[test]
    fn token_shapes_go_untaught() {
        for (text, expected) in [
            ("use sk-ant-api03-abcdefghijklmnopqrst now", "use [redacted] now"),
            ("ghp_abcdefghijklmnopqrstuvwxyz0123456789", "[redacted]"),
            ("Authorization: Bearer abc.def.ghi.jkl", "Authorization: Bearer [redacted]"),
            ("export API_KEY='hunter22'", "export API_KEY='[redacted]'"),
            (r#"{"password": "hunter22"}"#, r#"{"password": "[redacted]"}"#),
            ("deploy --token hunter22 now", "deploy --token [redacted] now"),
            ("https://me:hunter2@host/", "https://me:[redacted]@host/"),
        ] {
            assert_eq!(Redactor::default().redact(text), expected);
        }
    }

    #[test]
    fn ordinary_text_stays() {
        let redactor =
            taught(&[("PWD", "/home/me"), ("SSH_AUTH_SOCK", "/tmp/agent"), ("KEYTIMEOUT", "1")], &[]);
        let text = "cd /home/me; ls /tmp/agent; the task-list-of-the-whole-team has 1 key point";
        assert_eq!(redactor.redact(text), text);
    }

    #[test]
    fn escape_sequences_lose_their_power() {
        assert_eq!(Redactor::default().redact("a\u{1b}]0;x\u{7}\nb"), "a]0;x\nb");
    }
}
