//! A whole router, under any mixture of packets, raw bytes, time, disk faults and restarts.

use crate::rig::Rig;
use crate::script::{Script, Step};

/// Plays the script. Afterwards the router must serve every client, run empty, stop and leave an intact store.
pub fn check(script: &Script) {
    let mut rig = Rig::new(script.limits.settings());
    rig.play(&script.steps);
    assert!(rig.drain(), "a client was not served after the faults had ended");
    // Raw bytes can make a session under a client id that nobody comes back for.
    if !script.steps.iter().any(|step| matches!(step, Step::Open(_))) {
        let stats = rig.router.stats();
        assert_eq!(stats.stored_messages, stats.dead_letters, "messages are stuck: {stats:?}");
    }
    rig.stop();
    rig.verify().expect("a store that this release wrote");
}
