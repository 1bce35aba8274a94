-- The browsers that people have turned push on in.
CREATE TABLE push_devices (
  endpoint_digest TEXT PRIMARY KEY,
  sign_in_id TEXT NOT NULL,
  document TEXT NOT NULL
);

-- The sizes of the latest checkpoints that each person or channel has taken.
CREATE TABLE checkpoints_taken (
  taker TEXT NOT NULL,
  size BIGINT NOT NULL,
  PRIMARY KEY (taker, size)
);
