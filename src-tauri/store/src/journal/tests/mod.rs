mod agents;
mod cycles;
mod file;
mod layouts;
mod log;

use crate::samples::ScratchStore;

/// Writes to the journal as another version of Selfcycle might.
async fn execute(scratch: &ScratchStore, statement: &'static str) {
    sqlx::raw_sql(statement)
        .execute(&scratch.store.journal.pool)
        .await
        .unwrap();
}
