//! Slash commands.

use crate::words::listed;

/// The built-in commands that people most often try to send. Any other word that has text after it may
/// be the path of a URL.
const WELL_KNOWN: &str = "\
    /add-dir /clear /compact /context /effort /exit /mcp /model /permissions /plugin /quit \
    /reload-plugins /rename /resume /review /rewind";
const ENDS_AGENT: &str = "/exit /logout /quit";
/// An agent may run these. Another command may grant tools, or discard a conversation.
const HARMLESS: &str = "/compact /context /reload-plugins /reload-skills /rename";

pub fn name_in(command: &str) -> &str {
    command.split_whitespace().next().unwrap_or_default()
}

pub fn is_well_known(command: &str) -> bool {
    listed(WELL_KNOWN, name_in(command))
}

pub fn check(command: &str, is_by_agent: bool) -> Result<(), String> {
    let name = name_in(command);
    if listed(ENDS_AGENT, name) {
        return Err(format!(
            "{name} would end the agent; `selfcycle park` stops one so that it can come back"
        ));
    }
    if is_by_agent && !listed(HARMLESS, name) {
        return Err(format!(
            "an agent may run only {}; ask the user to run {name}",
            HARMLESS.replace(' ', ", ")
        ));
    }
    Ok(())
}

/// While the menu of commands is open, Enter runs the first command that fits, so `/clea` would run
/// `/clear`. An argument or a line break closes the menu.
pub fn to_type(command: &str) -> String {
    if command == name_in(command) {
        format!("{command}\n")
    } else {
        command.into()
    }
}
