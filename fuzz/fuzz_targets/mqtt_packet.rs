//! Any bytes as MQTT packets.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| spinetail_fuzz::mqtt_packet::check(bytes));
