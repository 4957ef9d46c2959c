//! Parsed files, kept for as long as each file is unchanged.
//!
//! `.claude.json` can have megabytes, and twenty agents may share the file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use serde_json::Value;

/// A file's modification time and length.
type Stamp = (SystemTime, u64);

/// Each cache has its own parser, because callers keep different parts of the same file.
pub struct JsonCache {
    parse: fn(&[u8]) -> Option<Value>,
    files: Mutex<BTreeMap<PathBuf, (Stamp, Arc<Value>)>>,
}

impl JsonCache {
    pub const fn new(parse: fn(&[u8]) -> Option<Value>) -> JsonCache {
        JsonCache {
            parse,
            files: Mutex::new(BTreeMap::new()),
        }
    }

    /// `None` if the file cannot be read or parsed.
    pub fn read(&self, path: &Path) -> Option<Arc<Value>> {
        let metadata = path.metadata().ok()?;
        let stamp = (metadata.modified().ok()?, metadata.len());
        let mut files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((cached_stamp, value)) = files.get(path)
            && *cached_stamp == stamp
        {
            return Some(value.clone());
        }
        let bytes = std::fs::read(path).ok()?;
        let value = Arc::new((self.parse)(&bytes)?);
        files.insert(path.into(), (stamp, value.clone()));
        Some(value)
    }
}
