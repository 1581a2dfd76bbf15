//! Why a command could not do its work. Each message names what failed, where, and what to do about it.

use std::{io, net::SocketAddr, path::PathBuf};

use spinetail_core::{OpenError, inspect::Refusal};

use crate::control::ControlError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Config(String),
    #[error("this user has no data directory, because there is no home directory: give --data-dir")]
    NoDataDirectory,
    #[error("cannot {action} the data directory {path:?}: {source}; check the path and its permissions")]
    Directory { action: &'static str, path: PathBuf, source: io::Error },
    #[error("the data directory {0:?} is in use by another process: stop that one, or give another --data-dir")]
    InUse(PathBuf),
    #[error("{0:?} is not a Spinetail store, for it has none of a store's files: give the broker's data directory")]
    NoStore(PathBuf),
    #[error("cannot open the store in {path:?}, and have left it untouched: {source}{}", open_advice(source))]
    Store { path: PathBuf, source: OpenError },
    #[error("cannot listen on {address} for listener {listener:?}: {source}{}", listen_advice(source))]
    Listen { listener: String, address: SocketAddr, source: io::Error },
    #[error("the limit of {limit} open files leaves none for clients: raise it above {needed}, as with ulimit -n")]
    TooFewFiles { limit: usize, needed: usize },
    #[error("cannot write the man pages to {path:?}: {source}; choose a folder that you may write to")]
    ManPages { path: PathBuf, source: io::Error },
    #[error("cannot {action}: {source}")]
    System { action: &'static str, source: io::Error },
    #[error("the disk failed while stopping: acknowledged messages are safe, but the latest changes may not be stored")]
    UncleanStop,
    #[error("an event loop has failed: {0}")]
    EventLoop(io::Error),
    #[error("the broker has stopped because of a bug: one of its threads has panicked")]
    Panicked,
    #[error("the store in {0:?} is damaged: a broker will start on it, and serve what is intact")]
    Damaged(PathBuf),
    #[error(transparent)]
    Client(#[from] crate::client::Error),
    #[error(transparent)]
    Control(#[from] ControlError),
    #[error(transparent)]
    Backup(#[from] crate::disk::CopyError),
    #[error("the configuration was not reloaded, and the old one still holds: {0}")]
    NotReloaded(Box<Self>),
    #[error("the broker was started without --config, so there is no file to read")]
    NoConfigFile,
    #[error(transparent)]
    Token(#[from] crate::console::TokenError),
    #[error(
        "this broker has no console: run the program spinetail, with --console ADDR or with \
         <swiftlet name=\"sys$mgmt\" port=\"18830\"/> in its configuration"
    )]
    NoConsole,
    #[error("the broker is stopping")]
    Stopping,
    #[error("nothing was changed: answer y, or give --yes")]
    NotConfirmed,
    #[error("nothing was changed, because standard input gave no answer: run this in a terminal, or give --yes")]
    NotAnswered,
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("cannot export to {path:?}: {source}; give the name of a new file, in a directory with room for it")]
    Export { path: PathBuf, source: io::Error },
    #[error("{0}")]
    Password(&'static str),
}

impl Error {
    /// For `map_err`, where the system refuses something that the process needs.
    pub(crate) fn system(action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::System { action, source }
    }
}

fn open_advice(error: &OpenError) -> &'static str {
    match error {
        OpenError::NewerFormat { .. } | OpenError::UnfinishedBackup => "",
        OpenError::Disk(_) => "; check the disk and the files' permissions",
    }
}

fn listen_advice(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::AddrInUse => {
            "; stop the program that has this port, or choose another in the configuration or with --listen or --console"
        }
        io::ErrorKind::AddrNotAvailable => "; choose an address that this machine has",
        io::ErrorKind::PermissionDenied => "; a port below 1024 needs privileges",
        _ => "",
    }
}
