//! The HTTP request and response that open a WebSocket.

use base64::{Engine, prelude::BASE64_STANDARD};
use httparse::{EMPTY_HEADER, Header, Request, Response, Status};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::Origins;

/// A browser sends every cookie that it has for the host.
const MAX_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 100;
const SUBPROTOCOLS: [&str; 2] = ["mqtt", "mqttv3.1"];
/// RFC 6455, section 1.3.
const KEY_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
const UPGRADE: &str = "Upgrade: websocket\r\nConnection: Upgrade\r\n";
const VERSION: &str = "Sec-WebSocket-Version: 13\r\n";

/// What a client asks a server for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The `Host` header: a name or an address, and the port unless it is the usual one.
    pub host: String,
    /// The path, with its query if it has one, such as `/mqtt`.
    pub path: String,
}

impl Target {
    /// For a server at `host` and `port`. `None` unless `path` begins with `/` and is ASCII with no spaces.
    pub fn new(host: &str, port: u16, has_tls: bool, path: &str) -> Option<Self> {
        let host = if host.contains(':') { format!("[{host}]") } else { host.into() };
        let host = if port == if has_tls { 443 } else { 80 } { host } else { format!("{host}:{port}") };
        Some(Self { host, path: path.into() }).filter(Self::is_valid)
    }

    fn is_valid(&self) -> bool {
        self.path.starts_with('/') && self.host.bytes().chain(self.path.bytes()).all(|byte| byte.is_ascii_graphic())
    }
}

/// Reads the other end's message.
pub(super) struct Upgrade {
    so_far: Vec<u8>,
    expected: Expected,
}

enum Expected {
    Request(Origins),
    /// With this `Sec-WebSocket-Accept`.
    Response(String),
}

/// An HTTP status, and the reason for both the peer and the log.
type Refusal = (&'static str, String);

impl Upgrade {
    pub(super) fn accept(origins: Origins) -> Self {
        Self { so_far: Vec::new(), expected: Expected::Request(origins) }
    }

    /// Gives the request too.
    pub(super) fn connect(target @ Target { host, path }: &Target, nonce: [u8; 16]) -> Result<(Self, Vec<u8>), String> {
        if !target.is_valid() {
            return Err("the path must begin with /, and it and the host must be ASCII with no spaces".into());
        }
        let key = BASE64_STANDARD.encode(nonce);
        let request = format!(
            "GET {path} HTTP/1.1\r\nHost: {host}\r\n{UPGRADE}{VERSION}Sec-WebSocket-Key: {key}\r\n\
             Sec-WebSocket-Protocol: mqtt\r\n\r\n"
        );
        Ok((Self { so_far: Vec::new(), expected: Expected::Response(proof(&key)) }, request.into()))
    }

    /// Once the message is complete, gives the bytes after it. A server's answer goes into `reply`, also if it refuses.
    pub(super) fn read(&mut self, bytes: &[u8], reply: &mut Vec<u8>) -> Result<Option<Vec<u8>>, String> {
        self.so_far.extend_from_slice(bytes);
        let head = &self.so_far[..self.so_far.len().min(MAX_BYTES)];
        let length = match &self.expected {
            Expected::Response(proof) => read_response(head, proof).map_err(|(_, reason)| reason)?,
            Expected::Request(origins) => read_request(head, origins, reply).map_err(|(status, reason)| {
                let headers = format!("Connection: close\r\n{VERSION}Content-Type: text/plain; charset=utf-8\r\n");
                let length = reason.len() + 1;
                *reply = format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {length}\r\n\r\n{reason}\n").into();
                reason
            })?,
        };
        Ok(length.map(|length| self.so_far.split_off(length)))
    }
}

fn read_request(head: &[u8], origins: &Origins, reply: &mut Vec<u8>) -> Result<Option<usize>, Refusal> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut request = Request::new(&mut headers);
    let Some(length) = complete(request.parse(head), head)? else { return Ok(None) };
    let headers = &*request.headers;
    if (request.method, request.version) != (Some("GET"), Some(1))
        || !upgrades(headers)
        || !tokens(headers, "sec-websocket-version").any(|version| version == "13")
    {
        return Err(("426 Upgrade Required", "this port serves only MQTT over WebSocket, version 13".into()));
    }
    let key = values(headers, "sec-websocket-key").next();
    let Some(key) = key.filter(|key| BASE64_STANDARD.decode(key).is_ok_and(|nonce| nonce.len() == 16)) else {
        return Err(("400 Bad Request", "the request has no valid Sec-WebSocket-Key".into()));
    };
    if let Some(origin) = values(headers, "origin").find(|origin| !origins.allow(origin)) {
        let origin: String = origin.chars().take(100).collect();
        return Err(("403 Forbidden", format!("pages from {origin:?} are not in the listener's allowed-origins")));
    }
    let offered = || tokens(headers, "sec-websocket-protocol");
    let subprotocol = match offered().find(|name| SUBPROTOCOLS.contains(name)) {
        Some(name) => format!("Sec-WebSocket-Protocol: {name}\r\n"),
        None if offered().next().is_none() => String::new(),
        None => return Err(("400 Bad Request", "the subprotocol must be mqtt or mqttv3.1".into())),
    };
    let proof = proof(key);
    *reply = format!("HTTP/1.1 101 Switching Protocols\r\n{UPGRADE}Sec-WebSocket-Accept: {proof}\r\n{subprotocol}\r\n")
        .into();
    Ok(Some(length))
}

fn read_response(head: &[u8], proof: &str) -> Result<Option<usize>, Refusal> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut response = Response::new(&mut headers);
    let Some(length) = complete(response.parse(head), head)? else { return Ok(None) };
    let (status, headers) = (response.code.unwrap_or_default(), &*response.headers);
    let problem = if status != 101 {
        format!("the server answered with HTTP status {status}; check the path")
    } else if !upgrades(headers) || values(headers, "sec-websocket-accept").next() != Some(proof) {
        "the server did not confirm the upgrade".into()
    } else if tokens(headers, "sec-websocket-protocol").any(|name| name != "mqtt")
        || tokens(headers, "sec-websocket-extensions").next().is_some()
    {
        "the server chose a subprotocol or an extension that was not offered".into()
    } else {
        return Ok(Some(length));
    };
    Err(("", problem))
}

/// The length of a message that has been parsed to its end.
fn complete(parsed: httparse::Result<usize>, head: &[u8]) -> Result<Option<usize>, Refusal> {
    match parsed {
        Ok(Status::Complete(length)) => Ok(Some(length)),
        Ok(Status::Partial) if head.len() < MAX_BYTES => Ok(None),
        Ok(Status::Partial) | Err(httparse::Error::TooManyHeaders) => Err((
            "431 Request Header Fields Too Large",
            format!("the upgrade has more than {MAX_BYTES} bytes or {MAX_HEADERS} headers"),
        )),
        Err(error) => Err(("400 Bad Request", format!("the peer does not seem to speak HTTP: {error}"))),
    }
}

fn upgrades(headers: &[Header<'_>]) -> bool {
    let has = |name, wanted| tokens(headers, name).any(|token| token.eq_ignore_ascii_case(wanted));
    has("upgrade", "websocket") && has("connection", "upgrade")
}

/// A value that is not text still counts, as one that matches nothing.
fn values<'a>(headers: &'a [Header<'a>], name: &'a str) -> impl Iterator<Item = &'a str> {
    let named = headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
    named.map(|header| str::from_utf8(header.value).unwrap_or("?").trim())
}

fn tokens<'a>(headers: &'a [Header<'a>], name: &'a str) -> impl Iterator<Item = &'a str> {
    values(headers, name).flat_map(|value| value.split(',')).map(str::trim).filter(|token| !token.is_empty())
}

fn proof(key: &str) -> String {
    BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, [key, KEY_SUFFIX].concat().as_bytes()))
}
