//! Policy documents: parse, validate, compile, decide.
