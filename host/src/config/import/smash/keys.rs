//! Runs the statements of a `zero.config` and its includes, to find what each key ends up as. All work is bounded.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::{Component, Path, PathBuf},
    rc::Rc,
};

use serde_json::Value;

use super::{
    Place, Report,
    syntax::{Statement, Statements},
};
use crate::config::{Sources, error::quoted, tree::MAX_BYTES};

const MAX_DEPTH: usize = 16;
const MAX_INCLUDES: usize = 256;

pub(super) struct Setting {
    pub(super) place: Place,
    /// `None` if a statement for it was broken. It still counts as set, or a value that had lost would be imported.
    pub(super) value: Option<Value>,
    pub(super) members: BTreeMap<String, Place>,
    /// The `+=` statements that went into it.
    pub(super) additions: Vec<Place>,
}

struct Reader<'a> {
    sources: &'a dyn Sources,
    report: &'a mut Report,
    keys: BTreeMap<String, Setting>,
    variables: BTreeMap<String, Value>,
    /// The files that are being read, outermost first.
    open: Vec<PathBuf>,
    includes: usize,
    /// For included files and replaced references together.
    bytes_left: usize,
}

pub(super) fn read(name: &str, text: &str, sources: &dyn Sources, report: &mut Report) -> BTreeMap<String, Setting> {
    let (keys, variables, open) = Default::default();
    let mut reader = Reader { sources, report, keys, variables, open, includes: 0, bytes_left: MAX_BYTES };
    reader.file(name.into(), text);
    reader.keys
}

impl Reader<'_> {
    fn file(&mut self, path: PathBuf, text: &str) {
        let file = Rc::<str>::from(path.to_string_lossy());
        self.open.push(path);
        for statement in Statements::new(&text.replace("\r\n", "\n").replace('\r', "\n")) {
            let place = self.report.next_place(&file, statement.line);
            let result = match statement.name.chars().next() {
                Some('/') => {
                    let key = quoted(&statement.name);
                    self.key(statement, &place).map_err(|reason| format!("{key}: {reason}"))
                }
                Some('@') => self.include(statement),
                _ => self.variable(statement),
            };
            if let Err(reason) = result {
                self.report.skip(&place, reason);
            }
        }
        self.open.pop();
    }

    fn variable(&mut self, Statement { name, value, appends, .. }: Statement) -> Result<(), String> {
        let value = value.and_then(|value| self.expand(value, true));
        self.variables.remove(&name);
        match value? {
            _ if appends => Err("+= is for keys, and not for variables".into()),
            value => {
                self.variables.insert(name, value);
                Ok(())
            }
        }
    }

    fn include(&mut self, Statement { name, value, .. }: Statement) -> Result<(), String> {
        let ("@include", Value::String(written)) = (name.as_str(), self.expand(value?, false)?) else {
            return Err("the only directive is @include \"FILE\"".into());
        };
        let path = tidy(&self.open.last().and_then(|file| file.parent()).unwrap_or(Path::new("")).join(&written));
        let cannot = |reason: String| format!("@include {}: {reason}", quoted(&written));
        if self.open.contains(&path) {
            return Err(cannot("this file is being read already, so the includes form a cycle".into()));
        }
        self.includes += 1;
        if self.open.len() > MAX_DEPTH || self.includes > MAX_INCLUDES {
            return Err(cannot(format!("there may be {MAX_INCLUDES} includes, and {MAX_DEPTH} inside each other")));
        }
        let text = self.sources.file(&path.to_string_lossy()).map_err(cannot)?;
        self.spend(text.len()).map_err(cannot)?;
        self.file(path, &text);
        Ok(())
    }

    fn key(&mut self, Statement { name, value, appends, members, .. }: Statement, place: &Place) -> Result<(), String> {
        let on = |line: &usize| Place { line: *line, ..place.clone() };
        if let Some(first) = self.keys.get(&name).filter(|_| !appends) {
            return Err(format!("the first setting wins, which is at {}", first.place));
        }
        for (member, lines) in &members {
            for line in lines.iter().rev().skip(1) {
                self.report.skip(&on(line), format!("{} is given again in the same object", quoted(member)));
            }
        }
        let value = value.and_then(|value| self.expand(value, false));
        let members = members.into_iter().filter_map(|(member, lines)| Some((member, on(lines.last()?)))).collect();
        match self.keys.entry(name) {
            Entry::Vacant(entry) => {
                let setting =
                    entry.insert(Setting { place: place.clone(), value: None, members, additions: Vec::new() });
                value.map(|value| setting.value = Some(value))
            }
            Entry::Occupied(entry) => entry.into_mut().append(value, members, place, self.report),
        }
    }

    /// Replaces references in every string. `is_secret` keeps their names out of a complaint.
    fn expand(&mut self, mut value: Value, is_secret: bool) -> Result<Value, String> {
        match &mut value {
            Value::String(text) => *text = self.expand_text(text, is_secret)?,
            Value::Array(items) => {
                for item in items {
                    *item = self.expand(item.take(), is_secret)?;
                }
            }
            Value::Object(members) => {
                for (name, member) in members {
                    *member = self.expand(member.take(), is_secret || name.to_lowercase().contains("password"))?;
                }
            }
            _ => {}
        }
        Ok(value)
    }

    /// One pass, so what is put in is never looked at again.
    fn expand_text(&mut self, mut rest: &str, is_secret: bool) -> Result<String, String> {
        let mut text = String::new();
        while let Some((before, (name, after))) =
            rest.split_once("${").and_then(|(before, after)| Some((before, after.split_once('}')?)))
        {
            let key = self.keys.get(name).and_then(|setting| setting.value.as_ref());
            let Some(value) = key.or(self.variables.get(name)).and_then(scalar) else {
                let name = if is_secret { "a name in ${…}".into() } else { quoted(&format!("${{{name}}}")) };
                return Err(format!("{name} is not set to a string or a number before it"));
            };
            self.spend(value.len())?;
            text.extend([before, &value]);
            rest = after;
        }
        Ok(text + rest)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        let left = self.bytes_left.checked_sub(bytes);
        self.bytes_left = left.unwrap_or(0);
        left.map(drop).ok_or_else(|| format!("includes and replaced values exceed {} MiB in all", MAX_BYTES >> 20))
    }
}

impl Setting {
    fn append(
        &mut self,
        more: Result<Value, String>,
        mut members: BTreeMap<String, Place>,
        place: &Place,
        report: &mut Report,
    ) -> Result<(), String> {
        match (&mut self.value, more) {
            (None, _) => return Err(format!("it adds to a setting that is not carried over, at {}", self.place)),
            // What is missing may be the trust store, without which a password would be sent in the clear.
            (value, Err(reason)) => {
                *value = None;
                for earlier in self.additions.iter().chain([&self.place]) {
                    report.skip(earlier, format!("the addition to this key at {place} is broken"));
                }
                return Err(reason);
            }
            (Some(Value::Array(items)), Ok(Value::Array(more))) => items.extend(more),
            (Some(Value::Array(items)), Ok(more)) => items.push(more),
            (Some(Value::Object(known)), Ok(Value::Object(more))) => {
                for (name, member) in more {
                    let place = members.remove(&name).unwrap_or_else(|| place.clone());
                    if known.contains_key(&name) {
                        report.skip(&place, format!("{} is set already, and the first setting wins", quoted(&name)));
                    } else {
                        self.members.insert(name.clone(), place);
                        known.insert(name, member);
                    }
                }
            }
            _ => return Err("+= adds to a list, or an object to an object".into()),
        }
        self.additions.push(place.clone());
        Ok(())
    }
}

/// The text of a value that can stand in an attribute.
pub(super) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// One spelling for a path, so that a cycle is seen. One through a symbolic link ends at the depth limit instead.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && tidy.file_name().is_some() {
            tidy.pop();
        } else {
            tidy.push(part);
        }
    }
    tidy
}
