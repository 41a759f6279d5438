//! Tests of the real binary, through real sockets.

#![cfg(test)]

mod harness;
mod startup;
