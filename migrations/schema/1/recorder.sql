-- The length of each tenant's log. An append holds this row until it commits, so the log has no gaps.
CREATE TABLE log_heads (
    tenant_id BIGINT PRIMARY KEY REFERENCES tenants (id),
    size BIGINT NOT NULL,
    -- The roots of the Merkle tree's perfect subtrees, largest first.
    frontier BYTEA
);

CREATE TABLE log_checkpoints (
    tenant_id BIGINT NOT NULL REFERENCES tenants (id),
    size BIGINT NOT NULL,
    root TEXT NOT NULL,
    time BIGINT NOT NULL,
    signature TEXT NOT NULL,
    -- An export ended here.
    exported BOOLEAN NOT NULL,
    PRIMARY KEY (tenant_id, size)
);

CREATE TABLE log (
    tenant_id BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    -- These three repeat what `fixed` says, for lookups.
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    time BIGINT NOT NULL,
    -- The RFC 9162 leaf hash of `fixed`. It stays when retention removes the entry.
    leaf BYTEA NOT NULL,
    -- Never changes, until retention removes it. It holds the SHA-256 of each of the next three, which are salted and
    -- can be erased.
    fixed TEXT,
    excerpt TEXT,
    fingerprints TEXT,
    notes TEXT,
    PRIMARY KEY (tenant_id, seq)
);
CREATE INDEX log_by_id ON log (id);
CREATE INDEX log_entries_by_age ON log (tenant_id, time) WHERE fixed IS NOT NULL AND kind <> 'erasure';
CREATE INDEX log_excerpts_by_age ON log (tenant_id, time) WHERE excerpt IS NOT NULL;
CREATE INDEX log_admin_actions ON log (tenant_id, seq) WHERE kind = 'admin';

-- How far each segment of each gateway's spool has been stored.
CREATE TABLE spool_segments (
    segment TEXT PRIMARY KEY,
    spool TEXT NOT NULL,
    stored BIGINT NOT NULL
);

-- Calls that went upstream and whose end has not arrived.
CREATE TABLE open_calls (
    id TEXT PRIMARY KEY,
    spool TEXT NOT NULL,
    received_at BIGINT NOT NULL,
    trace TEXT NOT NULL
);

-- Records that fit no log. They are kept here so that they neither block a spool nor get lost.
CREATE TABLE stray_records (
    received_at BIGINT NOT NULL,
    reason TEXT NOT NULL,
    record BYTEA NOT NULL
);

-- Sums over the log's traces. `day` is its midnight in UTC, and `model` is empty for a call that names none.
CREATE TABLE daily_usage (
    tenant_id BIGINT NOT NULL REFERENCES tenants (id),
    day BIGINT NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    calls BIGINT NOT NULL,
    allowed BIGINT NOT NULL,
    redacted BIGINT NOT NULL,
    pending BIGINT NOT NULL,
    denied BIGINT NOT NULL,
    errors BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    nano_usd BIGINT NOT NULL,
    unpriced_calls BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, day, agent, model)
);

-- The latest failed authentications that concern no known tenant.
CREATE TABLE failed_authentications (
    id BIGSERIAL PRIMARY KEY,
    failure TEXT NOT NULL
);

-- The tools that agents have declared or called.
CREATE TABLE seen_tools (
    tenant_id BIGINT NOT NULL REFERENCES tenants (id),
    name TEXT NOT NULL,
    PRIMARY KEY (tenant_id, name)
);
