//! The layouts that the records of agents name. Each is stored once, however many agents share it.

use selfcycle_mux::Layout;
use selfcycle_system::redact::Redactor;
use sqlx::SqliteConnection;
use sqlx::types::Json;

use super::Journal;
use crate::Result;
use crate::known_agent::RememberedAgent;

impl Journal {
    /// The windows and splits of the agent's workspace, as they were when the record was written.
    pub async fn layout_of(&self, record: &RememberedAgent) -> Result<Option<Layout>> {
        let stored: Option<Json<Layout>> =
            sqlx::query_scalar("SELECT layout FROM layouts WHERE fingerprint = ?")
                .bind(record.layout_fingerprint)
                .fetch_optional(&self.pool)
                .await?;
        Ok(stored.map(|stored| stored.0))
    }
}

/// Call this in the transaction that writes the record, so that the layout never counts as unused.
pub(super) async fn add(
    connection: &mut SqliteConnection,
    layout: &Layout,
    redactor: &Redactor,
) -> Result<()> {
    let is_stored: bool =
        sqlx::query_scalar("SELECT EXISTS (SELECT 1 FROM layouts WHERE fingerprint = ?)")
            .bind(layout.fingerprint)
            .fetch_one(&mut *connection)
            .await?;
    if is_stored {
        return Ok(());
    }
    remove_unused(connection).await?;
    sqlx::query("INSERT INTO layouts (fingerprint, layout) VALUES (?, ?)")
        .bind(layout.fingerprint)
        .bind(Json(layout.clone().redacted(redactor)))
        .execute(connection)
        .await?;
    Ok(())
}

pub(super) async fn remove_unused(connection: &mut SqliteConnection) -> Result<()> {
    sqlx::query(
        "DELETE FROM layouts WHERE fingerprint NOT IN (
             SELECT record ->> 'layout_fingerprint' FROM agents
             WHERE record IS NOT NULL AND record ->> 'layout_fingerprint' IS NOT NULL)",
    )
    .execute(connection)
    .await?;
    Ok(())
}
