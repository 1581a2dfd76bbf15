//! The MQTT side of one client, without I/O. Unlike the application client, it keeps no message.

use std::{collections::HashSet, iter};

use spinetail_proto_mqtt::{
    QoS, ReasonCode, SubscriptionOptions,
    client::{Client, Decoded, Hello, Response, Terms},
    server::{Outbound, Outgoing, Reply},
};

use crate::client::Fault;

/// For a broker that states no lower limit.
const MAX_IN_FLIGHT: u16 = 1024;
const FILTERS_IN_A_PACKET: usize = 8;
const SUCCESS: ReasonCode = ReasonCode::SUCCESS;

pub(super) struct Peer {
    pub(super) protocol: Client,
    outbound: Outbound,
    qos: QoS,
    aliases: u16,
    /// Known once the broker has accepted.
    pub(super) terms: Option<Terms>,
    /// Not granted yet. Those at the end have been asked for.
    filters: Vec<String>,
    /// Whether each packet id that has ever been used, from 1, waits for its last acknowledgement.
    is_open: Vec<bool>,
    free_ids: Vec<u16>,
    /// The ids of QoS 2 messages that have arrived and are not released.
    unreleased: HashSet<u16>,
    /// How many subscriptions the broker has ended on request.
    pub(super) unsubscribed: u64,
}

impl Peer {
    pub(super) fn new(hello: &Hello<'_>, qos: QoS, filters: Vec<String>, out: &mut Vec<u8>) -> Result<Self, Fault> {
        let protocol =
            Client::connect(hello, out).map_err(|error| Fault::Invalid(format!("cannot log in: {error}")))?;
        Ok(Self {
            protocol,
            outbound: Outbound::new(hello.dialect.version()),
            qos,
            aliases: hello.alias_maximum,
            terms: None,
            filters,
            is_open: Vec::new(),
            free_ids: Vec::new(),
            unreleased: HashSet::new(),
            unsubscribed: 0,
        })
    }

    /// How many of its login and its subscriptions the broker has yet to grant.
    pub(super) fn awaited(&self) -> usize {
        usize::from(self.terms.is_none()) + self.filters.len()
    }

    pub(super) fn unacknowledged(&self) -> usize {
        self.is_open.len() - self.free_ids.len()
    }

    pub(super) fn has_room(&self) -> bool {
        self.terms.is_some_and(|terms| self.unacknowledged() < terms.receive_maximum.min(MAX_IN_FLIGHT).into())
    }

    /// Writes all of a PUBLISH but its payload.
    pub(super) fn publish(&mut self, mut header: Outgoing<'_>, out: &mut Vec<u8>) -> Result<(), Fault> {
        if header.qos != QoS::AtMostOnce {
            header.packet_id = self.open_id();
        }
        self.outbound.publish_header(out, &header).map_err(|_| {
            Fault::Invalid(format!("the broker takes no message of {} bytes; lower --size", header.payload_len))
        })
    }

    /// Subscribes, and unsubscribes without waiting.
    pub(super) fn churn(&mut self, filter: &str, out: &mut Vec<u8>) -> Result<(), Fault> {
        let (first, second) = (self.open_id(), self.open_id());
        self.protocol.subscribe(first, &[(filter, self.options())], out).map_err(cannot_subscribe)?;
        self.protocol.unsubscribe(second, &[filter], out).map_err(cannot_subscribe)
    }

    /// Handles the whole packets in `input`, and gives their length. Each payload goes to `deliver`.
    pub(super) fn handle_bytes(
        &mut self,
        input: &[u8],
        scratch: &mut Vec<u8>,
        out: &mut Vec<u8>,
        mut deliver: impl FnMut(&[u8]),
    ) -> Result<usize, Fault> {
        let mut used = 0;
        while let Decoded::Packet { response, length } =
            self.protocol.decode(&input[used..], scratch).map_err(Fault::Protocol)?
        {
            used += length;
            let Response::Publish(message) = response else {
                self.handle_answer(response, out)?;
                continue;
            };
            let packet_id = message.packet_id;
            match message.qos {
                QoS::AtMostOnce => {}
                QoS::AtLeastOnce => self.outbound.reply(out, &Reply::PubAck { packet_id, reason: SUCCESS }),
                QoS::ExactlyOnce => self.outbound.reply(out, &Reply::PubRec { packet_id, reason: SUCCESS }),
            }
            if message.qos != QoS::ExactlyOnce || self.unreleased.insert(packet_id) {
                deliver(message.payload);
            }
        }
        Ok(used)
    }

    fn handle_answer(&mut self, response: Response<'_>, out: &mut Vec<u8>) -> Result<(), Fault> {
        match response {
            Response::Accepted(terms) if terms.max_qos < self.qos => return Err(lower_qos(terms.max_qos)),
            Response::Accepted(terms) => {
                (self.terms, self.outbound) = (Some(terms), terms.outbound(self.aliases));
                self.subscribe(out)?;
            }
            Response::Refused(reason) => return Err(Fault::ConnectionRefused(reason)),
            Response::Disconnect(reason) => return Err(Fault::Disconnected(reason)),
            Response::SubAck { codes, packet_id } => {
                self.close_id(packet_id);
                let churned = iter::repeat_with(|| "the filter of --churn".into());
                let asked = self.filters.split_off(self.first_asked()).into_iter().chain(churned);
                for (&code, filter) in codes.iter().zip(asked) {
                    match QoS::from_bits(code) {
                        None => return Err(Fault::SubscribeRefused { filter, reason: ReasonCode(code) }),
                        Some(granted) if granted < self.qos => return Err(lower_qos(granted)),
                        Some(_) => {}
                    }
                }
                self.subscribe(out)?;
            }
            Response::PubAck { reason, .. } | Response::PubRec { reason, .. } if reason.is_failure() => {
                return Err(Fault::Invalid(format!("the broker refused a message: {reason}")));
            }
            Response::PubAck { packet_id, .. } | Response::PubComp { packet_id } => self.close_id(packet_id),
            Response::PubRec { packet_id, .. } => {
                self.outbound.reply(out, &Reply::PubRel { packet_id, reason: SUCCESS })
            }
            Response::PubRel { packet_id } => {
                self.unreleased.remove(&packet_id);
                self.outbound.reply(out, &Reply::PubComp { packet_id, reason: SUCCESS });
            }
            Response::UnsubAck { packet_id } => {
                self.close_id(packet_id);
                self.unsubscribed += 1;
            }
            Response::Publish(_) | Response::PingResp => {}
        }
        Ok(())
    }

    fn first_asked(&self) -> usize {
        self.filters.len().saturating_sub(FILTERS_IN_A_PACKET)
    }

    fn options(&self) -> SubscriptionOptions {
        SubscriptionOptions { qos: self.qos, ..SubscriptionOptions::default() }
    }

    fn subscribe(&mut self, out: &mut Vec<u8>) -> Result<(), Fault> {
        if self.filters.is_empty() {
            return Ok(());
        }
        let id = self.open_id();
        let asked = self.filters[self.first_asked()..].iter().map(|filter| (filter.as_str(), self.options()));
        self.protocol.subscribe(id, &Vec::from_iter(asked), out).map_err(cannot_subscribe)
    }

    fn open_id(&mut self) -> u16 {
        let id = self.free_ids.pop().unwrap_or_else(|| {
            self.is_open.push(false);
            self.is_open.len() as u16
        });
        self.is_open[usize::from(id) - 1] = true;
        id
    }

    fn close_id(&mut self, id: u16) {
        if self.is_open.get_mut(usize::from(id).wrapping_sub(1)).is_some_and(std::mem::take) {
            self.free_ids.push(id);
        }
    }
}

fn lower_qos(most: QoS) -> Fault {
    Fault::Invalid(format!("the broker allows QoS {} at most; lower --qos", most as u8))
}

fn cannot_subscribe(error: spinetail_proto_mqtt::Error) -> Fault {
    Fault::Invalid(format!("cannot subscribe: {error}"))
}
