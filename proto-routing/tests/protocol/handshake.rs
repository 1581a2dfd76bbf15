//! Two sides agree on terms, and only if each proves the password over what was really said.

use std::sync::Arc;

use spinetail_proto_routing::challenge::{Challenge, HmacSha256, Mechanism, Password};
use spinetail_proto_routing::handshake::{Handshake, Role, Terms};
use spinetail_proto_routing::{Error, Frame, Hello, Limits};

use crate::{decoded, encoded};

const SECRET: Option<&str> = Some("secret");

pub(crate) struct Side {
    handshake: Handshake,
    /// What it has written and the other side has not read.
    pub(crate) out: Vec<u8>,
}

impl Side {
    pub(crate) fn new(role: Role, versions: (u16, u16), hello: &Hello<'_>, password: Option<&str>) -> Self {
        let challenge = Challenge::new(Arc::new(HmacSha256), password.map(|text| Password(text.into())));
        let mut out = Vec::new();
        Self { handshake: Handshake::new(role, versions, hello, challenge, &mut out), out }
    }

    /// Reads one frame, and gives its answer with the terms if they are settled.
    pub(crate) fn hear(&mut self, bytes: &[u8]) -> Result<(Vec<u8>, Option<Terms>), Error> {
        self.out.clear();
        let terms = self.handshake.handle(&Frame::decode(&bytes[4..])?, &mut self.out)?;
        if terms.is_some() {
            self.handshake.accept(&mut self.out);
        }
        Ok((self.out.clone(), terms))
    }
}

fn hello(name: &str, nonce: u8) -> Hello<'_> {
    Hello { name, nonce: [nonce; 32], ..Hello::default() }
}

fn dialler(password: Option<&str>) -> Side {
    Side::new(Role::Dialler, (1, 1), &hello("site", 1), password)
}

fn listener(password: Option<&str>) -> Side {
    Side::new(Role::Listener, (1, 1), &hello("hub", 2), password)
}

/// Runs the four steps, with `wire` seeing each. Gives the dialler's terms and the listener's, or who refused and why.
fn shake_over(
    mut dialler: Side,
    mut listener: Side,
    mut wire: impl FnMut(usize, &mut Vec<u8>),
) -> Result<[Terms; 2], (Role, Error)> {
    let (mut bytes, mut settled) = (dialler.out.clone(), Vec::new());
    for step in 0..4 {
        wire(step, &mut bytes);
        let (role, side) = if step % 2 == 0 { (Role::Listener, &mut listener) } else { (Role::Dialler, &mut dialler) };
        let (answer, terms) = side.hear(&bytes).map_err(|error| (role, error))?;
        assert_eq!(terms.is_some(), step >= 2);
        settled.splice(..0, terms);
        bytes = answer;
    }
    Ok(settled.try_into().unwrap())
}

fn shake(dialler: Side, listener: Side) -> Result<[Terms; 2], (Role, Error)> {
    shake_over(dialler, listener, |_, _| {})
}

fn terms_of(site: &Hello<'_>, hub: &Hello<'_>) -> [Terms; 2] {
    shake(Side::new(Role::Dialler, (1, 1), site, None), Side::new(Role::Listener, (1, 1), hub, None)).unwrap()
}

fn recording() -> Vec<Vec<u8>> {
    let mut steps = Vec::new();
    shake_over(dialler(SECRET), listener(SECRET), |_, bytes| steps.push(bytes.clone())).unwrap();
    steps
}

#[test]
fn each_side_learns_who_the_other_is_and_what_it_takes() {
    let limits = Limits { message_bytes: 500, messages: 20 };
    let site = Hello { epoch: 7, ancestors: [6, 5].into(), limits, window: 10, ..hello("site", 1) };
    let [of_hub, of_site] = terms_of(&site, &hello("hub", 2));
    assert_eq!((&*of_hub.name, of_hub.limits, of_hub.window), ("hub", Limits::default(), 0));
    assert_eq!((&*of_site.name, of_site.limits, of_site.window), ("site", limits, 10));
    assert_eq!((of_site.epoch, &of_site.ancestors[..]), (7, &[6, 5][..]));
}

#[test]
fn the_highest_common_version_is_chosen_and_none_is_refused() {
    let versions = |site, hub| {
        let dialler = Side::new(Role::Dialler, site, &hello("site", 1), None);
        shake(dialler, Side::new(Role::Listener, hub, &hello("hub", 2), None)).map(|both| both.map(|it| it.version))
    };
    assert_eq!(versions((1, 3), (2, 5)), Ok([3, 3]));
    assert_eq!(versions((1, 9), (1, 1)), Ok([1, 1]));
    let refusal = |ours, theirs| Err((Role::Listener, Error::NoCommonVersion { ours, theirs }));
    assert_eq!(versions((1, 1), (2, 3)), refusal((2, 3), (1, 1)));
    assert_eq!(versions((4, 5), (2, 3)), refusal((2, 3), (4, 5)));
}

#[test]
fn xa_takes_one_side_asking_and_compression_also_both_being_able() {
    for bits in 0..16 {
        let [a_wants, b_wants, a_can, b_can] = [1, 2, 4, 8].map(|bit| bits & bit != 0);
        let side = |wants, can| Hello { wants_xa: wants, wants_compression: wants, can_compress: can, ..hello("r", 1) };
        for terms in terms_of(&side(a_wants, a_can), &side(b_wants, b_can)) {
            assert_eq!((terms.xa, terms.compression), (a_wants || b_wants, (a_wants || b_wants) && a_can && b_can));
        }
    }
}

#[test]
fn the_shorter_keepalive_and_the_lower_bandwidth_hold_and_zero_is_none() {
    let side = |value: u32| Hello { keepalive_ms: value, bandwidth: value.into(), ..hello("r", 1) };
    for (site, hub, agreed) in [(0, 0, 0), (0, 9, 9), (9, 0, 9), (4, 9, 4), (9, 4, 4)] {
        for terms in terms_of(&side(site), &side(hub)) {
            assert_eq!((terms.ping_every_ms, terms.bandwidth), (agreed, agreed.into()));
        }
    }
}

#[test]
fn a_wrong_password_is_refused_before_the_listener_proves_anything() {
    assert_eq!(shake(dialler(Some("guess")), listener(SECRET)), Err((Role::Listener, Error::WrongPassword)));
    assert!(matches!(decoded(&recording()[1])[..], [Frame::Hello { .. }]));
}

#[test]
fn a_password_on_one_side_only_is_refused() {
    for (site, hub) in [(SECRET, None), (None, SECRET), (Some(""), None)] {
        assert_eq!(shake(dialler(site), listener(hub)), Err((Role::Listener, Error::PasswordMissing)));
    }
    let (open_hello, _) = listener(None).hear(&dialler(None).out).unwrap();
    assert_eq!(dialler(SECRET).hear(&open_hello), Err(Error::PasswordMissing));
}

#[test]
fn an_empty_proof_does_not_stand_in_for_either_side() {
    for (emptied, role) in [(2, Role::Listener), (3, Role::Dialler)] {
        let result = shake_over(dialler(SECRET), listener(SECRET), |step, bytes| {
            if step == emptied {
                *bytes = encoded(&Frame::Proof(&[]));
            }
        });
        assert_eq!(result, Err((role, Error::WrongPassword)));
    }
}

#[test]
fn a_recorded_handshake_cannot_be_replayed_to_either_side() {
    let steps = recording();
    for (role, name, first) in [(Role::Listener, "hub", 0), (Role::Dialler, "site", 1)] {
        let mut fresh = Side::new(role, (1, 1), &hello(name, 3), SECRET);
        fresh.hear(&steps[first]).unwrap();
        assert_eq!(fresh.hear(&steps[first + 2]), Err(Error::WrongPassword));
    }
}

#[test]
fn a_dialler_does_not_take_its_own_frames_reflected() {
    let mut site = dialler(SECRET);
    let (proof, _) = site.hear(&site.out.clone()).unwrap();
    assert_eq!(site.hear(&proof), Err(Error::WrongPassword));
}

#[test]
fn no_bit_of_a_hello_or_a_proof_can_be_changed_on_the_way() {
    for (changed, frame) in recording().iter().enumerate() {
        for bit in 32..frame.len() * 8 {
            let result = shake_over(dialler(SECRET), listener(SECRET), |step, bytes| {
                if step == changed {
                    bytes[bit / 8] ^= 1 << (bit % 8);
                }
            });
            assert!(result.is_err(), "bit {bit} of step {changed}");
        }
    }
}

#[test]
fn frames_out_of_turn_end_the_handshake_for_good() {
    let steps = recording();
    assert_eq!(listener(SECRET).hear(&steps[2]), Err(Error::Foreign));
    let mut hub = listener(SECRET);
    hub.hear(&steps[0]).unwrap();
    for frame in [&encoded(&Frame::Resume), &steps[2]] {
        assert_eq!(hub.hear(frame), Err(Error::Protocol("a frame came out of turn in the handshake")));
    }
}

#[test]
fn sides_with_different_mechanisms_are_told_both_names() {
    let mut other = recording().swap_remove(0);
    let name = other.windows(11).position(|bytes| bytes == b"hmac-sha256").unwrap();
    other[name..][..11].copy_from_slice(b"other-proof");
    let error = Error::Mechanism { ours: HmacSha256.name().into(), theirs: "other-proof".into() };
    assert_eq!(listener(SECRET).hear(&other), Err(error));
}

#[test]
fn the_password_shows_neither_on_the_wire_nor_in_debug_output() {
    assert!(!recording().concat().windows(6).any(|bytes| bytes == b"secret"));
    assert_eq!(format!("{:?}", Password("secret".into())), "Password(..)");
}
