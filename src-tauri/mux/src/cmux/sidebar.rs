//! A cycle's status in cmux's sidebar.
//!
//! Each cycle has an entry of its own. The progress bar is left alone: a workspace has only one
//! bar, which may be showing the user's build.

use selfcycle_cycle::{CycleId, CycleState};

use super::client::Client;
use super::connection::Fault;
use super::listing;

const MAX_CHARS: usize = 80;

pub async fn show(
    client: Client<'_>,
    workspace: &str,
    cycle: &CycleId,
    state: CycleState,
    text: &str,
) -> Result<(), Fault> {
    let (icon, colour) = match state {
        CycleState::NeedsPerson => ("exclamationmark.triangle.fill", "#D97706"),
        CycleState::Holding => ("hourglass", "#8E8E93"),
        _ => ("arrow.triangle.2.circlepath", "#3B82F6"),
    };
    let text = quoted(text);
    client
        .command(&format!(
            "set_status selfcycle-{cycle} {text} --icon={icon} --color={colour} --tab={workspace}"
        ))
        .await
}

/// Clears the status in every workspace, because the surface may have moved or closed since `show`.
pub async fn clear(client: Client<'_>, cycle: &CycleId) -> Result<(), Fault> {
    let mut workspaces: Vec<_> = listing::tree(client)
        .await?
        .into_iter()
        .map(|node| node.workspace_id)
        .collect();
    workspaces.dedup();
    for workspace in workspaces {
        match client
            .command(&format!("clear_status selfcycle-{cycle} --tab={workspace}"))
            .await
        {
            Ok(()) | Err(Fault::Rejected(_)) => {}
            Err(fault) => return Err(fault),
        }
    }
    Ok(())
}

/// The text as one quoted word on one line, which cannot pass for an option.
fn quoted(text: &str) -> String {
    let text = text
        .trim_start_matches('-')
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let ellipsis = if text.chars().count() > MAX_CHARS {
        "..."
    } else {
        ""
    };
    let shown: String = text.chars().take(MAX_CHARS).collect();
    format!(
        "\"{}{ellipsis}\"",
        shown.replace('\\', "\\\\").replace('"', "\\\"")
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_one_word_of_one_line() {
        assert_eq!(
            super::quoted("--a \"b\" \\n\nclear_log"),
            r#""a \"b\" \\n clear_log""#
        );
    }
}
