-- What agents leave themselves. The text here is redacted; the one to hand over is in a file.
CREATE TABLE messages (
    seq       INTEGER PRIMARY KEY AUTOINCREMENT,
    id        TEXT    NOT NULL UNIQUE,
    session   TEXT    NOT NULL,
    text      TEXT    NOT NULL,
    state     TEXT    NOT NULL,
    left_at   INTEGER NOT NULL,
    depth     INTEGER, -- its place in its chain, once handed over
    handed_at INTEGER,
    cursor    INTEGER  -- where the transcript ended then
) STRICT;

CREATE INDEX messages_by_session ON messages (session, seq);

-- A row for each conversation that is in a chain of messages, or has one waiting.
CREATE TABLE chains (
    session    TEXT    PRIMARY KEY,
    folder     TEXT    NOT NULL, -- its name, for people
    depth      INTEGER NOT NULL,
    max_depth  INTEGER NOT NULL,
    stopped_at INTEGER
) STRICT;
