//! Reads the standard's data types from the body of one packet.

use std::fmt;

/// A server sent something that the standard forbids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation(pub String);

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server broke the protocol: {}", self.0)
    }
}

impl std::error::Error for Violation {}

pub(crate) type Result<T> = std::result::Result<T, Violation>;

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Violation(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// The value and width of the variable byte integer at the start of `bytes`, or `None` if it is unfinished.
pub(crate) fn peek_variable_integer(bytes: &[u8]) -> Result<Option<(u32, usize)>> {
    let mut value = 0;
    for (index, byte) in bytes.iter().enumerate() {
        value |= u32::from(byte & 0x7f) << (7 * index);
        if byte & 0x80 == 0 {
            require!(index == 0 || *byte != 0, "a variable byte integer is longer than it needs to be");
            return Ok(Some((value, index + 1)));
        }
        require!(index < 3, "a variable byte integer has more than four bytes");
    }
    Ok(None)
}

pub(crate) struct Reader<'a>(pub(crate) &'a [u8]);

impl<'a> Reader<'a> {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| Violation("a field runs past the end of its packet".into()))
    }

    pub(crate) fn rest(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.0).to_vec()
    }

    pub(crate) fn u8(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    pub(crate) fn u16(&mut self) -> Result<u16> {
        Ok(u16::from_be_bytes([self.u8()?, self.u8()?]))
    }

    pub(crate) fn u32(&mut self) -> Result<u32> {
        Ok(u32::from(self.u16()?) << 16 | u32::from(self.u16()?))
    }

    pub(crate) fn variable(&mut self) -> Result<u32> {
        let (value, width) =
            peek_variable_integer(self.0)?.ok_or_else(|| Violation("a variable byte integer is cut short".into()))?;
        self.take(width)?;
        Ok(value)
    }

    pub(crate) fn binary(&mut self) -> Result<Vec<u8>> {
        let length = self.u16()?;
        Ok(self.take(length.into())?.to_vec())
    }

    pub(crate) fn string(&mut self) -> Result<String> {
        let text = String::from_utf8(self.binary()?).map_err(|_| Violation("a string is not UTF-8".into()))?;
        require!(!text.contains('\0'), "the string {text:?} contains U+0000");
        Ok(text)
    }

    pub(crate) fn packet_id(&mut self) -> Result<u16> {
        let id = self.u16()?;
        require!(id != 0, "a packet identifier is 0");
        Ok(id)
    }
}
