//! A caller of the API. It speaks HTTP/1.0, where an answer ends with its connection.

use std::io::{Read, Write};
use std::net::SocketAddr;

use serde_json::Value;
use spinetail_e2e::{Broker, Process, transports::socket};

#[derive(Clone)]
pub(crate) struct Console {
    pub(crate) address: SocketAddr,
    pub(crate) token: String,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    /// In lower case.
    pub(crate) head: String,
    pub(crate) body: String,
}

/// Runs one of the operator's commands.
pub(crate) fn command(broker: &Broker, args: &[&str]) -> Process {
    broker.setup().spawn(&[args, &["--data-dir", "data"]].concat())
}

/// `None` if the console ends the connection without an answer.
pub(crate) fn exchange(mut stream: impl Read + Write, request: &str) -> Option<Reply> {
    // A console that has heard enough answers and closes, which may fail the write or end the read with a reset.
    let _ = stream.write_all(request.as_bytes());
    let mut bytes = Vec::new();
    let _ = stream.read_to_end(&mut bytes);
    let text = String::from_utf8(bytes).unwrap();
    let (head, body) = text.split_once("\r\n\r\n")?;
    Some(Reply { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.into() })
}

impl Console {
    /// As the login link of `spinetail console` gives it.
    #[track_caller]
    pub(crate) fn of(broker: &Broker, options: &[&str]) -> Self {
        let mut process = command(broker, &[&["console"], options].concat());
        process.expect_success();
        let [link] = &process.log().lines()[..] else { panic!("not one line") };
        let (address, token) = link.split_once("://").and_then(|(_, rest)| rest.split_once("/#token=")).unwrap();
        Self { address: address.parse().unwrap(), token: token.into() }
    }

    pub(crate) fn with_token(&self, token: &str) -> Self {
        Self { token: token.into(), ..*self }
    }

    /// `headers` are whole lines.
    #[track_caller]
    pub(crate) fn raw(&self, method: &str, path: &str, headers: &str, body: &str) -> Reply {
        let request = format!("{method} {path} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len());
        exchange(socket(self.address), &request).expect("an answer")
    }

    #[track_caller]
    pub(crate) fn send(&self, method: &str, path: &str, body: &str) -> Reply {
        let headers = format!("Authorization: Bearer {}\r\nContent-Type: application/json\r\n", self.token);
        self.raw(method, path, &headers, body)
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        self.send("GET", &format!("/api/v1/{path}"), "").json()
    }

    #[track_caller]
    pub(crate) fn order(&self, command: &Value) -> Reply {
        self.send("POST", "/api/v1/commands", &command.to_string())
    }
}

impl Reply {
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub(crate) fn expect_failure(&self, status: u16, words: &str) {
        assert_eq!(self.status, status, "{}", self.body);
        let body: Value = serde_json::from_str(&self.body).unwrap();
        assert!(body["error"].as_str().unwrap().contains(words), "{body}");
    }
}
