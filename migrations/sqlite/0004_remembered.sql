-- What people have let pass in an agent's later sessions. Revoking one deletes its row.
CREATE TABLE remembered (
  id TEXT PRIMARY KEY,
  agent_id TEXT NOT NULL,
  -- A digest of its repository, domain and environment.
  place TEXT NOT NULL,
  request_id TEXT NOT NULL,
  lapses_at BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX remembered_by_agent ON remembered (agent_id, place);
CREATE INDEX remembered_by_request ON remembered (request_id);
