//! Turns the messaging settings of a WebSphere sMash `zero.config` into `routerconfig.xml`.
//!
//! Text becomes statements (`syntax`), those become the final value of each key (`keys`), and those become XML. Every
//! statement ends up either in the XML or in a [`Remark`].

mod connection;
mod keys;
mod syntax;

use std::{fmt, path::Path, rc::Rc};

use self::keys::Setting;
use super::{
    Config, ConfigError, NoSources, Sources,
    error::{one_line, quoted},
    sources,
    swiftlets::MAX_CONNECTIONS,
    tree::MAX_BYTES,
};

const CONNECTIONS: &str = "/config/connection/messaging/";
const HOME_BROKER: &str = "/config/messaging/client/homeBroker";
const BROKER_NAME: &str = "/config/messaging/broker/name";

/// What a `zero.config` has become.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    /// A whole configuration file. It loads, if its trust stores do.
    pub xml: String,
    /// In the order of reading.
    pub remarks: Vec<Remark>,
}

/// Something to know about one line. It prints as one line, and never holds a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// Relative to the first file's folder.
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// Whether the line is missing from the XML.
    pub is_skipped: bool,
    /// Why, or what is left to do.
    pub text: String,
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = if self.is_skipped { "not carried over" } else { "note" };
        write!(f, "{}:{}: {label}: {}", self.file, self.line, self.text)
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    /// Counts through all files.
    statement: usize,
    line: usize,
    file: Rc<str>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Default)]
struct Report(Vec<(Place, bool, String)>);

impl Report {
    fn skip(&mut self, place: &Place, reason: String) {
        self.0.push((place.clone(), true, reason));
    }

    fn note(&mut self, place: &Place, text: String) {
        self.0.push((place.clone(), false, text));
    }

    fn skip_key(&mut self, key: &str, setting: &Setting, reason: &str) {
        for place in setting.additions.iter().chain([&setting.place]) {
            self.skip(place, format!("{}: {reason}", quoted(key)));
        }
    }
}

impl Import {
    /// Reads a file. Includes are relative to the file that has them, and trust stores to this one.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let machine = sources::Machine { folder: path.parent().unwrap_or(Path::new("")), roots: Default::default() };
        let text = sources::read_text(path).map_err(|error| error.in_file(path))?;
        Ok(Self::parse(&path.file_name().unwrap_or_default().to_string_lossy(), &text, &machine))
    }

    /// Reads the text of the file called `name`, and touches nothing but `sources`.
    ///
    /// ```
    /// use spinetail_host::config::{Import, NoSources};
    ///
    /// let text = r#"/config/connection/messaging/hub = { "hostname": "hub.example.com", "port": 9091 }"#;
    /// let import = Import::parse("zero.config", text, &NoSources);
    /// assert!(import.xml.contains(r#"<connection name="hub" hostname="hub.example.com" port="9091"/>"#));
    /// assert_eq!(import.remarks, []);
    /// ```
    pub fn parse(name: &str, text: &str, sources: &dyn Sources) -> Self {
        let mut report = Report::default();
        let mut keys = Vec::from_iter(keys::read(name, text, sources, &mut report));
        keys.retain(|(_, setting)| setting.value.is_some());
        // The home broker must be one of the connections, so it comes after them.
        keys.sort_by_key(|(key, setting)| (key == HOME_BROKER, setting.place.statement));

        let mut parts = Parts::default();
        for (key, setting) in &keys {
            if let Err(reason) = parts.add(key, setting, sources, &mut report) {
                report.skip_key(key, setting, &reason);
            }
        }
        if parts.names.is_empty() {
            let text = format!("the XML has no connection, because no {CONNECTIONS}NAME was usable");
            report.note(&Place { statement: usize::MAX, line: 1, file: name.into() }, text);
        }
        report.0.sort_by(|a, b| a.0.cmp(&b.0));
        let remarks = report.0.into_iter().map(|(Place { file, line, .. }, is_skipped, text)| Remark {
            file: one_line(&file),
            line,
            is_skipped,
            text: one_line(&text),
        });
        Self { xml: document(&parts.router, &parts.home, &parts.connections), remarks: remarks.collect() }
    }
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

/// With a space before it.
fn attribute(name: &str, value: &str) -> Result<String, &'static str> {
    if value.contains(|c: char| c.is_control() || matches!(c, '\u{FFFE}' | '\u{FFFF}')) {
        return Err("has a character that XML cannot hold");
    }
    if value.contains("${env:") || value.contains("${file:") {
        return Err("has ${env: or ${file:, which the configuration would replace");
    }
    Ok(format!(" {name}=\"{}\"", quick_xml::escape::escape(value)))
}
