//! Strategies that mangle real input, for the fuzz tests beside each parser.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

const AWKWARD: [&str; 24] = [
    "\n",
    "\r\n",
    " ",
    "  ",
    "\t",
    "\0",
    "\"",
    "'",
    "\\",
    "{",
    "}",
    "-",
    "=",
    ":",
    "**",
    "```",
    "é",
    "日本",
    "👩‍👧",
    "\u{a0}",
    "❯",
    "─",
    "\x1b[2m",
    "\x1b[38;5",
];

/// `PROPTEST_CASES` asks for a longer run, on a new seed.
pub fn config() -> ProptestConfig {
    let mut config = ProptestConfig {
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = 2000;
        config.rng_seed = RngSeed::Fixed(2026);
    }
    config
}

/// One of the samples, with parts cut out, copied from any sample, or replaced by awkward text.
pub fn text(samples: &'static [&'static str]) -> impl Strategy<Value = String> {
    let copied = (select(samples), any::<Index>(), 1..80usize).prop_map(|(sample, at, length)| {
        sample
            .chars()
            .skip(at.index(sample.chars().count()))
            .take(length)
            .collect()
    });
    let insert = prop_oneof![
        Just(String::new()),
        select(&AWKWARD[..]).prop_map(String::from),
        copied,
        any::<char>().prop_map(String::from)
    ];
    let edit = (any::<Index>(), prop_oneof![0..3usize, 0..60usize], insert);
    (select(samples), prop::collection::vec(edit, 0..6)).prop_map(|(sample, edits)| {
        let mut characters: Vec<_> = sample.chars().collect();
        for (at, cut, insert) in edits {
            let at = at.index(characters.len() + 1);
            characters.splice(at..characters.len().min(at + cut), insert.chars());
        }
        characters.into_iter().collect()
    })
}

/// One of the samples, still JSON, with some values of another type or with mangled text.
pub fn json(samples: &'static [&'static str]) -> impl Strategy<Value = Value> {
    let odd_values = vec![
        json!(null),
        json!(true),
        json!(-1),
        json!(u64::MAX),
        json!(1e308),
        json!(""),
        json!([]),
        json!([[null]]),
        json!({}),
    ];
    let edit = (
        any::<Index>(),
        prop_oneof![select(odd_values), text(samples).prop_map(Value::from)],
    );
    (select(samples), prop::collection::vec(edit, 0..5)).prop_map(|(sample, edits)| {
        let mut value: Value = serde_json::from_str(sample).unwrap();
        for (at, replacement) in edits {
            let paths = pointers(&value);
            if let Some(place) = value.pointer_mut(at.get::<String>(&paths)) {
                *place = replacement;
            }
        }
        value
    })
}

/// The JSON pointer of `value` and of every value inside it.
fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(at, item)| (at.to_string(), item))
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name.clone(), field))
            .collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(step, child)| {
        pointers(child)
            .into_iter()
            .map(move |rest| format!("/{step}{rest}"))
    });
    below.chain([String::new()]).collect()
}
