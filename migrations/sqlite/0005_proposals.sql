-- Changes that wait for another admin, or that did.
CREATE TABLE proposals (
  -- The number of the event that created it.
  seq INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  state TEXT NOT NULL,
  document TEXT NOT NULL,
  -- These two can be large: what it would do, in words, and the operation with its input.
  effects TEXT NOT NULL,
  change TEXT NOT NULL
);
CREATE INDEX proposals_by_state ON proposals (state, seq);

-- Revoked grants whose demand for people no second admin has lifted.
CREATE TABLE revoked_demands (
  id TEXT PRIMARY KEY,
  revision BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX revoked_demands_by_revision ON revoked_demands (revision);
