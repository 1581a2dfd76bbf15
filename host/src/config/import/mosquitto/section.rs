//! The lines that belong to the broker, to one listener or to one bridge. A line that nothing has asked for is named in
//! the report, so none is dropped in silence.

use std::{cell::Cell, collections::BTreeMap, str::FromStr};

use super::options::Known;
use crate::config::{
    ConfigError, Sources,
    error::quoted,
    import::{Place, Report, attribute},
};

/// What C's `isspace` takes for a space.
pub(super) const SPACES: [char; 6] = [' ', '\t', '\n', '\x0B', '\x0C', '\r'];

pub(super) struct Line {
    pub(super) place: Place,
    pub(super) option: Known,
    /// The rest of the line, which is not empty. A `#` in it starts no comment.
    pub(super) value: String,
    is_used: Cell<bool>,
}

/// Why a listener or a bridge is left out whole.
pub(super) enum Stop<'a> {
    /// Without this line it would allow more than the original, or not work.
    At(&'a Line, String),
    /// Mosquitto would not start either.
    Invalid(ConfigError),
}

impl From<ConfigError> for Stop<'_> {
    fn from(error: ConfigError) -> Self {
        Self::Invalid(error)
    }
}

impl Line {
    pub(super) fn new(place: Place, option: Known, value: &str) -> Self {
        Self { place, option, value: value.into(), is_used: Cell::new(false) }
    }

    /// Up to a word that starts a comment, except that the first may be the filter `#`.
    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        let mut words = self.value.split(' ').filter(|word| !word.is_empty());
        words.next().into_iter().chain(words.take_while(|word| !word.starts_with('#')))
    }

    pub(super) fn word(&self) -> &str {
        self.words().next().unwrap_or_default()
    }

    pub(super) fn error(&self, problem: impl std::fmt::Display) -> ConfigError {
        self.place.error(format!("{} {problem}", self.option.name))
    }

    pub(super) fn flag(&self) -> Result<bool, ConfigError> {
        match self.word() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(self.error("must be true or false")),
        }
    }

    pub(super) fn number<T: FromStr>(&self) -> Result<T, ConfigError> {
        self.word().parse().map_err(|_| self.error("must be a whole number in its range, with no unit or separator"))
    }

    pub(super) fn stop(&self, reason: impl Into<String>) -> Stop<'_> {
        Stop::At(self, reason.into())
    }

    /// The value as an attribute that its element cannot do without.
    pub(super) fn attribute(&self, name: &str) -> Result<String, Stop<'_>> {
        exact_attribute(name, &self.value).map_err(|reason| self.stop(format!("its value {reason}")))
    }

    pub(super) fn skip(&self, reason: &str, report: &mut Report) {
        self.is_used.set(true);
        report.skip(&self.place, format!("{}: {reason}", self.option.name));
    }

    /// The text of the file that it names.
    pub(super) fn read(&self, sources: &dyn Sources, report: &mut Report) -> Result<String, ConfigError> {
        self.note_relative_path("was looked for beside the first file", report);
        sources.file(&self.value).map_err(|problem| self.error(format!("is needed: {problem}")))
    }

    pub(super) fn note_relative_path(&self, here: &str, report: &mut Report) {
        if !self.value.starts_with('/') {
            let path = quoted(&self.value);
            report.note(&self.place, format!("{path} {here}, but Mosquitto looks in its working directory"));
        }
    }
}

/// The configuration's reader trims values, which would make this one another.
pub(super) fn exact_attribute(name: &str, value: &str) -> Result<String, &'static str> {
    if value.trim() == value { attribute(name, value) } else { Err("starts or ends with a kind of space") }
}

#[derive(Default)]
pub(super) struct Section(BTreeMap<&'static str, Vec<Line>>);

impl Section {
    pub(super) fn push(&mut self, line: Line) {
        self.0.entry(line.option.name).or_default().push(line);
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = &Line> {
        self.0.values().flatten()
    }

    /// Each line of an option that may be repeated. They now count as carried over.
    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &Line> {
        self.0.get(name).into_iter().flatten().inspect(|line| line.is_used.set(true))
    }

    /// The line that is in force. It now counts as carried over.
    pub(super) fn get(&self, name: &str) -> Option<&Line> {
        self.0.get(name)?.last().inspect(|line| line.is_used.set(true))
    }

    pub(super) fn flag(&self, name: &str) -> Result<Option<bool>, ConfigError> {
        self.get(name).map(Line::flag).transpose()
    }

    /// The line that turns a switch on.
    pub(super) fn switch(&self, name: &str) -> Result<Option<&Line>, ConfigError> {
        Ok(self.flag(name)?.filter(|is_on| *is_on).and(self.get(name)))
    }

    /// Stops at the first of these options that is set. Each comes with its reason.
    pub(super) fn forbid(&self, options: &[(&str, &str)]) -> Result<(), Stop<'_>> {
        options.iter().try_for_each(|(name, reason)| self.get(name).map_or(Ok(()), |line| Err(line.stop(*reason))))
    }

    /// Names each line, and `what` they made up at the one to blame.
    pub(super) fn leave_out(&self, what: &str, stop: Stop<'_>, report: &mut Report) -> Result<(), ConfigError> {
        let (blamed, reason) = match stop {
            Stop::At(line, reason) => (line, reason),
            Stop::Invalid(error) => return Err(error),
        };
        blamed.skip(&format!("{what} is left out: {reason}"), report);
        let others = self.lines().filter(|line| line.place != blamed.place);
        others.for_each(|line| line.skip(&format!("{what} is left out, because of {}", blamed.place), report));
        Ok(())
    }

    pub(super) fn report_unused(&self, report: &mut Report) {
        for lines in self.0.values() {
            let is_replaced = lines.last().is_some_and(|last| last.is_used.get());
            for line in lines.iter().filter(|line| !line.is_used.get()) {
                line.skip(if is_replaced { "a later line takes its place" } else { line.option.reason }, report);
            }
        }
    }
}
