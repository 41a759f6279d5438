//! The REST API: identity, tenants, policy versions and bundles.
