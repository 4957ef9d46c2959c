//! The file that starts the app at login.

use std::io;
use std::path::Path;

use selfcycle_system::files;
use selfcycle_system::volume::{self, BUNDLE_ID};

/// Makes the login item start `program` with `flag`, or removes the item if it is not `wanted`.
pub fn apply(wanted: bool, program: &Path, flag: &str) -> io::Result<()> {
    let home = std::env::home_dir().ok_or(io::ErrorKind::NotFound)?;
    let words = [&*program.to_string_lossy(), flag];
    let (file, content) = if cfg!(target_os = "macos") {
        (
            "Library/LaunchAgents/Selfcycle.plist",
            launch_agent(&words)?,
        )
    } else {
        (
            ".config/autostart/Selfcycle.desktop",
            desktop_entry(&words).into_bytes(),
        )
    };
    let file = home.join(file);
    let saved = std::fs::read(&file).ok();
    if !wanted {
        return saved.map_or(Ok(()), |_| std::fs::remove_file(&file));
    }
    volume::require_lasting_place(program).map_err(io::Error::other)?;
    // macOS announces "Background Items Added" at each write.
    if saved.as_ref() == Some(&content) {
        return Ok(());
    }
    files::replace(&file, &content, Some(0o644))
}

fn launch_agent(words: &[&str]) -> io::Result<Vec<u8>> {
    let job = serde_json::json!({
        "Label": "Selfcycle",
        "ProgramArguments": words,
        "RunAtLoad": true,
        "AssociatedBundleIdentifiers": [BUNDLE_ID],
        // launchd would otherwise throttle the app, and every watchdog that the app starts.
        "ProcessType": "Interactive",
        // A relaunch leaves a successor behind.
        "AbandonProcessGroup": true,
    });
    let mut xml = Vec::new();
    plist::to_writer_xml(&mut xml, &job).map_err(io::Error::other)?;
    Ok(xml)
}

fn desktop_entry(words: &[&str]) -> String {
    let command: Vec<_> = words.iter().map(|word| desktop_word(word)).collect();
    format!(
        "[Desktop Entry]\nType=Application\nName=Selfcycle\nExec={}\nTerminal=false\n",
        command.join(" ")
    )
}

/// A desktop entry escapes twice: inside the quotes of a word, and then in the line as a whole.
fn desktop_word(word: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "/._-".contains(letter);
    if word.chars().all(is_plain) {
        return word.into();
    }
    let escape = |letter| match letter {
        '\\' => r"\\\\".into(),
        '"' | '`' | '$' => format!(r"\\{letter}"),
        '%' => "%%".into(),
        '\n' => r"\n".into(),
        _ => String::from(letter),
    };
    format!("\"{}\"", word.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    const AWKWARD: [&str; 2] = ["/My Apps/R&D <$5%>/app", "--background"];

    #[test]
    fn a_desktop_entry_keeps_any_path_as_one_word() {
        let line = r#"Exec="/My Apps/R&D <\\$5%%>/app" --background"#;
        assert!(desktop_entry(&AWKWARD).lines().any(|found| found == line));
    }

    #[test]
    fn a_launch_agent_keeps_any_path_and_is_not_throttled() {
        let job: serde_json::Value = plist::from_bytes(&launch_agent(&AWKWARD).unwrap()).unwrap();
        assert_eq!(job["ProgramArguments"], serde_json::json!(AWKWARD));
        assert_eq!(job["ProcessType"], "Interactive");
    }

    #[test]
    fn the_bundle_id_is_the_apps() {
        let config: serde_json::Value =
            serde_json::from_str(include_str!("../../../../tauri.conf.json")).unwrap();
        assert_eq!(config["identifier"], BUNDLE_ID);
    }
}
