-- Keyed digests of what a conversation has held: an output, or without a request, a user's message.
CREATE TABLE traces (
  conversation TEXT NOT NULL,
  position BIGINT NOT NULL,
  request_id TEXT,
  tool TEXT,
  at BIGINT NOT NULL,
  weight BIGINT NOT NULL,
  marks BLOB NOT NULL,
  PRIMARY KEY (conversation, position)
);
CREATE INDEX traces_by_request ON traces (request_id, at);

-- What each request takes from a budget, and until when. Amounts are in millionths.
CREATE TABLE shares (
  request_id TEXT NOT NULL,
  pool TEXT NOT NULL,
  key_digest TEXT NOT NULL,
  amount BIGINT NOT NULL,
  window_millis BIGINT NOT NULL,
  counts BIGINT NOT NULL,
  ends_at BIGINT NOT NULL,
  PRIMARY KEY (request_id, pool)
);
CREATE INDEX shares_by_pool ON shares (pool, key_digest, counts, ends_at, amount);
CREATE INDEX shares_by_end ON shares (ends_at);
