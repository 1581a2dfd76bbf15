//! An endpoint's URL. Only its path and query can hold placeholders, so that no message chooses where it goes.

use std::str::FromStr;

use ureq::http::{Uri, uri::Authority};

use crate::forward::{Template, convert::Message};

/// An `http` or `https` URL.
#[derive(Clone, Debug, PartialEq)]
pub struct Url {
    /// Whether it is `https`.
    pub is_secure: bool,
    /// A name, or an address without brackets.
    pub host: String,
    /// The scheme's own, unless one is stated.
    pub port: u16,
    pub(super) whole: Template,
}

impl FromStr for Url {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (is_secure, rest) = match text.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (false, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (true, rest),
            _ => return Err("must start with http:// or https://"),
        };
        let authority = rest.split(['/', '?']).next().unwrap_or_default();
        if authority.contains("${") {
            return Err("a placeholder may stand in the path and the query, but not in the host or the port");
        } else if authority.contains('@') {
            return Err("must hold no credentials; set user and password");
        } else if rest.contains('#') {
            return Err("must have no fragment; write # as %23");
        }
        let parsed = authority.parse::<Authority>().ok().filter(|parsed| !parsed.host().is_empty());
        let host = parsed.as_ref().ok_or("has no valid host")?.host();
        let port = match &authority[host.len()..] {
            "" => Some(if is_secure { 443 } else { 80 }),
            port => port.strip_prefix(':').and_then(|port| port.parse().ok()).filter(|port| *port > 0),
        };
        let whole: Template = text.parse()?;
        if !text.is_ascii() || whole.as_url(&Message::EXAMPLE)?.parse::<Uri>().is_err() {
            return Err("is not a valid URL; percent-encode spaces and other special characters");
        }
        let port = port.ok_or("the port must be a number from 1 to 65535")?;
        Ok(Self { is_secure, host: host.trim_matches(['[', ']']).into(), port, whole })
    }
}
