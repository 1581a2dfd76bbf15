//! What listeners and bridges share of TLS. Its files stay where they are, and the XML names them.

use super::section::{Line, Stop};
use crate::config::{Config, Sources, import::Report};

/// Mosquitto's versions are the least that it accepts.
pub(super) fn check_version(line: Option<&Line>) -> Result<(), Stop<'_>> {
    let line = line.filter(|line| !matches!(line.word(), "tlsv1" | "tlsv1.1" | "tlsv1.2"));
    line.map_or(Ok(()), |line| {
        Err(line.stop("TLS 1.2 cannot be turned off here; if it is acceptable, remove this line"))
    })
}

/// Says so if the `files` keep `document` from loading. They may be readable only where the broker will run.
pub(super) fn note<'a>(
    files: impl Iterator<Item = &'a Line>,
    document: &str,
    sources: &dyn Sources,
    report: &mut Report,
) {
    let files = Vec::from_iter(files);
    files.iter().for_each(|line| line.note_relative_path("is now relative to the XML file", report));
    if let Some(line) = files.first()
        && let Err(error) = Config::parse(document, sources)
    {
        report.note(&line.place, format!("the XML loads only once its TLS files are usable: {}", error.message));
    }
}
