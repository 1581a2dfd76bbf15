//! Every piece of XML that a user might copy passes `spinetail check`, with no warning and nothing ignored.

use std::fs;
use std::path::{Path, PathBuf};

use spinetail_e2e::transports::Authority;
use spinetail_e2e::{Binary, Runtime};

fn files(extension: &str, places: &[&str]) -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let (mut found, mut paths) = (Vec::new(), Vec::from_iter(places.iter().map(|place| root.join(place))));
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|own| own == extension) {
            found.push(path);
        }
    }
    assert!(!found.is_empty());
    found
}

/// Checks a whole file or some swiftlets, with the variables and files that it names. Gives the complaints.
fn complaints(sample: &str) -> Vec<String> {
    let is_whole = sample.starts_with("<?xml") || sample.starts_with("<router") || sample.contains("\n<router");
    let file = if is_whole { sample.into() } else { format!("<router name=\"sample\">{sample}</router>") };
    let authority = Authority::new("authority");
    let pair = authority.issue("localhost");
    let mut setup = Binary { runtime: Runtime::Tokio, threads: None }.setup().config(file);
    for value in sample.split('"') {
        let reference = |kind| value.strip_prefix(kind).and_then(|rest: &str| rest.strip_suffix('}'));
        setup = match (reference("${env:"), reference("${file:"), value.rsplit_once('.')) {
            // This does for a port as for a password.
            (Some(name), ..) => setup.env(name, "1884"),
            // A path would lead out of the scratch directory.
            _ if value.contains('/') => setup,
            (_, Some(name), _) => setup.file(name, "secret"),
            (.., Some((_, "pem"))) => setup.file(value, authority.pem()),
            (.., Some((_, "crt"))) => setup.file(value, pair.certificate.pem()),
            (.., Some((_, "key"))) => setup.file(value, pair.key.serialize_pem()),
            _ => setup,
        };
    }
    let mut check = setup.spawn_check();
    if !check.wait().success() {
        return [check.log().lines(), vec!["check failed".into()]].concat();
    }
    [check.log().matching(&["warning"]), check.log().matching(&["ignored"])].concat()
}

#[test]
fn every_sample_in_the_manual_is_valid() {
    let (mut faults, mut count) = (Vec::new(), 0);
    for page in files("md", &["README.md", "docs", "examples"]) {
        let text = fs::read_to_string(&page).unwrap();
        let prose = String::from_iter(text.split("```").step_by(2));
        assert!(!prose.contains("\n\n    <"), "{page:?} has a sample that is not in a ```xml block");
        for sample in text.split("```xml\n").skip(1).map(|block| block.split("```").next().unwrap()) {
            faults.extend(complaints(sample).into_iter().map(|line| format!("{page:?}: {line}\n{sample}")));
            count += 1;
        }
    }
    assert!(count > 0 && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_file_that_is_shipped_is_valid() {
    for file in files("xml", &["examples", "packaging"]) {
        assert_eq!(complaints(&fs::read_to_string(&file).unwrap()), [""; 0], "in {file:?}");
    }
}
