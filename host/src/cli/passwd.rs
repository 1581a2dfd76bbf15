//! `passwd`: prints the hash of a password, for a `<user>` of the configuration. The password is never an argument,
//! since other users of the machine could read that.

use std::io::{self, BufRead, IsTerminal, Read};

use crate::{error::Error, users::hash};

/// The most that a CONNECT can carry.
const MAX_BYTES: usize = 65_535;

pub(super) fn passwd() -> Result<(), Error> {
    let password = if io::stdin().is_terminal() { ask_twice()? } else { first_line()? };
    if password.is_empty() || password.len() > MAX_BYTES {
        return Err(Error::Password("a password must have 1 to 65,535 bytes: type one, or pipe it in"));
    }
    super::print(&[hash(&password).map_err(Error::system("hash the password"))?])
}

fn ask_twice() -> Result<Vec<u8>, Error> {
    let ask = |prompt| rpassword::prompt_password(prompt).map_err(Error::system("read from the terminal"));
    let password = ask("Password: ")?;
    if password != ask("Again: ")? {
        return Err(Error::Password("the two passwords differ: try again"));
    }
    Ok(password.into())
}

fn first_line() -> Result<Vec<u8>, Error> {
    let mut line = Vec::new();
    let mut input = io::stdin().lock().take((MAX_BYTES + "\r\n".len()) as u64);
    input.read_until(b'\n', &mut line).map_err(Error::system("read standard input"))?;
    Ok(line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(&line).into())
}
