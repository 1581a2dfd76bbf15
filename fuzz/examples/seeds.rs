//! Writes each target's first inputs into `corpus/`.

use std::path::Path;
use std::{fs, io};

use spinetail_fuzz::seeds;

fn write(target: &str, inputs: impl IntoIterator<Item: AsRef<[u8]>>) -> io::Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&folder)?;
    inputs.into_iter().enumerate().try_for_each(|(index, input)| fs::write(folder.join(format!("seed-{index}")), input))
}

fn main() -> io::Result<()> {
    write("mqtt_packet", seeds::packets())?;
    write("link_frames", seeds::link_inputs())?;
    write("config", seeds::configurations())?;
    write("transports", seeds::transport_inputs())?;
    write("zero_config", seeds::zero_configs())?;
    write("mosquitto_config", seeds::mosquitto_configs())?;
    write("kura", seeds::payloads())?;
    write("router", (0..200).map(seeds::noise))?;
    write("journal_recovery", (0..200).map(seeds::noise))
}
