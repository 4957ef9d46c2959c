//! `list --summary`.

use selfcycle_engine::fleet::{Fleet, StatusKind};

/// Has only counts. A status bar may read a `#` in an agent's name as a format or a command.
pub fn line(fleet: &Fleet) -> String {
    let agents = fleet.agents();
    let mut counts: Vec<(&str, usize)> = Vec::new();
    for word in agents
        .iter()
        .filter_map(|agent| word_for(agent.status.kind))
    {
        match counts.iter_mut().find(|(counted, _)| *counted == word) {
            Some((_, count)) => *count += 1,
            None => counts.push((word, 1)),
        }
    }
    let mut parts: Vec<_> = counts
        .into_iter()
        .map(|(word, count)| match word {
            "needs you" if count > 1 => format!("{count} need you"),
            "API error" if count > 1 => format!("{count} API errors"),
            _ => format!("{count} {word}"),
        })
        .collect();
    if !fleet.problems.is_empty() {
        parts.push("some out of reach".into());
    }
    if parts.is_empty() {
        "no agents".into()
    } else {
        parts.join(", ")
    }
}

/// Fewer words than there are statuses, so that the line stays short.
fn word_for(status: StatusKind) -> Option<&'static str> {
    Some(match status {
        StatusKind::NeedsYou => "needs you",
        StatusKind::Lost => "lost",
        StatusKind::ApiError => "API error",
        StatusKind::Restarting
        | StatusKind::Starting
        | StatusKind::Working
        | StatusKind::Background => "working",
        StatusKind::UsageLimit => "limited",
        StatusKind::Paused => "paused",
        StatusKind::Parked => "parked",
        StatusKind::Idle | StatusKind::Suspended => "idle",
        StatusKind::Unreachable
        | StatusKind::Teammate
        | StatusKind::Resumable
        | StatusKind::NoAgent => return None,
    })
}

#[cfg(test)]
mod tests {
    use selfcycle_engine::fleet::AgentState::{Background, Busy, Idle, Waiting};
    use selfcycle_engine::fleet::samples::pane_summary;

    use super::*;

    #[test]
    fn the_line_counts_those_that_need_you_first() {
        let mut fleet = Fleet::default();
        assert_eq!(line(&fleet), "no agents");
        fleet.panes = [Idle, Busy, Waiting, Background]
            .map(|state| pane_summary("#(name)", state))
            .into();
        assert_eq!(line(&fleet), "1 needs you, 2 working, 1 idle");
        fleet.panes[0] = pane_summary("api", Waiting);
        fleet.problems.push("tmux does not answer".into());
        assert_eq!(line(&fleet), "2 need you, 2 working, some out of reach");
    }
}
