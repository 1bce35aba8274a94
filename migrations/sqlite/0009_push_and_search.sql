-- The browsers that people have turned push on in.
CREATE TABLE push_devices (
  endpoint_digest TEXT PRIMARY KEY,
  sign_in_id TEXT NOT NULL,
  document TEXT NOT NULL
);

-- What a request is found by beside its row in `summaries`, under that row's `seq`. It is only ever
-- appended to, since a row that grows would leave copies of its neighbours that erasure cannot find.
CREATE TABLE added_texts (
  seq BIGINT NOT NULL,
  request_id TEXT NOT NULL,
  folded TEXT NOT NULL
);
CREATE INDEX added_texts_by_seq ON added_texts (seq);
CREATE INDEX added_texts_by_request ON added_texts (request_id);

-- The sizes of the latest checkpoints that each person or channel has taken.
CREATE TABLE checkpoints_taken (
  taker TEXT NOT NULL,
  size BIGINT NOT NULL,
  PRIMARY KEY (taker, size)
);
