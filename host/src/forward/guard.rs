//! The black and white lists: which addresses a forwarder may dial.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    str::FromStr,
    sync::{Arc, LazyLock},
};

use dns_lookup::LookupErrorKind;
use ipnet::IpNet;

use crate::access::{fold_name, parse_address, unmapped};

/// Cloud machines hand out their credentials at a link-local address.
static LINK_LOCAL: LazyLock<Vec<IpNet>> = LazyLock::new(|| ranges("169.254.0.0/16 fe80::/10"));
/// Loopback, "this network", and the private, shared, unique-local and site-local ranges.
static INTERNAL: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    ranges("127.0.0.0/8 0.0.0.0/8 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 ::1/128 fc00::/7 fec0::/10")
});

fn ranges(text: &str) -> Vec<IpNet> {
    text.split(' ').map(|range| range.parse().expect("the built-in ranges are valid")).collect()
}

/// One entry of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ListEntry {
    /// A subnet, or one address.
    Range(IpNet),
    /// A host name, and the addresses that it has at the time of a dial.
    Name(String),
}

impl FromStr for ListEntry {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some(range) = parse_address(text).map(IpNet::from).or_else(|| text.parse().ok().map(unmapped)) {
            return Ok(Self::Range(range));
        }
        let name = fold_name(text);
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        // A mistyped address must not pass as a name that never matches.
        let is_numeric = name.rsplit('.').next().is_some_and(|last| last.bytes().all(|byte| byte.is_ascii_digit()));
        if name.split('.').all(is_label) && !is_numeric {
            return Ok(Self::Name(name));
        }
        Err("must be an IP address, a subnet such as 10.0.0.0/8, or a host name with no port and no wildcard")
    }
}

/// Why an address may not be dialled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("blocked: {address} is {reason}; to allow it, put it on the white list")]
pub struct Blocked {
    address: IpAddr,
    reason: &'static str,
}

/// The lists, as they hold for one forwarder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Guard {
    /// What is allowed, whatever else holds.
    pub white: Arc<[ListEntry]>,
    /// What is not.
    pub black: Arc<[ListEntry]>,
    /// A tenant has defined the forwarder, so it is kept out of the operator's own network.
    pub is_for_tenant: bool,
}

impl Guard {
    /// Whether `address`, which `host` has led to, may be dialled. `resolve` gives the addresses of a listed name.
    pub fn check(&self, host: &str, address: IpAddr, resolve: impl Fn(&str) -> Vec<IpAddr>) -> Result<(), Blocked> {
        let (host, address) = (fold_name(host), as_dialled(address));
        let matches = |entry: &ListEntry| match entry {
            ListEntry::Range(range) => range.contains(&address),
            ListEntry::Name(name) => *name == host || resolve(name).into_iter().any(|its| as_dialled(its) == address),
        };
        let is_in = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&address));
        let reason = if self.white.iter().any(matches) {
            return Ok(());
        } else if is_in(&LINK_LOCAL) {
            "link-local, and so on the black list"
        } else if self.is_for_tenant && is_in(&INTERNAL) {
            "loopback or private, and so on the black list of a tenant's route"
        } else if self.black.iter().any(matches) {
            "on the black list"
        } else {
            return Ok(());
        };
        Err(Blocked { address, reason })
    }

    /// The same, asking the system about listed names.
    pub(super) fn check_now(&self, host: &str, address: IpAddr) -> Result<(), Blocked> {
        let is_white = |name: &str| self.white.iter().any(|entry| matches!(entry, ListEntry::Name(it) if it == name));
        self.check(host, address, |name| match dns_lookup::lookup_host(name) {
            Ok(addresses) => addresses.collect(),
            // While DNS is down, any address may be that of a name on the black list.
            Err(error) if matches!(error.kind(), LookupErrorKind::Again) && !is_white(name) => vec![address],
            Err(_) => Vec::new(),
        })
    }
}

/// Where the system takes a connection to this address.
fn as_dialled(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guard(black: &str, white: &str, is_for_tenant: bool) -> Guard {
        let list = |text: &str| text.split_whitespace().map(|entry| entry.parse().unwrap()).collect();
        Guard { black: list(black), white: list(white), is_for_tenant }
    }

    /// Those of `addresses` that are allowed, where only `db.example` resolves.
    fn allowed(guard: &Guard, host: &str, addresses: &str) -> String {
        let resolve = |name: &str| Vec::from_iter((name == "db.example").then(|| [192, 0, 2, 7].into()));
        let is_allowed = |address: &&str| guard.check(host, address.parse().unwrap(), resolve).is_ok();
        addresses.split(' ').filter(is_allowed).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_white_list_is_checked_before_the_black_list() {
        let guard = guard("10.0.0.0/8 2001:db8::/32", "10.1.2.3 2001:db8::1", false);
        let addresses = "10.1.2.3 10.1.2.4 11.0.0.0 2001:db8::1 2001:db8::2";
        assert_eq!(allowed(&guard, "h", addresses), "10.1.2.3 11.0.0.0 2001:db8::1");
    }

    #[test]
    fn mapped_and_unspecified_forms_count_as_what_they_reach() {
        let guard = guard("10.0.0.0/8 ::ffff:192.0.2.0/120 127.0.0.1 ::1", "::ffff:10.1.2.3", false);
        let addresses = "::ffff:10.0.0.1 192.0.2.9 10.1.2.3 0.0.0.0 ::ffff:0.0.0.0 ::";
        assert_eq!(allowed(&guard, "h", addresses), "10.1.2.3");
    }

    #[test]
    fn link_local_addresses_are_blocked_with_no_list() {
        let addresses = "169.254.0.1 ::ffff:169.254.0.1 fe80::1 127.0.0.1 10.0.0.1";
        assert_eq!(allowed(&guard("", "", false), "h", addresses), "127.0.0.1 10.0.0.1");
    }

    #[test]
    fn a_tenant_reaches_internal_addresses_only_through_the_white_list() {
        let addresses = "127.0.0.1 0.0.0.0 ::1 10.0.0.1 10.1.2.3 172.31.0.1 172.32.0.1 192.168.0.1 100.64.0.1 fd00::1";
        assert_eq!(allowed(&guard("", "10.1.2.3", true), "h", addresses), "10.1.2.3 172.32.0.1");
    }

    #[test]
    fn a_listed_name_covers_its_spellings_and_its_addresses() {
        let black = guard("DB.example gone.example", "", false);
        assert_eq!(allowed(&black, "Gone.Example.", "192.0.2.1"), "");
        assert_eq!(allowed(&black, "alias.example", "192.0.2.7 192.0.2.8"), "192.0.2.8");
        assert_eq!(allowed(&guard("192.0.2.0/24", "db.example", false), "h", "192.0.2.7 192.0.2.8"), "192.0.2.7");
    }

    #[test]
    fn a_mistyped_entry_is_refused() {
        for text in ["", "10.0.0", "10.0.0.256", "10.0.0.0/33", "*.example", "host:80", "a..b"] {
            assert!(text.parse::<ListEntry>().is_err(), "{text}");
        }
    }
}
