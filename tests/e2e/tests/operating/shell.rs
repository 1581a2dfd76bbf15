//! Runs commands on one data directory, with their input given and their two outputs kept apart.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use crate::prelude::*;

pub(crate) struct Shell {
    program: PathBuf,
    /// It has the data directory, and takes the files that commands write.
    pub(crate) home: PathBuf,
}

impl Shell {
    pub(crate) fn new(binary: Binary, broker: &Broker) -> Self {
        Self { program: binary.path(), home: broker.setup().dir().into() }
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(args).args(["--data-dir", "data"]).current_dir(&self.home);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn answering(&self, input: &str, args: &[&str]) -> Output {
        let mut child = self.command(args).spawn().unwrap();
        // A command that asks nothing may have ended already.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        child.wait_with_output().unwrap()
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub(crate) fn text(&self, args: &[&str]) -> String {
        let output = self.answering("", args);
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[args, &["--json"]].concat())).unwrap()
    }

    /// The standard error of a command that must exit with 1, print no result and say `part`.
    #[track_caller]
    pub(crate) fn refusal(&self, args: &[&str], part: &str) -> String {
        let output = self.answering("", args);
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), &*output.stdout), (Some(1), &[][..]), "{args:?}: {error}");
        assert!(error.contains(part), "{args:?} does not say {part:?}: {error}");
        error
    }

    /// Waits until the first row of a listing has these fields.
    #[track_caller]
    pub(crate) fn await_row(&self, args: &[&str], fields: Value) {
        eventually(|| match self.json(args) {
            rows if has(&rows[0], &fields) => Ok(()),
            rows => Err(format!("{args:?} gives {rows}, and not {fields}")),
        });
    }
}

fn has(object: &Value, fields: &Value) -> bool {
    fields.as_object().unwrap().iter().all(|(name, value)| object.get(name) == Some(value))
}

#[track_caller]
pub(crate) fn assert_has(object: &Value, fields: Value) {
    assert!(has(object, &fields), "{object} does not have {fields}");
}

/// One field of each row.
#[track_caller]
pub(crate) fn column(rows: &Value, name: &str) -> Vec<Value> {
    rows.as_array().expect("a plain array").iter().map(|row| row[name].clone()).collect()
}

/// The cells of the first line of a table that begins with this one.
#[track_caller]
pub(crate) fn cells<'a>(table: &'a str, first: &str) -> Vec<&'a str> {
    let split = |line: &'a str| Vec::from_iter(line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()));
    let row = table.lines().map(split).find(|cells| cells.first() == Some(&first));
    row.unwrap_or_else(|| panic!("no row begins with {first:?}:\n{table}"))
}
