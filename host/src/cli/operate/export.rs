//! `export`: a queue as lines of JSON, with nothing left out, and one page in memory at a time.

use std::{
    io::{self, BufWriter, ErrorKind, IsTerminal, Write},
    path::{Path, PathBuf},
};

use indicatif::{ProgressBar, ProgressFinish};
use spinetail_core::inspect::{MAX_PAGE, Message, Messages, Query, Queue};

use super::{broker::Socket, listing::follow};
use crate::{
    cli::show::{self, count},
    error::Error,
};

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Options {
    /// The queue, as `queues` shows it
    queue: String,
    /// A new file, which appears once it is complete and synced [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    socket: Socket,
}

pub(super) fn export(Options { queue, output, socket }: Options) -> Result<(), Error> {
    let Queue { messages: expected, .. } = socket.get(Query::Queue { name: queue.clone() })?;
    let is_in_the_way = output.is_none() && io::stdout().is_terminal();
    let progress = if is_in_the_way { ProgressBar::hidden() } else { ProgressBar::new(expected) };
    let progress = progress.with_finish(ProgressFinish::AndClear);
    let lines = progress.wrap_iter(messages(&socket, &queue)).map(|message| message.map(|it| show::json_line(&it)));
    let Some(path) = output else { return show::print(lines) };
    let written = write_file(&path, lines)?;
    show::print([Ok(format!("exported {} from {queue:?} to {path:?}", count(written, "message")))])
}

/// Those that the queue has now. Later ones are left out, or the export of a busy queue would never end.
fn messages(socket: &Socket, queue: &str) -> impl Iterator<Item = Result<Message, Error>> {
    let mut end = None;
    follow(0, move |from| {
        let mut page: Messages =
            socket.get(Query::Browse { queue: queue.into(), from, limit: MAX_PAGE, payload_bytes: None })?;
        page.stop_at(*end.get_or_insert(page.end));
        Ok((page.items, page.next))
    })
}

/// A purge may well come next, so half an export must never look like a whole one. Gives the number of lines.
fn write_file(path: &Path, lines: impl Iterator<Item = Result<String, Error>>) -> Result<u64, Error> {
    let failed = |source| Error::Export { path: path.into(), source };
    if path.symlink_metadata().is_ok() {
        return Err(failed(ErrorKind::AlreadyExists.into()));
    }
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let file = tempfile::Builder::new().prefix("export-").suffix(".partial").tempfile_in(directory).map_err(failed)?;
    let (mut output, mut written) = (BufWriter::new(file.as_file()), 0);
    for line in lines {
        writeln!(output, "{}", line?).map_err(failed)?;
        written += 1;
    }
    output.into_inner().map_err(|error| error.into_error()).and_then(|file| file.sync_all()).map_err(failed)?;
    file.persist_noclobber(path).map_err(|error| failed(error.error))?;
    std::fs::File::open(directory).and_then(|directory| directory.sync_all()).map_err(failed)?;
    Ok(written)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_export_that_fails_half_way_leaves_no_file() {
        let directory = tempfile::tempdir().unwrap();
        let lines = [Ok("{}".into()), Err(Error::Stopping)];
        assert!(matches!(write_file(&directory.path().join("out"), lines.into_iter()), Err(Error::Stopping)));
        assert_eq!(directory.path().read_dir().unwrap().count(), 0);
    }
}
