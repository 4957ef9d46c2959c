-- A record names its layout. With a copy in each, the agents of one session would take quadratic space.
CREATE TABLE layouts (
    fingerprint INTEGER PRIMARY KEY,
    layout TEXT NOT NULL
) STRICT;
