//! Reads the manual's tables of attributes. The comment above each names its elements:
//! `<!-- sys$mqtt/listeners/listener -->`.

use std::{collections::BTreeSet, fs};

const REFERENCE: &str = "configuration.md";
/// The reference, and the pages to which it leaves some attributes.
const PAGES: [&str; 3] = [REFERENCE, "forwarding.md", "transports.md"];

/// One attribute of one element, as the manual has it.
pub(super) struct Row {
    pub(super) element: String,
    pub(super) attribute: String,
    /// Where the table gives a value, and not a description.
    pub(super) default: Option<String>,
}

pub(super) fn page(name: &str) -> String {
    fs::read_to_string(format!("{}/../docs/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub(super) fn cells(line: &str) -> Vec<&str> {
    line.trim_matches('|').split('|').map(str::trim).collect()
}

/// What stands between backticks. That includes fenced samples.
pub(super) fn code(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for block in PAGES.map(page).iter().flat_map(|text| text.split("\n\n")) {
        assert!(!block.starts_with("| Attribute"), "a comment must name the elements of this table:\n{block}");
        let Some((elements, table)) = block.strip_prefix("<!--").and_then(|rest| rest.split_once("-->\n")) else {
            continue;
        };
        let has_defaults = cells(table)[1] == "Default";
        for cells in table.lines().skip(2).map(cells) {
            let names = Vec::from_iter(code(cells[0]));
            let defaults = if has_defaults { values(cells[1]) } else { Vec::new() };
            for (index, name) in names.iter().enumerate() {
                // A child's attribute is written `child/grandchild/@attribute`.
                let (child, attribute) = name.rsplit_once("/@").map_or((None, *name), |(c, a)| (Some(c), a));
                rows.extend(elements.split_whitespace().map(|element| Row {
                    element: child.map_or(element.into(), |child| format!("{element}/{child}")),
                    attribute: attribute.into(),
                    default: defaults.get(index).or(defaults.last()).map(|&value| value.into()),
                }));
            }
        }
    }
    rows
}

/// The numbers and code in a cell that has nothing else.
fn values(cell: &str) -> Vec<&str> {
    let values = cell.split(", ").map(|part| match part.strip_prefix('`') {
        Some(rest) => rest.strip_suffix('`').filter(|value| !value.contains('`')),
        None => part.parse::<i64>().is_ok().then_some(part),
    });
    values.collect::<Option<_>>().unwrap_or_default()
}

/// The names in the code of a swiftlet's section, and of the other pages that have a table for it.
pub(super) fn names_under(swiftlet: &str) -> BTreeSet<String> {
    let heading = if swiftlet == "router" { "The file".into() } else { format!("`{swiftlet}`") };
    let reference = page(REFERENCE);
    let section = reference.split("\n## ").find(|section| section.starts_with(&heading));
    let section = section.unwrap_or_else(|| panic!("{REFERENCE} has no section for {swiftlet}"));
    let others = PAGES[1..].iter().map(|name| page(name)).filter(|text| text.contains(&format!(" {swiftlet}/")));
    let texts = Vec::from_iter(others.chain([section.into()]));
    let is_between_names = |c: char| !c.is_ascii_alphanumeric() && c != '-';
    texts.iter().flat_map(|text| code(text)).flat_map(|code| code.split(is_between_names)).map(String::from).collect()
}
