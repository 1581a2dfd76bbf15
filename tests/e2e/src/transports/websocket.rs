//! A WebSocket client, written from RFC 6455.

use std::io::{self, Read, Write};

/// A request with the key of the standard's example. Further headers and an empty line are to follow.
pub const UPGRADE: &str = "GET /any/path?x=1 HTTP/1.1\r\nHost: localhost\r\nUpgrade: WebSocket\r\n\
    Connection: keep-alive, Upgrade\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n";

/// A masked frame whose first byte is `first`.
pub fn frame(first: u8, payload: &[u8]) -> Vec<u8> {
    let mask = [0x37, 0xfa, 0x21, 0x3d];
    let length = match payload.len() {
        short @ 0..126 => vec![0x80 | short as u8],
        medium @ 126..65536 => [&[0xfe][..], &(medium as u16).to_be_bytes()].concat(),
        long => [&[0xff][..], &(long as u64).to_be_bytes()].concat(),
    };
    let masked = payload.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask);
    [first].into_iter().chain(length).chain(mask).chain(masked).collect()
}

/// Reads a response's headers, and no further.
#[track_caller]
pub fn read_http(stream: &mut impl Read) -> String {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte).expect("an HTTP response");
        head.extend(byte);
    }
    String::from_utf8(head).expect("text")
}

/// Each write is one frame, and a Close frame ends the reads.
pub struct WebSocket<S> {
    /// What the frames go on.
    pub stream: S,
    unread: io::Cursor<Vec<u8>>,
}

impl<S: Read + Write> WebSocket<S> {
    /// Upgrades `stream`.
    #[track_caller]
    pub fn open(mut stream: S) -> Self {
        stream.write_all(format!("{UPGRADE}Sec-WebSocket-Protocol: chat, mqtt\r\n\r\n").as_bytes()).expect("a broker");
        let response = read_http(&mut stream);
        for part in ["HTTP/1.1 101 ", "Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n", "Protocol: mqtt\r\n"] {
            assert!(response.contains(part), "{response}");
        }
        Self { stream, unread: io::Cursor::default() }
    }

    /// The next frame's first byte and payload.
    pub fn read_frame(&mut self) -> io::Result<(u8, Vec<u8>)> {
        let mut take = |count| {
            let mut bytes = vec![0; count];
            self.stream.read_exact(&mut bytes).map(|()| bytes)
        };
        let header = take(2)?;
        let length = match header[1] {
            126 => take(2)?,
            127 => take(8)?,
            short @ 0..126 => vec![short],
            _ => panic!("a server's frame is masked"),
        };
        Ok((header[0], take(length.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)))?))
    }
}

impl<S: Read + Write> Read for WebSocket<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.position() == self.unread.get_ref().len() as u64 {
            match self.read_frame()? {
                (0x82, payload) => self.unread = io::Cursor::new(payload),
                (0x88, _) => {}
                other => panic!("an unexpected frame: {other:02x?}"),
            }
        }
        self.unread.read(buffer)
    }
}

impl<S: Write> Write for WebSocket<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write_all(&frame(0x82, bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
