//! The PROXY protocol, versions 1 and 2: the header in which a load balancer names the client that it relays.

use std::net::SocketAddr;

use ppp::{v1, v2};

use super::TransportError;

const V1_START: &[u8] = b"PROXY ";
const V1_MAX_BYTES: usize = 107;
const V2_START: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";
/// The last two of these are the length of the rest.
const V2_FIXED_BYTES: usize = 16;

/// Gathers one header, however it is split.
#[derive(Debug, Default)]
pub struct HeaderReader(Vec<u8>);

/// A complete header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// `None` where the load balancer speaks for itself, as in a health check.
    pub client: Option<SocketAddr>,
    /// How many of the bytes last given were part of the header. The rest are the client's.
    pub taken: usize,
}

impl HeaderReader {
    /// Takes the next bytes of the connection. It is not to be called again once it has given the header.
    pub fn read(&mut self, bytes: &[u8]) -> Result<Option<Header>, TransportError> {
        let before = self.0.len();
        self.0.extend_from_slice(bytes);
        let Some(length) = length(&self.0).map_err(|problem| TransportError::Proxy(problem.into()))? else {
            return Ok(None);
        };
        let client = client(&self.0[..length]).map_err(TransportError::Proxy)?;
        // A load balancer on a dual-stack socket shows an IPv4 client as an IPv6 address.
        let client = client.map(|client| SocketAddr::new(client.ip().to_canonical(), client.port()));
        Ok(Some(Header { client, taken: length.saturating_sub(before) }))
    }
}

/// The length of the header, once `bytes` hold all of it.
fn length(bytes: &[u8]) -> Result<Option<usize>, &'static str> {
    let begins = |start: &[u8]| bytes.iter().zip(start).all(|(byte, expected)| byte == expected);
    if begins(V1_START) {
        match bytes.iter().take(V1_MAX_BYTES).position(|byte| *byte == b'\n') {
            None if bytes.len() >= V1_MAX_BYTES => Err("its line does not end"),
            end => Ok(end.map(|end| end + 1)),
        }
    } else if begins(V2_START) {
        let Some([.., high, low]) = bytes.first_chunk::<V2_FIXED_BYTES>() else { return Ok(None) };
        let length = V2_FIXED_BYTES + usize::from(u16::from_be_bytes([*high, *low]));
        Ok((length <= bytes.len()).then_some(length))
    } else {
        Err("it began with something else; turn the PROXY protocol on there, or take it out of <proxies>")
    }
}

fn client(header: &[u8]) -> Result<Option<SocketAddr>, String> {
    if header.starts_with(V1_START) {
        if !header.is_ascii() {
            return Err("its line is not ASCII".into());
        }
        return Ok(match v1::Header::try_from(header).map_err(|error| error.to_string())?.addresses {
            v1::Addresses::Tcp4(ends) => Some((ends.source_address, ends.source_port).into()),
            v1::Addresses::Tcp6(ends) => Some((ends.source_address, ends.source_port).into()),
            v1::Addresses::Unknown => None,
        });
    }
    let header = v2::Header::try_from(header).map_err(|error| error.to_string())?;
    Ok(match (header.command, header.addresses) {
        (v2::Command::Proxy, v2::Addresses::IPv4(ends)) => Some((ends.source_address, ends.source_port).into()),
        (v2::Command::Proxy, v2::Addresses::IPv6(ends)) => Some((ends.source_address, ends.source_port).into()),
        _ => None,
    })
}
