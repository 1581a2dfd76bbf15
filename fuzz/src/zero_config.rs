//! Whatever a `zero.config` holds, its import gives clean remarks, and XML that loads.

use spinetail_host::config::{Config, Import, NoSources, Sources};

/// Every included file is the first one again.
struct Mirror<'a>(&'a str);

impl Sources for Mirror<'_> {
    fn env(&self, name: &str) -> Result<String, String> {
        panic!("the import has asked for the variable {name:?}")
    }

    fn file(&self, _: &str) -> Result<String, String> {
        Ok(self.0.into())
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>, String> {
        NoSources.bytes(path)
    }
}

/// Imports `text`, and loads the result.
pub fn check(text: &str) {
    let Import { xml, remarks } = Import::parse("zero.config", text, &Mirror(text));
    remarks.iter().for_each(|remark| crate::config::is_one_line(&remark.to_string()));
    if let Err(error) = Config::parse(&xml, &NoSources) {
        let is_foretold = remarks.iter().any(|remark| !remark.is_skipped && remark.text.contains("trust store"));
        assert!(is_foretold && error.message.starts_with("trust-store="), "{error} in {xml}");
    }
}
