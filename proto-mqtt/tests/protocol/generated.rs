//! What holds for any packet: round trips, prefixes, and no panic on damaged or arbitrary bytes.

use std::collections::HashMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use spinetail_proto_mqtt::packet::*;
use spinetail_proto_mqtt::property::{Place, Properties, Property};
use spinetail_proto_mqtt::server::{Decoded, Outgoing, client_id_hint};
use spinetail_proto_mqtt::{QoS, ReasonCode, SubscriptionOptions, Version};

use crate::notation::{Connection, MAX_PACKET, seeded};
use crate::outbound::client;

/// The material for one valid packet.
#[derive(Clone, Debug)]
struct Recipe {
    version: Version,
    kind: PacketType,
    sender: Sender,
    text: String,
    data: Vec<u8>,
    number: u16,
    qos: QoS,
    flags: [bool; 4],
    /// Chooses among the properties and reason codes.
    choice: u32,
}

prop_compose! {
    fn recipes()(
        version in select(&Version::ALL[..]),
        kind in 1..=15_u8,
        text in "[a-z/é\u{1}𝄞]{1,20}",
        data in prop_oneof![9 => vec(any::<u8>(), 0..200), 1 => Just(vec![7; 16_384])],
        number in 1..=u16::MAX,
        qos in 0..3_u8,
        flags in any::<[bool; 4]>(),
        choice in any::<u32>(),
        from_server in any::<bool>(),
    ) -> Recipe {
        let kind = PacketType::from_first_byte(kind << 4).unwrap();
        let version = if kind == PacketType::Auth { Version::V5 } else { version };
        let sender = match kind {
            PacketType::Connect | PacketType::Subscribe | PacketType::Unsubscribe | PacketType::PingReq => {
                Sender::Client
            }
            PacketType::ConnAck | PacketType::SubAck | PacketType::UnsubAck | PacketType::PingResp => Sender::Server,
            PacketType::Disconnect if version != Version::V5 => Sender::Client,
            _ => if from_server { Sender::Server } else { Sender::Client },
        };
        Recipe { version, kind, sender, text, data, number, qos: QoS::from_bits(qos).unwrap(), flags, choice }
    }
}

impl Recipe {
    fn properties<'a>(&self, place: Place, buffer: &'a mut Vec<u8>) -> Properties<'a> {
        let (text, number) = (self.text.as_str(), self.number);
        let candidates = [
            Property::AuthenticationMethod(text),
            Property::User((text, "")),
            Property::PayloadIsUtf8(self.flags[0]),
            Property::MessageExpiry(self.choice),
            Property::ResponseTopic(text),
            Property::TopicAlias(number % 4 + 1),
            Property::CorrelationData(&self.data),
            Property::SubscriptionIdentifier(self.choice >> 5 | 1),
            Property::WillDelay(self.choice),
            Property::ReasonString(text),
            Property::ReceiveMaximum(number),
            Property::User(("", text)),
        ];
        let mut list = Vec::new();
        for (bit, candidate) in candidates.into_iter().enumerate() {
            list.push(candidate);
            let wanted = self.version == Version::V5 && (self.choice >> bit & 1 == 1 || bit == 0);
            if !wanted || Properties::build(&list, place, self.sender, buffer).is_err() {
                list.pop();
            }
        }
        Properties::build(&list, place, self.sender, buffer).unwrap()
    }

    fn packet<'a>(&'a self, [first, second]: &'a mut [Vec<u8>; 2]) -> Packet<'a> {
        let Self { version, kind, sender, ref text, ref data, number: packet_id, qos, flags, choice } = *self;
        let (v5, topic, payload) = (version == Version::V5, text.as_bytes(), data.as_slice());
        let properties = self.properties(Place::Packet(kind), first);
        let reasons: Vec<_> = (0..=255).map(ReasonCode).filter(|code| v5 && code.is_allowed(kind, sender)).collect();
        let reason = reasons.get(choice as usize % reasons.len().max(1)).copied().unwrap_or_default();
        let ack = Ack { packet_id, reason, properties };
        match kind {
            PacketType::Connect => {
                let will =
                    Will { topic, payload, properties: self.properties(Place::Will, second), qos, retain: flags[0] };
                Packet::Connect(Connect {
                    version,
                    bridge: false,
                    client_id: text,
                    clean_start: flags[0],
                    keep_alive: packet_id,
                    properties,
                    will: flags[1].then_some(will),
                    user_name: flags[2].then_some(text),
                    password: (flags[3] && (flags[2] || v5)).then_some(payload),
                })
            }
            PacketType::ConnAck => {
                let session_present = flags[0] && version != Version::V31 && !reason.is_failure();
                Packet::ConnAck(ConnAck { session_present, reason, properties })
            }
            PacketType::Publish => {
                let (dup, packet_id) = if qos == QoS::AtMostOnce { (false, 0) } else { (flags[1], packet_id) };
                Packet::Publish(Publish { topic, payload, properties, qos, retain: flags[0], dup, packet_id })
            }
            PacketType::PubAck => Packet::PubAck(ack),
            PacketType::PubRec => Packet::PubRec(ack),
            PacketType::PubRel => Packet::PubRel(ack),
            PacketType::PubComp => Packet::PubComp(ack),
            PacketType::Subscribe => {
                let options = SubscriptionOptions { qos, no_local: v5 && flags[0], ..SubscriptionOptions::default() };
                let subscriptions = Subscriptions::build(&[(text, options), ("+/#", options)], second).unwrap();
                Packet::Subscribe(Subscribe { packet_id, properties, subscriptions })
            }
            PacketType::Unsubscribe => {
                let filters = Filters::build(&["$share/g/#", text], second).unwrap();
                Packet::Unsubscribe(Unsubscribe { packet_id, properties, filters })
            }
            PacketType::SubAck => {
                second.resize(data.len() + 1, reason.0);
                Packet::SubAck(FilterAck { packet_id, properties, codes: second })
            }
            PacketType::UnsubAck => {
                second.resize(usize::from(v5), reason.0);
                Packet::UnsubAck(FilterAck { packet_id, properties, codes: second })
            }
            PacketType::PingReq => Packet::PingReq,
            PacketType::PingResp => Packet::PingResp,
            PacketType::Disconnect => Packet::Disconnect(Notice { reason, properties }),
            PacketType::Auth => Packet::Auth(Notice { reason, properties }),
        }
    }

    fn bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.packet(&mut Default::default()).encode(&mut out, self.version).unwrap();
        out
    }
}

/// Gives `input` to every reader. Whatever the codec accepts must survive being written and read again.
fn read_in_every_way(input: &[u8]) {
    client_id_hint(input);
    for Connection { mut inbound, mut scratch, .. } in
        Version::ALL.map(Connection::connected).into_iter().chain([Connection::new()])
    {
        match inbound.decode(input, &mut scratch) {
            Ok(Decoded::Packet { length, .. }) => assert!(length <= input.len()),
            Ok(Decoded::Incomplete { needed }) => assert!(needed > input.len() && needed <= MAX_PACKET as usize),
            Err(error) => assert!(error.reason_code().is_failure()),
        }
    }
    for decoder in
        Version::ALL.into_iter().flat_map(|v| [Decoder::new(v, Sender::Client), Decoder::new(v, Sender::Server)])
    {
        if let Ok(Frame::Packet { packet, .. }) = decoder.decode(input) {
            let mut out = Vec::new();
            packet.encode(&mut out, decoder.version).unwrap();
            assert_eq!(decoder.decode(&out), Ok(Frame::Packet { packet, length: out.len() }));
        }
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_packet_is_read_as_it_was_written(recipe in recipes()) {
        let (bytes, mut buffers) = (recipe.bytes(), Default::default());
        let expected = Frame::Packet { packet: recipe.packet(&mut buffers), length: bytes.len() };
        prop_assert_eq!(Decoder::new(recipe.version, recipe.sender).decode(&bytes), Ok(expected));
    }

    #[test]
    fn every_prefix_asks_for_the_right_amount(recipe in recipes()) {
        let bytes = recipe.bytes();
        let header = 2 + bytes[1..].iter().take_while(|&&byte| byte >= 0x80).count();
        let readable =
            recipe.sender == Sender::Client && recipe.kind != PacketType::Auth && bytes.len() <= MAX_PACKET as usize;
        let Connection { mut inbound, mut scratch, .. } =
            if recipe.kind == PacketType::Connect { Connection::new() } else { Connection::connected(recipe.version) };
        for cut in (0..bytes.len().min(300)).chain([bytes.len() - 1]) {
            let needed = if cut < header { cut + 1 } else { bytes.len() };
            let (prefix, decoder) = (&bytes[..cut], Decoder::new(recipe.version, recipe.sender));
            prop_assert_eq!(decoder.decode(prefix), Ok(Frame::Incomplete { needed }));
            if readable {
                prop_assert_eq!(inbound.decode(prefix, &mut scratch), Ok(Decoded::Incomplete { needed }));
            }
        }
        if readable {
            let decoded = inbound.decode(&bytes, &mut scratch);
            let whole = matches!(decoded, Ok(Decoded::Packet { length, .. }) if length == bytes.len());
            prop_assert!(whole);
        }
    }

    #[test]
    fn damaged_packets_never_panic(recipe in recipes(), damage in vec(any::<(Index, u8)>(), 1..4)) {
        let mut bytes = recipe.bytes();
        for (position, byte) in damage {
            let position = position.index(bytes.len().min(80));
            bytes[position] = byte;
        }
        read_in_every_way(&bytes);
    }

    #[test]
    fn arbitrary_bytes_never_panic(first in any::<u8>(), body in vec(prop_oneof![0..4_u8, any::<u8>()], 0..40)) {
        read_in_every_way(&body);
        read_in_every_way(&[&[first, body.len() as u8], &body[..]].concat());
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_client_can_follow_the_aliases_and_gets_all_that_fits(
        limit in 10..200_u32,
        aliases in 0..12_u16,
        messages in vec(("(a/long/shared/prefix/)?[ab]{1,3}", 0..150_usize), 1..80),
    ) {
        let mut outbound = client(limit, aliases, u16::MAX);
        let decoder = Decoder { max_packet_bytes: limit, ..Decoder::new(Version::V5, Sender::Server) };
        let mut known = HashMap::new();
        for (topic, payload_len) in messages {
            let (topic, payload, mut out) = (topic.as_bytes(), vec![1; payload_len], Vec::new());
            if outbound.publish_header(&mut out, &Outgoing { topic, payload_len, ..Outgoing::default() }).is_err() {
                let plain = Packet::Publish(Publish { topic, payload: &payload, ..Publish::default() });
                plain.encode(&mut out, Version::V5).unwrap();
                prop_assert!(out.len() > limit as usize);
                continue;
            }
            out.extend(&payload);
            let Ok(Frame::Packet { packet: Packet::Publish(publish), .. }) = decoder.decode(&out) else {
                panic!("{out:?}")
            };
            prop_assert_eq!(publish.payload, payload);
            if let Some(Property::TopicAlias(alias)) = publish.properties.iter().next() {
                prop_assert!(alias <= aliases);
                prop_assert_eq!(known.contains_key(&alias), publish.topic.is_empty());
                prop_assert_eq!(&known.entry(alias).or_insert(publish.topic.to_vec())[..], topic);
            } else {
                prop_assert_eq!(publish.topic, topic);
            }
        }
    }
}
