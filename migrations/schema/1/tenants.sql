CREATE TABLE tenants (
    id BIGSERIAL PRIMARY KEY,
    slug TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    -- The tenant's own keys, sealed with the master key.
    keys BYTEA NOT NULL
);
