//! Any text as a configuration file.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| spinetail_fuzz::config::check(text));
