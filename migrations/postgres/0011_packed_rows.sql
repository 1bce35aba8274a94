-- The tables that grow with each call get a smaller form. Their rows are moved over, a few at a time,
-- before the next migration runs.
DROP TRIGGER events_are_append_only ON events;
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
  seq BIGINT PRIMARY KEY,
  at BIGINT NOT NULL,
  kind TEXT COLLATE "C" NOT NULL,
  -- The kind's first word, unless that is `request`.
  family TEXT COLLATE "C",
  agent_id TEXT COLLATE "C",
  -- The person who acted, and another whom it is about.
  user_id TEXT COLLATE "C",
  subject_id TEXT COLLATE "C",
  request_id TEXT COLLATE "C",
  session_id TEXT COLLATE "C",
  tool TEXT COLLATE "C",
  state TEXT COLLATE "C",
  exception TEXT COLLATE "C",
  -- The topic under which channels are told of it.
  notice TEXT COLLATE "C",
  -- Its leaf's hash, then that of each subtree that it completes.
  hashes BYTEA NOT NULL,
  packed BYTEA NOT NULL
);
CREATE INDEX events_by_time ON events (at, seq);
CREATE INDEX events_by_rare_kind ON events (kind, seq)
WHERE kind NOT IN ('request.created', 'request.voted', 'request.consumed', 'request.completed');
CREATE INDEX events_by_family ON events (family, seq) WHERE family IS NOT NULL;
CREATE INDEX events_by_user ON events (user_id, seq) WHERE user_id IS NOT NULL;
CREATE INDEX events_by_subject ON events (subject_id, seq) WHERE subject_id IS NOT NULL;
CREATE INDEX events_by_request ON events (request_id, seq) WHERE request_id IS NOT NULL;
CREATE INDEX events_noticed ON events (seq) WHERE notice IS NOT NULL;
CREATE INDEX events_excepted ON events (seq) WHERE exception IS NOT NULL;

CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF TG_OP = 'DELETE' AND OLD.seq <= (SELECT archived FROM head) THEN
    RETURN OLD;
  END IF;
  RAISE EXCEPTION 'events are append-only';
END
$$;

CREATE TRIGGER events_are_append_only BEFORE UPDATE OR TRUNCATE ON events
FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

CREATE TRIGGER events_are_not_deleted BEFORE DELETE ON events
FOR EACH ROW EXECUTE FUNCTION refuse_change();

-- The kinds, agents, sessions, tools and states that occur in each whole block of 512 events.
CREATE TABLE block_terms (
  term TEXT COLLATE "C" NOT NULL,
  block BIGINT NOT NULL,
  PRIMARY KEY (term, block)
);
CREATE INDEX block_terms_by_block ON block_terms (block);

-- What proofs need of archived events, for each 256 of them: their leaves, and the last one's `hashes`.
CREATE TABLE archived_tiles (
  tile BIGINT PRIMARY KEY,
  leaves BYTEA NOT NULL,
  last_hashes BYTEA NOT NULL
);

-- What an event holds only a salted digest of. It can be erased without touching the log: its row
-- is then gone, or has no salt and no bytes.
CREATE TABLE contents (
  seq BIGINT NOT NULL,
  part TEXT COLLATE "C" NOT NULL,
  -- Its size once it is unpacked.
  bytes BIGINT NOT NULL,
  salt BYTEA NOT NULL,
  packed BYTEA NOT NULL,
  PRIMARY KEY (seq, part)
);
CREATE INDEX contents_naming_sessions ON contents (seq) WHERE part = 'session' AND bytes > 0;

-- What requests are searched by. It is erased with their content.
CREATE TABLE summaries (
  -- That of the request.
  seq BIGINT PRIMARY KEY,
  correlation_digest TEXT COLLATE "C",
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
  seq BIGINT PRIMARY KEY,
  id TEXT COLLATE "C" NOT NULL UNIQUE,
  agent_id TEXT COLLATE "C" NOT NULL,
  session_id TEXT COLLATE "C",
  tool TEXT COLLATE "C" NOT NULL,
  state TEXT COLLATE "C" NOT NULL,
  idempotency_digest TEXT COLLATE "C",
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
  packed BYTEA NOT NULL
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
