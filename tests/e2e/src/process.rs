//! A child process that never outlives its test.

use std::process::{Child, Command, ExitStatus, Stdio};
use std::{io, thread};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

use crate::Log;

/// A running program. Dropping it kills it, and prints its output if the test is failing.
#[derive(Debug)]
pub struct Process {
    child: Child,
    log: Log,
    name: String,
}

impl Process {
    /// Starts `command` and follows its output.
    #[track_caller]
    pub fn spawn(mut command: Command) -> Self {
        let name = format!("{:?}", [command.get_program()].into_iter().chain(command.get_args()).collect::<Vec<_>>());
        let (reader, writer) = io::pipe().expect("a pipe");
        command.stdin(Stdio::null()).stdout(writer.try_clone().expect("a pipe")).stderr(writer);
        match command.spawn() {
            Ok(child) => Self { child, log: Log::follow(reader), name },
            Err(error) => panic!("could not run {name}: {error}; is it installed?"),
        }
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Its standard output and standard error.
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// Sends it a signal. It must still be running.
    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        assert_eq!(self.child.try_wait().expect("the child's status"), None, "{} has already ended", self.name);
        kill_process(Pid::from_child(&self.child), signal).expect("a signal to our own child");
    }

    /// Waits for it to end.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        assert!(self.log.wait_for_end(), "{} did not end", self.name);
        self.child.wait().expect("the child's status")
    }

    /// Waits for it to end with status 0.
    #[track_caller]
    pub fn expect_success(&mut self) {
        let status = self.wait();
        assert!(status.success(), "{} ended with {status}", self.name);
    }

    /// Waits for it to end with an error of its own, not a panic or a signal, that mentions every one of `parts`.
    #[track_caller]
    pub fn expect_failure(&mut self, parts: &[&str]) {
        const PANIC: i32 = 101;
        let status = self.wait();
        assert!(!matches!(status.code(), None | Some(0 | PANIC)), "{} ended with {status}", self.name);
        for part in parts {
            self.log.expect(&[part]);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
        self.log.wait_for_end();
        let failing = thread::panicking();
        let panicked = !self.log.matching(&["panicked at"]).is_empty();
        if failing || panicked {
            let lines = self.log.lines();
            eprintln!("--- the last output of {}\n{}", self.name, lines[lines.len().saturating_sub(40)..].join("\n"));
        }
        assert!(failing || !panicked, "{} panicked", self.name);
    }
}
