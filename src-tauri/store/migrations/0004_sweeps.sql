CREATE TABLE sweeps (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT    NOT NULL UNIQUE,
    kind     TEXT    NOT NULL,
    rule     TEXT,
    members  TEXT    NOT NULL, -- JSON, written by the sweeper. Their cycles name the sweep in their spec.
    aborted  INTEGER NOT NULL DEFAULT 0,
    armed_at INTEGER NOT NULL,
    ended_at INTEGER
) STRICT;

ALTER TABLE cycles ADD COLUMN admitted INTEGER NOT NULL DEFAULT 0; -- it has one of its sweep's places to restart

CREATE INDEX cycles_by_sweep ON cycles (spec ->> 'sweep') WHERE spec ->> 'sweep' IS NOT NULL;
