//! The line in Codex's `config.toml` that puts the thread's id in the pane's title.

use toml_edit::{Array, DocumentMut, Item, TomlError, Value};

const KEY: &str = "terminal_title";
const THREAD_ID: &str = "thread-id";
/// What Codex shows with no such line.
const DEFAULT_ITEMS: [&str; 3] = ["activity", "thread-name", "project-name"];
const ADDED_LINE: &str = " # `selfcycle setup` added this line";
const ADDED_ITEM: &str = " # `selfcycle setup` added thread-id";

/// The config with the id in the title. A title that a person has switched off stays off.
pub fn add(config: &str) -> Result<String, TomlError> {
    let mut document: DocumentMut = config.parse()?;
    let tui = document.entry("tui").or_insert(toml_edit::table());
    // A comment would break an inline table.
    let Some(tui) = tui.as_table_mut() else {
        return Ok(config.into());
    };
    let comment = if tui.contains_key(KEY) {
        ADDED_ITEM
    } else {
        ADDED_LINE
    };
    let title = tui
        .entry(KEY)
        .or_insert(toml_edit::value(Array::from_iter(DEFAULT_ITEMS)));
    let has_id = |item: &Value| matches!(item.as_str(), Some(THREAD_ID | "session-id"));
    match title.as_array_mut() {
        Some(items) if !items.is_empty() && !items.iter().any(has_id) => {
            items.push(THREAD_ID);
            let suffix = format!("{}{comment}", comment_of(items));
            items.decor_mut().set_suffix(suffix);
            Ok(document.to_string())
        }
        _ => Ok(config.into()),
    }
}

fn comment_of(items: &Array) -> &str {
    items
        .decor()
        .suffix()
        .and_then(|suffix| suffix.as_str())
        .unwrap_or_default()
}

/// The config without what [`add`] has added.
pub fn remove(config: &str) -> Result<String, TomlError> {
    let mut document: DocumentMut = config.parse()?;
    let Some(tui) = document.get_mut("tui").and_then(Item::as_table_mut) else {
        return Ok(config.into());
    };
    let Some(items) = tui.get_mut(KEY).and_then(Item::as_array_mut) else {
        return Ok(config.into());
    };
    let comment = comment_of(items).to_owned();
    let Some(own_comment) = comment
        .strip_suffix(ADDED_ITEM)
        .or(comment.strip_suffix(ADDED_LINE))
    else {
        return Ok(config.into());
    };
    items.retain(|item| item.as_str() != Some(THREAD_ID));
    items.decor_mut().set_suffix(own_comment);
    // A person may have edited our line since.
    if comment == ADDED_LINE && items.iter().map(Value::as_str).eq(DEFAULT_ITEMS.map(Some)) {
        tui.remove(KEY);
        tui.set_implicit(tui.is_implicit() || tui.iter().all(|(_, item)| item.is_table()));
    }
    Ok(document.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_the_line_leaves_the_file_as_it_was() {
        for config in [
            "",
            "model = 'a' # mine\n",
            "[tui]\nanimations = false\n\n[other]\nkey = 1\n",
            "[tui.nux]\nseen = 1\n",
            "tui.animations = false\n",
            "[tui]\nterminal_title = ['model'] # short\n",
        ] {
            let added = add(config).unwrap();
            let parsed: toml::Value = toml::from_str(&added).unwrap();
            assert!(
                parsed["tui"][KEY]
                    .as_array()
                    .unwrap()
                    .contains(&THREAD_ID.into()),
                "{added}"
            );
            assert_eq!(add(&added).unwrap(), added);
            assert_eq!(remove(&added).unwrap(), config);
        }
    }

    #[test]
    fn a_persons_own_choice_stands() {
        for config in [
            "[tui]\nterminal_title = []\n",
            "[tui]\nterminal_title = ['thread-id']\n",
        ] {
            assert_eq!(add(config).unwrap(), config);
            assert_eq!(remove(config).unwrap(), config);
        }
    }
}
