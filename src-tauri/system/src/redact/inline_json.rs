//! JSON that is given on a command line.

use serde_json::Value;

use super::shapes;
use super::variables::{SHORTEST_SECRET, names_a_secret};

/// Splits an argument such as `--settings={…}` into its flag and its JSON. The flag is blank for
/// bare JSON.
pub fn split(arg: &str) -> Option<(&str, Value)> {
    let (flag, json) = arg.split_at(arg.find('{')?);
    let is_flag = flag.trim().is_empty() || (flag.starts_with("--") && flag.ends_with('='));
    if !is_flag {
        return None;
    }
    Some((flag, serde_json::from_str(json).ok()?))
}

pub fn is_secret_flag(item: &Value) -> bool {
    item.as_str()
        .is_some_and(|word| word.starts_with('-') && !word.contains('=') && names_a_secret(word))
}

/// The argument in a form that is safe to store for a later launch. Only whole credentials are left
/// out of inline JSON. Nothing is ever masked or reworded, since the agent would be given the mask.
pub fn without_credentials(arg: &str) -> String {
    let Some((flag, json)) = split(arg) else {
        return arg.into();
    };
    let mut kept = json.clone();
    drop_credentials(&mut kept, false);
    if kept == json {
        arg.into()
    } else {
        format!("{flag}{kept}")
    }
}

fn drop_credentials(value: &mut Value, is_secret: bool) {
    let is_credential = |value: &Value, is_secret: bool| {
        value.as_str().is_some_and(|text| {
            (is_secret && text.len() >= SHORTEST_SECRET) || shapes::tokens(text).next().is_some()
        })
    };
    match value {
        Value::Array(items) => {
            let mut follows_secret_flag = false;
            for mut item in std::mem::take(items) {
                let is_dropped = is_credential(&item, is_secret || follows_secret_flag);
                follows_secret_flag = is_secret_flag(&item);
                if !is_dropped {
                    drop_credentials(&mut item, is_secret);
                    items.push(item);
                }
            }
        }
        Value::Object(fields) => {
            fields.retain(|name, field| !is_credential(field, is_secret || names_a_secret(name)));
            for (name, field) in fields {
                drop_credentials(field, is_secret || name == "headers");
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inline_json_keeps_working_without_its_headers_and_secret_arguments() {
        let json = r#"{"a":{"args":["--api-key","quince77","serve"],"env":{"TOKEN":"medlar-42"},"headers":{"X-Team":"medlar-42"}}}"#;
        assert_eq!(
            without_credentials(json),
            r#"{"a":{"args":["--api-key","serve"],"env":{},"headers":{}}}"#
        );
    }

    #[test]
    fn any_other_argument_stays_byte_for_byte() {
        for arg in [
            "Never drop a postgres table",
            "password=hunter22 is an example,\x1b[0m\r\n",
            r#"Answer with {"token": "hunter22"}"#,
            r#"--mcp-config={ "z": {"command": "postgres-mcp"}, "keycloak": {"command": "serve-it"} }"#,
        ] {
            assert_eq!(without_credentials(arg), arg);
        }
    }
}
