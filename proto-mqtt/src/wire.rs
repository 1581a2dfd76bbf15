//! The data types that packets are made of: integers, strings and binary data, read and written.

use alloc::vec::Vec;

use nom::error::{ErrorKind, ParseError};
use nom::multi::length_data;
pub(crate) use nom::number::complete::{be_u8 as byte, be_u16 as two_bytes, be_u32 as four_bytes};
use nom::{IResult, Parser};

use crate::packet::PacketType;
use crate::{Error, Field, TooLarge};

pub(crate) const MAX_VARIABLE_INTEGER: usize = (1 << 28) - 1;

/// The size of the largest packet that MQTT can express, with its fixed header.
pub const MAX_PACKET_BYTES: u32 = MAX_VARIABLE_INTEGER as u32 + 5;

pub(crate) type Parsed<'a, T> = IResult<&'a [u8], T, Error>;

// The nom parsers in use can fail in one way only, by running out of bytes.
impl ParseError<&[u8]> for Error {
    fn from_error_kind(_: &[u8], _: ErrorKind) -> Self {
        Self::Truncated
    }

    fn append(_: &[u8], _: ErrorKind, other: Self) -> Self {
        other
    }
}

impl From<nom::Err<Error>> for Error {
    #[inline]
    fn from(error: nom::Err<Error>) -> Self {
        match error {
            nom::Err::Incomplete(_) => Self::Truncated,
            nom::Err::Error(error) | nom::Err::Failure(error) => error,
        }
    }
}

impl From<Error> for nom::Err<Error> {
    #[inline]
    fn from(error: Error) -> Self {
        Self::Failure(error)
    }
}

/// A variable byte integer and the bytes that it takes, or `None` if `input` ends within it. It may be padded.
#[inline]
pub(crate) fn peek_variable_integer(input: &[u8]) -> Result<Option<(u32, usize)>, Error> {
    let mut value = 0;
    for index in 0..4 {
        let Some(&byte) = input.get(index) else { return Ok(None) };
        value |= u32::from(byte & 0x7F) << (7 * index);
        if byte < 0x80 {
            return Ok(Some((value, index + 1)));
        }
    }
    Err(Error::VariableIntegerTooLong)
}

/// A variable byte integer in its shortest form, as MQTT 5 demands.
#[inline]
pub(crate) fn variable_integer(input: &[u8]) -> Parsed<'_, u32> {
    let (value, size) = peek_variable_integer(input)?.ok_or(Error::Truncated)?;
    if size != variable_integer_size(value as usize) {
        return Err(Error::VariableIntegerPadded.into());
    }
    Ok((&input[size..], value))
}

#[inline]
pub(crate) fn binary(input: &[u8]) -> Parsed<'_, &[u8]> {
    length_data(two_bytes).parse(input)
}

pub(crate) fn text(input: &[u8], field: Field) -> Parsed<'_, &str> {
    let (rest, bytes) = binary(input)?;
    Ok((rest, check_text(bytes, field)?))
}

/// MQTT's rule for every string. Surrogates are not valid UTF-8, so they need no check of their own.
pub(crate) fn check_text(bytes: &[u8], field: Field) -> Result<&str, Error> {
    let text = str::from_utf8(bytes).map_err(|_| Error::NotUtf8(field))?;
    if bytes.contains(&0) { Err(Error::Nul(field)) } else { Ok(text) }
}

#[inline]
pub(crate) fn packet_id(input: &[u8], packet: PacketType) -> Result<(&[u8], u16), Error> {
    let (id, rest) = input.split_first_chunk().ok_or(Error::Truncated)?;
    match u16::from_be_bytes(*id) {
        0 => Err(Error::ZeroPacketId(packet)),
        id => Ok((rest, id)),
    }
}

#[inline]
pub(crate) fn end(rest: &[u8], packet: PacketType) -> Result<(), Error> {
    if rest.is_empty() { Ok(()) } else { Err(Error::TrailingBytes(packet)) }
}

#[inline]
pub(crate) const fn variable_integer_size(value: usize) -> usize {
    match value {
        0..0x80 => 1,
        0x80..0x4000 => 2,
        0x4000..0x20_0000 => 3,
        _ => 4,
    }
}

/// The caller has checked `value` against [`MAX_VARIABLE_INTEGER`].
#[inline]
pub(crate) fn put_variable_integer(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub(crate) fn put_binary(out: &mut Vec<u8>, bytes: impl AsRef<[u8]>) -> Result<(), TooLarge> {
    let bytes = bytes.as_ref();
    let length = u16::try_from(bytes.len()).map_err(|_| TooLarge)?;
    out.extend_from_slice(&length.to_be_bytes());
    out.extend_from_slice(bytes);
    Ok(())
}

/// Runs `write`, and takes back what it wrote if it fails.
#[inline]
pub(crate) fn put_whole(
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), TooLarge>,
) -> Result<(), TooLarge> {
    let start = out.len();
    write(out).inspect_err(|_| out.truncate(start))
}

/// Writes a whole packet, or nothing. Its length is filled in afterwards, so no packet needs a size calculation too.
pub(crate) fn put_packet(
    out: &mut Vec<u8>,
    packet: PacketType,
    body: impl FnOnce(&mut Vec<u8>) -> Result<(), TooLarge>,
) -> Result<(), TooLarge> {
    put_whole(out, |out| {
        out.push(packet.first_byte());
        let start = out.len();
        body(out)?;
        let length = out.len() - start;
        if length > MAX_VARIABLE_INTEGER {
            return Err(TooLarge);
        }
        put_variable_integer(out, length);
        out[start..].rotate_right(variable_integer_size(length));
        Ok(())
    })
}
