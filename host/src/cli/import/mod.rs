//! `import`: prints the XML for another broker's configuration, and on standard error what is missing from it.

mod retained;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{Args, Subcommand, ValueEnum};

use crate::{config::Import, error::Error};

#[derive(Debug, Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, disable_help_subcommand = true)]
pub(super) struct Options {
    /// A mosquitto.conf, or a WebSphere sMash zero.config
    #[arg(required = true)]
    file: Option<PathBuf>,
    /// Whose file it is [default: mosquitto for *.conf, and smash for *.config]
    #[arg(long, value_name = "FORMAT")]
    format: Option<Format>,
    #[command(subcommand)]
    data: Option<Data>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Mosquitto,
    Smash,
}

#[derive(Debug, Subcommand)]
enum Data {
    /// Copy the retained values of a running broker to another
    #[command(disable_help_flag = true)]
    Retained(Box<retained::Options>),
}

pub(super) fn import(options: Options) -> Result<ExitCode, Error> {
    match options.data {
        Some(Data::Retained(options)) => retained::copy(&options),
        None => convert(&options.file.unwrap_or_default(), options.format).map(|()| ExitCode::SUCCESS),
    }
}

fn convert(path: &Path, format: Option<Format>) -> Result<(), Error> {
    let import = match (format, path.extension().and_then(|extension| extension.to_str())) {
        (Some(Format::Mosquitto), _) | (None, Some("conf")) => Import::load_mosquitto(path),
        (Some(Format::Smash), _) | (None, Some("config")) => Import::load(path),
        (None, _) => {
            let problem =
                format!("{path:?} ends in neither .conf nor .config; give --format mosquitto or --format smash");
            return Err(Error::Config(problem));
        }
    };
    let Import { xml, remarks } = import.map_err(|error| Error::Config(error.to_string()))?;
    for remark in remarks {
        writeln!(io::stderr(), "{remark}").map_err(Error::system("write to standard error"))?;
    }
    super::print(&[xml])
}
