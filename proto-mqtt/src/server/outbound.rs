//! The writing half: packets in the client's version, never larger than the client allows.

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::alias::{AssignedAliases, Lookup};
use super::{Connect, Reply};
use crate::packet::PublishLayout;
use crate::property::PropertyId;
use crate::{QoS, TooLarge, Version};

/// The encoded sizes of a Topic Alias and a Message Expiry Interval, with their identifiers.
const ALIAS_BYTES: usize = 3;
const EXPIRY_BYTES: usize = 5;

/// A message for a client, without its payload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outgoing<'a> {
    /// A valid topic name.
    pub topic: &'a [u8],
    /// Encoded properties, as in [`Incoming::properties`](super::Incoming::properties).
    pub properties: &'a [u8],
    /// Subscription Identifiers, encoded by [`put_subscription_id`](crate::put_subscription_id).
    pub subscription_ids: &'a [u8],
    /// The seconds that the message has left.
    pub expiry: Option<u32>,
    /// The size of the payload.
    pub payload_len: usize,
    /// The quality of service.
    pub qos: QoS,
    /// The RETAIN flag.
    pub retain: bool,
    /// Whether this may have been sent before. Ignored at QoS 0.
    pub dup: bool,
    /// The packet identifier. Ignored at QoS 0.
    pub packet_id: u16,
}

/// Writes to one client. Everything that it writes must be sent, in that order, since packets define topic aliases.
#[derive(Debug)]
pub struct Outbound {
    aliases: Option<Box<AssignedAliases>>,
    max_packet_bytes: u32,
    alias_maximum: u16,
    version: Version,
}

impl Outbound {
    /// For a client of which only the version is known: no size limit and no topic aliases.
    pub const fn new(version: Version) -> Self {
        Self { aliases: None, max_packet_bytes: u32::MAX, alias_maximum: 0, version }
    }

    /// For the client that sent `connect`. The first topics sent get aliases, until there are as many as the client or
    /// `alias_limit` allows, or their names add up to 32 KiB.
    pub fn for_client(connect: &Connect<'_>, alias_limit: u16) -> Self {
        Self::with_limits(connect.version, connect.max_packet_bytes(), connect.alias_maximum().min(alias_limit))
    }

    pub(crate) const fn with_limits(version: Version, max_packet_bytes: u32, alias_maximum: u16) -> Self {
        Self { aliases: None, max_packet_bytes, alias_maximum, version }
    }

    /// The connection's version.
    #[inline]
    pub const fn version(&self) -> Version {
        self.version
    }

    /// Appends all of a PUBLISH but its payload, which must follow. MQTT 3 gets no properties.
    ///
    /// A message that is too large for the client or for MQTT writes nothing and changes no alias. One that fits only
    /// without an alias is sent without.
    #[inline]
    pub fn publish_header(&mut self, out: &mut Vec<u8>, publish: &Outgoing<'_>) -> Result<(), TooLarge> {
        if self.alias_maximum != 0 && self.put_with_alias(out, publish).is_ok() {
            return Ok(());
        }
        self.put(out, publish, publish.topic, None)
    }

    /// Appends `reply` in the shortest form of the connection's version. It writes nothing if the version has no such
    /// packet, or if even that form is too large for the client.
    #[inline]
    pub fn reply(&self, out: &mut Vec<u8>, reply: &Reply<'_>) {
        let (Ok(()) | Err(TooLarge)) = reply.encode(out, self.version, self.max_packet_bytes);
    }

    /// Fails if there is no room for the alias, in the table or in the packet.
    fn put_with_alias(&mut self, out: &mut Vec<u8>, publish: &Outgoing<'_>) -> Result<(), TooLarge> {
        match self.aliases.get_or_insert_default().look_up(publish.topic, self.alias_maximum) {
            Lookup::Known(alias) => self.put(out, publish, &[], Some(alias)),
            Lookup::Free { alias, position } => {
                self.put(out, publish, publish.topic, Some(alias))?;
                self.aliases.get_or_insert_default().assign(publish.topic, alias, position);
                Ok(())
            }
            Lookup::Full => Err(TooLarge),
        }
    }

    #[inline(always)]
    fn put(&self, out: &mut Vec<u8>, publish: &Outgoing<'_>, topic: &[u8], alias: Option<u16>) -> Result<(), TooLarge> {
        let Outgoing { properties, subscription_ids, expiry, payload_len, qos, retain, dup, packet_id, .. } = *publish;
        let properties_len = (self.version == Version::V5).then(|| {
            properties.len()
                + subscription_ids.len()
                + expiry.map_or(0, |_| EXPIRY_BYTES)
                + alias.map_or(0, |_| ALIAS_BYTES)
        });
        let layout = PublishLayout { topic, properties_len, payload_len, qos, retain, dup, packet_id };
        layout.put(out, layout.remaining_length(self.max_packet_bytes)?);
        if let Some(1..) = properties_len {
            if let Some([a, b, c, d]) = expiry.map(u32::to_be_bytes) {
                out.extend_from_slice(&[PropertyId::MessageExpiry as u8, a, b, c, d]);
            }
            if let Some([high, low]) = alias.map(u16::to_be_bytes) {
                out.extend_from_slice(&[PropertyId::TopicAlias as u8, high, low]);
            }
            out.extend_from_slice(properties);
            out.extend_from_slice(subscription_ids);
        }
        Ok(())
    }
}
