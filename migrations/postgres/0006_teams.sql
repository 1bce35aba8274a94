CREATE TABLE templates (
  id TEXT PRIMARY KEY,
  revision BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX templates_by_revision ON templates (revision);

-- These two let a query leave out what a person may not see.
CREATE TABLE personal_agents (
  agent_id TEXT PRIMARY KEY REFERENCES agents (id),
  owner_id TEXT NOT NULL
);
CREATE INDEX personal_agents_by_owner ON personal_agents (owner_id);

-- Who, beside its owner, has been asked to decide a personal agent's request.
CREATE TABLE audiences (
  request_id TEXT NOT NULL,
  audience TEXT NOT NULL,
  PRIMARY KEY (request_id, audience)
);

-- Runs of `twokey login` that wait for their code to be confirmed.
CREATE TABLE device_logins (
  code_digest TEXT PRIMARY KEY,
  secret_digest TEXT NOT NULL UNIQUE,
  expires_at BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX device_logins_by_expiry ON device_logins (expires_at);
