//! Whatever Mosquitto's files hold, their import gives clean remarks, and XML that loads and has no plain password.

use spinetail_host::config::{Config, Import, NoSources, Sources};

/// One text, in which `~` parts the first file, the file `p`, the file `a` and every other file.
struct Files<'a>(&'a str);

impl Files<'_> {
    fn part(&self, index: usize) -> &str {
        self.0.split('~').nth(index).unwrap_or_default()
    }
}

impl Sources for Files<'_> {
    fn env(&self, name: &str) -> Result<String, String> {
        panic!("the import has asked for the variable {name:?}")
    }

    fn file(&self, path: &str) -> Result<String, String> {
        Ok(self.part(["p", "a"].iter().position(|name| *name == path).map_or(3, |index| index + 1)).into())
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>, String> {
        NoSources.bytes(path)
    }

    fn folder(&self, _: &str) -> Result<Vec<String>, String> {
        Ok(vec!["more.conf".into()])
    }
}

/// Imports the files in `text`, and loads the result.
pub fn check(text: &str) {
    let files = Files(text);
    let Import { xml, remarks } = match Import::parse_mosquitto("mosquitto.conf", files.part(0), &files) {
        Ok(import) => import,
        Err(error) => return crate::config::is_one_line(&error.to_string()),
    };
    remarks.iter().for_each(|remark| crate::config::is_one_line(&remark.to_string()));
    assert!(!xml.contains("${env:") && !xml.contains("${file:"), "{xml}");
    for password in xml.split(" password=\"").skip(1) {
        assert!(["$6$", "$7$", "$argon2", "{xor}"].iter().any(|start| password.starts_with(start)), "{xml}");
    }
    match Config::parse(&xml, &NoSources) {
        Ok(config) => {
            let is_open = !config.listeners.is_empty() && !config.router.access.enabled;
            let has_acl = |line: &str| line.starts_with("acl_file ") && !text.contains("per_listener_settings");
            assert!(!(is_open && files.part(0).lines().any(has_acl)), "the ACL file is lost in {xml}");
        }
        Err(error) => {
            let is_foretold = remarks.iter().any(|remark| remark.text.starts_with("the XML loads only once"));
            let is_for_tls = ["certificate", "trust-store", "private-key"].iter().any(|it| error.message.contains(it));
            assert!(is_foretold && is_for_tls, "{error} in {xml}");
        }
    }
}
