//! What an HTTP answer means for the messages of its request.

use std::time::Duration;

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use spinetail_core::Outcome;
use ureq::http::{HeaderMap, StatusCode, header::RETRY_AFTER};

/// How much of a rejection's body is kept as its reason.
const SHOWN_BYTES: usize = 200;

pub(super) fn judge(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Outcome {
    let outage = |hint: &str| Outcome::Outage {
        cause: format!("the endpoint answered {status}{hint}").into(),
        retry_after: headers.get(RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?, Timestamp::now())),
    };
    match status.as_u16() {
        200..=299 => Outcome::Delivered,
        300..=399 => outage("; redirects are not followed, so set the final URL"),
        401 | 403 | 407 | 511 => outage("; check the route's credentials"),
        408 | 425 | 429 | 502..=504 => outage(""),
        _ => {
            let text = String::from_utf8_lossy(&body[..body.len().min(SHOWN_BYTES)]);
            let colon = if text.trim().is_empty() { "" } else { ": " };
            Outcome::Rejected(format!("the endpoint answered {status}{colon}{}", text.trim()).into())
        }
    }
}

/// The header holds seconds or a date (RFC 9110, 10.2.3).
fn retry_after(value: &str, now: Timestamp) -> Option<Duration> {
    let until_date = || DateTimeParser::new().parse_timestamp(value).ok()?.duration_since(now).try_into().ok();
    value.parse().ok().map(Duration::from_secs).or_else(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_answer_about_the_message_itself_is_a_rejection() {
        let outcome = |status| judge(StatusCode::from_u16(status).unwrap(), &HeaderMap::new(), b"");
        for status in [301, 307, 401, 403, 408, 429, 502, 503, 504] {
            assert!(matches!(outcome(status), Outcome::Outage { .. }), "{status}");
        }
        for status in [400, 404, 413, 422, 500] {
            assert!(matches!(outcome(status), Outcome::Rejected(_)), "{status}");
        }
        assert_eq!([200, 202, 204].map(outcome), [const { Outcome::Delivered }; 3]);
    }

    #[test]
    fn retry_after_is_read_as_seconds_or_as_a_date() {
        let seconds = |value| retry_after(value, "2015-10-21T07:28:00Z".parse().unwrap()).map(|time| time.as_secs());
        assert_eq!(seconds("120"), Some(120));
        assert_eq!(seconds("Wed, 21 Oct 2015 07:28:30 GMT"), Some(30));
        assert_eq!(["Wed, 21 Oct 2015 07:27:00 GMT", "-1", "soon"].map(seconds), [None; 3]);
    }
}
