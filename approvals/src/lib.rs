//! Approval states and webhook delivery.
