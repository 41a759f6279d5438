//! The two planes, as the server commands start them.

pub mod control;
pub mod gateway;
