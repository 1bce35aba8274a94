-- The tables that grow with each call get a smaller form. Their rows are moved over, a few at a time,
-- before the next migration runs.
DROP TRIGGER events_are_not_updated;
DROP TRIGGER events_are_not_deleted;
DROP TRIGGER events_are_not_replaced;
DROP INDEX events_by_time;
DROP INDEX events_by_kind;
DROP INDEX events_by_family;
DROP INDEX events_by_agent;
DROP INDEX events_by_user;
DROP INDEX events_by_subject;
DROP INDEX events_by_request;
DROP INDEX events_by_session;
DROP INDEX events_by_tool;
DROP INDEX events_by_state;
DROP INDEX events_noticed;
DROP INDEX events_excepted;
DROP INDEX contents_by_owner;
DROP INDEX contents_naming_sessions;
DROP INDEX summaries_by_correlation;
DROP INDEX requests_by_idempotency;
DROP INDEX requests_by_agent;
DROP INDEX requests_by_session;
DROP INDEX requests_by_tool;
DROP INDEX requests_by_state;
DROP INDEX requests_by_deadline;
DROP INDEX requests_by_timer;
DROP INDEX requests_open;
DROP INDEX requests_queued;
DROP INDEX requests_unreported;
DROP INDEX requests_late;
DROP INDEX requests_whole;
ALTER TABLE events RENAME TO old_events;
ALTER TABLE contents RENAME TO old_contents;
ALTER TABLE summaries RENAME TO old_summaries;
ALTER TABLE requests RENAME TO old_requests;

-- The events up to this one are in the archive's files.
ALTER TABLE head ADD COLUMN archived BIGINT NOT NULL DEFAULT 0;

-- Only `packed` is the log: the event's JSON, compressed. The columns before it are copied from it, to filter by.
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
  packed BLOB NOT NULL
);
-- Each index ends in `seq` by itself, since that is the row's id.
CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_by_rare_kind ON events (kind)
WHERE kind NOT IN ('request.created', 'request.voted', 'request.consumed', 'request.completed');
CREATE INDEX events_by_family ON events (family) WHERE family IS NOT NULL;
CREATE INDEX events_by_user ON events (user_id) WHERE user_id IS NOT NULL;
CREATE INDEX events_by_subject ON events (subject_id) WHERE subject_id IS NOT NULL;
CREATE INDEX events_by_request ON events (request_id) WHERE request_id IS NOT NULL;
CREATE INDEX events_noticed ON events (seq) WHERE notice IS NOT NULL;
CREATE INDEX events_excepted ON events (seq) WHERE exception IS NOT NULL;

CREATE TRIGGER events_are_not_updated BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;

CREATE TRIGGER events_are_not_deleted BEFORE DELETE ON events
WHEN OLD.seq > (SELECT archived FROM head)
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;

-- INSERT OR REPLACE would delete a row without running the trigger above.
CREATE TRIGGER events_are_not_replaced BEFORE INSERT ON events
WHEN EXISTS (SELECT 1 FROM events WHERE seq = NEW.seq)
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;

-- The kinds, agents, sessions, tools and states that occur in each whole block of 512 events.
CREATE TABLE block_terms (
  term TEXT NOT NULL,
  block BIGINT NOT NULL,
  PRIMARY KEY (term, block)
);
CREATE INDEX block_terms_by_block ON block_terms (block);

-- What proofs need of archived events, for each 256 of them: their leaves, and the last one's `hashes`.
CREATE TABLE archived_tiles (
  tile INTEGER PRIMARY KEY,
  leaves BLOB NOT NULL,
  last_hashes BLOB NOT NULL
);

-- What an event holds only a salted digest of. It can be erased without touching the log: its row
-- is then gone, or has no salt and no bytes.
CREATE TABLE contents (
  seq BIGINT NOT NULL,
  part TEXT NOT NULL,
  -- Its size once it is unpacked.
  bytes BIGINT NOT NULL,
  salt BLOB NOT NULL,
  packed BLOB NOT NULL,
  PRIMARY KEY (seq, part)
);
CREATE INDEX contents_naming_sessions ON contents (seq) WHERE part = 'session' AND bytes > 0;

-- What requests are searched by. It is erased with their content.
CREATE TABLE summaries (
  -- That of the request.
  seq INTEGER PRIMARY KEY,
  correlation_digest TEXT,
  folded TEXT NOT NULL
);
CREATE INDEX summaries_by_correlation ON summaries (correlation_digest) WHERE correlation_digest IS NOT NULL;

-- What edits add to that. It is only ever appended to, since a row that grows would leave copies of
-- its neighbours that erasure cannot find.
CREATE TABLE added_texts (
  seq BIGINT NOT NULL,
  folded TEXT NOT NULL
);
CREATE INDEX added_texts_by_seq ON added_texts (seq);

CREATE TABLE requests (
  -- The number of the event that created it.
  seq INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  agent_id TEXT NOT NULL,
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
  packed BLOB NOT NULL
);
CREATE UNIQUE INDEX requests_by_idempotency ON requests (idempotency_digest) WHERE idempotency_digest IS NOT NULL;
CREATE INDEX requests_by_agent ON requests (agent_id);
CREATE INDEX requests_by_session ON requests (session_id) WHERE session_id IS NOT NULL;
CREATE INDEX requests_by_tool ON requests (tool);
CREATE INDEX requests_by_state ON requests (state);
CREATE INDEX requests_by_deadline ON requests (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX requests_by_timer ON requests (timer) WHERE timer IS NOT NULL;
CREATE INDEX requests_open ON requests (agent_id, state, deadline) WHERE deadline IS NOT NULL;
CREATE INDEX requests_queued ON requests (seq) WHERE queued = 1;
CREATE INDEX requests_unreported ON requests (unreported) WHERE unreported IS NOT NULL;
CREATE INDEX requests_late ON requests (late) WHERE late IS NOT NULL;
CREATE INDEX requests_whole ON requests (seq) WHERE erased = 0;
