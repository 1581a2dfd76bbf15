//! Whom a command asks, and how it shows the answer.

use std::{
    iter,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use serde::Serialize;
use spinetail_core::inspect::{self, Answer};

use crate::{
    cli::{
        running_broker,
        show::{self, Table},
    },
    control::{self, ControlError, Request, Response},
    error::Error,
};

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Broker {
    #[command(flatten)]
    socket: Socket,
    /// Print JSON, for scripts
    #[arg(long, display_order = 9)]
    pub(super) json: bool,
}

/// Where a running broker is reached.
#[derive(Debug, clap::Args)]
pub(super) struct Socket {
    /// The broker's data directory [default: $SPINETAIL_DATA_DIR, or your own broker's, or the service's]
    #[arg(long, value_name = "DIR", display_order = 8)]
    data_dir: Option<PathBuf>,
    /// The default depends on what runs. All requests of one command must go to the same broker.
    #[arg(skip)]
    chosen: OnceLock<PathBuf>,
}

impl Socket {
    fn directory(&self) -> Result<&Path, Error> {
        let directory = running_broker(self.data_dir.clone())?;
        Ok(self.chosen.get_or_init(|| directory))
    }

    /// Gives what is inside the router's answer.
    pub(super) fn get<T: TryFrom<Answer>>(&self, request: impl Into<inspect::Request>) -> Result<T, Error> {
        let Response::Router(reply) = control::ask(self.directory()?, &Request::Router(request.into()))? else {
            return Err(ControlError::Unexpected.into());
        };
        Ok(reply?.try_into().map_err(|_| ControlError::Unexpected)?)
    }
}

impl Broker {
    pub(in crate::cli) fn directory(&self) -> Result<&Path, Error> {
        self.socket.directory()
    }

    pub(super) fn ask(&self, request: &Request) -> Result<Response, Error> {
        Ok(control::ask(self.socket.directory()?, request)?)
    }

    pub(super) fn get<T: TryFrom<Answer>>(&self, request: impl Into<inspect::Request>) -> Result<T, Error> {
        self.socket.get(request)
    }

    pub(in crate::cli) fn print(
        &self,
        for_scripts: &impl Serialize,
        for_people: impl FnOnce() -> String,
    ) -> Result<(), Error> {
        show::print([Ok(if self.json { show::json(for_scripts) } else { for_people() })])
    }

    /// Prints a table, or a JSON array with one item on each line. That is printed as the items come.
    pub(super) fn print_list<T: Serialize, const N: usize>(
        &self,
        items: impl IntoIterator<Item = Result<T, Error>>,
        headings: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> Result<(), Error> {
        let mut items = items.into_iter().peekable();
        if !self.json {
            let mut table = Table::new(headings);
            items.try_for_each(|item| item.map(|item| table.push(row(&item))))?;
            return show::print(table.lines().map(Ok));
        }
        // A command that cannot even begin prints nothing.
        items.next_if(Result::is_err).transpose()?;
        if items.peek().is_none() {
            return show::print([Ok("[]")]);
        }
        let lines = iter::from_fn(|| {
            let (item, comma) = (items.next()?, if items.peek().is_some() { "," } else { "" });
            Some(item.map(|item| format!("  {}{comma}", show::json_line(&item))))
        });
        show::print(iter::once(Ok("[".into())).chain(lines).chain([Ok("]".into())]))
    }
}
