-- Without these, a list or a report reads rows of the whole history.
CREATE INDEX queue_by_agent ON queue (agent);
CREATE INDEX remembered_agents ON agents (started_at) WHERE record IS NOT NULL;
CREATE INDEX cycles_by_end ON cycles (ended_at) WHERE ended_at IS NOT NULL;
