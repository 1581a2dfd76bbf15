//! Host access lists: which peers a listener admits.
//!
//! Whoever holds an address also controls its reverse DNS. So a name counts only if it resolves back to the peer, and
//! an entry written as an address is never compared with a name.

use std::{net::IpAddr, str::FromStr};

use ipnet::{IpNet, Ipv4Net};
use spinetail_core::LikePattern;

/// The peers that may connect. An empty list admits everybody.
///
/// ```
/// use spinetail_host::access::{HostAccess, Verdict};
///
/// let access: HostAccess = ["10.0.0.0/8", "192.168.1.%"].into_iter().map(str::parse).collect::<Result<_, _>>()?;
/// assert_eq!(access.check([192, 168, 1, 20].into()), Verdict::Allow);
/// assert_eq!(access.check([192, 168, 10, 2].into()), Verdict::Deny);
/// # Ok::<(), spinetail_host::access::EntryError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostAccess(Vec<Entry>);

/// What a peer's address alone decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The peer may connect.
    Allow,
    /// The peer may not connect.
    Deny,
    /// Only a host name could admit the peer: ask [`HostAccess::check_names`].
    NeedsNames,
}

impl HostAccess {
    /// Whether the list has no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Judges a peer without any lookup, so an event loop may call it.
    pub fn check(&self, peer: IpAddr) -> Verdict {
        let peer = peer.to_canonical();
        if self.is_empty() || self.0.iter().any(|entry| entry.admits_address(peer)) {
            Verdict::Allow
        } else if self.0.iter().any(Entry::needs_names) {
            Verdict::NeedsNames
        } else {
            Verdict::Deny
        }
    }

    /// Whether the peer may connect, asking the system's resolver where that is needed. A failed lookup admits nobody.
    ///
    /// This blocks for as long as DNS takes: keep it off the event loop.
    pub fn check_names(&self, peer: IpAddr) -> bool {
        self.check_with(peer, &SystemResolver)
    }

    fn check_with(&self, peer: IpAddr, resolver: &impl Resolver) -> bool {
        let verdict = self.check(peer);
        if verdict != Verdict::NeedsNames {
            return verdict == Verdict::Allow;
        }
        let peer = peer.to_canonical();
        let is_peer = |name: &str| resolver.addresses(name).iter().any(|address| address.to_canonical() == peer);
        let peer_name = std::cell::LazyCell::new(|| {
            // An address given as a name would confirm itself.
            resolver.name(peer).map(|name| fold_name(&name)).filter(|name| name.parse::<IpAddr>().is_err())
        });
        self.0.iter().any(|entry| match &entry.0 {
            Kind::Range(_) | Kind::AddressPattern(_) => false,
            Kind::Host { name, pattern } => {
                let fits = |pattern: &LikePattern| {
                    peer_name.as_deref().is_some_and(|name| pattern.matches(name) && is_peer(name))
                };
                name.as_deref().is_some_and(is_peer) || pattern.as_ref().is_some_and(fits)
            }
        })
    }
}

impl FromIterator<Entry> for HostAccess {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

/// One entry of a list: an address, a CIDR range, a host name, or a LIKE pattern for addresses or for host names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry(Kind);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Kind {
    Range(IpNet),
    AddressPattern(LikePattern),
    /// `db_1` has both parts: `_` is a wildcard, but also common in the names of containers.
    Host {
        name: Option<String>,
        pattern: Option<LikePattern>,
    },
}

/// Why a text is no [`Entry`]. The message never repeats the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EntryError {
    /// It has a `/`, but is no CIDR range.
    #[error("not a CIDR range; write one like 192.168.1.0/24 or 2001:db8::/32")]
    Range,
    /// It looks like an address, but is none.
    #[error("not an IP address; write one like 192.168.1.20 or 2001:db8::1, or a pattern like 192.168.1.%")]
    Address,
    /// It is empty, or has a character that no host name has.
    #[error("not one address, CIDR range, host name or pattern; the wildcards are % and _")]
    Name,
}

impl Entry {
    /// Whether the entry is about host names, and so needs DNS.
    pub(crate) fn needs_names(&self) -> bool {
        matches!(self.0, Kind::Host { .. })
    }

    fn admits_address(&self, peer: IpAddr) -> bool {
        match (&self.0, peer) {
            (Kind::Range(range), _) => range.contains(&peer),
            (Kind::AddressPattern(pattern), IpAddr::V4(peer)) => pattern.matches(&peer.to_string()),
            (Kind::AddressPattern(pattern), IpAddr::V6(peer)) => {
                // Patterns written for SwiftMQ expect Java's spelling, which has no `::`.
                let in_full = peer.segments().map(|group| format!("{group:x}")).join(":");
                pattern.matches(&peer.to_string()) || pattern.matches(&in_full)
            }
            (Kind::Host { .. }, _) => false,
        }
    }
}

impl FromStr for Entry {
    type Err = EntryError;

    fn from_str(text: &str) -> Result<Self, EntryError> {
        let text = text.trim().to_ascii_lowercase();
        if text.contains('/') {
            return text.parse().map(|range| Self(Kind::Range(unmapped(range)))).map_err(|_| EntryError::Range);
        }
        if let Some(address) = parse_address(&text) {
            return Ok(Self(Kind::Range(address.into())));
        }
        let made_of = |allowed: fn(char) -> bool| text.chars().all(|c| allowed(c) || matches!(c, '.' | '%' | '_'));
        if text.is_empty() {
            Err(EntryError::Name)
        } else if text.contains(':') || made_of(|c| c.is_ascii_digit()) {
            let is_pattern = text.contains(['%', '_']) && made_of(|c| c.is_ascii_hexdigit() || c == ':');
            is_pattern.then(|| Self(Kind::AddressPattern(LikePattern::new(&text)))).ok_or(EntryError::Address)
        } else if text.replace(r"\_", "_").chars().all(|c| c.is_ascii_alphanumeric() || "-.%_".contains(c)) {
            let has_wildcard = text.replace(r"\_", "").contains(['%', '_']);
            Ok(Self(Kind::Host {
                name: (!text.contains('%')).then(|| text.replace(r"\_", "_")),
                pattern: has_wildcard.then(|| LikePattern::new(&fold_name(&text))),
            }))
        } else {
            Err(EntryError::Name)
        }
    }
}

/// An address as people write it, with or without brackets. One that is IPv4-mapped comes out as IPv4.
pub(crate) fn parse_address(text: &str) -> Option<IpAddr> {
    let bare = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
    bare.parse().ok().map(|address: IpAddr| address.to_canonical())
}

/// Peers are compared as IPv4 where they are IPv4-mapped, so ranges must be too.
pub(crate) fn unmapped(range: IpNet) -> IpNet {
    let IpNet::V6(v6) = range else { return range };
    let parts = v6.addr().to_ipv4_mapped().zip(v6.prefix_len().checked_sub(96));
    parts.and_then(|(address, bits)| Ipv4Net::new(address, bits).ok()).map_or(range, IpNet::V4)
}

pub(crate) fn fold_name(name: &str) -> String {
    name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase()
}

trait Resolver {
    fn addresses(&self, name: &str) -> Vec<IpAddr>;
    fn name(&self, address: IpAddr) -> Option<String>;
}

struct SystemResolver;

impl Resolver for SystemResolver {
    fn addresses(&self, name: &str) -> Vec<IpAddr> {
        dns_lookup::lookup_host(name).map(Iterator::collect).unwrap_or_default()
    }

    fn name(&self, address: IpAddr) -> Option<String> {
        dns_lookup::lookup_addr(&address).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(entries: &[&str]) -> HostAccess {
        entries.iter().map(|entry| entry.parse().unwrap()).collect()
    }

    fn ip(text: &str) -> IpAddr {
        text.parse().unwrap()
    }

    /// Each row: an address, what its reverse lookup claims, and the name that truly resolves to it.
    struct Zone;
    const ZONE: [(&str, Option<&str>, &str); 6] = [
        ("192.0.2.1", Some("GW.Plant.Example."), "gw.plant.example"),
        ("192.0.2.2", Some("gw.plant.example"), "liar.example"),
        ("192.0.2.3", Some("192.168.1.evil.example"), "192.168.1.evil.example"),
        ("192.0.2.4", None, "db_1"),
        ("192.0.2.5", Some("db-1"), "db-1"),
        ("2001:db8::6", Some("2001:db8::6"), "2001:db8::6"),
    ];

    impl Resolver for Zone {
        fn addresses(&self, name: &str) -> Vec<IpAddr> {
            ZONE.iter().filter(|row| row.2 == name).map(|row| ip(row.0)).collect()
        }

        fn name(&self, address: IpAddr) -> Option<String> {
            ZONE.iter().find(|row| ip(row.0) == address)?.1.map(String::from)
        }
    }

    #[test]
    fn an_empty_list_admits_everybody() {
        assert_eq!(HostAccess::default().check(ip("192.0.2.1")), Verdict::Allow);
    }

    #[test]
    fn address_entries_admit_their_own_peers_and_no_others() {
        for (entry, inside, outside) in [
            ("10.0.0.1", "10.0.0.1", "10.0.0.10"),
            (" 10.0.0.1 ", "::ffff:10.0.0.1", "::10.0.0.1"),
            ("::ffff:10.0.0.1", "10.0.0.1", "10.0.0.2"),
            ("[::1]", "::1", "127.0.0.1"),
            ("10.1.2.3/16", "10.1.255.255", "10.2.0.0"),
            ("::ffff:10.0.0.0/104", "10.9.9.9", "11.0.0.0"),
            ("0.0.0.0/0", "::ffff:192.0.2.1", "2001:db8::1"),
            ("2001:DB8::/32", "2001:db8:ffff::1", "2001:db9::1"),
            ("192.168.1.%", "::ffff:192.168.1.7", "192.168.10.7"),
            ("192.168.1._", "192.168.1.7", "192.168.1.70"),
            ("2001:DB8::%", "2001:db8::7", "2001:db9::7"),
            ("2001:db8:0:0:%", "2001:db8::7", "2001:db8:1::7"),
        ] {
            assert_eq!(list(&[entry]).check(ip(inside)), Verdict::Allow, "{entry} and {inside}");
            assert_eq!(list(&[entry]).check(ip(outside)), Verdict::Deny, "{entry} and {outside}");
        }
        assert_eq!(list(&["%"]).check(ip("2001:db8::1")), Verdict::Allow);
    }

    #[test]
    fn names_are_asked_for_only_when_no_address_entry_fits() {
        let access = list(&["gw.plant.example", "10.0.0.0/8"]);
        assert_eq!(access.check(ip("10.0.0.1")), Verdict::Allow);
        assert_eq!(access.check(ip("192.0.2.1")), Verdict::NeedsNames);
    }

    #[test]
    fn a_name_admits_only_peers_that_it_resolves_to() {
        for (entry, peer, expected) in [
            ("GW.plant.example", "::ffff:192.0.2.1", true),
            ("gw.plant.example", "192.0.2.2", false),
            ("%.PLANT.example", "192.0.2.1", true),
            ("%.plant.example.", "192.0.2.1", true),
            ("%.plant.example", "192.0.2.2", false),
            ("%.plant.example", "192.0.2.4", false),
            ("db_1", "192.0.2.4", true),
            ("db_1", "192.0.2.5", true),
            (r"db\_1", "192.0.2.4", true),
            (r"db\_1", "192.0.2.5", false),
            ("%db%", "2001:db8::6", false),
        ] {
            assert_eq!(list(&[entry]).check_with(ip(peer), &Zone), expected, "{entry} and {peer}");
        }
    }

    #[test]
    fn a_host_name_never_satisfies_an_address_pattern() {
        assert!(!list(&["192.168.1.%", "%.plant.example"]).check_with(ip("192.0.2.3"), &Zone));
    }

    #[test]
    fn the_system_resolver_knows_localhost() {
        assert!(list(&["localhost"]).check_names(ip("127.0.0.1")));
        assert!(!list(&["localhost"]).check_names(ip("127.0.0.2")));
    }

    #[test]
    fn entries_that_could_never_match_are_refused() {
        for (entry, expected) in [
            ("10.0.0.0/33", EntryError::Range),
            ("10.0.0/8", EntryError::Range),
            ("10.0.0.0/255.0.0.0", EntryError::Range),
            ("192.168.1.300", EntryError::Address),
            ("192.168.1.", EntryError::Address),
            ("10.0.0.1:1883", EntryError::Address),
            ("fe80::1%eth0", EntryError::Address),
            ("192.168.1.*", EntryError::Name),
            ("10.0.0.1, 10.0.0.2", EntryError::Name),
            (" ", EntryError::Name),
        ] {
            assert_eq!(entry.parse::<Entry>(), Err(expected), "{entry}");
        }
    }
}
