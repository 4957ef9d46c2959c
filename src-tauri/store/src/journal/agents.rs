//! One row for each agent.

use selfcycle_agent::Binding;
use selfcycle_cycle::{AgentId, SessionId};
use selfcycle_mux::Address;
use selfcycle_system::clock;
use selfcycle_system::process::ProcessId;
use sqlx::SqliteConnection;
use sqlx::sqlite::SqliteRow;
use sqlx::types::Json;

use super::events::{NewEvent, commit_with_events};
use super::{Journal, flags_file, layouts, rows};
use crate::identity::{self, Identity, Presence, Sighting};
use crate::known_agent::{AgentFlag, KnownAgent, RememberedAgent};
use crate::{Result, new_id};

impl Journal {
    /// Gives the sighted agent its id and name, and stores what is new about the agent.
    pub async fn see_agent(
        &self,
        sighting: &Sighting<'_>,
        presence: &dyn Presence,
    ) -> Result<KnownAgent> {
        // Most sightings change nothing, and need no write lock.
        let candidates = self
            .candidates(&mut *self.pool.acquire().await?, sighting.binding)
            .await?;
        match identity::identify(sighting, &candidates, presence) {
            Identity::Known(agent) if sighting.adds_nothing_to(agent) => return Ok(agent.clone()),
            Identity::Superseded(agent) => return Ok(agent.clone()),
            Identity::Known(_) | Identity::Switched { .. } | Identity::New => {}
        }

        let mut transaction = self.begin().await?;
        let candidates = self.candidates(&mut transaction, sighting.binding).await?;
        let earlier = match identity::identify(sighting, &candidates, presence) {
            Identity::Superseded(agent) => return Ok(agent.clone()),
            Identity::Known(agent) => Some(agent),
            Identity::Switched { current, gone } => {
                Some(self.settle_switch(&mut transaction, current, gone).await?)
            }
            Identity::New => None,
        };
        let id = earlier.map_or_else(new_id, |agent| agent.id.clone());
        let name = match earlier {
            Some(agent) if agent.has_own_name => agent.name.clone(),
            _ => {
                self.take_name(&mut transaction, &sighting.folder_name(), presence)
                    .await?
            }
        };
        self.write_sighting(&mut transaction, &id, &name, sighting)
            .await?;
        if !earlier.is_some_and(|agent| agent.is_process_of(sighting.binding)) {
            start_new_process(&mut transaction, &id, sighting.address).await?;
        }
        let query = sqlx::query_as(select!(agents, "WHERE id = ?")).bind(&id);
        let agent = query.fetch_one(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(self.with_flags_file(agent))
    }

    /// The agents that we could bring back, whether or not they are running. Oldest first.
    pub async fn remembered_agents(&self) -> Result<Vec<KnownAgent>> {
        let query = sqlx::query(select!(
            agents,
            "WHERE record IS NOT NULL ORDER BY started_at"
        ));
        Ok(self.decode_agents(query.fetch_all(&self.pool).await?))
    }

    /// The agent whose latest process this is.
    pub async fn agent_with_process(&self, process: ProcessId) -> Result<Option<KnownAgent>> {
        let query = sqlx::query(select!(
            agents,
            "WHERE process = ? ORDER BY changed_at DESC LIMIT 1"
        ));
        let rows = query.bind(Json(process)).fetch_all(&self.pool).await?;
        Ok(self.decode_agents(rows).pop())
    }

    pub async fn agent(&self, id: &AgentId) -> Result<Option<KnownAgent>> {
        let query = sqlx::query(select!(agents, "WHERE id = ?")).bind(id);
        Ok(self.decode_agents(query.fetch_all(&self.pool).await?).pop())
    }

    /// The agent that was last seen on this conversation.
    pub async fn agent_on_conversation(&self, session: &SessionId) -> Result<Option<KnownAgent>> {
        let query = sqlx::query(select!(
            agents,
            "WHERE session = ? ORDER BY changed_at DESC LIMIT 1"
        ));
        Ok(self
            .decode_agents(query.bind(session).fetch_all(&self.pool).await?)
            .pop())
    }

    /// Every agent that the journal still has, newest first.
    pub async fn all_agents(&self) -> Result<Vec<KnownAgent>> {
        let query = sqlx::query(select!(agents, "ORDER BY started_at DESC, changed_at DESC"));
        Ok(self.decode_agents(query.fetch_all(&self.pool).await?))
    }

    /// Stores what we have learnt about how the agent's process ended.
    /// Does nothing if the agent has had a new process since `agent` was read.
    pub async fn revise_record(&self, agent: &KnownAgent, record: &RememberedAgent) -> Result<()> {
        if agent.record.as_ref() == Some(record) {
            return Ok(());
        }
        let stored = if agent.has_flags_file {
            flags_file::without_flags(record)
        } else {
            record.clone()
        };
        sqlx::query(
            "UPDATE agents
             SET record = ?, session = ?
             WHERE id = ? AND process IS ? AND record IS NOT NULL",
        )
        .bind(Json(stored))
        .bind(&record.binding.session_id)
        .bind(&agent.id)
        .bind(agent.process.map(Json))
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Stops offering to bring the agent back. The agent keeps its id, history and exemption.
    /// Does nothing if the agent has had a new process since `agent` was read.
    pub async fn forget_record(&self, agent: &KnownAgent) -> Result<()> {
        let mut transaction = self.begin().await?;
        let updated = sqlx::query(
            "UPDATE agents
             SET record = NULL, has_flags_file = 0, changed_at = ?
             WHERE id = ? AND process IS ?",
        )
        .bind(clock::now())
        .bind(&agent.id)
        .bind(agent.process.map(Json))
        .execute(&mut *transaction)
        .await?;
        if updated.rows_affected() > 0 {
            flags_file::remove(&self.path, &agent.id);
        }
        Ok(transaction.commit().await?)
    }

    /// Sets a flag of the agent's latest process. The events are logged only if the flag was not
    /// set yet.
    pub async fn flag_agent(
        &self,
        agent: &KnownAgent,
        flag: AgentFlag,
        events: &[NewEvent<'_>],
    ) -> Result<()> {
        macro_rules! set {
            ($assignment:literal if $is_unset:literal) => {
                concat!(
                    "UPDATE agents SET ",
                    $assignment,
                    " WHERE id = ?2 AND process IS ?3 AND ",
                    $is_unset
                )
            };
        }
        let statement = match flag {
            AgentFlag::CrashTold => set!("crash_told = 1" if "NOT crash_told"),
            AgentFlag::HeldBackTold => set!("held_back_told = 1" if "NOT held_back_told"),
            AgentFlag::ReviveGivenUp => set!("revive_given_up = 1" if "NOT revive_given_up"),
            AgentFlag::ReviveRefused => {
                set!("revive_refused_at = ?1" if "revive_refused_at IS NULL")
            }
        };
        let mut transaction = self.begin().await?;
        let updated = sqlx::query(statement)
            .bind(clock::now())
            .bind(&agent.id)
            .bind(agent.process.map(Json))
            .execute(&mut *transaction)
            .await?;
        if updated.rows_affected() == 0 {
            return Ok(());
        }
        commit_with_events(transaction, None, events).await
    }

    pub async fn set_exempt(
        &self,
        agent: &AgentId,
        exempt: bool,
        event: NewEvent<'_>,
    ) -> Result<()> {
        let mut transaction = self.begin().await?;
        let updated = sqlx::query("UPDATE agents SET exempt = ?1 WHERE id = ?2 AND exempt != ?1")
            .bind(exempt)
            .bind(agent)
            .execute(&mut *transaction)
            .await?;
        if updated.rows_affected() == 0 {
            return Ok(());
        }
        commit_with_events(transaction, None, &[event]).await
    }

    /// For a pane with no known agent. The next agent that is seen in the pane takes the exemption
    /// over.
    pub async fn set_pane_exempt(&self, pane_key: &str, exempt: bool) -> Result<()> {
        let query = if exempt {
            sqlx::query("REPLACE INTO pane_exemptions (pane_key, made_at) VALUES (?, ?)")
                .bind(pane_key)
                .bind(clock::now())
        } else {
            sqlx::query("DELETE FROM pane_exemptions WHERE pane_key = ?").bind(pane_key)
        };
        query.execute(&self.pool).await?;
        Ok(())
    }

    /// The keys of the panes that have an exemption of their own.
    pub async fn exempt_panes(&self) -> Result<Vec<String>> {
        let query = sqlx::query_scalar("SELECT pane_key FROM pane_exemptions");
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// The agents that share the binding's conversation or its process, newest first. An agent whose
    /// hand-off is open or has failed counts as being on both of its conversations.
    async fn candidates(
        &self,
        connection: &mut SqliteConnection,
        binding: &Binding,
    ) -> Result<Vec<KnownAgent>> {
        let rows = sqlx::query(select!(
            agents,
            "WHERE (session = ? OR process = ?) AND kind = ?
             ORDER BY started_at DESC, changed_at DESC"
        ))
        .bind(&binding.session_id)
        .bind(binding.process.map(Json))
        .bind(binding.kind.to_string())
        .fetch_all(&mut *connection)
        .await?;
        let mut candidates = self.decode_agents(rows);
        if candidates.iter().any(|agent| agent.is_process_of(binding)) {
            return Ok(candidates);
        }
        let rows = sqlx::query(select!(
            agents,
            "WHERE session != ?1 AND EXISTS (
                 SELECT 1 FROM cycles
                 WHERE agent = agents.id AND mode = 'handoff' AND state != 'done'
                 AND ?1 IN (spec ->> '$.handoff.from', spec ->> '$.handoff.to')
                 AND agents.session IN (spec ->> '$.handoff.from', spec ->> '$.handoff.to'))"
        ))
        .bind(&binding.session_id)
        .fetch_all(connection)
        .await?;
        let moving = self.decode_agents(rows).into_iter();
        candidates.extend(moving.map(|agent| KnownAgent {
            session_id: binding.session_id.clone(),
            ..agent
        }));
        Ok(candidates)
    }

    /// Returns the agent that a process is, now that it has switched to a gone agent's conversation.
    async fn settle_switch<'a>(
        &self,
        connection: &mut SqliteConnection,
        current: &'a KnownAgent,
        gone: &'a KnownAgent,
    ) -> Result<&'a KnownAgent> {
        if current.has_history || current.exempt {
            // The person did not want the rules to act on this conversation.
            sqlx::query("UPDATE agents SET exempt = exempt OR ? WHERE id = ?")
                .bind(gone.exempt)
                .bind(&current.id)
                .execute(connection)
                .await?;
            return Ok(current);
        }
        sqlx::query(
            "UPDATE agents SET process = NULL, record = NULL, has_flags_file = 0 WHERE id = ?",
        )
        .bind(&current.id)
        .execute(connection)
        .await?;
        flags_file::remove(&self.path, &current.id);
        Ok(gone)
    }

    /// The first name for this folder that is free, or whose holder has gone for good.
    async fn take_name(
        &self,
        connection: &mut SqliteConnection,
        folder: &str,
        presence: &dyn Presence,
    ) -> Result<String> {
        for name in identity::names_for(folder) {
            let query = sqlx::query(select!(agents, "WHERE agents.name = ?")).bind(&name);
            let Some(row) = query.fetch_optional(&mut *connection).await? else {
                return Ok(name);
            };
            let holder = self.decode_agents(vec![row]).pop();
            if holder.is_some_and(|holder| !identity::keeps_its_name(&holder, presence)) {
                sqlx::query("UPDATE agents SET name = NULL WHERE name = ?")
                    .bind(&name)
                    .execute(connection)
                    .await?;
                return Ok(name);
            }
        }
        unreachable!("the names never run out")
    }

    async fn write_sighting(
        &self,
        connection: &mut SqliteConnection,
        id: &AgentId,
        name: &str,
        sighting: &Sighting<'_>,
    ) -> Result<()> {
        if let (Some(layout), Some(redactor)) = (sighting.layout, sighting.redactor) {
            layouts::add(connection, layout, redactor).await?;
        }
        let has_flags_file = sighting.may_hold_secrets();
        let record = match sighting.record {
            Some(record) if has_flags_file => {
                flags_file::write(&self.path, id, record)?;
                Some(flags_file::without_flags(record))
            }
            record => {
                flags_file::remove(&self.path, id);
                record.cloned()
            }
        };
        let binding = sighting.binding;
        sqlx::query(
            "INSERT INTO agents (id, kind, name, folder, session, process, started_at, address,
                 server, record, has_flags_file, changed_at)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
             ON CONFLICT (id) DO UPDATE
             SET name = ?3, folder = ?4, session = ?5, process = ?6, started_at = ?7,
                 address = ?8, server = ?9, record = ?10, has_flags_file = ?11, changed_at = ?12",
        )
        .bind(id)
        .bind(binding.kind.to_string())
        .bind(name)
        .bind(sighting.folder_name())
        .bind(&binding.session_id)
        .bind(binding.process.map(Json))
        .bind(binding.started_at)
        .bind(Json(sighting.address))
        .bind(sighting.server.map(Json))
        .bind(record.map(Json))
        .bind(has_flags_file)
        .bind(clock::now())
        .execute(connection)
        .await?;
        Ok(())
    }

    fn decode_agents(&self, rows: Vec<SqliteRow>) -> Vec<KnownAgent> {
        let agents = rows::decode_known("agent", rows).into_iter();
        agents.map(|agent| self.with_flags_file(agent)).collect()
    }

    fn with_flags_file(&self, mut agent: KnownAgent) -> KnownAgent {
        if agent.has_flags_file
            && let Some(record) = &mut agent.record
        {
            flags_file::read_into(&self.path, &agent.id, record);
        }
        agent
    }
}

/// Clears what was true only of the agent's previous process, and takes over any exemption of the
/// pane.
async fn start_new_process(
    connection: &mut SqliteConnection,
    id: &AgentId,
    address: &Address,
) -> Result<()> {
    let pane_exemptions = sqlx::query("DELETE FROM pane_exemptions WHERE pane_key = ?")
        .bind(address.handle().key())
        .execute(&mut *connection)
        .await?;
    sqlx::query(
        "UPDATE agents
         SET exempt = exempt OR ?, crash_told = 0, held_back_told = 0, revive_given_up = 0,
             revive_refused_at = NULL
         WHERE id = ?",
    )
    .bind(pane_exemptions.rows_affected() > 0)
    .bind(id)
    .execute(connection)
    .await?;
    Ok(())
}
