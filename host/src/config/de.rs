//! Lets serde read the tree. quick-xml's own deserializer forgets line numbers, which every message here needs.
//!
//! | In a struct with `rename_all = "kebab-case"` | In the file |
//! |---|---|
//! | a `bool`, `String`, plain enum or type from `values` | an attribute, with its references replaced |
//! | a struct | a child element |
//! | a `Vec<T>` | a child element whose children have `T`'s serde name as their tag, and distinct `name`s |
//! | a `Vec` of an enum | the same, where each child's tag is that of a variant |
//! | an [`At<T>`] | the attribute `T`, and where it is |
//! | `_some_name: Ignored` | an attribute or child `some-name` that is only listed as ignored |
//!
//! Anything else in the file is an error.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
};

use serde::{
    Deserialize, Deserializer,
    de::{
        DeserializeOwned, IgnoredAny, IntoDeserializer, Visitor,
        value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};

use super::{
    ConfigError,
    error::{nearest, quoted},
    sources::{Expander, Sources},
    tree::{Attribute, Element},
    xor,
};

/// The type of a field that means something to SwiftMQ only. The field's name must start with `_`.
pub(super) type Ignored = Option<IgnoredAny>;

/// An attribute's value with its place, for faults that show only once other values are known.
#[derive(Deserialize)]
#[serde(rename = "$At")]
pub(super) struct At<T> {
    pub(super) line: usize,
    name: String,
    /// With `${…}` still in it: the form for messages.
    pub(super) written: String,
    pub(super) value: T,
}

impl<T> At<T> {
    pub(super) fn error(&self, problem: impl std::fmt::Display) -> ConfigError {
        Attribute { name: self.name.clone(), written: self.written.clone(), line: self.line }.error(problem)
    }
}

impl At<String> {
    /// Reads the value late, where another value decides whether it counts.
    pub(super) fn parse<T, E: std::fmt::Display>(
        &self,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T, ConfigError> {
        parse(self.value.trim()).map_err(|problem| self.error(problem))
    }
}

/// What the reading of one file shares.
pub(super) struct Context<'a> {
    expander: Expander<'a>,
    /// The paths of the parts that were passed over.
    pub(super) ignored: RefCell<BTreeSet<String>>,
}

impl<'a> Context<'a> {
    pub(super) fn new(sources: &'a dyn Sources) -> Self {
        Self { expander: Expander::new(sources), ignored: RefCell::default() }
    }

    /// Reads an element, whatever its tag. `path` is what messages and the list of ignored parts call it.
    pub(super) fn read<T: DeserializeOwned>(&self, element: &Element, path: &str) -> Result<T, ConfigError> {
        T::deserialize(Node { context: self, part: Part::Element(element), path: path.into() })
    }

    pub(super) fn sources(&self) -> &'a dyn Sources {
        self.expander.sources
    }

    pub(super) fn value(&self, attribute: &Attribute) -> Result<String, ConfigError> {
        let value = self.expander.expand(&attribute.written).map_err(|problem| attribute.error(problem))?;
        if attribute.is_password() { xor::decode(value).map_err(|problem| attribute.error(problem)) } else { Ok(value) }
    }

    /// Lists a part as ignored, in place of anything inside it.
    pub(super) fn ignore(&self, path: &str) {
        let (mut ignored, inside) = (self.ignored.borrow_mut(), format!("{path}/"));
        let parts: Vec<_> = ignored.range(inside.clone()..).take_while(|p| p.starts_with(&inside)).cloned().collect();
        parts.iter().for_each(|part| _ = ignored.remove(part));
        ignored.insert(path.into());
    }
}

pub(super) fn expect_tag(element: &Element, tags: &[&str]) -> Result<(), ConfigError> {
    if tags.contains(&element.tag.as_str()) {
        return Ok(());
    }
    let hint = nearest(&element.tag, tags.iter().copied());
    Err(ConfigError::at(element.line, format!("the element {} is not valid here; {hint}", quoted(&element.tag))))
}

#[derive(Clone, Copy)]
enum Part<'a> {
    Attribute(&'a Attribute),
    Element(&'a Element),
    /// An element in a list, whose tag is yet to be checked.
    Entry(&'a Element),
    /// The pieces of an [`At`].
    Line(usize),
    Text(&'a str),
}

struct Node<'a> {
    context: &'a Context<'a>,
    part: Part<'a>,
    /// The swiftlet and the innermost element below it: enough to find a part, and short enough to list many.
    path: String,
}

impl<'a> Node<'a> {
    fn child(&self, part: Part<'a>) -> Self {
        let swiftlet = self.path.split('/').next().unwrap_or_default();
        let path = match part {
            Part::Element(element) | Part::Entry(element) => format!("{swiftlet}/{}", element.tag),
            _ => String::new(),
        };
        Self { context: self.context, part, path }
    }

    fn attribute(&self) -> Result<&'a Attribute, ConfigError> {
        match self.part {
            Part::Attribute(attribute) => Ok(attribute),
            Part::Element(Element { tag, line, .. }) | Part::Entry(Element { tag, line, .. }) => {
                Err(ConfigError::at(*line, format!("{tag} is an attribute, not an element; write {tag}=\"…\"")))
            }
            Part::Line(_) | Part::Text(_) => Err(ConfigError::new("expected an attribute")),
        }
    }

    fn element(&self) -> Result<&'a Element, ConfigError> {
        let (Part::Element(element) | Part::Entry(element)) = self.part else {
            let attribute = self.attribute()?;
            return Err(attribute.error(format!("this is an element, not an attribute; write <{}>", attribute.name)));
        };
        Ok(element)
    }

    /// Hands an attribute's value to `parse`, and puts the attribute in front of any complaint.
    fn scalar<T>(&self, parse: impl FnOnce(String) -> Result<T, ConfigError>) -> Result<T, ConfigError> {
        let attribute = self.attribute()?;
        parse(self.context.value(attribute)?).map_err(|error| attribute.error(error.message))
    }

    fn one_of(&self, value: &str, words: &[&'static str]) -> Result<&'static str, ConfigError> {
        if let Some(word) = words.iter().find(|word| word.eq_ignore_ascii_case(value.trim())) {
            return Ok(word);
        }
        let written = &self.attribute()?.written;
        let is_slip = |word: &&&str| strsim::damerau_levenshtein(word, &written.to_lowercase()) <= word.len() / 3;
        let slips = Vec::from_iter(words.iter().filter(|word| written.len() < 2 * word.len()).filter(is_slip).copied());
        let hint = if slips.is_empty() { String::new() } else { format!("; {}", nearest(written, slips)) };
        Err(ConfigError::new(format!("must be {}{hint}", words.join(" or "))))
    }

    /// Pairs each attribute and child with its field, and notes those that are ignored.
    fn members(&self, fields: &[&'static str]) -> Result<Vec<(&'static str, Self)>, ConfigError> {
        let element = self.element()?;
        let attributes = element.attributes.iter().map(|a| ("attribute", &a.name, a.line, Part::Attribute(a)));
        let children = element.children.iter().map(|e| ("element", &e.tag, e.line, Part::Element(e)));
        let (mut members, mut seen) = (Vec::new(), HashMap::new());
        for (kind, name, line, part) in attributes.chain(children) {
            let Some(&field) = fields.iter().find(|field| field.trim_start_matches('-') == name) else {
                let hint = nearest(name, fields.iter().map(|field| field.trim_start_matches('-')));
                let owner = if element.tag == "swiftlet" { self.path.clone() } else { format!("<{}>", element.tag) };
                return Err(ConfigError::at(line, format!("{owner} has no {kind} {}; {hint}", quoted(name))));
            };
            if field.starts_with('-') {
                self.context.ignore(&format!("{}/{name}", self.path));
            } else if let Some(first) = seen.insert(field, line) {
                return Err(ConfigError::at(line, format!("<{name}> is already given on line {first}; merge the two")));
            } else {
                members.push((field, self.child(part)));
            }
        }
        Ok(members)
    }

    fn check_names_differ(&self, list: &Element) -> Result<(), ConfigError> {
        let mut seen = HashMap::new();
        // One filter may cross a bridge twice, in two directions or under two prefixes.
        for entry in list.children.iter().filter(|entry| entry.tag != "topic") {
            let Some(name) = entry.attributes.iter().find(|a| a.name == "name") else { continue };
            if let Some(first) = seen.insert((&entry.tag, self.context.value(name)?.trim().to_owned()), name.line) {
                return Err(name.error(format!("<{}> already has this name on line {first}; change one", list.tag)));
            }
        }
        Ok(())
    }
}

fn check_no_text(element: &Element) -> Result<(), ConfigError> {
    let Some(line) = element.text_line else { return Ok(()) };
    Err(ConfigError::at(
        line,
        format!("<{}> holds text; settings are attributes, and comments go in <!-- -->", element.tag),
    ))
}

impl<'de> Deserializer<'de> for Node<'_> {
    type Error = ConfigError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        match self.part {
            Part::Line(line) => visitor.visit_u64(line as u64),
            Part::Text(text) => visitor.visit_str(text),
            _ => self.scalar(|value| visitor.visit_string(value)),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        self.scalar(|value| visitor.visit_bool(self.one_of(&value, &["true", "false"])? == "true"))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ConfigError> {
        if let Part::Entry(entry) = self.part {
            expect_tag(entry, variants)?;
            let variant = std::iter::once((entry.tag.as_str(), self.child(Part::Element(entry))));
            return visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new(variant)));
        }
        self.scalar(|value| visitor.visit_enum(self.one_of(&value, variants)?.into_deserializer()))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        let list = self.element()?;
        if let Some(attribute) = list.attributes.first() {
            // Its value is left out, since this may be a password under any name.
            let problem =
                format!("<{}> takes no attributes; put {} on an element inside", list.tag, quoted(&attribute.name));
            return Err(ConfigError::at(attribute.line, problem));
        }
        check_no_text(list)?;
        let entries = list.children.iter().map(|entry| self.child(Part::Entry(entry)));
        let value = visitor.visit_seq(SeqDeserializer::new(entries))?;
        self.check_names_differ(list)?;
        Ok(value)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ConfigError> {
        if name == "$At" {
            let at = self.attribute()?;
            let pieces = [Part::Line(at.line), Part::Text(&at.name), Part::Text(&at.written), self.part];
            return visitor.visit_seq(SeqDeserializer::new(pieces.into_iter().map(|part| self.child(part))));
        }
        let element = self.element()?;
        if let Part::Entry(entry) = self.part {
            expect_tag(entry, &[name])?;
        }
        let members = self.members(fields)?;
        check_no_text(element)?;
        visitor.visit_map(MapDeserializer::new(members.into_iter())).map_err(|error: ConfigError| match error.line {
            Some(_) => error,
            None => ConfigError::at(element.line, format!("in <{}>, {}", element.tag, error.message)),
        })
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct map identifier ignored_any
    }
}

impl IntoDeserializer<'_, ConfigError> for Node<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
