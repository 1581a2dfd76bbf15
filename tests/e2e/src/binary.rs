//! The programs under test: building them, and running each test once for each.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::{Broker, Config, Setup};

/// The event loop of a binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    /// `spinetail`.
    Tokio,
    /// `spinetail-mio`.
    Mio,
    /// `spinetail-smol`.
    Smol,
}

impl Runtime {
    const ALL: [Self; 3] = [Self::Tokio, Self::Mio, Self::Smol];

    /// The name of the package and of its program.
    pub fn package(self) -> &'static str {
        match self {
            Self::Tokio => "spinetail",
            Self::Mio => "spinetail-mio",
            Self::Smol => "spinetail-smol",
        }
    }
}

/// One way to run the broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binary {
    /// Which program.
    pub runtime: Runtime,
    /// The value of `--threads`, if it is given.
    pub threads: Option<usize>,
}

impl Binary {
    /// The program under test: the one that `SPINETAIL_E2E_BINARY` names, or else the one that is [built](Self::built).
    pub fn path(self) -> PathBuf {
        env::var_os("SPINETAIL_E2E_BINARY").map_or_else(|| self.built(), PathBuf::from)
    }

    /// The program, built from the current sources.
    pub fn built(self) -> PathBuf {
        static BUILT: LazyLock<Result<HashMap<String, PathBuf>, String>> = LazyLock::new(build);
        match &*BUILT {
            Ok(programs) => programs[self.runtime.package()].clone(),
            Err(error) => panic!("could not build the brokers: {error}"),
        }
    }

    /// A scratch directory and a command line, to adjust before starting.
    pub fn setup(self) -> Setup {
        Setup::new(self)
    }

    /// Starts a broker with no configuration file.
    pub fn start(self) -> Broker {
        self.setup().start()
    }

    /// Starts a broker with this configuration.
    pub fn start_with(self, config: Config) -> Broker {
        self.setup().config(config).start()
    }
}

/// For a command that runs Cargo: build scripts watch the variables that describe the test's package, and would run again.
pub fn forget_package(command: &mut Command) {
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
}

/// Cargo gives a test only the programs of its own package, so the others are built here, in the test's profile.
fn build() -> Result<HashMap<String, PathBuf>, String> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR")).args(["build", "--bins", "--message-format=json-render-diagnostics"]);
    cargo.args(Runtime::ALL.iter().flat_map(|runtime| ["--package", runtime.package()]));
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    forget_package(&mut cargo);
    let output = cargo.output().map_err(|error| error.to_string())?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    let program = |line: &str| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        Some((message["target"]["name"].as_str()?.to_owned(), message["executable"].as_str()?.into()))
    };
    Ok(String::from_utf8_lossy(&output.stdout).lines().filter_map(program).collect())
}

/// Makes three tests of each `fn(Binary)`, in the modules `on_tokio`, `on_mio` and `on_smol`.
///
/// A function that is left out of the list is reported as dead code.
#[macro_export]
macro_rules! on_every_binary {
    ($($test:ident),+ $(,)?) => {
        $crate::on_every_binary!(@module on_tokio Tokio (None) $($test)+);
        $crate::on_every_binary!(@module on_mio Mio (None) $($test)+);
        $crate::on_every_binary!(@module on_smol Smol (None) $($test)+);
    };
    (@module $module:ident $runtime:ident ($threads:expr) $($test:ident)+) => {
        mod $module {$(
            #[test]
            fn $test() {
                super::$test($crate::Binary { runtime: $crate::Runtime::$runtime, threads: $threads });
            }
        )+}
    };
}

/// Like [`on_every_binary!`], with `--threads 3`.
#[macro_export]
macro_rules! also_with_threads {
    ($($test:ident),+ $(,)?) => {
        $crate::on_every_binary!(@module on_tokio_threads Tokio (Some(3)) $($test)+);
        $crate::on_every_binary!(@module on_mio_threads Mio (Some(3)) $($test)+);
        $crate::on_every_binary!(@module on_smol_threads Smol (Some(3)) $($test)+);
    };
}
