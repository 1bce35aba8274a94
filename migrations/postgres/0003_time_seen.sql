-- The latest time that Twokey has seen, also while it logged nothing. A start never goes back behind it.
ALTER TABLE head ADD COLUMN time_seen BIGINT NOT NULL DEFAULT 0;
