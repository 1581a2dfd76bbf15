//! Reads `mosquitto.conf` and its included folders, and gives each line to what Mosquitto would apply it to.

use std::rc::Rc;

use super::{
    options::{self, Scope},
    section::{Line, SPACES, Section},
};
use crate::config::{
    ConfigError, Sources,
    error::{nearest, quoted},
    import::{Place, Report},
    tree::MAX_BYTES,
};

const MAX_INCLUDED_FILES: usize = 4096;
/// Of listeners, and of bridges. The XML holds no more.
const MAX_SECTIONS: usize = 1024;

#[derive(Default)]
pub(super) struct Setup {
    pub(super) broker: Section,
    /// Has the listener options that come before a file's first `listener`.
    pub(super) default_listener: Section,
    pub(super) listeners: Vec<Section>,
    pub(super) bridges: Vec<Section>,
    pub(super) is_per_listener: bool,
    has_security_option: bool,
    included_files: usize,
    included_bytes: usize,
}

/// The lines of any of Mosquitto's files that are neither empty nor comments, with no spaces around them.
pub(super) fn lines<'a>(file: &str, text: &'a str, report: &mut Report) -> Result<Vec<(Place, &'a str)>, ConfigError> {
    let (file, mut lines) = (Rc::from(file), Vec::new());
    for (index, line) in text.split('\n').enumerate() {
        let (place, line) = (report.next_place(&file, index + 1), line.trim_matches(SPACES));
        // Mosquitto would see less of such a line than an editor shows.
        if line.contains(['\0', '\r']) {
            return Err(place.error("the line has a NUL or a carriage return; save the file as UTF-8, with line feeds"));
        }
        if !line.is_empty() && !line.starts_with('#') {
            lines.push((place, line));
        }
    }
    Ok(lines)
}

impl Setup {
    pub(super) fn read(
        name: &str,
        text: &str,
        sources: &dyn Sources,
        report: &mut Report,
    ) -> Result<Self, ConfigError> {
        let mut setup = Self::default();
        setup.read_file(name, text, Some(sources), report)?;
        Ok(setup)
    }

    pub(super) fn sections(&self) -> impl Iterator<Item = &Section> {
        [&self.broker, &self.default_listener].into_iter().chain(&self.listeners).chain(&self.bridges)
    }

    /// Only the first file may include others, and so has `sources`.
    fn read_file(
        &mut self,
        name: &str,
        text: &str,
        sources: Option<&dyn Sources>,
        report: &mut Report,
    ) -> Result<(), ConfigError> {
        // A listener or a bridge ends with its file, and goes on after an include.
        let (mut listener, mut bridge) = (None, None);
        for (place, text) in lines(name, text, report)? {
            let line = parse(place, text)?;
            match (line.option.name, sources) {
                ("include_dir", Some(sources)) => self.include(&line, sources, report)?,
                ("include_dir", None) => line.skip("Mosquitto too ignores it in an included file", report),
                ("per_listener_settings", _) => {
                    if self.has_security_option && line.flag()? != self.is_per_listener {
                        return Err(line.error("must come before the other security options"));
                    }
                    self.is_per_listener = line.flag()?;
                }
                (name, _) => {
                    match name {
                        "listener" => listener = Some(open(&mut self.listeners, &line)?),
                        "connection" => bridge = Some(open(&mut self.bridges, &line)?),
                        _ => self.has_security_option |= line.option.scope == Scope::Security,
                    }
                    self.section_for(&line, listener, bridge)?.push(line);
                }
            }
        }
        Ok(())
    }

    fn section_for(
        &mut self,
        line: &Line,
        listener: Option<usize>,
        bridge: Option<usize>,
    ) -> Result<&mut Section, ConfigError> {
        Ok(match (line.option.scope, listener) {
            (Scope::Broker, _) => &mut self.broker,
            (Scope::Security, _) if !self.is_per_listener => &mut self.broker,
            (Scope::Security | Scope::Listener, Some(index)) => &mut self.listeners[index],
            (Scope::Security | Scope::Listener | Scope::DefaultListener, _) => &mut self.default_listener,
            (Scope::Bridge, _) => {
                &mut self.bridges[bridge.ok_or_else(|| line.error("needs a connection line before it, in its file"))?]
            }
        })
    }

    fn include(&mut self, line: &Line, sources: &dyn Sources, report: &mut Report) -> Result<(), ConfigError> {
        let needed = |problem| line.error(format!("is needed: {problem}"));
        line.note_relative_path("was looked for beside the first file", report);
        let mut names = sources.folder(&line.value).map_err(needed)?;
        names.retain(|name| name.ends_with(".conf") && name != ".conf");
        // Mosquitto's order, in which a later file's options win.
        names.sort_by_cached_key(|name| Vec::from_iter(name.bytes().map(|byte| (byte.to_ascii_uppercase(), byte))));
        for name in names {
            let path = format!("{}/{name}", line.value.trim_end_matches('/'));
            let text = sources.file(&path).map_err(needed)?;
            (self.included_files, self.included_bytes) = (self.included_files + 1, self.included_bytes + text.len());
            if self.included_files > MAX_INCLUDED_FILES || self.included_bytes > MAX_BYTES {
                let limits = format!("{MAX_INCLUDED_FILES} files and {} MiB", MAX_BYTES >> 20);
                return Err(line.error(format!("may bring in {limits} in all")));
            }
            self.read_file(&path, &text, None, report)?;
        }
        Ok(())
    }
}

fn open(sections: &mut Vec<Section>, line: &Line) -> Result<usize, ConfigError> {
    if sections.len() == MAX_SECTIONS {
        return Err(line.error(format!("may be given {MAX_SECTIONS} times at most")));
    }
    sections.push(Section::default());
    Ok(sections.len() - 1)
}

/// An unknown option is an error, since it may be one that keeps somebody out.
fn parse(place: Place, text: &str) -> Result<Line, ConfigError> {
    let (name, value) = text.split_once(SPACES).unwrap_or((text, ""));
    let Some(option) = options::find(name) else {
        // Anything else may hold a password.
        let is_word = name.chars().all(|c| c.is_ascii_alphabetic() || "_-".contains(c));
        let hint = || format!("{}; {}", quoted(name), nearest(name, options::all().map(|known| known.name)));
        let rest = if is_word { hint() } else { "like this; write a name, a space and a value".into() };
        return Err(place.error(format!("Mosquitto 2.1 has no option {rest}")));
    };
    let line = Line::new(place, option, value.trim_matches(SPACES));
    if line.value.is_empty() { Err(line.error("needs a value")) } else { Ok(line) }
}
