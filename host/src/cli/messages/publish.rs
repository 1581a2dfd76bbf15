//! `pub`: succeeds only if the broker has taken every message.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    os::unix::ffi::OsStringExt,
    path::PathBuf,
    sync::mpsc::{self, RecvTimeoutError, SyncSender},
    thread,
    time::Duration,
};

use clap::{ArgGroup, Args};
use spinetail_proto_mqtt::{MAX_PACKET_BYTES, topic};

use super::broker::Broker;
use crate::{
    cli::target::{qos, usage},
    client::{Client, Message, QoS},
    error::Error,
};

/// Reading stops here, and the client then refuses the message as too large.
const TOO_MANY_BYTES: u64 = MAX_PACKET_BYTES as u64 + 1;
/// A quarter of the shortest keepalive.
const TICK: Duration = Duration::from_millis(250);

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("payload").required(true))]
pub(in crate::cli) struct Options {
    /// The topic
    #[arg(short, long, required_unless_present = "url")]
    topic: Option<String>,
    /// Send this text
    #[arg(short, long, value_name = "TEXT", group = "payload", allow_hyphen_values = true)]
    message: Option<OsString>,
    /// Send this file's contents
    #[arg(short, long, group = "payload")]
    file: Option<PathBuf>,
    /// Send each line of standard input as a message
    #[arg(short = 'l', long, group = "payload")]
    stdin_line: bool,
    /// Send all of standard input as one message
    #[arg(short = 's', long, group = "payload")]
    stdin_file: bool,
    /// Send an empty message, which with -r deletes the retained one
    #[arg(short, long, group = "payload")]
    null_message: bool,
    /// The quality of service
    #[arg(short, long, default_value = "0", value_parser = qos)]
    qos: QoS,
    /// Have the broker keep the message for later subscribers
    #[arg(short, long)]
    retain: bool,
    #[command(flatten)]
    broker: Broker,
}

pub(super) fn publish(options: Options) -> Result<(), Error> {
    let topic = match (&options.topic, options.broker.target.topic_of_url()?) {
        (Some(topic), None) => topic.clone(),
        (None, Some(topic)) => topic,
        _ => return Err(usage("give one topic, either with -t or at the end of the URL")),
    };
    topic::validate_name(topic.as_bytes()).map_err(|error| usage(format!("cannot publish to {topic:?}: {error}")))?;
    let message = Message::new(topic, options.payload()?).qos(options.qos).retain(options.retain);
    let mut client = options.broker.connect()?;
    if options.stdin_line {
        send_lines(&mut client, message)?;
    } else {
        client.send(&message)?;
    }
    if options.qos == QoS::AtMostOnce {
        // Nothing else would show that the broker has read them.
        client.ping()?;
    }
    Ok(client.disconnect()?)
}

impl Options {
    fn payload(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = self.message.clone().unwrap_or_default().into_vec();
        if let Some(path) = &self.file {
            let read = File::open(path).and_then(|file| file.take(TOO_MANY_BYTES).read_to_end(&mut bytes));
            read.map_err(|error| usage(format!("cannot read {path:?}: {error}")))?;
        } else if self.stdin_file {
            io::stdin().take(TOO_MANY_BYTES).read_to_end(&mut bytes).map_err(Error::system("read standard input"))?;
        }
        Ok(bytes)
    }
}

/// Input is read on a thread of its own, so that the connection is kept alive while none comes.
fn send_lines(client: &mut Client, mut message: Message) -> Result<(), Error> {
    let (sender, batches) = mpsc::sync_channel(4);
    let reader = thread::Builder::new().spawn(move || read_lines(&sender)).map_err(Error::system("start a thread"))?;
    loop {
        let next = match batches.try_recv() {
            Ok(lines) => Ok(lines),
            Err(_) => {
                client.flush()?;
                batches.recv_timeout(TICK)
            }
        };
        match next {
            Ok(lines) => {
                for line in lines {
                    message.payload = line;
                    client.send(&message)?;
                }
            }
            Err(RecvTimeoutError::Timeout) => client.keep_alive()?,
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(Error::system("read standard input"))
}

/// Hands over the lines that it has whenever the next would need another read.
fn read_lines(sender: &SyncSender<Vec<Vec<u8>>>) -> io::Result<()> {
    let (mut input, mut lines) = (BufReader::with_capacity(64 << 10, io::stdin().lock()), Vec::new());
    loop {
        let mut line = Vec::new();
        if input.by_ref().take(TOO_MANY_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        line.pop_if(|last| *last == b'\n');
        lines.push(line);
        if !input.buffer().contains(&b'\n') && sender.send(std::mem::take(&mut lines)).is_err() {
            return Ok(());
        }
    }
}
