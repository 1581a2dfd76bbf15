//! Any text as a `mosquitto.conf` with its password file, its ACL file and an included file.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| spinetail_fuzz::mosquitto_config::check(text));
