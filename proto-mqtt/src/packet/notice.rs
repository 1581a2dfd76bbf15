//! A reason code and properties, each left out when there is nothing to say: all of DISCONNECT and AUTH, and the end of
//! an acknowledgement.

use alloc::vec::Vec;

use super::{Decoder, PacketType};
use crate::property::{Properties, PropertyId};
use crate::{Error, ReasonCode, TooLarge, Version, wire};

/// The body of a DISCONNECT or AUTH.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Notice<'a> {
    /// Why it is sent. MQTT 3 can only say success.
    pub reason: ReasonCode,
    /// The properties.
    pub properties: Properties<'a>,
}

impl<'a> Notice<'a> {
    /// The header's checks have made sure that `body` is empty in MQTT 3.
    pub(super) fn decode(decoder: Decoder, kind: PacketType, body: &'a [u8]) -> Result<Self, Error> {
        let Some((&code, rest)) = body.split_first() else {
            return decoder.reason(ReasonCode::SUCCESS.0, kind).map(|_| Self::default());
        };
        let reason = decoder.reason(code, kind)?;
        // AUTH alone has no form that ends after its reason code.
        if rest.is_empty() && kind != PacketType::Auth {
            return Ok(Self { reason, properties: Properties::EMPTY });
        }
        let (rest, properties) = decoder.properties(rest, kind)?;
        wire::end(rest, kind)?;
        if kind == PacketType::Auth && !properties.contains(PropertyId::AuthenticationMethod) {
            return Err(Error::MissingAuthenticationMethod);
        }
        Ok(Self { reason, properties })
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>, version: Version, kind: PacketType) -> Result<(), TooLarge> {
        wire::put_packet(out, kind, |out| {
            self.put(out, version);
            Ok(())
        })
    }

    /// Whether it takes no bytes.
    #[inline]
    pub(super) fn is_implied(&self, version: Version) -> bool {
        version != Version::V5 || self.reason == ReasonCode::SUCCESS && self.properties.is_empty()
    }

    pub(super) fn put(&self, out: &mut Vec<u8>, version: Version) {
        if !self.is_implied(version) {
            out.push(self.reason.0);
            if !self.properties.is_empty() {
                self.properties.encode(out, version);
            }
        }
    }
}
