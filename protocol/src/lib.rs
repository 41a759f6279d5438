//! What the gateway and the control plane say to each other.
