-- Runs on SQLite and PostgreSQL. Times are milliseconds since 1970, flags are 0 or 1, and structured values are JSON.
-- SERIAL_KEY stands for each database's own auto-numbered primary key.

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Counters that move with every change, so that a replica can tell whether its copy in memory is current.
CREATE TABLE revisions (name TEXT PRIMARY KEY, value BIGINT NOT NULL);
INSERT INTO revisions (name, value) VALUES ('tools', 0), ('secrets', 0), ('runs', 0), ('restores', 0), ('saved', 0);

CREATE TABLE tools (
  name TEXT PRIMARY KEY,
  latest_version BIGINT NOT NULL,
  live_version BIGINT,
  revoked BIGINT NOT NULL DEFAULT 0,
  -- The tools' revision when it was created or last revoked. Tests that began before that activate nothing.
  reset_at_revision BIGINT NOT NULL,
  deprecation TEXT,
  -- Since when the periodic re-test of its live version has failed.
  failing_since BIGINT,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL
);

-- Rows never change, and outlive their tool, so that a name and a number always mean the same code.
CREATE TABLE tool_versions (
  tool_name TEXT NOT NULL,
  version BIGINT NOT NULL,
  digest TEXT NOT NULL,
  definition TEXT NOT NULL,
  pins TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  created_by TEXT NOT NULL,
  PRIMARY KEY (tool_name, version)
);
CREATE INDEX tool_versions_by_digest ON tool_versions (tool_name, digest);

CREATE TABLE test_reports (
  tool_name TEXT NOT NULL,
  digest TEXT NOT NULL,
  report TEXT NOT NULL,
  PRIMARY KEY (tool_name, digest)
);

CREATE TABLE bundles (sha256 TEXT PRIMARY KEY, source BYTEA NOT NULL);

CREATE TABLE approvals (
  tool_name TEXT NOT NULL,
  digest TEXT NOT NULL,
  version BIGINT NOT NULL,
  approved_by TEXT NOT NULL,
  approved_at BIGINT NOT NULL,
  PRIMARY KEY (tool_name, digest)
);

-- A request is for a tool's latest version. A rejected one stays, with the digest refused, until the next request.
CREATE TABLE approval_requests (
  tool_name TEXT PRIMARY KEY,
  requested_by TEXT NOT NULL,
  requested_at BIGINT NOT NULL,
  reason TEXT,
  rejected_digest TEXT,
  rejected_by TEXT,
  rejection_note TEXT
);

-- Approved versions keep their state apart, where code that nobody approved can neither read nor plant anything.
CREATE TABLE tool_state (
  tool_name TEXT NOT NULL,
  approved BIGINT NOT NULL,
  key TEXT NOT NULL,
  value TEXT NOT NULL,
  size BIGINT NOT NULL,
  PRIMARY KEY (tool_name, approved, key)
);

CREATE TABLE rate_limited_calls (tool_name TEXT NOT NULL, called_at BIGINT NOT NULL);
CREATE INDEX rate_limited_calls_by_tool ON rate_limited_calls (tool_name, called_at);

CREATE TABLE secrets (
  name TEXT PRIMARY KEY,
  sealed BYTEA NOT NULL,
  entered_by TEXT NOT NULL,
  by_person BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL
);

CREATE TABLE secret_requests (
  name TEXT PRIMARY KEY,
  reason TEXT,
  requested_by TEXT NOT NULL,
  requested_at BIGINT NOT NULL
);

CREATE TABLE mcp_servers (
  name TEXT PRIMARY KEY,
  sealed BYTEA NOT NULL,
  added_by TEXT NOT NULL,
  added_at BIGINT NOT NULL
);

CREATE TABLE tokens (
  name TEXT PRIMARY KEY,
  hash TEXT NOT NULL UNIQUE,
  -- The persona that a person tied it to, and the one that its holder chose.
  persona TEXT,
  active_persona TEXT,
  role TEXT NOT NULL,
  created_by TEXT NOT NULL,
  created_at BIGINT NOT NULL
);

-- One-time sign-in links and the browser sessions that they start. One made from a token ends with that token.
CREATE TABLE sign_ins (
  hash TEXT PRIMARY KEY,
  kind TEXT NOT NULL,
  actor TEXT NOT NULL,
  role TEXT NOT NULL,
  token_name TEXT REFERENCES tokens (name) ON DELETE CASCADE,
  expires_at BIGINT NOT NULL
);

CREATE TABLE runs (
  id TEXT PRIMARY KEY,
  tool_name TEXT NOT NULL,
  version BIGINT NOT NULL,
  trigger TEXT NOT NULL,
  actor TEXT NOT NULL,
  parent_id TEXT,
  source TEXT,
  due_at BIGINT,
  status TEXT NOT NULL,
  started_at BIGINT NOT NULL,
  duration_us BIGINT NOT NULL,
  -- While a run is going, the last time that its gateway was heard from.
  updated_at BIGINT NOT NULL,
  cancel_requested BIGINT NOT NULL DEFAULT 0,
    -- For a queued run: the gateway that has it, and whether that has let its code start.
    claimed_by TEXT,
    has_started BIGINT NOT NULL DEFAULT 0,
  preview TEXT NOT NULL,
  failure TEXT,
  activity TEXT NOT NULL,
  code TEXT,
  params TEXT NOT NULL,
  result TEXT
);
CREATE INDEX runs_by_tool ON runs (tool_name, id, status);
CREATE INDEX runs_by_parent ON runs (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX runs_by_source ON runs (source, id) WHERE source IS NOT NULL;
-- These leave out a direct call that succeeds, which is most runs, and so cost it nothing.
CREATE INDEX runs_by_trigger ON runs (trigger, id) WHERE trigger <> 'call';
CREATE INDEX runs_not_succeeded_by_tool ON runs (tool_name, status, id) WHERE status <> 'succeeded';
CREATE INDEX runs_not_succeeded ON runs (status, id) WHERE status <> 'succeeded';

-- What a background run is to do, under the id of that run.
-- Jobs are taken by turn. Each caller's turns count on from the front of the queue, so callers alternate.
CREATE TABLE jobs (id TEXT PRIMARY KEY, caller TEXT NOT NULL, turn BIGINT NOT NULL, body TEXT NOT NULL);
CREATE INDEX jobs_by_caller ON jobs (caller, turn);
CREATE INDEX jobs_by_turn ON jobs (turn, id);

CREATE TABLE entries (
  kind TEXT NOT NULL,
  group_name TEXT NOT NULL,
  name TEXT NOT NULL,
  due_at BIGINT,
  expires_at BIGINT,
  body TEXT NOT NULL,
  PRIMARY KEY (kind, group_name, name)
);
CREATE INDEX entries_due ON entries (kind, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX entries_expiring ON entries (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE cache_lookups (hits BIGINT NOT NULL, misses BIGINT NOT NULL);
INSERT INTO cache_lookups (hits, misses) VALUES (0, 0);

-- Totals are kept as runs are recorded, so that no report has to scan the runs.
CREATE TABLE tool_stats (
  tool_name TEXT PRIMARY KEY,
  calls BIGINT NOT NULL,
  failures BIGINT NOT NULL,
  duration_us BIGINT NOT NULL,
  last_run_at BIGINT NOT NULL,
  last_failure_at BIGINT,
  last_failure TEXT
);

CREATE TABLE minute_stats (
  minute BIGINT PRIMARY KEY,
  calls BIGINT NOT NULL,
  failures BIGINT NOT NULL,
  duration_us BIGINT NOT NULL,
  slowest_us BIGINT NOT NULL
);

CREATE TABLE audit_log (
  id SERIAL_KEY,
  at BIGINT NOT NULL,
  actor TEXT NOT NULL,
  action TEXT NOT NULL,
  tool_name TEXT,
  details TEXT NOT NULL
);
