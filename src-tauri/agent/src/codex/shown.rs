//! Which of the loaded threads a pane shows. A pure function.
//!
//! Nothing but the pane's title or its status line says so. After `setup` the title has the thread's
//! id. Otherwise both have only its name, which a fork shares with its parent.

use super::threads::Thread;

/// A title has this much of an id.
const ID_CHARS: usize = 29;
/// A title may cut a name after this many characters.
const NAME_CHARS: usize = 40;

pub struct Candidate<'a> {
    pub thread: &'a Thread,
    /// The pane's own process has loaded the thread. It keeps a thread loaded for a minute after it
    /// has moved on.
    pub is_own: bool,
}

#[derive(Debug, PartialEq)]
pub enum Shown<'a> {
    Thread(&'a str),
    /// The pane has not opened a thread yet.
    Nothing,
    Unsure,
}

pub fn has_id(label: &str) -> bool {
    let mut runs = label.split(|letter: char| !letter.is_ascii_hexdigit() && letter != '-');
    runs.any(|run| run.len() >= ID_CHARS)
}

/// The thread whose id is in the label.
pub fn by_id<'a>(label: &str, mut ids: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    ids.find(|id| {
        id.get(..ID_CHARS)
            .is_some_and(|start| label.contains(start))
    })
}

/// `label` is the pane's title or status line, and may be empty. `earlier` is the thread that the
/// pane was last known to show, if its process has loaded no other since.
pub fn choose<'a>(candidates: &[Candidate<'a>], label: &str, earlier: Option<&str>) -> Shown<'a> {
    let id_of = |candidate: &Candidate<'a>| candidate.thread.id.as_str();
    if let Some(id) = by_id(label, candidates.iter().map(id_of)) {
        return Shown::Thread(id);
    }
    let is_earlier = |candidate: &Candidate<'_>| Some(candidate.thread.id.as_str()) == earlier;
    // Nobody switches to another pane's empty thread.
    let possible = candidates.iter().filter(|candidate| {
        candidate.is_own || candidate.thread.has_prompt || is_earlier(candidate)
    });
    let mut possible: Vec<_> = possible.collect();
    let is_named = |candidate: &&Candidate<'_>| {
        let name = candidate.thread.name.as_deref();
        name.is_some_and(|name| has_name(label, name))
    };
    let is_own_and_unnamed =
        |candidate: &&Candidate<'_>| candidate.is_own && candidate.thread.name.is_none();
    if possible.iter().any(is_named) {
        possible.retain(is_named);
        if let [only] = possible[..] {
            return Shown::Thread(id_of(only));
        }
    } else if is_of_unnamed_thread(label) && possible.iter().any(is_own_and_unnamed) {
        possible.retain(|candidate| candidate.thread.name.is_none());
    }
    if let Some(earlier) = possible.iter().find(|candidate| is_earlier(candidate)) {
        return Shown::Thread(id_of(earlier));
    }
    let own: Vec<_> = possible
        .iter()
        .filter(|candidate| candidate.is_own)
        .collect();
    match own[..] {
        [] => Shown::Nothing,
        [own] => {
            // A switch to another thread of the same name would change nothing in the label.
            let has_namesake = possible.iter().any(|other| {
                !other.is_own
                    && own.thread.has_prompt
                    && (&other.thread.name, &other.thread.folder)
                        == (&own.thread.name, &own.thread.folder)
            });
            if has_namesake {
                Shown::Unsure
            } else {
                Shown::Thread(id_of(own))
            }
        }
        _ => Shown::Unsure,
    }
}

/// The process's own threads that are of no more concern, now that it is known to show the thread `shown`.
pub fn ruled_out_or_shown(candidates: &[Candidate<'_>], shown: &str) -> Vec<String> {
    // A fork gets its parent's name a moment after it is loaded. Ids grow with time.
    let may_be_fork = |thread: &Thread| thread.name.is_none() && thread.id.as_str() > shown;
    let own = candidates
        .iter()
        .filter(|candidate| candidate.is_own && !may_be_fork(candidate.thread));
    own.map(|candidate| candidate.thread.id.clone()).collect()
}

/// The label's parts, without the spinner that may start a title.
fn parts(label: &str) -> impl Iterator<Item = &str> {
    let is_spinner = |letter: char| ('\u{2800}'..='\u{28ff}').contains(&letter);
    let parts = label.trim_start_matches(is_spinner).split(['|', '·']);
    parts.map(str::trim)
}

fn has_name(label: &str, name: &str) -> bool {
    let start: String = name.chars().take(NAME_CHARS).collect();
    if start.len() < name.len() || name.contains(['|', '·']) {
        return label.contains(&start);
    }
    // A title's last part is the folder, which a thread may be named after.
    let title_parts = if label.contains('·') {
        usize::MAX
    } else {
        parts(label).count() - 1
    };
    parts(label).take(title_parts).any(|part| part == name)
}

/// A title of only the folder, or a status line of only the model and the folder.
fn is_of_unnamed_thread(label: &str) -> bool {
    !label.is_empty() && !label.contains('|') && parts(label).count() <= 2
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each thread is `ID[*][=NAME]`. The star marks the pane's own, and `=` a thread with a prompt.
    fn shown(threads: &[&str], label: &str, earlier: Option<&str>) -> String {
        let full = |id: &str| id.trim_end_matches('*').repeat(36);
        let parsed = threads.iter().map(|text| {
            let (id, name) = text.split_once('=').unwrap_or((text, ""));
            let thread = Thread {
                id: full(id),
                name: (!name.is_empty()).then(|| name.into()),
                has_prompt: text.contains('='),
                ..Thread::default()
            };
            (thread, id.ends_with('*'))
        });
        let parsed: Vec<_> = parsed.collect();
        let candidates = parsed.iter().map(|(thread, is_own)| Candidate {
            thread,
            is_own: *is_own,
        });
        match choose(
            &Vec::from_iter(candidates),
            label,
            earlier.map(full).as_deref(),
        ) {
            Shown::Thread(id) => id[..1].into(),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn a_fork_that_has_no_name_yet_is_not_ruled_out() {
        let threads = [("a", None), ("b", Some("Fix")), ("c", None)].map(|(id, name)| Thread {
            id: id.into(),
            name: name.map(String::from),
            ..Thread::default()
        });
        let candidates = threads.each_ref().map(|thread| Candidate {
            thread,
            is_own: true,
        });
        assert_eq!(ruled_out_or_shown(&candidates, "b"), ["a", "b"]);
    }

    #[test]
    fn an_id_in_the_title_decides() {
        let title = format!("Fix | api | {}...", "b".repeat(29));
        assert_eq!(shown(&["a*=Fix", "b=Fix"], &title, Some("a")), "b");
    }

    #[test]
    fn a_name_decides_only_where_no_other_thread_has_it() {
        for (threads, label, expected) in [
            (&["a*=Fix", "b=Fix tests"][..], "⠹ Fix | api", "a"),
            (
                &["a*=Fix", "b=Fix tests"],
                "gpt high · ~/api · Fix tests",
                "b",
            ),
            (
                &["a*=Fix | ship", "b=Other"],
                "[ ! ] Action Required | Fix | ship | api",
                "a",
            ),
            (&["a*=Fix", "b=api"], "Fix | api", "a"),
            (&["a*=Fix", "b*=Fix"], "Fix | api", "Unsure"),
            (&["a*=Fix", "b=Fix"], "Fix | api", "Unsure"),
        ] {
            assert_eq!(shown(threads, label, None), expected, "{threads:?} {label}");
        }
    }

    #[test]
    fn a_new_thread_is_the_panes_own_unnamed_thread() {
        assert_eq!(shown(&["a*=Fix", "b*", "c"], "api", None), "b");
        assert_eq!(shown(&["a*", "b="], "gpt · ~/api", None), "a");
        assert_eq!(shown(&["a*=", "b="], "api", None), "Unsure");
        assert_eq!(shown(&["a=Fix", "b"], "api", None), "Nothing");
    }

    #[test]
    fn the_earlier_thread_stands_until_the_label_names_another() {
        assert_eq!(shown(&["a*=Fix", "b=Fix"], "Fix | api", Some("a")), "a");
        assert_eq!(shown(&["a*=Fix", "b*=Ship"], "", Some("a")), "a");
        assert_eq!(shown(&["a*=Fix", "b*=Ship"], "Ship | api", Some("a")), "b");
        assert_eq!(shown(&["a*=Fix", "b*=Ship"], "", None), "Unsure");
    }
}
