-- One row: what belongs to the whole installation.
CREATE TABLE installation (
    id BIGINT PRIMARY KEY CHECK (id = 1),
    -- The installation's own keys, the root key among them. Nothing else is sealed with the master key.
    keys BYTEA NOT NULL,
    -- SHA-256 of the operator token that Cordon made, if it made one.
    operator_hash BYTEA
);

-- Every change to a tenant raises its revision first. That row's lock makes changes take turns.
CREATE TABLE tenant_revisions (
    tenant_id BIGINT PRIMARY KEY REFERENCES tenants (id),
    revision BIGINT NOT NULL
);

CREATE TABLE gateways (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    embedded BOOLEAN NOT NULL,
    bearer_hash BYTEA NOT NULL UNIQUE,
    -- Sealed with the root key.
    bundle_key BYTEA NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT,
    -- What the gateway last reported.
    last_contact BIGINT,
    revision BIGINT,
    spool_backlog BIGINT,
    has_names_model BOOLEAN NOT NULL DEFAULT FALSE,
    refused TEXT
);

CREATE TABLE api_keys (
    id TEXT PRIMARY KEY,
    tenant_id BIGINT NOT NULL REFERENCES tenants (id),
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    -- SHA-256 of the key.
    hash BYTEA NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    last_used_at BIGINT,
    -- The key that a rotation made.
    replaced_by TEXT
);

CREATE INDEX api_keys_by_tenant ON api_keys (tenant_id, id);

-- Kept so that the use of a revoked key reaches its tenant's log.
CREATE TABLE revoked_keys (
    hash BYTEA PRIMARY KEY,
    tenant_id BIGINT NOT NULL REFERENCES tenants (id),
    id TEXT NOT NULL,
    name TEXT NOT NULL
);

-- By name, so a suspension outlives the agent's keys.
CREATE TABLE suspended_agents (
    tenant_id BIGINT NOT NULL REFERENCES tenants (id),
    name TEXT NOT NULL,
    PRIMARY KEY (tenant_id, name)
);

CREATE TABLE providers (
    tenant_id BIGINT NOT NULL REFERENCES tenants (id),
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    base_url TEXT NOT NULL,
    -- Sealed with the tenant's sealing key.
    api_key BYTEA,
    models TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, name)
);

CREATE TABLE issuers (
    tenant_id BIGINT NOT NULL REFERENCES tenants (id),
    name TEXT NOT NULL,
    -- JSON: how its tokens are verified, and the roles that they get.
    trusted TEXT NOT NULL,
    client_id TEXT,
    -- Sealed with the tenant's sealing key.
    sealed_secret BYTEA,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, name)
);

CREATE TABLE tool_servers (
    tenant_id BIGINT NOT NULL REFERENCES tenants (id),
    name TEXT NOT NULL,
    -- Without its query.
    url TEXT NOT NULL,
    header_names TEXT NOT NULL,
    -- The whole URL and the headers, sealed with the tenant's sealing key.
    sealed BYTEA NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, name)
);

-- Rows are never changed or deleted.
CREATE TABLE policy_versions (
    tenant_id BIGINT NOT NULL REFERENCES tenants (id),
    name TEXT NOT NULL,
    version BIGINT NOT NULL,
    -- As its author wrote it.
    source TEXT NOT NULL,
    document TEXT NOT NULL,
    author TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, name, version)
);

-- The version of each policy that is in force.
CREATE TABLE policies (
    tenant_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    version BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, name),
    FOREIGN KEY (tenant_id, name, version) REFERENCES policy_versions (tenant_id, name, version)
);

-- The operator's policy. Rows are never changed or deleted.
CREATE TABLE baseline_versions (
    version BIGINT PRIMARY KEY,
    source TEXT NOT NULL,
    document TEXT NOT NULL,
    author TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

-- One row: the version that is in force, if any. Its lock makes baseline changes and new tenants take turns.
CREATE TABLE baseline (
    id BIGINT PRIMARY KEY CHECK (id = 1),
    version BIGINT REFERENCES baseline_versions (version)
);

INSERT INTO baseline (id) VALUES (1);

CREATE TABLE exemptions (
    tenant_id BIGINT NOT NULL REFERENCES tenants (id),
    fingerprint TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, fingerprint)
);

-- A tenant without a row has the defaults.
CREATE TABLE retention (
    tenant_id BIGINT PRIMARY KEY REFERENCES tenants (id),
    days BIGINT NOT NULL,
    excerpt_days BIGINT NOT NULL
);

-- Kept for a while, for the gateways that are away.
CREATE TABLE vault_erasures (
    id TEXT PRIMARY KEY,
    tenant_id BIGINT NOT NULL REFERENCES tenants (id),
    created_at BIGINT NOT NULL,
    -- Sealed with the tenant's sealing key.
    fingerprints BYTEA NOT NULL
);

CREATE TABLE operator_prices (
    id BIGINT PRIMARY KEY CHECK (id = 1),
    list TEXT NOT NULL
);

CREATE TABLE tenant_prices (
    tenant_id BIGINT PRIMARY KEY REFERENCES tenants (id),
    list TEXT NOT NULL
);

-- The highest level that a trace has reported, in tokens or billionths of a dollar.
CREATE TABLE budget_levels (
    tenant_id BIGINT NOT NULL REFERENCES tenants (id),
    counter TEXT NOT NULL,
    resets_at BIGINT NOT NULL,
    -- Empty for a budget that the tenant's agents share.
    agent TEXT NOT NULL,
    spent BIGINT NOT NULL,
    -- The highest limit that has proved too low.
    exhausted_at BIGINT NOT NULL,
    -- The highest percentage that webhooks have been told.
    announced BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, counter, resets_at, agent)
);
