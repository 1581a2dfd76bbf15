//! One Mosquitto listener as a `<listener>`, and whom it admits. One with a guard that has no counterpart is left out.

use std::net::{IpAddr, Ipv6Addr};

use super::{
    section::{Line, Section, Stop, exact_attribute},
    setup::Setup,
    tls_files,
};
use crate::{
    access::parse_address,
    config::{self, Config, ConfigError, NoSources, Sources, import::Report},
};

const PLUGIN: &str =
    "a plugin may refuse clients, and cannot run here; write its rules as a password_file and an acl_file";
const BROKER_GUARDS: [(&str, &str); 2] =
    [("global_plugin", PLUGIN), ("clientid_prefixes", "clients cannot be refused by their id here")];
const LISTENER_GUARDS: [(&str, &str); 6] = [
    ("plugin_use", PLUGIN),
    ("mount_point", "its clients would see every topic; an account confines a user to a prefix, but does not add it"),
    ("bind_interface", "it would listen on every interface; state that interface's address in its place"),
    ("psk_hint", "TLS has no pre-shared keys here; use certificates"),
    ("tls_engine", "keys are read only from files"),
    ("enable_proxy_protocol", "a PROXY header is taken only from known addresses; add a listener with <proxies>"),
];

pub(super) struct Listener<'a> {
    pub(super) section: &'a Section,
    pub(super) name: String,
    pub(super) xml: String,
    pub(super) socket: config::Listener,
    pub(super) door: Door<'a>,
}

/// Whom a listener admits, and with which rights.
pub(super) struct Door<'a> {
    /// With no password file, this also admits any name without a check.
    pub(super) allows_anonymous: bool,
    pub(super) password_file: Option<&'a Line>,
    pub(super) acl_file: Option<&'a Line>,
    /// Where set, a certificate supplies the name, and neither of the first two counts.
    pub(super) certificate_name: Option<&'a Line>,
    pub(super) name_as_client_id: Option<&'a Line>,
}

/// The line that a listener starts with. Mosquitto's default listener may have none.
fn head(section: &Section) -> Option<&Line> {
    ["listener", "port", "bind_address"].into_iter().find_map(|name| section.get(name))
}

/// The listeners that can be carried over, each judged by itself.
pub(super) fn read<'a>(setup: &'a Setup, report: &mut Report) -> Result<Vec<Listener<'a>>, ConfigError> {
    let has_default = setup.listeners.is_empty() || head(&setup.default_listener).is_some();
    if !has_default {
        let reason = "it comes before the first listener line of its file, and so belongs to none of them";
        setup.default_listener.lines().for_each(|line| line.skip(reason, report));
    }
    let mut listeners: Vec<Listener<'_>> = Vec::new();
    for section in has_default.then_some(&setup.default_listener).into_iter().chain(&setup.listeners) {
        let is_free = |listener: Listener<'a>| match listeners
            .iter()
            .find(|other| other.socket.collides_with(&listener.socket))
            .zip(head(section))
        {
            Some((other, head)) => Err(head.stop(format!("here, listener {} takes this port too", other.name))),
            None => Ok(listener),
        };
        match listener(section, setup).and_then(is_free) {
            Ok(listener) => listeners.push(listener),
            Err(stop) => leave_out(section, stop, report)?,
        }
    }
    Ok(listeners)
}

pub(super) fn leave_out(section: &Section, stop: Stop<'_>, report: &mut Report) -> Result<(), ConfigError> {
    let what = head(section).map_or("the default listener".into(), |head| format!("the listener of {}", head.place));
    section.leave_out(&what, stop, report)
}

impl Listener<'_> {
    /// The TLS files are named last, so that no note is about a listener that is left out.
    pub(super) fn note_files(&self, sources: &dyn Sources, report: &mut Report) -> Result<(), ConfigError> {
        let issuers = self.section.switch("require_certificate")?.map(|_| "cafile");
        let files = ["certfile", "keyfile"].into_iter().chain(issuers).filter_map(|name| self.section.get(name));
        tls_files::note(files, &document(&self.xml), sources, report);
        Ok(())
    }
}

fn document(element: &str) -> String {
    format!("<router><swiftlet name=\"sys$mqtt\"><listeners>{element}</listeners></swiftlet></router>")
}

fn listener<'a>(section: &'a Section, setup: &'a Setup) -> Result<Listener<'a>, Stop<'a>> {
    let security = if setup.is_per_listener { section } else { &setup.broker };
    let (port, host) = address(section)?;
    setup.broker.forbid(&BROKER_GUARDS)?;
    security.forbid(&[("plugin", PLUGIN)])?;
    section.forbid(&LISTENER_GUARDS)?;
    if let Some(line) = section.get("accept_protocol_versions")
        && !['3', '4', '5'].into_iter().all(|version| line.value.contains(version))
    {
        return Err(line.stop("every listener here takes every version of MQTT"));
    }
    let (tls, door) = (tls(section)?, door(section, security)?);

    let host = in_family(section, host)?;
    let name = host.map_or(port.to_string(), |host| format!("{host}:{port}"));
    let bind = host.map_or(String::new(), |host| format!(" bindaddress=\"{host}\""));
    // Here no address means loopback unless there is a list, and `::` also takes IPv4.
    let is_all_of_ipv6 = |host| parse_address(host) == Some(IpAddr::V6(Ipv6Addr::UNSPECIFIED));
    let hosts = host.map_or(Some("%"), |host| is_all_of_ipv6(host).then_some("::/0"));
    let mut attributes = format!(" name=\"{name}\" port=\"{port}\"{bind}{}", websocket(section)?);
    // To Mosquitto, 0 is no limit too.
    if let Some(most @ 1..) = section.get("max_connections").map(Line::number::<i32>).transpose()? {
        attributes += &format!(" max-connections=\"{most}\"");
    }
    let end = hosts.map_or("/>".into(), |hosts| {
        format!(
            ">\n        <host-access-list><host-access-entry name=\"{hosts}\"/></host-access-list>\n      </listener>"
        )
    });
    let plain = Config::parse(&document(&format!("<listener{attributes}{end}")), &NoSources);
    let socket = plain.map(|mut config| config.listeners.pop().unwrap_or_default()).map_err(|error| {
        let blamed = section.get("websockets_origin").or(head(section));
        blamed.map_or(error.clone().into(), |line| line.stop(error.message))
    })?;
    Ok(Listener { section, name, xml: format!("      <listener{attributes}{tls}{end}\n"), socket, door })
}

/// With no line that states either, Mosquitto stays on loopback.
fn address(section: &Section) -> Result<(u16, Option<&str>), Stop<'_>> {
    let Some(head) = head(section) else { return Ok((1883, Some("localhost"))) };
    let (port, host) = match section.get("listener") {
        Some(line) => (line.number()?, line.words().nth(1).map(|host| (line, host))),
        None => {
            let port = section.get("port").map_or(Ok(1883), Line::number)?;
            (port, section.get("bind_address").map(|line| (line, line.value.as_str())))
        }
    };
    match host {
        _ if port == 0 => Err(head.stop("there are no listeners on Unix sockets here")),
        Some((line, host)) if parse_address(host).is_none() && !host.eq_ignore_ascii_case("localhost") => {
            Err(line.stop("a listener here is bound to an IP address or localhost; write that in place of the name"))
        }
        _ => Ok((port, host.map(|(_, host)| host))),
    }
}

/// Narrows `host` to the `socket_domain`. `None` is every address.
fn in_family<'a>(section: &Section, host: Option<&'a str>) -> Result<Option<&'a str>, ConfigError> {
    let family = section.get("socket_domain").map(|line| match line.word() {
        "ipv4" => Ok(("0.0.0.0", "127.0.0.1")),
        "ipv6" => Ok(("::", "::1")),
        _ => Err(line.error("must be ipv4 or ipv6")),
    });
    Ok(match (host, family.transpose()?) {
        (None, Some((any, _))) => Some(any),
        (Some(host), Some((_, loopback))) if parse_address(host).is_none() => Some(loopback),
        _ => host,
    })
}

fn websocket(section: &Section) -> Result<String, Stop<'_>> {
    let Some(line) = section.get("protocol").filter(|line| line.word() != "mqtt") else { return Ok(String::new()) };
    if line.word() != "websockets" {
        return Err(line.stop("a listener here speaks mqtt or websockets"));
    }
    let origins = Vec::from_iter(section.all("websockets_origin"));
    // Mosquitto compares these as text.
    if let Some(line) = origins.iter().find(|line| line.value.contains(['*', ','])) {
        return Err(line.stop("this is not one site"));
    }
    let sites = Vec::from_iter(origins.iter().map(|line| line.value.as_str())).join(", ");
    let allowed = exact_attribute("allowed-origins", if sites.is_empty() { "*" } else { &sites });
    Ok(format!(" websocket=\"true\"{}", allowed.map_err(|reason| line.stop(format!("a websockets_origin {reason}")))?))
}

fn tls(section: &Section) -> Result<String, Stop<'_>> {
    let requirement = section.switch("require_certificate")?;
    let naming = section.switch("use_identity_as_username")?;
    let by_subject = section.switch("use_subject_as_username")?;
    let (certificate, key) = (section.get("certfile"), section.get("keyfile"));
    let Some((certificate, key)) = certificate.zip(key) else {
        let wish = certificate.or(key).or(requirement).or(naming).or(by_subject);
        return wish.map_or(Ok(String::new()), |line| Err(line.stop("TLS needs both a certfile and a keyfile")));
    };
    tls_files::check_version(section.get("tls_version"))?;
    let mut xml = certificate.attribute("certificate")? + &key.attribute("private-key")?;
    let Some(requirement) = requirement else {
        let wish = naming.or(by_subject);
        return wish.map_or(Ok(xml), |line| Err(line.stop("without require_certificate, it admits nobody")));
    };
    section.forbid(&[("crlfile", "revocation lists are not read here, so revoked certificates would be admitted")])?;
    if let (None, Some(line)) = (naming, by_subject) {
        return Err(line.stop("only a certificate's common name can be a user's name here"));
    }
    let issuers = section.get("cafile").ok_or_else(|| requirement.stop("the issuers must be in one cafile"))?;
    xml += &(issuers.attribute("trust-store")? + " client-auth=\"required\"");
    Ok(xml + if naming.is_some() { " use-certificate-name=\"true\"" } else { "" })
}

fn door<'a>(section: &'a Section, security: &'a Section) -> Result<Door<'a>, Stop<'a>> {
    // Where both are the listener's own, they are one setting.
    let own = ["listener_allow_anonymous", "allow_anonymous"].into_iter().filter_map(|name| section.get(name));
    let ruling = own.max_by_key(|line| &line.place).or_else(|| security.get("allow_anonymous"));
    let stated = ruling.map(Line::flag).transpose()?;
    let name_as_client_id = section.switch("use_username_as_clientid")?;
    let certificate_name = section.switch("use_identity_as_username")?;
    let door = Door {
        allows_anonymous: stated.unwrap_or(head(section).is_none()) && name_as_client_id.is_none(),
        password_file: certificate_name.is_none().then(|| security.get("password_file")).flatten(),
        acl_file: security.get("acl_file"),
        certificate_name,
        name_as_client_id,
    };
    let is_shut = !door.allows_anonymous && door.password_file.is_none() && certificate_name.is_none();
    match name_as_client_id.or(head(section)).or(ruling) {
        Some(line) if is_shut => Err(line.stop(
            "it has no password_file and refuses clients without a name, as Mosquitto 2 does unless allow_anonymous is true",
        )),
        _ => Ok(door),
    }
}
