//! The frames of a link: alone, and into a router.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| spinetail_fuzz::link_frames::check(bytes));
