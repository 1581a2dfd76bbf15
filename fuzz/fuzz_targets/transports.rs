//! Any bytes as TLS, WebSocket, a PROXY header or a key store.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| spinetail_fuzz::transports::check(bytes));
