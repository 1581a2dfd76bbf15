//! Any text as a sMash `zero.config`.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| spinetail_fuzz::zero_config::check(text));
