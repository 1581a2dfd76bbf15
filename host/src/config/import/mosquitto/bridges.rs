//! One Mosquitto bridge as a `<connection>`. One that would trust or send more than the original is left out.

use std::collections::BTreeSet;

use super::{
    section::{Line, Section, Stop, exact_attribute},
    tls_files,
};
use crate::config::{Config, ConfigError, NoSources, Sources, error::quoted, import::Report, xor};

const PRE_SHARED: &str = "TLS has no pre-shared keys here; use certificates";
const GUARDS: [(&str, &str); 3] = [
    ("bridge_psk", PRE_SHARED),
    ("bridge_identity", PRE_SHARED),
    ("bridge_bind_address", "a bridge here dials from the address that the system chooses"),
];
const TLS_FILES: [(&str, &str); 3] =
    [("bridge_cafile", "trust-store"), ("bridge_certfile", "certificate"), ("bridge_keyfile", "private-key")];
/// A `bridge_capath` that is the same as trusting the system's authorities.
const SYSTEM_AUTHORITIES: [&str; 2] = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

/// Gives `sys$bridge`, or nothing if no bridge can be carried over.
pub(super) fn swiftlet(bridges: &[Section], sources: &dyn Sources, report: &mut Report) -> Result<String, ConfigError> {
    let (mut xml, mut names) = (String::new(), BTreeSet::new());
    for (section, head) in bridges.iter().filter_map(|section| Some((section, section.get("connection")?))) {
        if !names.insert(head.word()) {
            return Err(head.error("has the name of an earlier one"));
        }
        match connection(section, head, sources, report) {
            Ok(element) => xml += &element,
            Err(stop) => section.leave_out(&format!("bridge {}", quoted(head.word())), stop, report)?,
        }
    }
    Ok(if xml.is_empty() { xml } else { enclose(&xml) })
}

fn enclose(connections: &str) -> String {
    format!("  <swiftlet name=\"sys$bridge\">\n    <connections>\n{connections}    </connections>\n  </swiftlet>\n")
}

fn document(connection: &str) -> String {
    format!("<router>{}</router>", enclose(connection))
}

/// The configuration's own reader judges an element, so what is printed loads.
fn judge(connection: &str) -> Result<(), String> {
    Config::parse(&document(connection), &NoSources).map(drop).map_err(|error| error.message)
}

fn connection<'a>(
    section: &'a Section,
    head: &'a Line,
    sources: &dyn Sources,
    report: &mut Report,
) -> Result<String, Stop<'a>> {
    section.forbid(&GUARDS)?;
    if let Some(line) = section.get("bridge_outgoing_retain")
        && !line.flag()?
    {
        return Err(line.stop("the retain flag is cleared only if an MQTT 5 broker says that it keeps no values"));
    }
    let address = section.get("address").ok_or_else(|| head.error("needs an address"))?;
    let (attributes, login, tls) = (attributes(section, head, address)?, login(section)?, tls(section)?);
    judge(&format!("<connection{attributes}>{login}</connection>")).map_err(|problem| head.stop(problem))?;

    let (mut topics, mut seen) = (String::new(), BTreeSet::new());
    for line in section.all("topic") {
        match topic(line)? {
            Ok((route, qos)) if seen.insert(route.clone()) => topics += &format!("          <topic{route}{qos}/>\n"),
            Ok(_) => line.skip("an earlier line has this with the same direction and prefixes", report),
            Err(reason) => line.skip(&reason, report),
        }
    }
    if topics.is_empty() {
        return Err(head.stop("it has no topic that can be carried over"));
    }
    if address.words().count() > 1 {
        address.skip("a bridge has one address here, so only the first is used", report);
    }
    if section.get("remote_clientid").is_none() {
        let text = "the client id was HOST.NAME, and is now ROUTER.NAME; to keep the remote's session, set client-id";
        report.note(&head.place, text.into());
    }
    let topics = format!("        <topics>\n{topics}        </topics>\n");
    let element = format!("      <connection{attributes}{tls}>\n{login}{topics}      </connection>\n");
    let files = TLS_FILES.iter().filter_map(|(name, _)| section.get(name));
    tls_files::note(files, &document(&element), sources, report);
    Ok(element)
}

fn attributes<'a>(section: &'a Section, head: &'a Line, address: &'a Line) -> Result<String, Stop<'a>> {
    let (host, port) = address.word().rsplit_once(':').unwrap_or((address.word(), "1883"));
    let port: u16 = port.parse().map_err(|_| address.error("must be HOST or HOST:PORT"))?;
    let name = exact_attribute("name", head.word()).map_err(|reason| head.stop(format!("its name {reason}")))?;
    let host = exact_attribute("hostname", host).map_err(|reason| address.stop(format!("its host {reason}")))?;
    let version = match section.get("bridge_protocol_version").map(|line| (line, line.word())) {
        None | Some((_, "mqttv311")) => "3.1.1",
        Some((_, "mqttv31")) => "3.1",
        Some((_, "mqttv50")) => "5",
        Some((line, _)) => return Err(line.error("must be mqttv31, mqttv311 or mqttv50").into()),
    };
    let mut xml = format!("{name}{host} port=\"{port}\" protocol-version=\"{version}\"");
    if let Some(line) = section.get("remote_clientid") {
        xml += &line.attribute("client-id")?;
    }
    if let Some(line) = section.get("keepalive_interval") {
        xml += &format!(" keepalive=\"{}\"", line.number::<u16>()?.max(5));
    }
    if let Some(line) = section.get("restart_timeout") {
        // One pause, or the first and the longest.
        let longest = line.words().nth(1).and_then(|word| word.parse().ok()).unwrap_or(line.number::<u32>()?);
        xml += &format!(" retry-time=\"{}000\"", longest.max(1));
    }
    Ok(xml)
}

/// A password always becomes an XOR string, which can hold any character and does not show on a screen.
fn login(section: &Section) -> Result<String, Stop<'_>> {
    // Without a name, Mosquitto sends no password.
    let Some(user) = section.get("remote_username") else { return Ok(String::new()) };
    let password = section.get("remote_password").map(|line| format!(" password=\"{}\"", xor::encode(&line.value)));
    Ok(format!("        <bridge-credentials{}{}/>\n", user.attribute("userid")?, password.unwrap_or_default()))
}

fn tls(section: &Section) -> Result<String, Stop<'_>> {
    if let Some(line) = section.switch("bridge_require_ocsp")? {
        return Err(line.stop("OCSP is not checked here, so a revoked certificate would be trusted"));
    }
    let mut xml = String::new();
    if section.get("bridge_cafile").is_none() {
        let folder = section.get("bridge_capath");
        let is_system = |line: &Line| SYSTEM_AUTHORITIES.contains(&line.value.trim_end_matches('/'));
        let has_system = section.switch("bridge_tls_use_os_certs")?.is_some();
        match (folder, section.get("bridge_certfile").or(section.get("bridge_keyfile"))) {
            _ if has_system || folder.is_some_and(is_system) => xml += " tls=\"true\"",
            (Some(line), _) | (_, Some(line)) => return Err(line.stop("the authorities must be in one bridge_cafile")),
            (None, None) => return Ok(xml),
        }
    }
    tls_files::check_version(section.get("bridge_tls_version"))?;
    for (option, name) in TLS_FILES.into_iter().chain([("bridge_alpn", "alpn")]) {
        xml += &section.get(option).map(|line| line.attribute(name)).transpose()?.unwrap_or_default();
    }
    Ok(xml)
}

/// The attributes that tell it from other topics and the one for its QoS, or else why it is left out.
fn topic(line: &Line) -> Result<Result<(String, String), String>, ConfigError> {
    let mut words = line.words().map(|word| if word == "\"\"" { "" } else { word });
    let (filter, direction) = (words.next().unwrap_or_default(), words.next().unwrap_or("out").to_ascii_lowercase());
    let qos = words.next().unwrap_or("0");
    if !["in", "out", "both"].contains(&direction.as_str()) || !["0", "1", "2"].contains(&qos) {
        return Err(line.error("must be a filter, then in, out or both, then a QoS, then two prefixes"));
    }
    let route = route(filter, &direction, words.next().unwrap_or_default(), words.next().unwrap_or_default());
    Ok(route.map(|route| (route, format!(" qos=\"{qos}\""))))
}

fn route(filter: &str, direction: &str, local: &str, remote: &str) -> Result<String, String> {
    let (mut filter, mut local, mut remote) = (filter, local, remote);
    if filter.is_empty() {
        // The prefixes are then two whole topics, and a filter here cannot be empty.
        filter = local.rsplit('/').next().filter(|last| !last.is_empty()).unwrap_or("/");
        let prefixes = local.strip_suffix(filter).zip(remote.strip_suffix(filter));
        (local, remote) = prefixes.ok_or("a topic can be renamed here only in front of its last level")?;
    }
    if format!("{local}{filter}").starts_with("$router/") {
        return Err("topics under $router/ are addressed to other routers here".into());
    }
    let stated = [("name", filter), ("direction", direction), ("local-prefix", local), ("remote-prefix", remote)];
    let attributes = stated.into_iter().filter(|(_, value)| !value.is_empty());
    let attributes = attributes.map(|(name, value)| exact_attribute(name, value).map_err(|it| format!("a word {it}")));
    let xml = attributes.collect::<Result<String, _>>()?;
    judge(&format!("<connection name=\"a\" hostname=\"a\" port=\"1\"><topics><topic{xml}/></topics></connection>"))?;
    Ok(xml)
}
