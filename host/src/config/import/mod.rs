//! Turns another broker's configuration into `routerconfig.xml`. Every statement ends up either in the XML or in a
//! [`Remark`].

mod mosquitto;
mod smash;

use std::{fmt, path::Path, rc::Rc};

use super::{ConfigError, Sources, error::one_line, sources};

/// What another broker's configuration has become.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    /// A whole configuration file. It loads, if the files that it names for TLS do.
    pub xml: String,
    /// In the order of reading.
    pub remarks: Vec<Remark>,
}

/// Something to know about one line. It prints as one line, and never holds a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// Relative to the first file's folder, unless it is absolute.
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

impl Place {
    fn error(&self, message: impl fmt::Display) -> ConfigError {
        ConfigError::at(self.line, message).in_file(one_line(&self.file).as_ref())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Default)]
struct Report {
    remarks: Vec<(Place, bool, String)>,
    statements: usize,
}

impl Report {
    fn next_place(&mut self, file: &Rc<str>, line: usize) -> Place {
        self.statements += 1;
        Place { statement: self.statements, line, file: Rc::clone(file) }
    }

    fn skip(&mut self, place: &Place, reason: String) {
        self.remarks.push((place.clone(), true, reason));
    }

    fn note(&mut self, place: &Place, text: String) {
        self.remarks.push((place.clone(), false, text));
    }

    /// About the whole of the first file.
    fn note_at_end(&mut self, file: &str, text: String) {
        self.note(&Place { statement: usize::MAX, line: 1, file: file.into() }, text);
    }

    fn finish(mut self, xml: String) -> Import {
        self.remarks.sort_by(|a, b| a.0.cmp(&b.0));
        let remarks = self.remarks.into_iter().map(|(Place { file, line, .. }, is_skipped, text)| Remark {
            file: one_line(&file),
            line,
            is_skipped,
            text: one_line(&text),
        });
        Import { xml, remarks: remarks.collect() }
    }
}

impl Import {
    /// Reads a `zero.config`. Includes are relative to the file that has them, and trust stores to this one.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        load(path, |name, text, sources| Ok(Self::parse(name, text, sources)))
    }

    /// Reads the text of the `zero.config` called `name`, and touches nothing but `sources`.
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
        let xml = smash::convert(name, text, sources, &mut report);
        report.finish(xml)
    }

    /// Reads a `mosquitto.conf` and the files that it names, which are relative to its folder.
    pub fn load_mosquitto(path: &Path) -> Result<Self, ConfigError> {
        load(path, Self::parse_mosquitto)
    }

    /// Reads the text of the `mosquitto.conf` called `name`, and touches nothing but `sources`. A line that Mosquitto
    /// would refuse is an error, and so is a password file, an ACL file or an included folder that cannot be read.
    ///
    /// ```
    /// use spinetail_host::config::{Import, NoSources};
    ///
    /// let import = Import::parse_mosquitto("mosquitto.conf", "listener 1884 ::1\nallow_anonymous true", &NoSources)?;
    /// assert!(import.xml.contains(r#"port="1884" bindaddress="::1""#));
    /// # Ok::<(), spinetail_host::config::ConfigError>(())
    /// ```
    pub fn parse_mosquitto(name: &str, text: &str, sources: &dyn Sources) -> Result<Self, ConfigError> {
        let mut report = Report::default();
        let xml = mosquitto::convert(name, text, sources, &mut report)?;
        Ok(report.finish(xml))
    }
}

fn load(
    path: &Path,
    parse: impl FnOnce(&str, &str, &dyn Sources) -> Result<Import, ConfigError>,
) -> Result<Import, ConfigError> {
    let machine = sources::Machine { folder: path.parent().unwrap_or(Path::new("")), roots: Default::default() };
    let text = sources::read_text(path).map_err(|error| error.in_file(path))?;
    parse(&path.file_name().unwrap_or_default().to_string_lossy(), &text, &machine)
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
