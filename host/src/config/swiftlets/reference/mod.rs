//! Holds the manual to the reader: the same names, and the same defaults.

mod pages;
mod schema;

use std::collections::BTreeSet;

pub(super) use self::schema::record;
use self::{pages::Row, schema::Schema};
use super::{IGNORED, Router};
use crate::config::{
    Config, NoSources,
    tree::{self, Attribute, Element},
};

fn minimal() -> Element {
    let lines = include_str!("minimal.xml").lines().filter(|line| cfg!(feature = "kafka") || !line.contains("kafka"));
    tree::parse(&String::from_iter(lines)).unwrap()
}

fn schema() -> Schema {
    schema::of(|| {
        record::<Router>("router");
        super::read(minimal(), &NoSources).unwrap();
    })
}

#[track_caller]
fn assert_none(what: &str, found: impl IntoIterator<Item = String>) {
    let found = Vec::from_iter(found);
    assert!(found.is_empty(), "{what}: {found:#?}");
}

#[test]
fn the_tables_have_exactly_the_attributes_that_the_reader_takes() {
    let rows = pages::rows();
    let listed = BTreeSet::from_iter(rows.iter().map(|row| format!("{}/@{}", row.element, row.attribute)));
    let mut taken = BTreeSet::new();
    for (path, names) in schema().iter().filter(|(path, _)| rows.iter().any(|row| row.element == **path)) {
        taken.extend(names.attributes.iter().map(|attribute| format!("{path}/@{attribute}")));
    }
    assert!(taken.contains("sys$mqtt/listeners/listener/@port"));
    assert_none("the manual lacks", taken.difference(&listed).cloned());
    assert_none("the reader lacks", listed.difference(&taken).cloned());
}

#[test]
fn elements_without_a_table_are_described_under_their_swiftlet() {
    let (rows, mut missing) = (pages::rows(), Vec::new());
    for (path, mut names) in schema() {
        if rows.iter().any(|row| row.element == path) {
            names.attributes.clear();
        }
        let mut tags = path.split('/');
        let described = pages::names_under(tags.next().unwrap());
        // The days are given as a range.
        let attributes =
            names.attributes.into_iter().map(|name| if name.starts_with("day-") { "day-01" } else { name });
        let unknown = tags.next_back().into_iter().chain(attributes).filter(|name| !described.contains(*name));
        missing.extend(unknown.map(|name| format!("{name} in {path}")));
    }
    assert_none("the manual lacks", missing);
}

#[test]
fn the_page_for_swiftmq_users_lists_exactly_what_is_ignored() {
    let mut ignored = BTreeSet::from_iter(IGNORED.iter().map(|name| format!("{name} in router")));
    for (path, names) in schema() {
        let swiftlet = path.split('/').next().unwrap();
        ignored.extend(names.ignored.iter().map(|name| format!("{name} in {swiftlet}")));
    }
    let page = pages::page("from-swiftmq.md");
    let table = page.split("\n\n").find(|block| block.starts_with("| In | Ignored |")).unwrap();
    let mut listed = BTreeSet::new();
    for cells in table.lines().skip(2).map(pages::cells) {
        let swiftlet = pages::code(cells[0]).next().unwrap().trim_matches(['<', '>']);
        listed.extend(pages::code(cells[1]).map(|name| format!("{name} in {swiftlet}")));
    }
    assert_none("the page lacks", ignored.difference(&listed).cloned());
    assert_none("the reader does not ignore", listed.difference(&ignored).cloned());
}

fn elements_at<'a>(root: &'a mut Element, path: &str) -> Vec<&'a mut Element> {
    path.split('/').fold(vec![root], |parents, step| {
        let fits = |element: &&mut Element| match &*element.tag {
            "swiftlet" => element.attributes[0].written == step,
            tag => tag == step,
        };
        parents.into_iter().flat_map(|parent| &mut parent.children).filter(fits).collect()
    })
}

/// The minimal file, where one of the row's elements has this value for its attribute, or none.
fn read_with(row: &Row, index: usize, value: Option<&String>) -> Option<Config> {
    let mut root = minimal();
    let attributes = &mut elements_at(&mut root, &row.element).swap_remove(index).attributes;
    attributes.retain(|attribute| attribute.name != row.attribute);
    attributes.extend(value.map(|value| Attribute { name: row.attribute.clone(), written: value.clone(), line: 1 }));
    // Some warnings ask only that a default is stated.
    super::read(root, &NoSources).ok().map(|config| Config { notes: Vec::new(), ..config })
}

#[test]
fn stating_a_documented_default_changes_nothing() {
    // The first is a pattern, and stating the second turns WebSocket on.
    let is_plain = |row: &Row| !matches!(&*row.attribute, "client-id" | "websocket-path");
    let is_built = |row: &Row| cfg!(feature = "kafka") || !row.element.starts_with("sys$forwarding");
    let holds = |row: &Row| {
        // Some attributes are for only one kind of route.
        let stated = (0..elements_at(&mut minimal(), &row.element).len())
            .filter_map(|index| Some((index, read_with(row, index, row.default.as_ref())?)));
        let verdicts = Vec::from_iter(stated.map(|(index, config)| read_with(row, index, None) == Some(config)));
        !verdicts.is_empty() && !verdicts.contains(&false)
    };
    let rows = Vec::from_iter(pages::rows().into_iter().filter(|r| r.default.is_some() && is_plain(r) && is_built(r)));
    assert!(rows.iter().any(|row| row.attribute == "port" && row.default.as_deref() == Some("1883")));
    let wrong = rows.iter().filter(|row| !holds(row)).map(|row| format!("{}/@{}", row.element, row.attribute));
    assert_none("the default is another, or minimal.xml lacks the element", wrong);
}
