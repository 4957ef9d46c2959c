//! Changing single keys of the config file, and nothing else in it.

use std::path::Path;

use serde::Deserialize;
use toml_edit::{DocumentMut, Item, Value};
use ts_rs::TS;

use super::{Config, mistake};
use crate::error::Doing;
use crate::{Result, files};

#[derive(Clone, Debug, Deserialize, TS)]
#[ts(export)]
pub struct ConfigEdit {
    pub table: String,
    pub key: String,
    pub value: ConfigValue,
}

#[derive(Clone, Debug, Deserialize, TS)]
#[serde(untagged)]
#[ts(export)]
pub enum ConfigValue {
    Switch(bool),
    Number(i64),
    Text(String),
}

impl Config {
    /// Writes nothing unless the whole file would be valid.
    pub fn edit(path: &Path, edits: &[ConfigEdit]) -> Result<()> {
        let in_file = |why: String| mistake(path, &why);
        let text = edited(&Config::text(path)?, edits).map_err(in_file)?;
        Config::parse(&text).map_err(in_file)?;
        files::replace(path, text.as_bytes(), None).doing(|| format!("write {}", path.display()))
    }
}

fn edited(text: &str, edits: &[ConfigEdit]) -> Result<String, String> {
    let mut document: DocumentMut = text
        .parse()
        .map_err(|error: toml_edit::TomlError| error.to_string())?;
    // With no key to belong to, comments would end up below the new ones.
    let heading = document
        .is_empty()
        .then(|| std::mem::take(&mut document).to_string());
    for ConfigEdit { table, key, value } in edits {
        let keys = document
            .entry(table)
            .or_insert_with(toml_edit::table)
            .as_table_like_mut();
        let slot = keys
            .ok_or_else(|| format!("`{table}` is not a table"))?
            .entry(key)
            .or_insert(Item::None);
        let mut value: Value = match value {
            ConfigValue::Switch(on) => (*on).into(),
            ConfigValue::Number(number) => (*number).into(),
            ConfigValue::Text(text) => text.into(),
        };
        if let Some(old) = slot.as_value() {
            *value.decor_mut() = old.decor().clone();
        }
        *slot = Item::Value(value);
    }
    let heading = heading
        .filter(|text| !text.trim().is_empty())
        .map(|text| format!("{}\n\n", text.trim_end()));
    let written = format!("{}{document}", heading.unwrap_or_default());
    Ok(if text.contains("\r\n") {
        written.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        written
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hold(seconds: i64) -> [ConfigEdit; 1] {
        [ConfigEdit {
            table: "limits".into(),
            key: "hold_secs".into(),
            value: ConfigValue::Number(seconds),
        }]
    }

    #[test]
    fn comments_and_layout_stay() {
        for (before, after) in [
            (
                "# mine\n[limits] # t\n# why\nhold_secs  = 5  # short\n",
                "# mine\n[limits] # t\n# why\nhold_secs  = 9  # short\n",
            ),
            (
                "limits.hold_secs = 5\r\n# end\r\n",
                "limits.hold_secs = 9\r\n# end\r\n",
            ),
            (
                "limits = { hold_secs = 5 }\n",
                "limits = { hold_secs = 9 }\n",
            ),
            (
                "# only a note",
                "# only a note\n\n[limits]\nhold_secs = 9\n",
            ),
            ("", "[limits]\nhold_secs = 9\n"),
        ] {
            assert_eq!(edited(before, &hold(9)).unwrap(), after);
        }
    }

    #[test]
    fn a_link_stays_a_link_and_a_bad_value_writes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let (link, real) = (
            folder.path().join("config.toml"),
            folder.path().join("real.toml"),
        );
        std::os::unix::fs::symlink("real.toml", &link).unwrap();
        assert!(
            Config::edit(&link, &hold(9))
                .unwrap_err()
                .to_string()
                .contains("not there")
        );
        std::fs::write(&real, "").unwrap();
        Config::edit(&link, &hold(9)).unwrap();
        assert!(
            Config::edit(&link, &hold(0))
                .unwrap_err()
                .to_string()
                .contains("1 or more")
        );
        assert!(link.is_symlink());
        assert_eq!(
            std::fs::read_to_string(real).unwrap(),
            "[limits]\nhold_secs = 9\n"
        );
    }
}
