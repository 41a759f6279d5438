CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    tenant_id BIGINT NOT NULL REFERENCES tenants (id),
    agent TEXT NOT NULL,
    digest TEXT NOT NULL,
    -- Counts this agent's approvals for this digest. Only the highest is joined.
    round BIGINT NOT NULL,
    status TEXT NOT NULL,
    -- Released to the agent, and not yet run at the tool gateway.
    executable BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    closed_at BIGINT,
    place TEXT NOT NULL,
    trace TEXT NOT NULL,
    injected BOOLEAN NOT NULL,
    subject TEXT NOT NULL,
    summary TEXT NOT NULL,
    requirements TEXT NOT NULL,
    votes TEXT NOT NULL,
    UNIQUE (tenant_id, agent, digest, round)
);
CREATE INDEX approvals_by_tenant ON approvals (tenant_id, id);
CREATE INDEX approvals_by_status ON approvals (tenant_id, status, id);
CREATE INDEX approvals_pending ON approvals (tenant_id, agent, expires_at) WHERE status = 'pending';
CREATE INDEX approvals_closed ON approvals (tenant_id, closed_at) WHERE closed_at IS NOT NULL;
CREATE INDEX approvals_open ON approvals (expires_at) WHERE closed_at IS NULL;

-- Apart, because they can be large.
CREATE TABLE approval_arguments (
    approval_id TEXT PRIMARY KEY REFERENCES approvals (id),
    scrubbed TEXT,
    -- Sealed with the tenant's sealing key. NULL once the approval has closed.
    sealed BYTEA
);

-- Short leases, renewed by each replica for the calls that are held through it.
CREATE TABLE approval_waits (
    approval_id TEXT NOT NULL,
    lapses_at BIGINT NOT NULL
);
CREATE INDEX approval_waits_by_approval ON approval_waits (approval_id);

CREATE TABLE webhooks (
    id BIGSERIAL PRIMARY KEY,
    tenant_id BIGINT NOT NULL REFERENCES tenants (id),
    name TEXT NOT NULL,
    -- The URL, format and signing secrets, sealed.
    target BYTEA NOT NULL,
    -- JSON: a list of event types, or null for the usual ones.
    events TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    disabled_at BIGINT,
    -- A sender moves this ahead before it sends, so a webhook has one sender at a time.
    leased_until BIGINT NOT NULL,
    last_attempt_at BIGINT,
    last_error TEXT,
    UNIQUE (tenant_id, name)
);

-- The outbox while a row has `due_at`, and the delivery log after that.
CREATE TABLE webhook_deliveries (
    id TEXT PRIMARY KEY,
    webhook_id BIGINT NOT NULL REFERENCES webhooks (id) ON DELETE CASCADE,
    event TEXT NOT NULL,
    status TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    due_at BIGINT,
    give_up_at BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    last_attempt_at BIGINT,
    last_error TEXT,
    payload TEXT NOT NULL,
    slack_body TEXT NOT NULL
);
CREATE INDEX webhook_deliveries_by_webhook ON webhook_deliveries (webhook_id, id);
CREATE INDEX webhook_deliveries_due ON webhook_deliveries (webhook_id, due_at, id) WHERE due_at IS NOT NULL;

CREATE TABLE announced_credentials (
    tenant_id BIGINT NOT NULL REFERENCES tenants (id),
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (tenant_id, fingerprint)
);

-- How many credentials a tenant has been told about lately.
CREATE TABLE credential_windows (
    tenant_id BIGINT PRIMARY KEY REFERENCES tenants (id),
    ends_at BIGINT NOT NULL,
    announced BIGINT NOT NULL
);
