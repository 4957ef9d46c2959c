-- Each change of an agent's status. A status lasts until the agent's next row.
CREATE TABLE statuses (
    seq        INTEGER PRIMARY KEY AUTOINCREMENT,
    agent      TEXT    NOT NULL,
    kind       TEXT    NOT NULL,
    detail     TEXT,    -- the question, the error or the cause of a loss; redacted
    since      INTEGER NOT NULL,
    alerted_at INTEGER  -- when a person was alerted to this wait
) STRICT;
CREATE INDEX statuses_by_agent ON statuses (agent, seq);

-- When each agent was seen to have been prompted.
CREATE TABLE turns (
    agent    TEXT    NOT NULL,
    began_at INTEGER NOT NULL,
    PRIMARY KEY (agent, began_at)
) STRICT, WITHOUT ROWID;

-- The size of each agent's context, whenever we saw that it had changed.
CREATE TABLE contexts (
    agent  TEXT    NOT NULL,
    at     INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    PRIMARY KEY (agent, at)
) STRICT, WITHOUT ROWID;

-- The spans of time in which the app or `watch` was recording statuses.
CREATE TABLE watched (
    began_at INTEGER NOT NULL,
    ended_at INTEGER NOT NULL
) STRICT;
