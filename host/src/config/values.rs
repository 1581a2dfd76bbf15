//! The kinds of attribute value. Each ignores spaces around it, and no complaint repeats the value.

use std::{fmt, marker::PhantomData, str::FromStr, time::Duration};

use serde::{Deserialize, Deserializer, de};

use crate::access::parse_address;

/// Longer times are cut to this, so that no deadline can overflow.
pub(super) const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
/// The largest values of Java's `Integer` and `Long`, which are SwiftMQ's limits.
pub(super) const INTEGER: u64 = i32::MAX as u64;
pub(super) const LONG: u64 = i64::MAX as u64;

/// A value read with `FromStr`, whose error says what to write instead.
#[derive(Clone, Copy)]
pub(super) struct Parsed<T>(pub(super) T);

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Failing inside the visitor lets the deserializer add the attribute and its line.
        struct Visitor<T>(PhantomData<T>);

        impl<T: FromStr<Err: fmt::Display>> de::Visitor<'_> for Visitor<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an attribute")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
                text.trim().parse().map_err(E::custom)
            }
        }

        deserializer.deserialize_str(Visitor(PhantomData)).map(Self)
    }
}

/// Makes a type with `FromStr` usable as a field without the [`Parsed`] around it.
macro_rules! deserialize_from_str {
    ($name:ident $(<$($bound:ident),*>)?) => {
        impl<'de $($(, const $bound: u64)*)?> Deserialize<'de> for $name $(<$($bound),*>)? {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Parsed::deserialize(deserializer).map(|parsed| parsed.0)
            }
        }
    };
}

deserialize_from_str!(Name);
deserialize_from_str!(RouterName);
deserialize_from_str!(Number<MIN, MAX>);
deserialize_from_str!(Limit<MIN, MAX>);
deserialize_from_str!(Timer);

/// Text that is not empty.
pub(super) struct Name(pub(super) String);

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.is_empty() { Err("must not be empty") } else { Ok(Self(text.into())) }
    }
}

/// The name of this router or another.
pub(super) struct RouterName(pub(super) String);

impl FromStr for RouterName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if spinetail_core::is_router_name(text) {
            return Ok(Self(text.into()));
        }
        Err("a router's name must have 1 to 255 bytes, and no /, +, # or control character")
    }
}

/// A host name or an IP address.
pub(super) struct Host(pub(super) String);

impl FromStr for Host {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_name = (1..=254).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        match parse_address(text) {
            Some(address) => Ok(Self(address.to_string())),
            None if is_name => Ok(Self(text.into())),
            None => Err("must be a host name or an IP address without a port, such as hub.example.com or 10.0.0.1"),
        }
    }
}

/// Whether a list holds what is allowed or what is not.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Polarity {
    Include,
    #[default]
    Exclude,
}

/// A whole number in a range.
#[derive(Clone, Copy)]
pub(super) struct Number<const MIN: u64, const MAX: u64>(pub(super) u64);

impl<const MIN: u64, const MAX: u64> FromStr for Number<MIN, MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(number) if (MIN..=MAX).contains(&number) => Ok(Self(number)),
            _ => {
                let range = if MAX == LONG { format!("of {MIN} or more") } else { format!("from {MIN} to {MAX}") };
                let is_plain = text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
                Err(format!("must be a whole number {range}{}", if is_plain { "" } else { " (digits only, no unit)" }))
            }
        }
    }
}

/// A whole number in a range, or -1 for none.
#[derive(Clone, Copy, Default)]
pub(super) struct Limit<const MIN: u64, const MAX: u64>(pub(super) Option<u64>);

impl<const MIN: u64, const MAX: u64> FromStr for Limit<MIN, MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "-1" => Ok(Self(None)),
            _ => text.parse().map(|Number::<MIN, MAX>(n)| Self(Some(n))).map_err(|error| error + ", or -1"),
        }
    }
}

/// Milliseconds, where 0 and -1 turn the timer off.
#[derive(Clone, Copy, Default)]
pub(super) struct Timer(pub(super) Option<Duration>);

impl FromStr for Timer {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let Limit::<0, LONG>(time) =
            text.parse().map_err(|_| "must be a whole number of milliseconds (digits only), or 0 or -1 for off")?;
        Ok(Self(time.filter(|&time| time > 0).map(milliseconds)))
    }
}

pub(super) fn milliseconds(count: u64) -> Duration {
    Duration::from_millis(count).min(CENTURY)
}
