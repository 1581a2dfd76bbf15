//! Recovery from any damage to a real store.
#![no_main]

libfuzzer_sys::fuzz_target!(|case: spinetail_fuzz::journal_recovery::Case| spinetail_fuzz::journal_recovery::check(
    &case
));
