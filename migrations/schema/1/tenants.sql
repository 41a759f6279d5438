CREATE TABLE tenants (
    id BIGSERIAL PRIMARY KEY,
    slug TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    suspended BOOLEAN NOT NULL DEFAULT FALSE,
    -- The tenant's own keys, sealed with the root key.
    keys BYTEA NOT NULL
);

-- Console sessions, and the one-time codes that open one.
CREATE TABLE sessions (
    hash BYTEA PRIMARY KEY,
    is_code BOOLEAN NOT NULL,
    ground TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
