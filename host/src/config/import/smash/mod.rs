//! Turns the messaging settings of a WebSphere sMash `zero.config` into `routerconfig.xml`.
//!
//! Text becomes statements (`syntax`), those become the final value of each key (`keys`), and those become XML.

mod connection;
mod keys;
mod syntax;

use self::keys::Setting;
use super::{Place, Report, attribute};
use crate::config::{Config, NoSources, Sources, error::quoted, swiftlets::MAX_CONNECTIONS, tree::MAX_BYTES};

const CONNECTIONS: &str = "/config/connection/messaging/";
const HOME_BROKER: &str = "/config/messaging/client/homeBroker";
const BROKER_NAME: &str = "/config/messaging/broker/name";

pub(super) fn convert(name: &str, text: &str, sources: &dyn Sources, report: &mut Report) -> String {
    let mut keys = Vec::from_iter(keys::read(name, text, sources, report));
    keys.retain(|(_, setting)| setting.value.is_some());
    // The home broker must be one of the connections, so it comes after them.
    keys.sort_by_key(|(key, setting)| (key == HOME_BROKER, setting.place.statement));

    let mut parts = Parts::default();
    for (key, setting) in &keys {
        if let Err(reason) = parts.add(key, setting, sources, report) {
            for place in setting.additions.iter().chain([&setting.place]) {
                report.skip(place, format!("{}: {reason}", quoted(key)));
            }
        }
    }
    if parts.names.is_empty() {
        let text = format!("the XML has no connection, because no {CONNECTIONS}NAME was usable");
        report.note_at_end(name, text);
    }
    document(&parts.router, &parts.home, &parts.connections)
}

/// The pieces of the XML so far.
#[derive(Default)]
struct Parts {
    router: String,
    home: String,
    connections: String,
    names: Vec<String>,
}

impl Parts {
    fn add(&mut self, key: &str, setting: &Setting, sources: &dyn Sources, report: &mut Report) -> Result<(), String> {
        let text = || setting.value.as_ref().and_then(keys::scalar).ok_or("its value is not a string");
        if let Some(name) = key.strip_prefix(CONNECTIONS) {
            if self.names.len() == MAX_CONNECTIONS {
                return Err(format!("there may be {MAX_CONNECTIONS} connections at most"));
            }
            let element = connection::element(name, setting, sources, report)?;
            if self.connections.len() + element.len() > MAX_BYTES / 2 {
                return Err("the XML would be too large to load".into());
            }
            if let Some(place) = ["bridgeState", "bridgeCredentials"].iter().find_map(|name| setting.members.get(*name))
            {
                report.note(place, format!("connection {} becomes a bridge once you give it <topics>", quoted(name)));
            }
            self.connections += &element;
            self.names.push(name.into());
        } else if key == HOME_BROKER {
            let name = text()?;
            if !self.names.contains(&name) {
                return Err(format!("no connection {} is carried over", quoted(&name)));
            }
            self.home = attribute("home-broker", &name)?;
        } else if key == BROKER_NAME {
            let name = attribute("name", text()?.trim()).map_err(|reason| format!("its value {reason}"))?;
            Config::parse(&document(&name, "", ""), &NoSources).map_err(|error| error.message)?;
            self.router = name;
        } else {
            return Err("this key has no counterpart here".into());
        }
        Ok(())
    }
}

fn document(router: &str, home: &str, connections: &str) -> String {
    format!(
        "<router{router}>\n  <swiftlet name=\"sys$bridge\"{home}>\n    <connections>\n{connections}    </connections>\n  \
         </swiftlet>\n</router>"
    )
}
