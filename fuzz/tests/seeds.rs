//! Every target passes on its own seeds, so that a fuzzer's first finding is a real one.

use arbitrary::{Arbitrary, Unstructured};
use spinetail_fuzz::{config, journal_recovery, link_frames, mqtt_packet, router, seeds};

fn made_of_noise<T: for<'a> Arbitrary<'a>>() -> impl Iterator<Item = T> {
    (0..200).map(|seed| T::arbitrary_take_rest(Unstructured::new(&seeds::noise(seed))).expect("any bytes will do"))
}

#[test]
fn every_kind_of_packet_survives_a_round_trip() {
    seeds::packets().iter().for_each(|bytes| mqtt_packet::check(bytes));
}

#[test]
fn a_router_runs_on_every_seed_configuration() {
    seeds::configurations().into_iter().for_each(config::check);
}

#[test]
fn a_router_survives_random_scripts() {
    made_of_noise().for_each(|script| router::check(&script));
}

#[test]
fn recovery_survives_random_damage() {
    made_of_noise().for_each(|case| journal_recovery::check(&case));
}

#[test]
fn a_router_survives_whatever_its_neighbours_say() {
    seeds::link_inputs().for_each(|bytes| link_frames::check(&bytes));
}

#[test]
fn every_transport_reads_its_seeds_alike_however_they_are_split() {
    seeds::transport_inputs().for_each(|bytes| spinetail_fuzz::transports::check(&bytes));
}

#[test]
fn every_seed_mosquitto_config_is_imported() {
    seeds::mosquitto_configs().iter().for_each(|text| spinetail_fuzz::mosquitto_config::check(text));
}

#[test]
fn every_seed_zero_config_is_imported() {
    seeds::zero_configs().into_iter().for_each(spinetail_fuzz::zero_config::check);
}

#[test]
fn every_start_of_every_seed_payload_is_converted() {
    for payload in seeds::payloads() {
        (0..=payload.len()).for_each(|length| spinetail_fuzz::kura::check(&payload[..length]));
    }
}
