//! One sMash connection as a `<connection>`. The configuration's own reader judges each value, so what is printed loads.

use serde_json::Value;

use super::{
    Place, Report, attribute,
    keys::{Setting, scalar},
};
use crate::config::{Config, Sources, error::quoted, xor};

/// Each property, its attribute, and whether the connection would be unsafe or useless without its value.
const PROPERTIES: [(&str, &str, bool); 10] = [
    ("hostname", "hostname", true),
    ("port", "port", true),
    ("trustStore", "trust-store", true),
    ("trustStorePassword", "trust-store-password", true),
    ("trustStoreType", "trust-store-type", false),
    ("connectionsPooled", "connections-pooled", false),
    ("poolSize", "pool-size", false),
    ("poolExpiryTime", "pool-expiry-time", false),
    ("deliveryTimeout", "delivery-timeout", false),
    ("bridgeState", "bridge-state", true),
];
const CREDENTIALS: &str = "bridgeCredentials";

struct Written<'a> {
    name: &'static str,
    xml: String,
    is_vital: bool,
    place: &'a Place,
}

/// Gives the element, or why the whole connection is left out.
pub(super) fn element(
    name: &str,
    setting: &Setting,
    sources: &dyn Sources,
    report: &mut Report,
) -> Result<String, String> {
    let Some(Value::Object(members)) = &setting.value else { return Err("its value is not an object".into()) };
    let place = |member: &str| setting.members.get(member).unwrap_or(&setting.place);
    for unknown in members.keys().filter(|key| *key != CREDENTIALS && PROPERTIES.iter().all(|known| known.0 != *key)) {
        report.skip(place(unknown), format!("a connection has no property {}", quoted(unknown)));
    }
    let mut written = Vec::new();
    for (property, name, is_vital) in PROPERTIES {
        let (Some(value), place) = (members.get(property), place(property)) else { continue };
        match value_attribute(name, value) {
            _ if is_for_tls(name) && !members.contains_key("trustStore") => {
                report.skip(place, format!("{property} has no meaning without trustStore"));
            }
            Ok(xml) => written.push(Written { name, xml, is_vital, place }),
            Err(reason) if is_vital => return Err(format!("{property} at {place} {reason}")),
            Err(reason) => report.skip(place, format!("{property} {reason}")),
        }
    }
    let credentials =
        members.get(CREDENTIALS).map(|value| credentials(value, place(CREDENTIALS), report)).transpose()?;
    let name = attribute("name", name).map_err(|reason| format!("its name {reason}"))?;

    // A trust store that is not there yet would hide other faults, so it is tried last.
    let mut with_tls = false;
    loop {
        let attributes = written.iter().filter(|written| with_tls || !is_for_tls(written.name));
        let attributes = String::from_iter(attributes.map(|written| written.xml.as_str()));
        let end = credentials.as_ref().map_or("/>".into(), |child| format!(">\n        {child}\n      </connection>"));
        let element = format!("      <connection{name}{attributes}{end}\n");
        let Err(error) = Config::parse(&super::document("", "", &element), sources) else {
            if std::mem::replace(&mut with_tls, true) {
                return Ok(element);
            }
            continue;
        };
        let blamed = written.iter().position(|written| error.message.starts_with(&format!("{}=", written.name)));
        match blamed.map(|index| written.remove(index)) {
            Some(Written { is_vital: false, place, .. }) => report.skip(place, error.message),
            Some(Written { name: "trust-store", place, .. }) if !error.message.ends_with("must not be empty") => {
                let advice = "the XML loads only once this trust store can be read, relative to the XML file";
                report.note(place, format!("{advice}: {}", error.message));
                return Ok(element);
            }
            Some(Written { place, .. }) => return Err(format!("at {place}, {}", error.message)),
            None => return Err(error.message),
        }
    }
}

fn is_for_tls(attribute: &str) -> bool {
    attribute.starts_with("trust-store")
}

fn credentials(value: &Value, place: &Place, report: &mut Report) -> Result<String, String> {
    let members = value.as_object().ok_or_else(|| format!("{CREDENTIALS} at {place} is not an object"))?;
    let known = ["userid", "password"];
    for unknown in members.keys().filter(|key| !known.contains(&key.as_str())) {
        report.skip(place, format!("{CREDENTIALS} has no property {}", quoted(unknown)));
    }
    let attributes = known.into_iter().filter_map(|name| {
        Some(value_attribute(name, members.get(name)?).map_err(|reason| format!("{name} at {place} {reason}")))
    });
    Ok(format!("<bridge-credentials{}/>", attributes.collect::<Result<String, _>>()?))
}

/// A password always becomes an XOR string, which can hold any character and does not show on a screen.
fn value_attribute(name: &str, value: &Value) -> Result<String, String> {
    let mut text = scalar(value).ok_or("is not a string, a number, true or false")?;
    if name.ends_with("password") && !text.is_empty() {
        text = xor::encode(&xor::decode(text).map_err(|problem| format!("is not valid: {problem}"))?);
    }
    Ok(attribute(name, &text)?)
}
