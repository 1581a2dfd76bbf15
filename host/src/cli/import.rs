//! `import`: prints the XML for a sMash `zero.config`, and on standard error what is missing from it.

use std::{
    io::{self, Write},
    path::Path,
};

use crate::{config::Import, error::Error};

pub(super) fn import(path: &Path) -> Result<(), Error> {
    let Import { xml, remarks } = Import::load(path).map_err(|error| Error::Config(error.to_string()))?;
    for remark in remarks {
        writeln!(io::stderr(), "{remark}").map_err(Error::system("write to standard error"))?;
    }
    super::print(&[xml])
}
