//! Topic names and filters: what is valid, and what matches. The rules are the same in every version.
//!
//! ```
//! use spinetail_proto_mqtt::topic;
//!
//! assert!(topic::validate_filter("plant/+/boiler/#").is_ok());
//! assert!(topic::validate_name(b"plant/+").is_err());
//!
//! assert!(topic::matches(b"plant/+/boiler/#", b"plant/7/boiler"));
//! assert!(!topic::matches(b"#", b"$SYS/uptime"));
//! assert_eq!(topic::split_shared("$share/workers/jobs/#"), Some(("workers", "jobs/#")));
//! ```

use crate::wire::check_text;
use crate::{Error, Field};

const SHARE_PREFIX: &str = "$share/";

/// Whether the valid, unshared `filter` matches the topic name. A filter that starts with a wildcard does not match a
/// name that starts with `$`.
pub fn matches(filter: &[u8], topic: &[u8]) -> bool {
    if matches!((filter, topic), ([b'+' | b'#', ..], [b'$', ..])) {
        return false;
    }
    let mut levels = topic.split(|&byte| byte == b'/');
    for wanted in filter.split(|&byte| byte == b'/') {
        if wanted == b"#" {
            return true;
        }
        if !levels.next().is_some_and(|level| wanted == b"+" || wanted == level) {
            return false;
        }
    }
    levels.next().is_none()
}

/// The group and filter of `$share/GROUP/FILTER`, or `None` for anything else.
pub fn split_shared(filter: &str) -> Option<(&str, &str)> {
    let (group, filter) = filter.strip_prefix(SHARE_PREFIX)?.split_once('/')?;
    (!group.is_empty() && !group.contains(['+', '#']) && !filter.is_empty()).then_some((group, filter))
}

/// Checks a topic name: 1 to 65535 bytes of UTF-8, with no NUL and no wildcard.
#[inline]
pub fn validate_name(name: &[u8]) -> Result<(), Error> {
    check_length(name)?;
    check_name(name, Field::TopicName)
}

/// Checks a topic filter, shared or not.
pub fn validate_filter(filter: &str) -> Result<(), Error> {
    check_length(filter.as_bytes())?;
    if filter.is_empty() {
        return Err(Error::EmptyTopic(Field::TopicFilter));
    }
    if filter.contains('\0') {
        return Err(Error::Nul(Field::TopicFilter));
    }
    let filter =
        if filter.starts_with(SHARE_PREFIX) { split_shared(filter).ok_or(Error::SharedFilter)?.1 } else { filter };
    let valid = filter.rsplit('/').enumerate().all(|(from_end, level)| match level {
        "#" => from_end == 0,
        "+" => true,
        _ => !level.contains(['+', '#']),
    });
    if valid { Ok(()) } else { Err(Error::MisplacedWildcard) }
}

#[inline]
fn check_length(topic: &[u8]) -> Result<(), Error> {
    if topic.len() > usize::from(u16::MAX) { Err(Error::FieldTooLarge) } else { Ok(()) }
}

#[inline]
pub(crate) fn check_name(name: &[u8], field: Field) -> Result<(), Error> {
    if is_plain_ascii(name) { Ok(()) } else { check_unusual_name(name, field) }
}

fn check_unusual_name(name: &[u8], field: Field) -> Result<(), Error> {
    match check_text(name, field)? {
        "" => Err(Error::EmptyTopic(field)),
        name if name.contains(['+', '#']) => Err(Error::Wildcard(field)),
        _ => Ok(()),
    }
}

/// Whether `name` is not empty and all ASCII, without NUL or wildcard. Looks at eight bytes at a time.
#[inline]
fn is_plain_ascii(name: &[u8]) -> bool {
    const EACH: u64 = u64::from_ne_bytes([1; 8]);
    // Subtracting 1 sets the top bit of an ASCII byte only if it is 0. `#` and `+` differ in bit 3 alone, so one XOR
    // turns both to 0. A borrow can spoil a neighbour only in a word that has failed already.
    let faults = |bytes: [u8; 8]| {
        let word = u64::from_ne_bytes(bytes);
        let wildcards = (word | (EACH * 0x08)) ^ (EACH * b'+' as u64);
        word | word.wrapping_sub(EACH) | wildcards.wrapping_sub(EACH)
    };
    // Overlapping reads cover every length without a loop over the odd bytes.
    let found = if let Some(last) = name.last_chunk() {
        name.as_chunks().0.iter().fold(faults(*last), |found, word| found | faults(*word))
    } else if let (Some(&[a, b, c, d]), Some(&[e, f, g, h])) = (name.first_chunk(), name.last_chunk()) {
        faults([a, b, c, d, e, f, g, h])
    } else if let (Some(&a), Some(&c)) = (name.first(), name.last()) {
        faults([a, name[name.len() / 2], c, c, c, c, c, c])
    } else {
        return false;
    };
    found & (EACH * 0x80) == 0
}
