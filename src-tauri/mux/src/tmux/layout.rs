//! Reading the windows and splits of each session.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::version::Version;
use crate::layout::{Layout, Split, Window};

/// Tells our lines from those of another command in the same answer.
const MARK: &str = "layout";

/// For `list-panes`. A name that tmux chooses changes with each command, and is left out.
pub fn format() -> String {
    let own_name = "#{?automatic-rename,,#{window_name}}";
    let fields = [
        MARK,
        "#{version}",
        "#{session_name}",
        "#{window_index}",
        own_name,
        "#{window_width}",
        "#{window_height}",
        "#{window_layout}",
        "#{pane_id}",
        "#{pane_current_path}",
    ];
    fields.join("\t")
}

/// By the names of the sessions.
pub fn of_sessions(answer: &str) -> BTreeMap<String, Arc<Layout>> {
    let mut sessions = BTreeMap::<String, Vec<Window>>::new();
    for (session, window) in answer.lines().filter_map(parse) {
        let windows = sessions.entry(session).or_default();
        match windows.last_mut() {
            Some(last) if last.index == window.index => last.panes.extend(window.panes),
            _ => windows.push(window),
        }
    }
    sessions
        .into_iter()
        .map(|(name, windows)| (name, Arc::new(Layout::new(windows))))
        .collect()
}

/// The session's name, and its window with only this line's pane.
fn parse(line: &str) -> Option<(String, Window)> {
    let values: Vec<_> = line.splitn(10, '\t').collect();
    let [
        MARK,
        version,
        session,
        index,
        name,
        columns,
        rows,
        splits,
        id,
        folder,
    ] = values[..]
    else {
        return None;
    };
    let version = Version::parse(version);
    let window = Window {
        index: index.parse().ok()?,
        name: (!name.is_empty()).then(|| version.title(name)),
        columns: columns.parse().ok()?,
        rows: rows.parse().ok()?,
        splits: splits.into(),
        panes: vec![Split {
            id: id.into(),
            folder: folder.into(),
        }],
    };
    Some((version.session_name(session), window))
}
