//! Which web pages may connect. A browser lets any page open a WebSocket to any address that the user can reach, even
//! loopback, and with the user's client certificate. It does tell the server where the page came from.

use std::{str::FromStr, sync::Arc};

use crate::access::parse_address;

/// The pages that may open a WebSocket. A client that names no origin is no page, and always may.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origins {
    /// Those of every site.
    Any,
    /// Those served from the browser's own machine.
    Local,
    /// Those of these sites, in lower case, such as `https://app.example.com:8443`.
    Listed(Arc<[String]>),
}

impl Origins {
    pub(super) fn allow(&self, origin: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Local => host(origin).is_some_and(|host| {
                host.eq_ignore_ascii_case("localhost") || parse_address(host).is_some_and(|it| it.is_loopback())
            }),
            Self::Listed(sites) => sites.iter().any(|site| site.eq_ignore_ascii_case(origin)),
        }
    }

    pub(in crate::transport) fn includes(&self, other: &Self) -> bool {
        match other {
            Self::Listed(sites) => sites.iter().all(|site| self.allow(site)),
            _ => self == other || *self == Self::Any,
        }
    }
}

fn host(origin: &str) -> Option<&str> {
    let (_, authority) = origin.split_once("://")?;
    Some(authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(authority, |(host, _)| host))
}

impl FromStr for Origins {
    type Err = &'static str;

    /// Reads `*`, or origins between commas or spaces.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let site = |text: &str| {
            let site = text.trim_end_matches('/').to_ascii_lowercase();
            // A browser leaves out the scheme's own port.
            let port = if site.starts_with("https:") { ":443" } else { ":80" };
            let is_valid = site == "null" || host(&site).is_some_and(|host| !host.contains(['/', '*']));
            is_valid.then(|| site.strip_suffix(port).unwrap_or(&site).to_owned())
        };
        match text {
            "*" => Ok(Self::Any),
            _ => (text.split([',', ' ']).filter(|part| !part.is_empty()).map(site).collect::<Option<_>>())
                .map(Self::Listed)
                .ok_or(
                    "must be * or a list of sites with no path, such as https://app.example.com, http://localhost:8080",
                ),
        }
    }
}
