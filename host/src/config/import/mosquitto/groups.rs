//! Each user's ACL rules as an additive group, which users with the same rules share.
//!
//! A filter that cannot be written as it is becomes narrower in a grant, and wider in a denial.

use std::collections::{BTreeSet, HashMap};

use quick_xml::escape::escape;
use spinetail_proto_mqtt::topic::validate_filter;

use super::{
    acl::{Access, Acl, Rule},
    section::exact_attribute,
    too_large,
};
use crate::config::{
    ConfigError,
    import::{Place, Report},
    tree::MAX_BYTES,
};

/// Bounds the time, since each user's rules may include every pattern.
const MAX_WORK_BYTES: usize = 16 * MAX_BYTES;
const ADDRESSED: &str = "$router/#";

pub(super) struct Groups<'a> {
    acl: &'a Acl,
    is_name_the_client_id: bool,
    /// The attribute that names a group, by its grants.
    known: HashMap<String, String>,
    /// That of users with a plain name and no rules of their own.
    common: Option<String>,
    xml: String,
    work_bytes: usize,
    /// Whether the line is missing, and why. Each is said once, however many users it holds for.
    remarks: BTreeSet<(&'a Place, bool, &'static str)>,
}

/// A filter with its placeholders, and the same with a letter for each, which shows what else it has.
#[derive(Default)]
struct Filled {
    filter: String,
    text: String,
}

impl<'a> Groups<'a> {
    pub(super) fn new(acl: &'a Acl, is_name_the_client_id: bool) -> Self {
        let (known, common, xml, work_bytes, remarks) = Default::default();
        Self { acl, is_name_the_client_id, known, common, xml, work_bytes, remarks }
    }

    /// The `group` attribute of a user, or of clients without a name.
    pub(super) fn of(&mut self, user: Option<&str>) -> Result<String, ConfigError> {
        let is_common = user.is_some_and(is_plain) && self.acl.own(user).is_empty();
        if let Some(common) = self.common.as_ref().filter(|_| is_common) {
            return Ok(common.clone());
        }
        let grants = self.grants(user)?;
        let name = format!("acl-{}", self.known.len() + 1);
        let attribute = self.known.entry(grants).or_insert_with_key(|grants| {
            let list = format!("        <topic-grants>\n{grants}        </topic-grants>\n");
            self.xml += &format!("      <group name=\"{name}\" additive=\"true\">\n{list}      </group>\n");
            format!(" group=\"{name}\"")
        });
        if is_common {
            self.common = Some(attribute.clone());
        }
        Ok(attribute.clone())
    }

    pub(super) fn finish(self, report: &mut Report) -> String {
        for (place, is_skipped, text) in self.remarks {
            (if is_skipped { Report::skip } else { Report::note })(report, place, text.into());
        }
        self.xml
    }

    fn grants(&mut self, user: Option<&str>) -> Result<String, ConfigError> {
        let (acl, mut elements) = (self.acl, Vec::new());
        let has_own_grant = acl.own(user).iter().any(|rule| rule.access != Access::Deny);
        for rule in acl.own(user) {
            self.add(rule, &Filled { filter: rule.filter.clone(), text: rule.filter.clone() }, &mut elements);
        }
        // Mosquitto applies no pattern to a name with a wildcard.
        let has_patterns = acl.is_open || !user.is_some_and(|name| name.contains(['+', '#']));
        for rule in acl.patterns.iter().filter(|_| has_patterns) {
            let most_bytes = rule.filter.len() + rule.filter.matches('%').count() * user.map_or(0, str::len);
            self.work_bytes = self.work_bytes.saturating_add(most_bytes + 32);
            if self.work_bytes > MAX_WORK_BYTES {
                return Err(too_large());
            }
            let Some(filled) = self.fill(&rule.filter, user) else { continue };
            if rule.access == Access::Deny && has_own_grant {
                self.remark(rule, false, "here this also overrules a user's own topic lines, which win in Mosquitto");
            }
            self.add(rule, &filled, &mut elements);
        }
        // A grant here also allows its topics to be addressed to any router.
        elements.push((Access::Deny, ADDRESSED.into()));
        Ok(to_xml(&elements))
    }

    /// `None` if it needs a name, and there is none.
    fn fill(&self, pattern: &str, user: Option<&str>) -> Option<Filled> {
        let (mut filled, mut rest) = (Filled::default(), pattern);
        let mut put = |filter: &str, text: &str| {
            filled.filter += filter;
            filled.text += text;
        };
        while let Some(c) = rest.chars().next() {
            let is_placeholder = rest.starts_with("%u") || rest.starts_with("%c");
            let part;
            (part, rest) = rest.split_at(if is_placeholder { 2 } else { c.len_utf8() });
            match part {
                "%c" if !self.is_name_the_client_id => put("${client}", "x"),
                "%u" | "%c" if is_plain(user?) => put("${user}", "x"),
                "%u" | "%c" => put(user?, user?),
                _ => put(part, part),
            }
        }
        Some(filled)
    }

    fn add(&mut self, rule: &'a Rule, Filled { filter, text }: &Filled, elements: &mut Vec<(Access, String)>) {
        let levels = || filter.split('/').zip(text.split('/'));
        // A name without these is read in SwiftMQ's form, in which the others are special.
        let is_misread = !filter.contains(['/', '+', '#']) && filter.contains(['.', '%', '\\']);
        // No placeholder leads into the topics that start with `$`.
        let is_hidden = levels().next().is_some_and(|(level, text)| level != text && text.starts_with('$'));
        let is_exact = !is_misread && !is_hidden && levels().all(|(_, text)| is_writable(text));
        if filter.starts_with("$share") {
            self.remark(rule, true, "no message has such a topic; a shared subscription needs the rule for its filter");
        } else if rule.access == Access::Deny {
            if !is_exact {
                self.remark(rule, false, "this filter cannot be written as it is, so more is denied");
            }
            let levels = Vec::from_iter(levels().map(|(level, text)| if is_writable(text) { level } else { "+" }));
            let wider = levels.join("/") + if is_misread { "/#" } else { "" };
            if is_hidden || validate_filter(&wider).is_err() {
                self.remark(rule, false, "no denial can stand for this, so those whom it is for get no grant at all");
                elements.push((Access::Deny, String::new()));
            } else {
                elements.push((Access::Deny, wider));
            }
        } else if filter == "$router" || filter.starts_with("$router/") {
            self.remark(rule, true, "topics under $router/ are addressed to other routers here");
        } else if !is_exact || validate_filter(filter).is_err() {
            self.remark(rule, true, "a grant here would read this filter as another, so its topics are not granted");
        } else if filter.starts_with("$SYS") && rule.access == Access::Write {
            self.remark(rule, true, "no client writes under $SYS here");
        } else if filter.starts_with("$SYS") {
            elements.push((Access::Read, filter.clone()));
        } else {
            elements.push((rule.access, filter.clone()));
        }
    }

    fn remark(&mut self, rule: &'a Rule, is_skipped: bool, text: &'static str) {
        self.remarks.extend(rule.place.as_ref().map(|place| (place, is_skipped, text)));
    }
}

/// Whether `${user}` stands for this name as `%u` does.
fn is_plain(name: &str) -> bool {
    !name.contains(['/', '+', '#']) && !name.starts_with('$')
}

fn is_writable(level: &str) -> bool {
    !level.contains("${") && exact_attribute("", level).is_ok()
}

/// A denial with no filter denies everything.
fn to_xml(elements: &[(Access, String)]) -> String {
    if elements.iter().any(|(_, filter)| filter.is_empty()) {
        return String::new();
    }
    // The XML takes each name once for a grant, and once for a denial.
    let (mut order, mut merged) = (Vec::new(), HashMap::new());
    for (access, filter) in elements {
        let key = (*access == Access::Deny, filter);
        let known = merged.entry(key).or_insert_with(|| {
            order.push(key);
            *access
        });
        *known = if known == access { *access } else { Access::ReadWrite };
    }
    let element = |key: (bool, &String)| {
        let (tag, rights) = match merged[&key] {
            Access::Read => ("grant", " publish-grant=\"false\""),
            Access::Write => ("grant", " subscribe-grant=\"false\""),
            Access::ReadWrite => ("grant", ""),
            Access::Deny => ("deny", ""),
        };
        format!("          <topic-{tag} name=\"{}\"{rights}/>\n", escape(key.1))
    };
    order.into_iter().map(element).collect()
}
