//! Whatever a neighbour sends, before its handshake or after it, costs at most its own link.

use arbitrary::{Arbitrary, Unstructured};
use spinetail_core::{LinkSettings, inspect::NetworkMap};
use spinetail_proto_routing::{Deframer, Frame, Hello};

use crate::link_script::{LinkScript, Move, NAMES};
use crate::rig::{Neighbour, Rig};
use crate::script::{Step, Subscription};

/// Reads the bytes as frames, sends them to a router as they are, and then plays them as a [`LinkScript`].
pub fn check(bytes: &[u8]) {
    check_codec(bytes);
    let raw = |shakes_hands| [Move::Open(false, shakes_hands, 0), Move::Raw(false, bytes.into())];
    let moves = [false, true].into_iter().flat_map(raw).collect();
    check_router(&LinkScript { moves, ..LinkScript::default() });
    if let Ok(script) = LinkScript::arbitrary_take_rest(Unstructured::new(bytes)) {
        check_router(&script);
    }
}

/// The frames of a stream that arrives in pieces of this size, and whether it ended in an error.
fn bodies(stream: &[u8], piece_bytes: usize) -> (Vec<Vec<u8>>, bool) {
    let (mut deframer, mut bodies) = (Deframer::default(), Vec::new());
    for mut piece in stream.chunks(piece_bytes) {
        loop {
            match deframer.next(&mut piece, 4096) {
                Ok(Some(body)) => bodies.push(body.to_vec()),
                Ok(None) => break,
                Err(_) => return (bodies, true),
            }
        }
    }
    (bodies, false)
}

fn check_codec(stream: &[u8]) {
    let whole = bodies(stream, usize::MAX);
    assert!([1, 7].into_iter().all(|piece_bytes| bodies(stream, piece_bytes) == whole));
    for frame in whole.0.iter().map(Vec::as_slice).chain([stream]).filter_map(|body| Frame::decode(body).ok()) {
        let mut again = Vec::new();
        frame.encode(&mut again);
        assert_eq!(Frame::decode(&again[4..]).as_ref(), Ok(&frame));
        again.clear();
        match frame {
            Frame::Hello { rest, .. } => {
                let Ok(hello) = Hello::decode(rest) else { continue };
                hello.encode(&mut again);
                assert_eq!(Hello::decode(&again), Ok(hello));
            }
            Frame::Transfer(envelope, _) | Frame::Datagram(envelope, _) => {
                envelope.messages().flatten().for_each(|message| message.encode(&mut again));
                let written = spinetail_proto_routing::Envelope { cargo: &again, ..envelope };
                assert!(written.messages().eq(envelope.messages().filter(Option::is_some)));
            }
            _ => {}
        }
    }
}

/// Plays the script. A link that only stands by must stay up, and the router must go on to serve its clients, stop and
/// leave an intact store.
pub fn check_router(script: &LinkScript) {
    let mut settings = script.limits.settings();
    settings.name = NAMES[0].into();
    settings.network.round_robin = script.round_robin;
    settings.network.inbound_flow_control = script.round_robin;
    settings.network.listeners.push(LinkSettings { keepalive: None, ..LinkSettings::default() });
    let mut rig = Rig::new(settings);
    rig.play(&[Step::Subscribe(0, Subscription::default())]);
    let mut bystander = Neighbour::open(&mut rig).shake_hands(&mut rig, "bystander", 0);
    let mut neighbours: [Option<Neighbour>; 2] = [None, None];
    for step in &script.moves {
        match *step {
            Move::Local(ref step) => {
                rig.play(std::slice::from_ref(step));
                if matches!(step, Step::Crash(_) | Step::Stop) {
                    neighbours = [None, None];
                    bystander = Neighbour::open(&mut rig).shake_hands(&mut rig, "bystander", 0);
                }
            }
            Move::Open(which, shakes_hands, terms) => {
                let slot = &mut neighbours[usize::from(which)];
                slot.take().into_iter().for_each(|mut old| old.close(&mut rig));
                let (new, name) = (Neighbour::open(&mut rig), NAMES[1 + usize::from(which)]);
                *slot = Some(if shakes_hands { new.shake_hands(&mut rig, name, terms) } else { new });
            }
            Move::Look => check_map(&rig.map()),
            Move::Raw(which, ref bytes) => connected(&mut neighbours, which, &mut rig).send(&mut rig, bytes),
            Move::Say(which, ref words) => {
                let neighbour = connected(&mut neighbours, which, &mut rig);
                let bytes = words.encode(NAMES[1 + usize::from(which)], &neighbour.heard);
                neighbour.send(&mut rig, &bytes);
            }
        }
        neighbours.iter_mut().flatten().chain([&mut bystander]).for_each(|neighbour| neighbour.send(&mut rig, &[]));
        // A router shakes no hands until its start is stored, so a stalled disk lets the handshake time out.
        let has_timed_out = bystander.is_shaking_hands() && matches!(step, Move::Local(Step::Wait(_)));
        if has_timed_out && !bystander.is_open() {
            bystander = Neighbour::open(&mut rig).shake_hands(&mut rig, "bystander", 0);
        }
        assert!(bystander.is_open(), "another link was closed by {step:?}");
    }
    neighbours.iter_mut().flatten().chain([&mut bystander]).for_each(|neighbour| neighbour.close(&mut rig));
    assert!(rig.drain(), "a client was not served after the links had ended");
    rig.stop();
    rig.verify().expect("a store that this release wrote");
}

/// Whatever was reported, each router is on the map once, and each link joins two of them.
fn check_map(map: &NetworkMap) {
    let count = |name: &str| map.routers.iter().filter(|router| router.name == name).count();
    assert!(map.routers.iter().all(|router| count(&router.name) == 1), "{map:?}");
    for link in &map.links {
        let (near, far) = (&link.near.router, &link.far.router);
        assert!(near != far && count(near) == 1 && count(far) == 1, "{map:?}");
    }
}

fn connected<'a>(neighbours: &'a mut [Option<Neighbour>; 2], which: bool, rig: &mut Rig) -> &'a mut Neighbour {
    let slot = &mut neighbours[usize::from(which)];
    slot.take_if(|neighbour| !neighbour.is_open());
    slot.get_or_insert_with(|| Neighbour::open(rig).shake_hands(rig, NAMES[1 + usize::from(which)], 0))
}
