//! Changing single keys of the config file, while its comments and layout stay.

use std::path::Path;

use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, Item, Table, Value};
use ts_rs::TS;

use super::hosts::{HostName, HostTable};
use super::{Config, config_error};
use crate::error::Doing;
use crate::{Result, files};

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct ConfigEdit {
    pub table: String,
    pub key: String,
    pub value: ConfigValue,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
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
        rewrite(path, |document| set_keys(document, edits))
    }

    /// Replaces the `ssh` and `command` of a host that has this name already.
    pub fn add_host(path: &Path, name: &HostName, host: &HostTable) -> Result<()> {
        rewrite(path, |document| {
            let mut no_heading = Table::new();
            no_heading.set_implicit(true);
            let hosts = document.entry("hosts").or_insert(Item::Table(no_heading));
            let hosts = hosts.as_table_like_mut().ok_or("`hosts` is not a table")?;
            let keys = hosts.entry(name.as_str()).or_insert_with(toml_edit::table);
            let keys = keys.as_table_like_mut().ok_or("that host is not a table")?;
            keys.insert("ssh", toml_edit::value(host.ssh.as_str()));
            match &host.command {
                Some(command) => keys.insert("command", toml_edit::value(command)),
                None => keys.remove("command"),
            };
            Ok(())
        })
    }

    pub fn remove_host(path: &Path, name: &HostName) -> Result<()> {
        rewrite(path, |document| {
            let hosts = document.get_mut("hosts").and_then(Item::as_table_like_mut);
            let removed = hosts.and_then(|hosts| hosts.remove(name.as_str()));
            removed.map(drop).ok_or_else(|| {
                format!(
                    "it has no host {}; `selfcycle hosts` shows them",
                    name.as_str()
                )
            })
        })
    }
}

fn rewrite(path: &Path, change: impl FnOnce(&mut DocumentMut) -> Result<(), String>) -> Result<()> {
    let in_file = |why: String| config_error(path, &why);
    let text = changed_text(&Config::read_file(path)?, change).map_err(in_file)?;
    Config::parse(&text).map_err(in_file)?;
    files::replace(path, text.as_bytes(), None).doing(|| format!("write {}", path.display()))
}

fn changed_text(
    text: &str,
    change: impl FnOnce(&mut DocumentMut) -> Result<(), String>,
) -> Result<String, String> {
    let mut document: DocumentMut = text
        .parse()
        .map_err(|_: toml_edit::TomlError| Config::parse(text).err().unwrap_or_default())?;
    // In a file with no keys, the comments would end up below the new keys. Keep them as a heading.
    let mut heading = String::new();
    if document.is_empty() {
        let comments = std::mem::take(&mut document).to_string();
        if !comments.trim().is_empty() {
            heading = format!("{}\n\n", comments.trim_end());
        }
    }
    change(&mut document)?;
    let written = format!("{heading}{document}");
    Ok(if text.contains("\r\n") {
        written.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        written
    })
}

fn set_keys(document: &mut DocumentMut, edits: &[ConfigEdit]) -> Result<(), String> {
    for ConfigEdit { table, key, value } in edits {
        if matches!(table.as_str(), "checks" | "flags" | "hosts") || key == "command" {
            return Err(format!(
                "`{table}.{key}` can run a program, so only the file itself can set it"
            ));
        }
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
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply_edits(text: &str, edits: &[ConfigEdit]) -> Result<String, String> {
        changed_text(text, |document| set_keys(document, edits))
    }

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
            assert_eq!(apply_edits(before, &hold(9)).unwrap(), after);
        }
    }

    #[test]
    fn a_link_stays_a_link_and_a_bad_value_writes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("config.toml");
        let real = folder.path().join("real.toml");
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
