//! Which agent of a fleet a word fits. A pure function.

use std::path::Path;

use selfcycle_system::shell::shell_words;

use super::{Picked, PickedAgent};
use crate::fleet::agents::ListedAgent;
use crate::fleet::summary::Fleet;
use crate::refusal::{Refusal, RefusalKind};

/// A shorter start of a conversation's id would often be an ordinary word, or a slip.
const SHORTEST_ID_START: usize = 4;
const MOST_NAMES_SHOWN: usize = 20;

pub struct Word<'a> {
    pub text: &'a str,
    /// The folder that the word names as a path, if that exists.
    pub folder: Option<&'a Path>,
}

/// A way in which a word can fit an agent, besides being its name.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Folder,
    Place,
    Conversation,
    AgentId,
}

/// `None` if the word fits nothing.
pub fn find(fleet: &Fleet, word: &Word<'_>) -> Result<Option<Picked>, Refusal> {
    let agents = fleet.agents();
    let named = agents.iter().find(|agent| agent.name == word.text);
    // Names come from folders, so `api` is also the folder of `api-2`. That is what names are for.
    let ways_of_named = named.map(|agent| ways(agent, word)).unwrap_or_default();
    let fitting: Vec<_> = agents
        .iter()
        .filter(|agent| {
            let mut ways = ways(agent, word).into_iter();
            agent.name == word.text || ways.any(|way| !ways_of_named.contains(&way))
        })
        .collect();
    match (&fitting[..], fleet.problems.first()) {
        ([], _) => Ok(empty_pane_at(fleet, word.text)),
        ([agent], Some(problem)) if named.is_none() => Err(RefusalKind::MultiplexerUnreachable
            .because(format!(
                "{problem}, so {:?} may fit another agent too; to mean {name}, say -p {name}",
                word.text,
                name = shell_words([agent.name])
            ))),
        ([agent], _) if is_numbered_after(agent.name, word.text) => Err(RefusalKind::NoAgent
            .because(format!(
                "the agent {:?} has exited; to mean the other agent in its folder, say -p {}",
                word.text,
                shell_words([agent.name])
            ))),
        ([agent], _) => Ok(picked(agent)),
        _ => Err(ambiguous(&fitting, word)),
    }
}

/// Whether `name` is such as `api-2`, which an agent gets only if another agent is called `api`.
fn is_numbered_after(name: &str, word: &str) -> bool {
    let split = name.rsplit_once('-');
    split.is_some_and(|(first, number)| first == word && number.parse::<u32>().is_ok())
}

fn ways(agent: &ListedAgent<'_>, word: &Word<'_>) -> Vec<Way> {
    let mut ways = Vec::new();
    if let Some(binding) = agent.binding {
        let folder = Path::new(&binding.cwd);
        let is_its_folder = match word.folder {
            Some(path) => folder == path,
            None => !word.text.is_empty() && folder.ends_with(word.text),
        };
        if is_its_folder {
            ways.push(Way::Folder);
        }
        let id_start = word.text.to_lowercase();
        if id_start.len() >= SHORTEST_ID_START && binding.session_id.as_str().starts_with(&id_start)
        {
            ways.push(Way::Conversation);
        }
    }
    if agent.id.is_some_and(|id| id.as_str() == word.text) {
        ways.push(Way::AgentId);
    }
    if agent.pane.is_some_and(|pane| is_at(&pane.place, word.text)) {
        ways.push(Way::Place);
    }
    ways
}

/// `work:2` stands for each of `work:2.0`, `work:2.1` and so on.
fn is_at(place: &str, word: &str) -> bool {
    let window = place.rsplit_once('.').map(|(window, _)| window);
    !word.is_empty() && (place == word || (window == Some(word) && word.contains(':')))
}

fn picked(agent: &ListedAgent<'_>) -> Option<Picked> {
    let pane = agent.pane.map(|pane| pane.id.clone());
    let Some(id) = agent.id else {
        return pane.map(Picked::Pane);
    };
    Some(Picked::Agent(PickedAgent {
        id: id.clone(),
        name: agent.name.into(),
        session_id: agent
            .binding
            .map(|binding| binding.session_id.clone())
            .unwrap_or_default(),
        pane,
    }))
}

fn empty_pane_at(fleet: &Fleet, word: &str) -> Option<Picked> {
    let mut panes = fleet.panes.iter().filter(|pane| is_at(&pane.place, word));
    match (panes.next(), panes.next()) {
        (Some(pane), None) if fleet.problems.is_empty() => Some(Picked::Pane(pane.id.clone())),
        _ => None,
    }
}

fn ambiguous(agents: &[&ListedAgent<'_>], word: &Word<'_>) -> Refusal {
    let described = |agent: &&ListedAgent<'_>| {
        let folder = agent.binding.map(|binding| binding.cwd.as_str());
        let place = agent.pane.map(|pane| pane.place.as_str());
        let id = agent.pane.map(|pane| pane.id.as_str());
        let facts: Vec<_> = [folder, place, id].into_iter().flatten().collect();
        format!("{} ({})", agent.name, facts.join(", "))
    };
    let list: Vec<_> = agents.iter().map(described).collect();
    RefusalKind::AmbiguousPane.because(format!(
        "{:?} fits {} agents: {}; pick one by its name or its pane",
        word.text,
        agents.len(),
        list.join(", ")
    ))
}

pub fn nothing_fits(fleet: &Fleet, word: &str) -> Refusal {
    if let Some(problem) = fleet.problems.first() {
        return RefusalKind::MultiplexerUnreachable.because(format!(
            "no agent that we can reach fits {word:?}: {problem}"
        ));
    }
    let mut names: Vec<_> = fleet.agents().iter().map(|agent| agent.name).collect();
    names.sort_unstable();
    let advice = match names.len() {
        0 => "no agent is running".into(),
        1..=MOST_NAMES_SHOWN => format!("the agents are: {}", names.join(", ")),
        _ => "`selfcycle list` shows the agents".into(),
    };
    RefusalKind::NoSuchPane.because(format!("no agent or pane fits {word:?}; {advice}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::{AgentState, PaneSummary, samples};

    fn agent(name: &str, folder: &str, place: &str, session: &str) -> PaneSummary {
        let mut pane = samples::pane_summary(name, AgentState::Idle);
        let binding = pane.binding.as_mut().unwrap();
        binding.cwd = folder.into();
        binding.session_id = session.into();
        pane.place = place.into();
        pane
    }

    fn fleet() -> Fleet {
        let shell = PaneSummary {
            name: None,
            ..agent("shell", "/", "work:4.0", "")
        };
        Fleet {
            panes: vec![
                agent("api", "/code/api", "work:1.0", "1111aaaa"),
                agent("api-2", "/code/api", "work:1.1", "1111bbbb"),
                agent("api-3", "/old/api", "work:2.0", "cafe0000"),
                agent("web", "/code/web", "work:20.0", "3333dddd"),
                agent("cafe", "/code/cafe", "v1.2", "4444eeee"),
                agent("docs-2", "/code/docs", "web", "5555ffff"),
                shell,
            ],
            ..Fleet::default()
        }
    }

    fn outcome(fleet: &Fleet, text: &str) -> String {
        let folder = (text == ".").then_some(Path::new("/old/api"));
        match find(fleet, &Word { text, folder }) {
            Ok(Some(Picked::Agent(agent))) => agent.name,
            Ok(Some(Picked::Pane(id))) => id,
            Ok(None) => "nothing".into(),
            Err(refusal) => format!("{:?}", refusal.kind),
        }
    }

    #[test]
    fn a_word_picks_the_one_agent_that_it_fits() {
        for (word, expected) in [
            ("api", "api"),
            ("api-2", "api-2"),
            // The agent that had this name has exited.
            ("docs", "NoAgent"),
            ("old/api", "api-3"),
            ("/code/web/", "web"),
            (".", "api-3"),
            ("work:2", "api-3"),
            ("work:1.1", "api-2"),
            ("1111A", "api"),
            ("work:4", "tmux:shell"),
            ("code/api", "AmbiguousPane"),
            ("work:1", "AmbiguousPane"),
            ("1111", "AmbiguousPane"),
            // One agent's name, and another agent's place or conversation.
            ("web", "AmbiguousPane"),
            ("cafe", "AmbiguousPane"),
            ("ap", "nothing"),
            ("pi", "nothing"),
            ("333", "nothing"),
            ("work", "nothing"),
            ("v1", "nothing"),
            ("", "nothing"),
        ] {
            assert_eq!(outcome(&fleet(), word), expected, "{word:?}");
        }
    }

    #[test]
    fn only_a_name_is_certain_while_a_multiplexer_does_not_answer() {
        let mut fleet = fleet();
        fleet.problems.push("a server does not answer".into());
        assert_eq!(outcome(&fleet, "api-2"), "api-2");
        assert_eq!(outcome(&fleet, "work:2"), "MultiplexerUnreachable");
    }
}
