-- Prompts that wait for their agent. The text here is redacted; the one to send is in queue/<id>.json.
CREATE TABLE queue (
    id                TEXT    PRIMARY KEY, -- also the id of the first cycle that tries to send it
    agent             TEXT    NOT NULL,
    position          INTEGER NOT NULL,    -- among the agent's prompts
    pane              TEXT    NOT NULL,    -- these three are as they were when it was queued
    address           TEXT    NOT NULL,    -- JSON
    binding           TEXT    NOT NULL,    -- JSON
    text              TEXT    NOT NULL,
    armed_by          TEXT    NOT NULL,    -- JSON
    queued_at         INTEGER NOT NULL,
    due_at            INTEGER,             -- null for a prompt with no time of its own
    state             TEXT    NOT NULL,
    reason            TEXT    NOT NULL,
    has_come_due      INTEGER NOT NULL DEFAULT 0, -- its time came while the machine was awake
    goes_first        INTEGER NOT NULL DEFAULT 0,
    cycle             TEXT,                -- the latest cycle that has tried to send it
    failures          INTEGER NOT NULL DEFAULT 0,
    dispatcher_deaths INTEGER NOT NULL DEFAULT 0,
    revision          INTEGER NOT NULL DEFAULT 0, -- counts changes, so that of two at once only one wins
    ended_at          INTEGER
) STRICT;

CREATE INDEX open_queue ON queue (agent, position) WHERE ended_at IS NULL;
CREATE INDEX queue_by_cycle ON queue (cycle);
