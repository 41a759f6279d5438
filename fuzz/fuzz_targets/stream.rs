//! The SSE reader and the stream pass: where the provider's bytes are cut changes nothing.
#![no_main]

#[path = "../../pipeline/tests/pipeline/exchange.rs"]
mod exchange;

use cordon_pipeline::format::ALL;
use cordon_redaction::Vault;

/// Every format finds its turns here.
const REQUEST: &str = r#"{"model":"m","stream":true,"messages":[{"role":"user","content":"ana@example.test"}],
    "input":"ana@example.test","contents":[{"parts":[{"text":"ana@example.test"}]}]}"#;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for &format in ALL {
        let relayed = |cut| {
            let mut pass = exchange::send(format, REQUEST, Vault::default()).unwrap().outcome.unwrap().reply;
            exchange::streamed(&mut pass, data, cut).ok()
        };
        assert_eq!(relayed(usize::MAX), relayed(data.len() % 7 + 1));
    }
});
