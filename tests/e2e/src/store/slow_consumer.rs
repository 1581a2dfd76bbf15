//! Ten publishers send 5,000 messages of 1 KiB a second, to one subscriber that keeps up and one that reads 100.

use std::time::Duration;

use spinetail_wire::Publish;
use spinetail_wire::Version::{V5, V311};

use super::{MEMORY_LIMIT, Stream, number_of, paced, peak_memory};
use crate::Broker;

const TICKS_PER_SECOND: u32 = 50;
const PUBLISHERS: usize = 10;
const BURST: usize = 10;
const SLOW_READS_PER_TICK: usize = 2;

/// The fast subscriber must get each tick's messages before the next. The slow one must get every QoS 1 message in the
/// end, and the log must count each QoS 0 message that it misses. Returns that count.
pub fn slow_consumer(broker: &Broker, qos: u8, seconds: u32) -> usize {
    let stream = Stream { qos, ..Stream::new("data/a") };
    let mut slow = broker.subscriber(V5, "slow", "data/#", qos).subscribed("end", 1);
    let mut fast = broker.subscriber(V311, "fast", "data/#", qos);
    let mut publishers: Vec<_> = (0..PUBLISHERS).map(|index| broker.client(V311, &format!("p{index}"))).collect();
    let (mut sent, mut slowly_read) = (0, Vec::new());
    for _ in paced(seconds * TICKS_PER_SECOND, Duration::from_secs(1) / TICKS_PER_SECOND) {
        for publisher in &mut publishers {
            stream.publish(publisher, sent..sent + BURST);
            sent += BURST;
        }
        stream.consume(&mut fast, sent - PUBLISHERS * BURST..sent);
        slowly_read.extend((0..SLOW_READS_PER_TICK).map(|_| number_of(&slow.consume())));
    }

    publishers[0].publish(Publish::new("end", "").qos(1));
    let rest = std::iter::repeat_with(|| slow.consume()).take_while(|message| message.topic != "end");
    slowly_read.extend(rest.map(|message| number_of(&message)));
    assert!(slowly_read.is_sorted_by(|earlier, later| earlier < later));
    let missed = sent - slowly_read.len();
    let count = |line: &String| line.split_once("dropped ")?.1.split(' ').next()?.parse::<usize>().ok();
    let counted = broker.log().wait_for(|lines| Some(lines.iter().filter_map(count).sum()).filter(|&n| n >= missed));
    assert_eq!(counted, Some(missed));
    let peak = peak_memory(broker);
    assert!(peak < MEMORY_LIMIT, "{peak} bytes were resident");
    missed
}
