-- One row for each agent. The row outlasts the agent's processes, panes and conversations.
CREATE TABLE agents (
    id                TEXT    PRIMARY KEY,
    kind              TEXT    NOT NULL DEFAULT 'claude',
    name              TEXT    UNIQUE,   -- null once the agent has gone and a newcomer has taken its name
    folder            TEXT    NOT NULL, -- the last part of its folder's path
    session           TEXT    NOT NULL, -- its latest conversation
    process           TEXT,             -- JSON: pid and start time of its latest process
    started_at        INTEGER NOT NULL DEFAULT 0,
    address           TEXT,             -- JSON: its latest pane
    server            TEXT,             -- JSON: pid and start time of that pane's multiplexer
    exempt            INTEGER NOT NULL DEFAULT 0,
    record            TEXT,             -- JSON: how to bring it back. Null once it is forgotten.
    has_flags_file    INTEGER NOT NULL DEFAULT 0, -- its flags may hold a secret, and are in flags/<id>.json
    changed_at        INTEGER NOT NULL,
    -- The rest is about its latest process, and is reset for the next.
    crash_told        INTEGER NOT NULL DEFAULT 0,
    held_back_told    INTEGER NOT NULL DEFAULT 0,
    revive_given_up   INTEGER NOT NULL DEFAULT 0,
    revive_refused_at INTEGER
) STRICT;
CREATE INDEX agents_by_session ON agents (session);
CREATE INDEX agents_by_process ON agents (process);

-- An exemption of a pane with no known agent. The next agent that is seen there takes it over.
CREATE TABLE pane_exemptions (
    pane_key TEXT    PRIMARY KEY,
    made_at  INTEGER NOT NULL
) STRICT;

-- One row: the last event that the person has been notified of.
CREATE TABLE notified (last_event INTEGER NOT NULL) STRICT;
INSERT INTO notified SELECT coalesce(max(id), 0) FROM events;

ALTER TABLE cycles ADD COLUMN agent TEXT;
ALTER TABLE cycles ADD COLUMN watchdog_deaths INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sweeps ADD COLUMN sweeper_deaths INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN agent TEXT; -- on an event of no cycle: the agent that it is about
ALTER TABLE events ADD COLUMN sweep TEXT; -- on an event of no cycle: the sweep that it is about
CREATE INDEX cycles_by_agent ON cycles (agent, seq);

-- Each conversation in the history so far becomes an agent. The latest in each folder gets the folder's name.
INSERT INTO agents (id, name, folder, session, address, changed_at)
SELECT id, iif(row_number() OVER (PARTITION BY folder ORDER BY seq DESC) = 1, folder, NULL),
       folder, session, address, armed_at
FROM (
    SELECT max(seq) AS seq, id, address, spec ->> 'armed_at' AS armed_at, binding ->> 'session_id' AS session,
           substr(cwd, length(rtrim(cwd, replace(cwd, '/', ''))) + 1) AS folder
    FROM (SELECT *, binding ->> 'cwd' AS cwd FROM cycles)
    GROUP BY session
);
UPDATE cycles SET agent = (SELECT id FROM agents WHERE session = cycles.binding ->> 'session_id');

-- A sweep that was running during the upgrade goes on arming cycles, and names no agent.
CREATE TRIGGER every_cycle_has_an_agent AFTER INSERT ON cycles WHEN new.agent IS NULL BEGIN
    INSERT INTO agents (id, folder, session, address, changed_at)
    SELECT new.id, 'agent', new.binding ->> 'session_id', new.address, new.spec ->> 'armed_at'
    WHERE new.binding ->> 'session_id' NOT IN (SELECT session FROM agents);
    UPDATE cycles
    SET agent = (SELECT id FROM agents WHERE session = new.binding ->> 'session_id' ORDER BY changed_at DESC)
    WHERE seq = new.seq;
END;
