-- Whether a conversation is paused follows from its latest pauses and resumes.
CREATE INDEX pauses_by_session ON cycles (binding ->> 'session_id', seq) WHERE mode IN ('pause', 'resume');

ALTER TABLE chains ADD COLUMN has_cycles INTEGER NOT NULL DEFAULT 0; -- a cycle is among its links
ALTER TABLE chains ADD COLUMN began_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE chains ADD COLUMN linked_at INTEGER NOT NULL DEFAULT 0; -- when its latest link was added

ALTER TABLE sweeps ADD COLUMN armed_by TEXT; -- JSON
ALTER TABLE sweeps ADD COLUMN skipped TEXT NOT NULL DEFAULT '[]'; -- JSON: the agents that it is not for
CREATE INDEX open_sweeps ON sweeps (seq) WHERE ended_at IS NULL;
