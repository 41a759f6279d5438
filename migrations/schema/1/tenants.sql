CREATE TABLE tenants (
    id BIGSERIAL PRIMARY KEY,
    slug TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    suspended BOOLEAN NOT NULL DEFAULT FALSE,
    -- The tenant's own keys, sealed with the root key.
    keys BYTEA NOT NULL
);
