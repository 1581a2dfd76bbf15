//! Which names and filters are valid, and what matches what.

use spinetail_proto_mqtt::topic::{matches, split_shared, validate_filter, validate_name};

#[test]
fn filters_match_as_the_standard_says() {
    let table: [(&str, &[&str], &[&str]); 10] = [
        ("a/b", &["a/b"], &["a", "a/b/", "a/bc", "A/b", "/a/b"]),
        ("a/#", &["a", "a/", "a/b/c", "a/$b"], &["ab", "b/a"]),
        ("#", &["a", "/", "a/b"], &["$SYS", "$SYS/a"]),
        ("+", &["a"], &["/a", "a/", "$a"]),
        ("a/+", &["a/", "a/b"], &["a", "a/b/c"]),
        ("+/+", &["/a", "/", "a/$b"], &["a", "$SYS/a"]),
        ("/+", &["/a"], &["a/a"]),
        ("a/+/#", &["a/b", "a//c"], &["a"]),
        ("a//b", &["a//b"], &["a/b"]),
        ("$SYS/#", &["$SYS", "$SYS/a"], &["SYS/a"]),
    ];
    for (filter, hits, misses) in table {
        for topic in hits.iter().chain(misses) {
            assert_eq!(matches(filter.as_bytes(), topic.as_bytes()), hits.contains(topic), "{filter} and {topic}");
        }
    }
}

#[test]
fn wildcards_fill_a_level_and_shares_have_a_group_and_a_filter() {
    for filter in ["#", "+", "/", "+/a/#", " ", "$share", "$shared/+", "$share/g/#", "$share/g//"] {
        assert_eq!(validate_filter(filter), Ok(()), "{filter}");
    }
    let long = "a".repeat(65_536);
    for filter in [
        "",
        "a#",
        "#/",
        "#/#",
        "+a",
        "a/++",
        "a\0",
        "$share/",
        "$share/g",
        "$share/g/",
        "$share//a",
        "$share/#",
        "$share/g+/a",
        "$share/#/a",
        "$share/g/a#",
        &long,
    ] {
        assert!(validate_filter(filter).is_err(), "{filter}");
    }
}

#[test]
fn a_shared_filter_splits_after_its_group() {
    assert_eq!(split_shared("$share/g/a/#"), Some(("g", "a/#")));
    assert_eq!(split_shared("$share/g//a"), Some(("g", "/a")));
    assert_eq!(split_shared("share/g/a"), None);
}

#[test]
fn every_byte_is_checked_at_every_position_of_a_name() {
    for length in 1..=33 {
        for position in 0..length {
            for byte in 0..=u8::MAX {
                let mut name = vec![b'a'; length];
                name[position] = byte;
                let valid = byte.is_ascii() && !b"\0+#".contains(&byte);
                assert_eq!(validate_name(&name).is_ok(), valid, "{name:?}");
            }
        }
    }
}

#[test]
fn a_name_has_1_to_65535_bytes() {
    assert_eq!(
        [0, 1, 65_535, 65_536].map(|length| validate_name(&vec![b'a'; length]).is_ok()),
        [false, true, true, false]
    );
}
