-- How many requests each grant has permitted, and when it last did.
CREATE TABLE grant_uses (
  grant_id TEXT PRIMARY KEY,
  last_used_at BIGINT NOT NULL,
  uses BIGINT NOT NULL
);
INSERT INTO grant_uses (grant_id, last_used_at, uses)
SELECT grant_id, MAX(at), COUNT(*)
FROM (SELECT body::json -> 'data' ->> 'grant_id' AS grant_id, at FROM events WHERE kind = 'request.created' AND state <> 'denied') AS created
WHERE grant_id IS NOT NULL
GROUP BY grant_id;
