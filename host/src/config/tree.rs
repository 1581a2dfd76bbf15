//! XML text as a tree that remembers its line numbers. Size and depth are bounded, and no entity can be defined.

use quick_xml::{
    Reader, XmlVersion,
    events::{BytesStart, Event},
};

use super::{ConfigError, error::quoted};

pub(super) const MAX_BYTES: usize = 4 << 20;
/// SwiftMQ's own files go ten deep.
const MAX_DEPTH: usize = 32;
const MAX_ATTRIBUTES: usize = 256;

pub(super) struct Element {
    pub(super) tag: String,
    pub(super) line: usize,
    pub(super) attributes: Vec<Attribute>,
    pub(super) children: Vec<Element>,
    /// Where the first text directly inside the element is. No setting is written as text.
    pub(super) text_line: Option<usize>,
}

pub(super) struct Attribute {
    pub(super) name: String,
    /// With `${…}` still in it, and so safe to show, unless it may be a secret.
    pub(super) written: String,
    pub(super) line: usize,
}

impl Attribute {
    pub(super) fn is_password(&self) -> bool {
        self.name.ends_with("password")
    }

    pub(super) fn error(&self, problem: impl std::fmt::Display) -> ConfigError {
        let may_be_secret = self.is_password() || matches!(&*self.name, "url" | "bearer-token" | "value");
        let value = if may_be_secret { "(not shown)".into() } else { quoted(&self.written) };
        ConfigError::at(self.line, format!("{}={value}: {problem}", self.name))
    }
}

/// Turns byte offsets into line numbers.
pub(super) struct Lines(Vec<usize>);

impl Lines {
    pub(super) fn new(text: &str) -> Self {
        let ends = text.match_indices(['\n', '\r']).map(|(at, _)| at);
        Self(ends.filter(|&at| !text[at..].starts_with("\r\n")).collect())
    }

    pub(super) fn at(&self, offset: usize) -> usize {
        1 + self.0.partition_point(|&end| end < offset)
    }
}

pub(super) fn check_size(bytes: usize) -> Result<(), ConfigError> {
    if bytes > MAX_BYTES {
        return Err(ConfigError::new(format!("the file is larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    Ok(())
}

/// Gives the root element.
pub(super) fn parse(text: &str) -> Result<Element, ConfigError> {
    check_size(text.len())?;
    // The reader would skip the mark too, but leave it out of its offsets.
    let text = text.trim_start_matches('\u{feff}');
    let lines = Lines::new(text);
    if let Some(at) = text.find('\0') {
        return Err(ConfigError::at(lines.at(at), "the text has a NUL character; save the file as UTF-8"));
    }
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut open: Vec<Element> = Vec::new();
    let mut root = None;
    loop {
        let offset = reader.buffer_position() as usize;
        let line = lines.at(offset);
        let event =
            reader.read_event().map_err(|error| malformed(lines.at(reader.error_position() as usize), error))?;
        match event {
            Event::Start(_) if root.is_some() => {
                return Err(ConfigError::at(line, "this element comes after the end of <router>; move it inside"));
            }
            Event::Start(_) if open.len() == MAX_DEPTH => {
                return Err(ConfigError::at(line, format!("elements are nested more than {MAX_DEPTH} deep")));
            }
            Event::Start(start) => open.push(element(&start, offset, &lines)?),
            Event::End(_) => match (open.pop(), open.last_mut()) {
                (closed, Some(parent)) => parent.children.extend(closed),
                (closed, None) => root = closed,
            },
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) if !event.trim().is_empty() => {
                let line = lines.at(offset + event.len() - event.trim_start().len());
                let outside =
                    || ConfigError::at(line, "there is text outside <router>; remove it, or put it in <!-- -->");
                open.last_mut().ok_or_else(outside)?.text_line.get_or_insert(line);
            }
            Event::DocType(declaration) if declaration.contains('[') => {
                let problem = "a DOCTYPE may not declare entities or anything else; use ${env:NAME} or ${file:PATH}";
                return Err(ConfigError::at(line, problem));
            }
            Event::Eof => break,
            _ => {}
        }
    }
    if let Some(Element { tag, line, .. }) = open.last() {
        return Err(ConfigError::at(*line, format!("<{tag}> is never closed; add </{tag}>")));
    }
    root.ok_or_else(|| ConfigError::at(1, "there is no <router> element"))
}

/// `offset` is that of the tag's `<`.
fn element(start: &BytesStart<'_>, offset: usize, lines: &Lines) -> Result<Element, ConfigError> {
    let (tag, line) = (start.name().into_inner().to_owned(), lines.at(offset));
    let mut attributes = Vec::new();
    for (count, attribute) in start.attributes().enumerate() {
        if count == MAX_ATTRIBUTES {
            return Err(ConfigError::at(line, format!("<{tag}> has more than {MAX_ATTRIBUTES} attributes")));
        }
        let attribute = attribute.map_err(|error| malformed(line, format!("in <{tag}>, {error}")))?;
        let name = attribute.key.into_inner();
        // A tag may span lines, and the name is a slice of the tag's text.
        let line = lines.at(offset + 1 + name.as_ptr().addr().saturating_sub(start.as_ptr().addr()));
        let written = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|_| {
            // The reader's own message would repeat a piece of the value, perhaps of a password.
            malformed(line, format!("{} has an unknown entity or a lone &; write & as &amp;", quoted(name)))
        })?;
        // Editors add these to find a schema.
        if !(attribute.key.as_namespace_binding().is_some() || name.starts_with("xsi:")) {
            attributes.push(Attribute { name: name.into(), written: written.into_owned(), line });
        }
    }
    Ok(Element { tag, line, attributes, children: Vec::new(), text_line: None })
}

fn malformed(line: usize, problem: impl std::fmt::Display) -> ConfigError {
    ConfigError::at(line, format!("malformed XML: {problem}"))
}
