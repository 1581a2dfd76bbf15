//! Where a configuration's text comes from: its own file, `${env:NAME}` and `${file:PATH}`.

use std::{
    cell::{Cell, OnceCell},
    env,
    fs::{File, ReadDir},
    io::Read,
    path::Path,
};

use super::{
    ConfigError,
    tree::{Lines, MAX_BYTES},
};
use crate::transport::Roots;

/// Answers `${env:NAME}` and `${file:PATH}`. An error is a reason to show, such as "it is not set".
pub trait Sources {
    /// The value of an environment variable.
    fn env(&self, name: &str) -> Result<String, String>;
    /// The whole text of a file.
    fn file(&self, path: &str) -> Result<String, String>;
    /// The whole of a file that need not be text, such as a key store.
    fn bytes(&self, path: &str) -> Result<Vec<u8>, String> {
        self.file(path).map(String::into_bytes)
    }
    /// The names in a folder, in any order.
    fn folder(&self, _path: &str) -> Result<Vec<String>, String> {
        Err("there are no folders".into())
    }
    /// The authorities that a connector trusts if it names none.
    fn system_roots(&self) -> Option<Roots> {
        None
    }
}

/// Has no variables and no files.
#[derive(Clone, Copy, Debug)]
pub struct NoSources;

impl Sources for NoSources {
    fn env(&self, _: &str) -> Result<String, String> {
        Err("there is no environment".into())
    }

    fn file(&self, _: &str) -> Result<String, String> {
        Err("there are no files".into())
    }
}

/// This process's environment, and files relative to `folder`.
pub(super) struct Machine<'a> {
    pub(super) folder: &'a Path,
    /// Read once for all connectors.
    pub(super) roots: OnceCell<Option<Roots>>,
}

impl Sources for Machine<'_> {
    fn env(&self, name: &str) -> Result<String, String> {
        env::var(name).map_err(|error| match error {
            env::VarError::NotPresent => "the environment variable is not set".into(),
            env::VarError::NotUnicode(_) => "the environment variable is not UTF-8".into(),
        })
    }

    fn file(&self, path: &str) -> Result<String, String> {
        let path = self.folder.join(path);
        read_text(&path).map_err(|error| error.in_file(&path).to_string())
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>, String> {
        let path = self.folder.join(path);
        read_bytes(&path).map_err(|error| error.in_file(&path).to_string())
    }

    fn folder(&self, path: &str) -> Result<Vec<String>, String> {
        let path = self.folder.join(path);
        let names = |entries: ReadDir| entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect();
        path.read_dir().and_then(names).map_err(|error| format!("{}: cannot read the folder: {error}", path.display()))
    }

    fn system_roots(&self) -> Option<Roots> {
        self.roots.get_or_init(Roots::of_the_system).clone()
    }
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, ConfigError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| ConfigError::new(format!("cannot read the file: {error}")))?;
    super::tree::check_size(bytes.len())?;
    Ok(bytes)
}

/// Reads UTF-8, or UTF-16 with a byte order mark.
pub(super) fn read_text(path: &Path) -> Result<String, ConfigError> {
    let bytes = read_bytes(path)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = Lines::new(&text).at(text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0));
        return Err(ConfigError::at(line, "the text is not valid UTF-8; save the file in that encoding"));
    }
    Ok(text.into_owned())
}

/// Replaces the references in attribute values.
pub(super) struct Expander<'a> {
    pub(super) sources: &'a dyn Sources,
    /// Shared by all attributes, or a small file that names a large one many times could fill the memory.
    bytes_left: Cell<usize>,
}

impl<'a> Expander<'a> {
    pub(super) fn new(sources: &'a dyn Sources) -> Self {
        Self { sources, bytes_left: Cell::new(MAX_BYTES) }
    }

    /// One pass over `written`, so what is put in is never looked at again.
    pub(super) fn expand(&self, written: &str) -> Result<String, String> {
        let (mut value, mut rest) = (String::new(), written);
        while let Some((before, after)) = rest.split_once("${") {
            value.push_str(before);
            let Some((kind, after)) =
                ["env:", "file:"].iter().find_map(|&kind| Some((kind, after.strip_prefix(kind)?)))
            else {
                value.push_str("${");
                rest = after;
                continue;
            };
            let (name, after) = after.split_once('}').ok_or_else(|| format!("${{{kind} has no closing }}"))?;
            value.push_str(&self.look_up(kind, name.trim())?);
            rest = after;
        }
        Ok(value + rest)
    }

    fn look_up(&self, kind: &str, name: &str) -> Result<String, String> {
        let text = match kind {
            "env:" => self.sources.env(name),
            _ => self
                .sources
                .file(name)
                .map(|text| text.strip_suffix("\r\n").or_else(|| text.strip_suffix('\n')).unwrap_or(&text).to_owned()),
        };
        let text = text.map_err(|reason| format!("cannot replace ${{{kind}{name}}}: {reason}"))?;
        let left = self.bytes_left.get().checked_sub(text.len());
        self.bytes_left.set(left.ok_or_else(|| format!("the replaced values exceed {} MiB in all", MAX_BYTES >> 20))?);
        Ok(text)
    }
}
