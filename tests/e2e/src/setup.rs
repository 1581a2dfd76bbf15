//! A scratch directory and a command line: everything that stays the same when a broker is restarted.

use std::ffi::OsString;
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{Binary, Broker, Process};

const CONFIG_FILE: &str = "routerconfig.xml";

/// How a broker is started. The program runs in the scratch directory, which is also its home.
#[derive(Debug)]
pub struct Setup {
    binary: Binary,
    scratch: TempDir,
    has_config: bool,
    args: Vec<String>,
    env: Vec<(String, OsString)>,
    ulimit: Option<String>,
}

impl Setup {
    pub(crate) fn new(binary: Binary) -> Self {
        let scratch = TempDir::with_prefix("spinetail-").expect("a scratch directory");
        Self { binary, scratch, has_config: false, args: Vec::new(), env: Vec::new(), ulimit: None }
    }

    /// Writes `routerconfig.xml`, from a [`Config`](crate::Config) or from text, and starts with it.
    pub fn config(self, xml: impl Display) -> Self {
        let mut setup = self.file(CONFIG_FILE, xml);
        setup.has_config = true;
        setup
    }

    /// Writes a file in the scratch directory.
    pub fn file(self, name: &str, text: impl Display) -> Self {
        fs::write(self.dir().join(name), text.to_string()).expect("a writable scratch directory");
        self
    }

    /// Adds arguments to `run`.
    pub fn args(mut self, args: &[&str]) -> Self {
        self.args.extend(args.iter().map(|&arg| arg.into()));
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Runs the program under a resource limit, given as the arguments of the shell's `ulimit`.
    pub fn ulimit(self, arguments: &str) -> Self {
        Self { ulimit: Some(arguments.into()), ..self }
    }

    /// The scratch directory.
    pub fn dir(&self) -> &Path {
        self.scratch.path()
    }

    /// The value of `--data-dir`.
    pub fn data_dir(&self) -> PathBuf {
        self.dir().join("data")
    }

    /// Starts the program with exactly these arguments.
    pub fn spawn(&self, args: &[&str]) -> Process {
        let mut command = self.command();
        command.args(args);
        Process::spawn(command)
    }

    /// Starts `check` on the configuration file.
    pub fn spawn_check(&self) -> Process {
        self.spawn(&["check", "--config", CONFIG_FILE])
    }

    /// Starts `run`, and does not wait for it to listen.
    pub fn spawn_run(&self) -> Process {
        let mut command = self.command();
        command.args(["run", "--data-dir"]).arg(self.data_dir()).args(&self.args);
        if self.has_config {
            command.args(["--config", CONFIG_FILE]);
        } else if !self.args.iter().any(|arg| arg == "--listen") {
            command.args(["--listen", "127.0.0.1:0"]);
        }
        // Brokers that run side by side would contend for the default console's port.
        if !self.has_config && !self.args.iter().any(|arg| arg == "--console") {
            command.arg("--no-console");
        }
        if let Some(threads) = self.binary.threads {
            command.args(["--threads", &threads.to_string()]);
        }
        Process::spawn(command)
    }

    /// Starts `run`, and waits until it listens.
    pub fn start(self) -> Broker {
        Broker::start(self)
    }

    fn command(&self) -> Command {
        let mut command = match &self.ulimit {
            None => Command::new(self.binary.path()),
            Some(limit) => {
                let mut shell = Command::new("sh");
                shell.args(["-c", &format!(r#"ulimit {limit} && exec "$@""#), "sh"]).arg(self.binary.path());
                shell
            }
        };
        command.current_dir(self.dir()).env("HOME", self.dir()).env_remove("XDG_DATA_HOME").env_remove("RUST_LOG");
        command.env_remove("SPINETAIL_DATA_DIR").env_remove("NOTIFY_SOCKET");
        command.envs(self.env.iter().map(|(name, value)| (name, value)));
        command
    }
}
