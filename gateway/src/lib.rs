//! The data plane: listener, upstreams, holds and spool.
