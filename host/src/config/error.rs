//! What is wrong with a configuration and where, and the wording that such messages share.

use std::{
    fmt,
    path::{Path, PathBuf},
};

/// Why a configuration was refused. It prints as one line, `FILE:LINE: message`, and never holds a value that came
/// from `${env:…}` or `${file:…}`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    /// The configuration file, if the text came from one.
    pub file: Option<PathBuf>,
    /// Counted from 1. `None` if the fault is in no one line.
    pub line: Option<usize>,
    /// What is wrong, and what to do.
    pub message: String,
}

impl ConfigError {
    /// An error that is in no one line, such as one in a configuration that is built in code.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { file: None, line: None, message: one_line(&message.to_string()) }
    }

    pub(super) fn at(line: usize, message: impl fmt::Display) -> Self {
        Self::new(message).or_at(line)
    }

    /// The innermost place is the most exact, so a line that is already known stays.
    pub(super) fn or_at(self, line: usize) -> Self {
        Self { line: self.line.or(Some(line)), ..self }
    }

    pub(super) fn in_file(self, file: &Path) -> Self {
        Self { file: Some(file.into()), ..self }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for ConfigError {}

impl serde::de::Error for ConfigError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format!("the attribute {field:?} is missing"))
    }

    /// serde's own wording would repeat the value, which may be a secret.
    fn invalid_type(_: serde::de::Unexpected<'_>, expected: &dyn serde::de::Expected) -> Self {
        Self::new(format!("expected {expected}"))
    }

    fn invalid_value(unexpected: serde::de::Unexpected<'_>, expected: &dyn serde::de::Expected) -> Self {
        Self::invalid_type(unexpected, expected)
    }
}

/// How much of a name or value a message repeats.
const SHOWN_CHARACTERS: usize = 80;

fn start_of(text: &str) -> String {
    text.chars().take(SHOWN_CHARACTERS).collect()
}

/// The user's text in quotes, shortened, with anything invisible spelled out.
pub(super) fn quoted(text: &str) -> String {
    let start = start_of(text);
    format!("{start:?}{}", if start.len() < text.len() { "…" } else { "" })
}

pub(super) fn one_line(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

/// The end of a message about a `wrong` name: the one of `valid` that was most likely meant.
pub(super) fn nearest<'a>(wrong: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let wrong = start_of(wrong).to_lowercase();
    let likeness = |name: &str| {
        let name = start_of(name).to_lowercase();
        // Edit distance finds slips of the finger, but not a name that was cut short or spelled out.
        let part = if name.contains(&wrong) || wrong.starts_with(&name) { 0.5 } else { 0.0 };
        strsim::normalized_damerau_levenshtein(&wrong, &name) + part
    };
    match valid.into_iter().map(|name| (likeness(name), name)).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, name)) => format!("the nearest valid name is {}", quoted(name)),
        None => "remove it".into(),
    }
}
