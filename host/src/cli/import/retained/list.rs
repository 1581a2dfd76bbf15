//! A list of topics in a temporary file, so that its length costs no memory.

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, Read, Seek, Write},
};

use crate::{client::Message, error::Error};

/// The topic of a retained value, and the size of its payload.
pub(super) struct Entry {
    pub(super) topic: String,
    pub(super) bytes: u32,
}

pub(super) struct List {
    file: BufWriter<File>,
    count: u64,
}

fn failure(error: io::Error) -> Error {
    Error::system("keep the list of topics in a temporary file, in the folder that TMPDIR names")(error)
}

impl List {
    pub(super) fn new() -> Result<Self, Error> {
        Ok(Self { file: BufWriter::new(tempfile::tempfile().map_err(failure)?), count: 0 })
    }

    pub(super) fn count(&self) -> u64 {
        self.count
    }

    /// MQTT bounds a topic to 16 bits of length, and a payload to 28.
    pub(super) fn push(&mut self, Message { topic, payload, .. }: &Message) -> Result<(), Error> {
        self.count += 1;
        let (bytes, length) = ((payload.len() as u32).to_le_bytes(), (topic.len() as u16).to_le_bytes());
        [&bytes[..], &length, topic.as_bytes()]
            .into_iter()
            .try_for_each(|part| self.file.write_all(part))
            .map_err(failure)
    }

    pub(super) fn entries(self) -> Result<impl Iterator<Item = Result<Entry, Error>>, Error> {
        let mut file = self.file.into_inner().map_err(|error| failure(error.into_error()))?;
        file.rewind().map_err(failure)?;
        let mut file = BufReader::new(file);
        Ok((0..self.count).map(move |_| read(&mut file).map_err(failure)))
    }
}

fn read(file: &mut impl Read) -> io::Result<Entry> {
    let (mut bytes, mut length) = ([0; 4], [0; 2]);
    file.read_exact(&mut bytes)?;
    file.read_exact(&mut length)?;
    let mut topic = vec![0; u16::from_le_bytes(length).into()];
    file.read_exact(&mut topic)?;
    Ok(Entry { topic: String::from_utf8(topic).map_err(io::Error::other)?, bytes: u32::from_le_bytes(bytes) })
}
