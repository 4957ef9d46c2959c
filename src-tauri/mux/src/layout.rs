//! How a workspace is arranged, for a multiplexer that forgets that with its server.

use std::hash::{DefaultHasher, Hash, Hasher};

use selfcycle_system::redact::Redactor;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub windows: Vec<Window>,
    /// Of the windows before their redaction, so that a change shows with no redactor at hand.
    pub fingerprint: u32,
}

#[derive(Clone, Debug, Hash, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub index: u32,
    /// `None` if the multiplexer names the window by itself.
    pub name: Option<String>,
    pub columns: u32,
    pub rows: u32,
    /// The places and sizes of the panes, in the multiplexer's own form.
    pub splits: String,
    pub panes: Vec<Split>,
}

#[derive(Clone, Debug, Hash, PartialEq, Serialize, Deserialize)]
pub struct Split {
    /// The pane's id on its server.
    pub id: String,
    pub folder: String,
}

impl Layout {
    pub(crate) fn new(windows: Vec<Window>) -> Layout {
        let mut hasher = DefaultHasher::new();
        windows.hash(&mut hasher);
        Layout {
            windows,
            fingerprint: hasher.finish() as u32,
        }
    }

    pub fn redacted(mut self, redactor: &Redactor) -> Layout {
        for window in &mut self.windows {
            window.name = window.name.as_ref().map(|name| redactor.redact(name));
            for pane in &mut window.panes {
                pane.folder = redactor.redact(&pane.folder);
            }
        }
        self
    }
}
