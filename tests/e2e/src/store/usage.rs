//! What a broker takes of the machine, as Linux reports it.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use crate::Broker;

fn proc_file(broker: &Broker, name: &str) -> String {
    fs::read_to_string(format!("/proc/{}/{name}", broker.pid())).expect("a running broker")
}

/// The most bytes that have been resident since the latest start.
pub fn peak_memory(broker: &Broker) -> usize {
    let status = proc_file(broker, "status");
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse().ok());
    kibibytes.map(|kibibytes: usize| kibibytes << 10).expect("a VmHWM line")
}

/// User and system time since the latest start.
pub fn cpu_time(broker: &Broker) -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let stat = proc_file(broker, "stat");
    let (_, after_name) = stat.rsplit_once(") ").expect("a process name");
    after_name.split(' ').skip(11).take(2).map(|ticks| TICK * ticks.parse().expect("a number of ticks")).sum()
}

/// The length of all files in the data directory.
pub fn disk_bytes(broker: &Broker) -> usize {
    // A file may be removed between the listing and the look at it.
    broker.data_files().iter().filter_map(|file| file.metadata().ok()).map(|file| file.len() as usize).sum()
}

/// The files in the data directory with this extension, oldest first.
pub fn files_ending(broker: &Broker, extension: &str) -> Vec<PathBuf> {
    broker.data_files().into_iter().filter(|file| file.extension().is_some_and(|found| found == extension)).collect()
}
