//! The system calls on a connected socket. None is spent on finding out that a socket is empty or full.

use std::{
    io::{self, ErrorKind, IoSlice},
    os::fd::AsFd,
};

use rustix::{
    io::{Errno, retry_on_intr},
    net,
};
use socket2::SockRef;
use spinetail_core::Output;

/// The most chunks in one vectored write. A turn's output has more only if its credit was raised a long way.
const MAX_CHUNKS: usize = 256;

pub(super) fn read(socket: impl AsFd, buffer: &mut [u8]) -> io::Result<usize> {
    Ok(retry_on_intr(|| net::recv(&socket, &mut *buffer, net::RecvFlags::empty()))?.0)
}

/// Writes what the socket takes. If some of `output` is left, the socket is full and will be reported when it is not.
pub(super) fn write(socket: impl AsFd, output: &mut Output) -> io::Result<()> {
    while !output.is_empty() {
        match write_once(&SockRef::from(&socket), output) {
            Ok((written, offered)) => {
                output.advance(written);
                if written < offered {
                    break;
                }
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Gives how much the socket took. If that is not all, it is full and will be reported when it is not.
pub(super) fn write_bytes(socket: impl AsFd, bytes: &[u8]) -> io::Result<usize> {
    match retry_on_intr(|| net::send(&socket, bytes, net::SendFlags::empty())) {
        Err(Errno::AGAIN) => Ok(0),
        result => Ok(result?),
    }
}

/// Gives the bytes written, and the bytes offered.
fn write_once(socket: &SockRef<'_>, output: &Output) -> io::Result<(usize, usize)> {
    if let Some(whole) = output.chunks().next().filter(|chunk| chunk.len() == output.len()) {
        return Ok((socket.send(whole)?, whole.len()));
    }
    let mut slices = [IoSlice::new(&[]); MAX_CHUNKS];
    let (mut count, mut offered) = (0, 0);
    for (slice, chunk) in slices.iter_mut().zip(output.chunks()) {
        *slice = IoSlice::new(chunk);
        count += 1;
        offered += chunk.len();
    }
    Ok((socket.send_vectored(&slices[..count])?, offered))
}

pub(super) fn end_output(socket: impl AsFd) -> io::Result<()> {
    Ok(net::shutdown(socket, net::Shutdown::Write)?)
}
