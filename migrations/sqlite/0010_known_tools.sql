-- The tools that agents' MCP gateways have reported.
CREATE TABLE known_tools (
  id TEXT PRIMARY KEY,
  revision BIGINT NOT NULL,
  document TEXT NOT NULL
);
CREATE INDEX known_tools_by_revision ON known_tools (revision);

-- For each of them, the definition that is pinned and any that waits to be accepted.
CREATE TABLE tool_definitions (
  tool_id TEXT NOT NULL,
  digest TEXT NOT NULL,
  document TEXT NOT NULL,
  PRIMARY KEY (tool_id, digest)
);
