//! What one connection has sent and received, without I/O: packet ids, open acknowledgements and waiting messages.

use std::collections::{HashMap, HashSet, VecDeque};

use spinetail_proto_mqtt::{
    QoS, ReasonCode, SubscriptionOptions, Version,
    client::{Client, Decoded, Hello, Response, Terms},
    server::{Incoming, Outbound, Outgoing, Reply},
    topic,
};

use super::{Fault, Message, Properties};

pub(super) const MAX_IN_FLIGHT: u16 = 1024;
/// MQTT 3 cannot state a limit, and Mosquitto's is this unless it is configured otherwise.
const MAX_QOS_2_IN_FLIGHT_IN_MQTT_3: u16 = 20;
const MAX_INBOX_BYTES: usize = 64 << 20;
const SUCCESS: ReasonCode = ReasonCode::SUCCESS;

/// What a packet id of ours waits for.
enum Awaited {
    /// With the topic, to name it if it is refused.
    PubAck(String),
    PubRec(String),
    PubComp,
    SubAck(String),
    UnsubAck,
}

pub(super) struct Exchange {
    protocol: Client,
    outbound: Outbound,
    /// Known once the broker has accepted.
    pub(super) terms: Option<Terms>,
    /// Packets that the wire has not been given yet.
    pub(super) out: Vec<u8>,
    awaited: HashMap<u16, Awaited>,
    last_id: u16,
    /// Not acknowledged until they are taken, with their packet ids.
    inbox: VecDeque<(u16, Message)>,
    inbox_bytes: usize,
    /// The ids of QoS 2 messages that have arrived and are not released.
    unreleased: HashSet<u16>,
    pub(super) open_pings: usize,
    /// Whether it has ever subscribed, or been sent a message.
    pub(super) is_receiver: bool,
    pub(super) refusal: Option<Fault>,
    /// If this is set, every publish that has ended goes here with its packet id, and none into `refusal`.
    pub(super) outcomes: Option<Vec<(u16, Result<(), Fault>)>>,
    pub(super) granted: Option<Result<QoS, Fault>>,
}

impl Exchange {
    pub(super) fn new(hello: &Hello<'_>) -> Result<Self, Fault> {
        let mut out = Vec::new();
        let protocol = Client::connect(hello, &mut out).map_err(invalid("cannot write the CONNECT"))?;
        Ok(Self {
            protocol,
            outbound: Outbound::new(hello.dialect.version()),
            terms: None,
            out,
            awaited: HashMap::new(),
            // A resumed session may hold an open QoS 2 id of an earlier process, and would take its reuse for a repeat.
            last_id: if hello.clean_start { 0 } else { getrandom::u32().unwrap_or(0) as u16 },
            inbox: VecDeque::new(),
            inbox_bytes: 0,
            unreleased: HashSet::new(),
            open_pings: 0,
            is_receiver: false,
            refusal: None,
            outcomes: None,
            granted: None,
        })
    }

    pub(super) fn version(&self) -> Version {
        self.outbound.version()
    }

    pub(super) fn is_settled(&self) -> bool {
        self.awaited.is_empty()
    }

    pub(super) fn has_message(&self) -> bool {
        !self.inbox.is_empty()
    }

    pub(super) fn has_room(&self, qos: QoS) -> bool {
        let most = match qos {
            QoS::AtMostOnce => return true,
            QoS::ExactlyOnce if self.version() != Version::V5 => MAX_QOS_2_IN_FLIGHT_IN_MQTT_3,
            _ => self.terms.map_or(0, |terms| terms.receive_maximum.min(MAX_IN_FLIGHT)),
        };
        self.awaited.len() < most.into()
    }

    pub(super) fn has_room_for_request(&self) -> bool {
        self.awaited.len() < MAX_IN_FLIGHT.into()
    }

    /// Gives the packet id, which means nothing at QoS 0.
    pub(super) fn publish(&mut self, message: &Message) -> Result<u16, Fault> {
        let Message { topic, payload, qos, retain, expiry, properties } = message;
        let cannot = |why: &dyn std::fmt::Display| Fault::Invalid(format!("cannot publish to {topic:?}: {why}"));
        topic::validate_name(topic.as_bytes()).map_err(|error| cannot(&error))?;
        if let Some(terms) = self.terms.filter(|terms| *qos > terms.max_qos) {
            return Err(cannot(&format_args!("the broker takes QoS {} at most", terms.max_qos as u8)));
        }
        if *retain && self.terms.is_some_and(|terms| !terms.retain_available) {
            return Err(cannot(&"the broker takes no retained messages"));
        }
        let packet_id = self.free_id();
        let (qos, retain, payload_len) = (*qos, *retain, payload.len());
        let bare = Outgoing { topic: topic.as_bytes(), payload_len, qos, retain, packet_id, ..Outgoing::default() };
        let header = Outgoing { expiry: *expiry, properties: &properties.0, ..bare };
        self.outbound
            .publish_header(&mut self.out, &header)
            .map_err(|_| cannot(&format_args!("with {payload_len} bytes it is larger than the broker takes")))?;
        self.out.extend_from_slice(payload);
        match qos {
            QoS::AtMostOnce => None,
            QoS::AtLeastOnce => self.awaited.insert(packet_id, Awaited::PubAck(topic.clone())),
            QoS::ExactlyOnce => self.awaited.insert(packet_id, Awaited::PubRec(topic.clone())),
        };
        Ok(packet_id)
    }

    pub(super) fn subscribe(&mut self, filter: &str, qos: QoS) -> Result<(), Fault> {
        let (id, options) = (self.free_id(), SubscriptionOptions { qos, ..SubscriptionOptions::default() });
        topic::validate_filter(filter)
            .and_then(|()| self.protocol.subscribe(id, &[(filter, options)], &mut self.out))
            .map_err(invalid(&format!("cannot subscribe to {filter:?}")))?;
        self.awaited.insert(id, Awaited::SubAck(filter.into()));
        self.is_receiver = true;
        Ok(())
    }

    pub(super) fn unsubscribe(&mut self, filter: &str) -> Result<(), Fault> {
        let id = self.free_id();
        topic::validate_filter(filter)
            .and_then(|()| self.protocol.unsubscribe(id, &[filter], &mut self.out))
            .map_err(invalid(&format!("cannot unsubscribe from {filter:?}")))?;
        self.awaited.insert(id, Awaited::UnsubAck);
        Ok(())
    }

    pub(super) fn ping(&mut self) {
        self.protocol.ping(&mut self.out);
        self.open_pings += 1;
    }

    pub(super) fn disconnect(&mut self) {
        self.protocol.disconnect(&mut self.out);
    }

    /// The oldest waiting message. Its acknowledgement goes out with the next write.
    pub(super) fn take_message(&mut self) -> Option<Message> {
        let (packet_id, message) = self.inbox.pop_front()?;
        self.inbox_bytes -= weight(&message);
        match message.qos {
            QoS::AtMostOnce => {}
            QoS::AtLeastOnce => self.reply(Reply::PubAck { packet_id, reason: SUCCESS }),
            QoS::ExactlyOnce => self.reply(Reply::PubRec { packet_id, reason: SUCCESS }),
        }
        Some(message)
    }

    /// Handles the whole packets in `input`, and removes them.
    pub(super) fn handle_bytes(&mut self, input: &mut Vec<u8>) -> Result<(), Fault> {
        let (mut taken, mut scratch) = (0, Vec::new());
        while let Decoded::Packet { response, length } =
            self.protocol.decode(&input[taken..], &mut scratch).map_err(Fault::Protocol)?
        {
            self.handle(response)?;
            taken += length;
        }
        input.drain(..taken);
        Ok(())
    }

    fn handle(&mut self, response: Response<'_>) -> Result<(), Fault> {
        match response {
            Response::Accepted(terms) => (self.terms, self.outbound) = (Some(terms), terms.outbound(0)),
            Response::Refused(reason) => return Err(Fault::ConnectionRefused(reason)),
            Response::Disconnect(reason) => return Err(Fault::Disconnected(reason)),
            Response::Publish(incoming) => self.handle_publish(&incoming)?,
            Response::PubRel { packet_id } => {
                self.unreleased.remove(&packet_id);
                self.reply(Reply::PubComp { packet_id, reason: SUCCESS });
            }
            Response::PingResp => self.open_pings = self.open_pings.saturating_sub(1),
            Response::PubAck { packet_id, .. }
            | Response::PubRec { packet_id, .. }
            | Response::PubComp { packet_id }
            | Response::SubAck { packet_id, .. }
            | Response::UnsubAck { packet_id } => self.handle_answer(packet_id, response),
        }
        Ok(())
    }

    fn handle_answer(&mut self, packet_id: u16, answer: Response<'_>) {
        let Some(awaited) = self.awaited.remove(&packet_id) else { return };
        match (awaited, answer) {
            (Awaited::PubAck(topic), Response::PubAck { reason, .. })
            | (Awaited::PubRec(topic), Response::PubRec { reason, .. })
                if reason.is_failure() =>
            {
                let refusal = Fault::PublishRefused { topic, reason, count: 1 };
                match (&mut self.outcomes, &mut self.refusal) {
                    (Some(outcomes), _) => outcomes.push((packet_id, Err(refusal))),
                    (None, Some(Fault::PublishRefused { count, .. })) => *count += 1,
                    (None, none) => *none = Some(refusal),
                }
            }
            (Awaited::PubRec(_) | Awaited::PubComp, Response::PubRec { .. }) => {
                self.awaited.insert(packet_id, Awaited::PubComp);
                self.reply(Reply::PubRel { packet_id, reason: SUCCESS });
            }
            (Awaited::SubAck(filter), Response::SubAck { codes: &[code, ..], .. }) => {
                let refusal = Fault::SubscribeRefused { filter, reason: ReasonCode(code) };
                self.granted = Some(QoS::from_bits(code).ok_or(refusal));
            }
            (Awaited::PubAck(_), Response::PubAck { .. }) | (Awaited::PubComp, Response::PubComp { .. }) => {
                self.outcomes.iter_mut().for_each(|outcomes| outcomes.push((packet_id, Ok(()))));
            }
            (Awaited::UnsubAck, Response::UnsubAck { .. }) => {}
            // An answer of the wrong kind proves nothing, so the right one is still due.
            (awaited, _) => _ = self.awaited.insert(packet_id, awaited),
        }
    }

    fn handle_publish(&mut self, incoming: &Incoming<'_>) -> Result<(), Fault> {
        let Incoming { topic, payload, qos, retain, packet_id, expiry, properties } = *incoming;
        self.is_receiver = true;
        if qos == QoS::ExactlyOnce && !self.unreleased.insert(packet_id) {
            if self.inbox.iter().all(|(waiting, _)| *waiting != packet_id) {
                self.reply(Reply::PubRec { packet_id, reason: SUCCESS });
            }
            return Ok(());
        }
        // The oldest is not counted, so that one message of any size leaves room for those behind it.
        if self.inbox_bytes - self.inbox.front().map_or(0, |(_, first)| weight(first)) > MAX_INBOX_BYTES {
            return Err(Fault::Backlog);
        }
        let (topic, properties) = (String::from_utf8_lossy(topic).into(), Properties(properties.into()));
        let message = Message { topic, payload: payload.into(), qos, retain, expiry, properties };
        self.inbox_bytes += weight(&message);
        self.inbox.push_back((packet_id, message));
        Ok(())
    }

    fn reply(&mut self, reply: Reply<'_>) {
        self.outbound.reply(&mut self.out, &reply);
    }

    fn free_id(&mut self) -> u16 {
        loop {
            self.last_id = self.last_id.checked_add(1).unwrap_or(1);
            if !self.awaited.contains_key(&self.last_id) {
                return self.last_id;
            }
        }
    }
}

fn weight(message: &Message) -> usize {
    size_of::<Message>() + message.topic.len() + message.payload.len() + message.properties.0.len()
}

fn invalid(what: &str) -> impl FnOnce(spinetail_proto_mqtt::Error) -> Fault {
    move |error| Fault::Invalid(format!("{what}: {error}"))
}
