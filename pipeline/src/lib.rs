//! The wire formats, and the request, reply and stream passes over them.
