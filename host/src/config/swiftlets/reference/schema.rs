//! Finds every name that the reader accepts, by asking serde what each struct wants.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    iter::once,
};

use serde::{
    Deserializer,
    de::{
        DeserializeOwned, Error as _, IntoDeserializer, Visitor,
        value::{Error, MapAccessDeserializer, MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};

/// The elements by their paths, such as `sys$mqtt/listeners/listener`.
pub(super) type Schema = BTreeMap<String, Names>;

#[derive(Default)]
pub(super) struct Names {
    pub(super) attributes: BTreeSet<&'static str>,
    /// Attributes and children.
    pub(super) ignored: BTreeSet<&'static str>,
}

thread_local! {
    static RECORDED: RefCell<Schema> = RefCell::default();
}

/// The schema of all that `read` reads.
pub(super) fn of(read: impl FnOnce()) -> Schema {
    read();
    RECORDED.take()
}

/// Notes that the element at `path` is read as a `T`.
pub(in crate::config::swiftlets) fn record<T: DeserializeOwned>(path: &str) {
    RECORDED.with_borrow_mut(|schema| walk::<T>(schema, path, &[]));
}

fn walk<T: DeserializeOwned>(schema: &mut Schema, path: &str, steps: &[&'static str]) {
    let below = |further: &[&'static str]| [steps, further].concat();
    let child = |name: &str| format!("{path}/{name}");
    schema.entry(path.into()).or_default();
    match shape::<T>(steps) {
        Shape::Struct(_, fields) => {
            for &field in fields {
                let names = schema.get_mut(path).unwrap();
                match (field.strip_prefix('-'), shape::<T>(&below(&[field]))) {
                    (Some(ignored), _) => _ = names.ignored.insert(ignored),
                    (None, Shape::Value | Shape::Enum(_)) => _ = names.attributes.insert(field),
                    (None, _) => walk::<T>(schema, &child(field), &below(&[field])),
                }
            }
        }
        Shape::List => match shape::<T>(&below(&[ENTRY])) {
            Shape::Struct(tag, _) => walk::<T>(schema, &child(tag), &below(&[ENTRY])),
            Shape::Enum(tags) => tags.iter().for_each(|tag| walk::<T>(schema, &child(tag), &below(&[ENTRY, tag]))),
            _ => panic!("the entries of {path} are not elements"),
        },
        _ => panic!("{path} is not an element"),
    }
}

/// The step from a list into an entry.
const ENTRY: &str = "";

#[derive(Clone, Copy)]
enum Shape {
    Value,
    Struct(&'static str, &'static [&'static str]),
    Enum(&'static [&'static str]),
    List,
}

/// What is found in a `T` by following fields, entries and variants.
fn shape<T: DeserializeOwned>(steps: &[&'static str]) -> Shape {
    let found = Cell::new(Shape::Value);
    drop(T::deserialize(Probe { steps, found: &found }));
    found.get()
}

/// Offers only what leads along `steps`, and fails at their end. So it needs no valid value for anything.
struct Probe<'a> {
    steps: &'a [&'static str],
    found: &'a Cell<Shape>,
}

impl Probe<'_> {
    fn step(self, shape: Shape) -> Result<(&'static str, Self), Error> {
        self.found.set(shape);
        let (first, steps) = self.steps.split_first().ok_or(Error::custom("arrived"))?;
        Ok((first, Self { steps, ..self }))
    }
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        self.found.set(Shape::Value);
        Err(Error::custom("arrived"))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new(once(self.step(Shape::List)?.1)))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new(once(self.step(Shape::Enum(variants))?))))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let shape = if name == "$At" { Shape::Value } else { Shape::Struct(name, fields) };
        visitor.visit_map(MapDeserializer::new(once(self.step(shape)?)))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct map identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
