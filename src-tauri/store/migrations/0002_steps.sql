ALTER TABLE cycles ADD COLUMN evidence TEXT; -- JSON: the prompt as the transcript has it, and the reply's start

ALTER TABLE events ADD COLUMN state TEXT; -- set on a step of a cycle: the state that it led to
ALTER TABLE events ADD COLUMN notice INTEGER NOT NULL DEFAULT 0; -- worth a notification

CREATE INDEX events_by_time ON events (at) WHERE cycle IS NULL;
