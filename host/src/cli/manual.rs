//! `man` and `completions`: help for the shell, made from the definitions of the commands.

use std::{fs, path::PathBuf};

use clap_complete::Shell;

use crate::error::Error;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Print a script with which a shell completes this program's commands
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Write a man page for each command
    Man {
        /// The folder for the pages, such as ~/.local/share/man/man1. It is made if it is missing
        #[arg(value_name = "DIR")]
        directory: PathBuf,
    },
}

pub(super) fn write(command: Command, mut definitions: clap::Command) -> Result<(), Error> {
    match command {
        Command::Completions { shell } => {
            let (program, mut script) = (definitions.get_name().to_owned(), Vec::new());
            // The generator panics at a failed write, so it does not get standard output.
            clap_complete::generate(shell, &mut definitions, program, &mut script);
            super::print(&[String::from_utf8_lossy(&script).into()])
        }
        Command::Man { directory } => fs::create_dir_all(&directory)
            .and_then(|()| clap_mangen::generate_to(definitions, &directory))
            .map_err(|source| Error::ManPages { path: directory, source }),
    }
}
