-- Columns are text, big integers and bytes only, so that one set of queries serves both databases.
-- A `document` is JSON, which escapes NUL. Times are milliseconds since 1970.

-- One row: the last event's number, the version of the tables that have a `revision`, the roots of
-- the Merkle tree's whole subtrees, and who last took a checkpoint away.
CREATE TABLE head (
  seq BIGINT NOT NULL,
  governance BIGINT NOT NULL,
  peaks BLOB,
  taken TEXT
);
INSERT INTO head (seq, governance) VALUES (0, 0);

-- Only `body` is the log. The columns before it are copied from it, to filter by.
CREATE TABLE events (
  seq INTEGER PRIMARY KEY,
  at BIGINT NOT NULL,
  kind TEXT NOT NULL,
  -- The kind's first word, unless that is `request`.
  family TEXT,
  agent_id TEXT,
  -- The person who acted, and another whom it is about.
  user_id TEXT,
  subject_id TEXT,
  request_id TEXT,
  session_id TEXT,
  tool TEXT,
  state TEXT,
  exception TEXT,
  -- The topic under which channels are told of it.
  notice TEXT,
  -- Its leaf's hash, then that of each subtree that it completes.
  hashes BLOB NOT NULL,
  body TEXT NOT NULL
);
CREATE INDEX events_by_time ON events (at, seq);
CREATE INDEX events_by_kind ON events (kind, seq);
CREATE INDEX events_by_family ON events (family, seq) WHERE family IS NOT NULL;
CREATE INDEX events_by_agent ON events (agent_id, seq) WHERE agent_id IS NOT NULL;
CREATE INDEX events_by_user ON events (user_id, seq) WHERE user_id IS NOT NULL;
CREATE INDEX events_by_subject ON events (subject_id, seq) WHERE subject_id IS NOT NULL;
CREATE INDEX events_by_request ON events (request_id, seq) WHERE request_id IS NOT NULL;
CREATE INDEX events_by_session ON events (session_id, seq) WHERE session_id IS NOT NULL;
CREATE INDEX events_by_tool ON events (tool, seq) WHERE tool IS NOT NULL;
CREATE INDEX events_by_state ON events (state, seq) WHERE state IS NOT NULL;
CREATE INDEX events_noticed ON events (seq) WHERE notice IS NOT NULL;
CREATE INDEX events_excepted ON events (seq) WHERE exception IS NOT NULL;

-- What an event holds only a salted digest of. It can be erased without touching the log: its
-- row is then gone, or has an empty salt and body.
CREATE TABLE contents (
  seq BIGINT NOT NULL,
  part TEXT NOT NULL,
  -- A request, or a session.
  owner_id TEXT NOT NULL,
  salt BLOB NOT NULL,
  body TEXT NOT NULL,
  PRIMARY KEY (seq, part)
);
CREATE INDEX contents_by_owner ON contents (owner_id);
CREATE INDEX contents_naming_sessions ON contents (seq) WHERE part = 'session' AND body <> '';

-- What requests are searched by. It is erased with their content.
CREATE TABLE summaries (
  -- That of the request.
  seq INTEGER PRIMARY KEY,
  request_id TEXT NOT NULL UNIQUE,
  correlation_digest TEXT,
  folded TEXT NOT NULL
);
CREATE INDEX summaries_by_correlation ON summaries (correlation_digest) WHERE correlation_digest IS NOT NULL;

-- `revision` is the governance version that last wrote a row. These rows are never deleted.
CREATE TABLE users (
  id TEXT PRIMARY KEY,
  revision BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX users_by_revision ON users (revision);

CREATE TABLE agents (
  id TEXT PRIMARY KEY,
  revision BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX agents_by_revision ON agents (revision);

CREATE TABLE grants (
  id TEXT PRIMARY KEY,
  revision BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX grants_by_revision ON grants (revision);

CREATE TABLE agent_keys (
  id TEXT PRIMARY KEY,
  revision BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX agent_keys_by_revision ON agent_keys (revision);

CREATE TABLE tokens (
  id TEXT PRIMARY KEY,
  revision BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX tokens_by_revision ON tokens (revision);

CREATE TABLE rules (
  id TEXT PRIMARY KEY,
  revision BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX rules_by_revision ON rules (revision);

CREATE TABLE prohibitions (
  id TEXT PRIMARY KEY,
  revision BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX prohibitions_by_revision ON prohibitions (revision);

CREATE TABLE credential_revocations (
  id TEXT PRIMARY KEY,
  revision BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX credential_revocations_by_revision ON credential_revocations (revision);

CREATE TABLE approver_groups (
  id TEXT PRIMARY KEY,
  revision BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX approver_groups_by_revision ON approver_groups (revision);

CREATE TABLE channels (
  id TEXT PRIMARY KEY,
  revision BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX channels_by_revision ON channels (revision);

CREATE TABLE agent_versions (
  agent_id TEXT NOT NULL REFERENCES agents (id),
  version BIGINT NOT NULL,
  document TEXT NOT NULL,
  PRIMARY KEY (agent_id, version)
);

CREATE TABLE credentials (
  id TEXT PRIMARY KEY,
  agent_id TEXT NOT NULL REFERENCES agents (id),
  expires_at BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX credentials_by_agent ON credentials (agent_id, expires_at);

-- When each key or token was last used. `owner_id` is its agent or its person.
CREATE TABLE last_uses (
  owner_id TEXT NOT NULL,
  id TEXT NOT NULL,
  at BIGINT NOT NULL,
  PRIMARY KEY (owner_id, id)
);

CREATE TABLE sign_ins (
  cookie_digest TEXT PRIMARY KEY,
  id TEXT NOT NULL,
  user_id TEXT NOT NULL REFERENCES users (id),
  started_at BIGINT NOT NULL,
  active_at BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX sign_ins_by_user ON sign_ins (user_id);

-- Passkey and single sign-on challenges that have been answered, until they would have run out.
CREATE TABLE spent_challenges (
  digest TEXT PRIMARY KEY,
  expires_at BIGINT NOT NULL
);

CREATE TABLE requests (
  -- The number of the event that created it.
  seq INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  agent_id TEXT NOT NULL REFERENCES agents (id),
  session_id TEXT,
  tool TEXT NOT NULL,
  state TEXT NOT NULL,
  idempotency_digest TEXT,
  -- Set while the request is open.
  deadline BIGINT,
  -- When it next escalates to a group, or channels are reminded of it.
  timer BIGINT,
  -- 1 while it waits for a person to vote, claim or report.
  queued BIGINT NOT NULL,
  -- The event that spent it, for as long as its outcome is unknown.
  unreported BIGINT,
  -- Its last event, if that is far from its first.
  late BIGINT,
  erased BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE UNIQUE INDEX requests_by_idempotency ON requests (idempotency_digest) WHERE idempotency_digest IS NOT NULL;
CREATE INDEX requests_by_agent ON requests (agent_id, seq);
CREATE INDEX requests_by_session ON requests (session_id, seq) WHERE session_id IS NOT NULL;
CREATE INDEX requests_by_tool ON requests (tool, seq);
CREATE INDEX requests_by_state ON requests (state, seq);
CREATE INDEX requests_by_deadline ON requests (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX requests_by_timer ON requests (timer) WHERE timer IS NOT NULL;
CREATE INDEX requests_open ON requests (agent_id, state, deadline) WHERE deadline IS NOT NULL;
CREATE INDEX requests_queued ON requests (seq) WHERE queued = 1;
CREATE INDEX requests_unreported ON requests (unreported) WHERE unreported IS NOT NULL;
CREATE INDEX requests_late ON requests (late, seq) WHERE late IS NOT NULL;
CREATE INDEX requests_whole ON requests (seq) WHERE erased = 0;

CREATE TABLE sessions (
  -- The number of the event that started it.
  seq INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  agent_id TEXT NOT NULL REFERENCES agents (id),
  name_digest TEXT NOT NULL UNIQUE,
  active_at BIGINT NOT NULL,
  -- In millionths, the most that its score can be; below zero once it has ended.
  standing BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX sessions_by_activity ON sessions (active_at);
CREATE INDEX sessions_by_agent ON sessions (agent_id, seq);

-- The turn ids that each session has seen.
CREATE TABLE turns (
  session_id TEXT NOT NULL,
  digest TEXT NOT NULL,
  PRIMARY KEY (session_id, digest)
);

CREATE TABLE allowances (
  id TEXT PRIMARY KEY,
  session_id TEXT NOT NULL REFERENCES sessions (id),
  request_id TEXT NOT NULL,
  -- 0 once it is used up, and -1 once it is revoked.
  ends_at BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX allowances_by_session ON allowances (session_id, ends_at);
CREATE INDEX allowances_by_request ON allowances (request_id);

CREATE TABLE batches (
  id TEXT PRIMARY KEY,
  document TEXT NOT NULL
);

-- Bytes stored for each agent on its latest day.
CREATE TABLE usage (
  agent_id TEXT PRIMARY KEY REFERENCES agents (id),
  day BIGINT NOT NULL,
  bytes BIGINT NOT NULL
);

-- Requests counted by the hour in which they were made and by how they were first settled.
CREATE TABLE tallies (
  hour BIGINT NOT NULL,
  agent_id TEXT NOT NULL,
  settlement TEXT NOT NULL,
  reason_code TEXT NOT NULL,
  wait_range BIGINT NOT NULL,
  requests BIGINT NOT NULL,
  PRIMARY KEY (hour, agent_id, settlement, reason_code, wait_range)
);

-- Reviews that have not ended.
CREATE TABLE reviews (
  -- That of the request.
  seq INTEGER PRIMARY KEY,
  request_id TEXT NOT NULL UNIQUE,
  created_at BIGINT NOT NULL,
  -- 0 until a process takes it on.
  leased_until BIGINT NOT NULL
);

CREATE TABLE review_tallies (
  hour INTEGER PRIMARY KEY,
  reviews BIGINT NOT NULL,
  faults BIGINT NOT NULL,
  agreed BIGINT NOT NULL,
  disagreed BIGINT NOT NULL,
  input_tokens BIGINT NOT NULL,
  output_tokens BIGINT NOT NULL
);

-- How far each channel has followed the log.
CREATE TABLE channel_places (
  channel_id TEXT PRIMARY KEY,
  document TEXT NOT NULL
);

CREATE TABLE deliveries (
  channel_id TEXT NOT NULL,
  id TEXT NOT NULL,
  waiting BIGINT NOT NULL,
  document TEXT NOT NULL,
  PRIMARY KEY (channel_id, id)
);
