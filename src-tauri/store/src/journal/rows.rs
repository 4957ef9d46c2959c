//! Reading rows that a newer version of Selfcycle may have written.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use sqlx::sqlite::SqliteRow;
use sqlx::{FromRow, Row};

/// Decodes each row, and skips any that this version does not understand.
///
/// A new kind of pane or cycle needs no migration. One such row must not break every command.
pub fn decode_known<T: for<'row> FromRow<'row, SqliteRow>>(
    noun: &str,
    rows: Vec<SqliteRow>,
) -> Vec<T> {
    let mut decoded = Vec::new();
    for row in rows {
        match T::from_row(&row) {
            Ok(value) => decoded.push(value),
            Err(_) => report_once(noun, row.try_get("id").unwrap_or_default()),
        }
    }
    decoded
}

/// Only once, because each line in the log wakes the app, which would read the row again.
fn report_once(noun: &str, id: String) {
    static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut reported = REPORTED.lock().unwrap_or_else(PoisonError::into_inner);
    if reported.insert(id.clone()) {
        tracing::warn!(
            "{noun} {id} is left out: a newer Selfcycle has written it; upgrade this one"
        );
    }
}
