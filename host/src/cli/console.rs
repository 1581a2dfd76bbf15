//! `console`: the way in to a running broker's console, for whoever may read its data directory.

use std::path::PathBuf;

use crate::{
    console::Role,
    control::{self, ControlError, Request, Response},
    error::Error,
};

#[derive(Debug, clap::Args)]
pub(super) struct Options {
    /// The running broker's data directory [default: $SPINETAIL_DATA_DIR, or your own broker's, or the service's]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Use the token that can change nothing and read no payload
    #[arg(long)]
    read_only: bool,
    /// Print the token alone, for a script or a scraper
    #[arg(long)]
    token: bool,
}

pub(super) fn console(options: Options) -> Result<(), Error> {
    let directory = super::running_broker(options.data_dir)?;
    let Response::Console(url) = control::ask(&directory, &Request::Console)? else {
        return Err(ControlError::Unexpected.into());
    };
    let url = url.ok_or(Error::NoConsole)?;
    let token = if options.read_only { Role::ReadOnly } else { Role::Admin }.token(&directory)?;
    // A browser sends the fragment to no server, so the token shows in no log and no Referer.
    super::print(&[if options.token { token } else { format!("{url}#token={token}") }])
}
