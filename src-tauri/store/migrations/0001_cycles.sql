-- Text columns hold redacted text only. Times are milliseconds since the Unix epoch.
CREATE TABLE cycles (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT    NOT NULL UNIQUE,
    mode     TEXT    NOT NULL,
    pane     TEXT    NOT NULL, -- the id as it was shown at arm time
    address  TEXT    NOT NULL, -- JSON: how to reach the pane
    spec     TEXT    NOT NULL, -- JSON: what was asked for
    prompt   TEXT,
    binding  TEXT    NOT NULL, -- JSON: session id, folder and resume command
    state    TEXT    NOT NULL,
    reason   TEXT    NOT NULL,
    gate     TEXT    NOT NULL DEFAULT 'open' CHECK (gate IN ('open', 'committed', 'aborted')),
    proceed  INTEGER NOT NULL DEFAULT 0,
    progress TEXT    NOT NULL, -- JSON, written by the watchdog
    sighting TEXT    NOT NULL DEFAULT '{}', -- JSON: the permission mode on screen
    launch   TEXT,             -- JSON, written by the launcher
    watchdog TEXT,             -- JSON: pid and start time
    ended_at INTEGER
) STRICT;

CREATE UNIQUE INDEX one_open_cycle_per_mode ON cycles (address, mode) WHERE ended_at IS NULL;

CREATE TABLE events (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    cycle   TEXT REFERENCES cycles (id) ON DELETE CASCADE, -- null for a refusal
    at      INTEGER NOT NULL,
    level   TEXT    NOT NULL,
    message TEXT    NOT NULL,
    seen    TEXT, -- what was observed
    excerpt TEXT  -- of the pane, a draft or a check's output
) STRICT;

CREATE INDEX events_by_cycle ON events (cycle, id);
