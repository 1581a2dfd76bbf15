//! Any bytes as a payload for the `json` converter.
#![no_main]

libfuzzer_sys::fuzz_target!(|payload: &[u8]| spinetail_fuzz::kura::check(payload));
