//! The schema for SQLite and PostgreSQL, and the database handle.
