//! A whole router under any script.
#![no_main]

libfuzzer_sys::fuzz_target!(|script: spinetail_fuzz::script::Script| spinetail_fuzz::router::check(&script));
