//! For tests of forwarders: an HTTP server that answers as a test says, and a broker's view of its routes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivateKeyDer};
use serde_json::Value;

use crate::{Broker, Config, store::eventually, transports::Pair};

/// A configuration whose `sys$forwarding` has these `lists`, and a route for each of the `routes`' attributes.
pub fn with_routes(lists: &str, routes: &[&str]) -> Config {
    let routes = String::from_iter(routes.iter().map(|attributes| format!("<route {attributes}/>")));
    Config::default().swiftlet("sys$forwarding", "", &format!("{lists}<routes>{routes}</routes>"))
}

/// Runs a command on the broker, which must succeed, and gives its output.
#[track_caller]
pub fn command(broker: &Broker, args: &[&str]) -> String {
    let mut process = broker.setup().spawn(&[args, &["--data-dir", "data"]].concat());
    process.expect_success();
    process.log().lines().join("\n")
}

/// Replaces the broker's configuration, and reloads it.
#[track_caller]
pub fn reload(broker: &Broker, config: Config) {
    std::fs::write(broker.setup().dir().join("routerconfig.xml"), config.to_string()).expect("a scratch directory");
    command(broker, &["reload"]);
}

/// Waits until the row of `forwarders --json` for this route `shows` something, and gives it.
#[track_caller]
pub fn await_status(broker: &Broker, route: &str, shows: impl Fn(&Value) -> bool) -> Value {
    let mut row = Value::Null;
    eventually(|| {
        let rows: Vec<Value> = serde_json::from_str(&command(broker, &["forwarders", "--json"])).expect("an array");
        row = rows.into_iter().find(|row| row["name"] == route).expect("the route should be listed");
        if shows(&row) { Ok(()) } else { Err(format!("the route stands at {row}")) }
    });
    row
}

/// Waits until the route's error has this `text` in it, and gives its row.
#[track_caller]
pub fn await_error(broker: &Broker, route: &str, text: &str) -> Value {
    await_status(broker, route, |row| row["last_error"].as_str().is_some_and(|error| error.contains(text)))
}

/// One HTTP request.
#[derive(Clone, Debug)]
pub struct Request {
    /// The method and the target.
    pub line: String,
    /// With their names in lower case.
    pub headers: Vec<(String, String)>,
    /// As text.
    pub body: String,
    /// Which connection it came on, counted from 0.
    pub connection: usize,
}

impl Request {
    /// The value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other == name).map(|(_, value)| &**value)
    }

    fn read(stream: &mut impl BufRead, connection: usize) -> Option<Self> {
        let mut lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let line = lines.next()?.strip_suffix(" HTTP/1.1")?.to_owned();
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into()));
        let mut request = Self { line, headers: lines.filter_map(header).collect(), body: String::new(), connection };
        let mut body = vec![0; request.header("content-length").map_or(Some(0), |length| length.parse().ok())?];
        stream.read_exact(&mut body).ok()?;
        request.body = String::from_utf8_lossy(&body).into();
        Some(request)
    }
}

/// What an [`Endpoint`] does with a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Gives this status.
    Status(u16),
    /// Gives this status, and this header line.
    With(u16, String),
    /// Gives 200 and then closes, though it has not said so.
    ThenClose,
    /// Closes with no answer.
    Close,
    /// Keeps the connection, and never answers.
    Never,
}

type Script = dyn Fn(&Request) -> Answer + Send + Sync;

#[derive(Default)]
struct Record {
    connections: usize,
    requests: Vec<(Request, Answer)>,
}

/// An HTTP/1.1 server on loopback.
pub struct Endpoint {
    address: SocketAddr,
    record: Arc<Mutex<Record>>,
}

impl Endpoint {
    /// One that answers as `script` says.
    pub fn new(script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Self::start(Arc::new(script), None)
    }

    /// One that takes everything.
    pub fn healthy() -> Self {
        Self::new(|_| Answer::Status(200))
    }

    /// The same, with TLS.
    #[expect(deprecated, reason = "the broker uses this provider too")]
    pub fn secure(pair: &Pair) -> Self {
        let key = PrivateKeyDer::try_from(pair.key.serialize_der()).expect("a PKCS#8 key");
        let config = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                builder.with_no_client_auth().with_single_cert(vec![pair.certificate.der().clone()], key)
            });
        Self::start(Arc::new(|_| Answer::Status(200)), Some(config.expect("a usable certificate").into()))
    }

    fn start(script: Arc<Script>, tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let endpoint = Self { address: listener.local_addr().expect("a bound socket"), record: Arc::default() };
        let record = Arc::clone(&endpoint.record);
        thread::spawn(move || {
            for (number, socket) in listener.incoming().flatten().enumerate() {
                record.lock().expect("no panic").connections += 1;
                let (script, record, tls) = (Arc::clone(&script), Arc::clone(&record), tls.clone());
                thread::spawn(move || {
                    match tls.map(|tls| ServerConnection::new(tls).expect("a usable configuration")) {
                        Some(tls) => serve(StreamOwned::new(tls, socket), number, &*script, &record),
                        None => serve(socket, number, &*script, &record),
                    }
                });
            }
        });
        endpoint
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The attributes of a route that posts payloads here as they are.
    pub fn route(&self, name: &str, more: &str) -> String {
        format!(r#"name="{name}" template="rest" url="http://{}/in" converter="none" {more}"#, self.address)
    }

    /// How often it has been dialled.
    pub fn connections(&self) -> usize {
        self.record.lock().expect("no panic").connections
    }

    /// The number of its [`requests`](Self::requests).
    pub fn count(&self) -> usize {
        self.record.lock().expect("no panic").requests.len()
    }

    /// Every request so far, with its answer.
    pub fn requests(&self) -> Vec<(Request, Answer)> {
        self.record.lock().expect("no panic").requests.clone()
    }

    /// Waits until it has taken at least `count` requests, and gives all that it has.
    #[track_caller]
    pub fn await_taken(&self, count: usize) -> Vec<Request> {
        let is_taken = |(_, answer): &(Request, Answer)| matches!(answer, Answer::Status(200) | Answer::ThenClose);
        let mut taken = Vec::new();
        eventually(|| {
            taken = self.requests().into_iter().filter(is_taken).map(|(request, _)| request).collect();
            if taken.len() >= count { Ok(()) } else { Err(format!("{} of {count} requests were taken", taken.len())) }
        });
        taken
    }

    /// The same, for their bodies.
    #[track_caller]
    pub fn await_bodies(&self, count: usize) -> Vec<String> {
        self.await_taken(count).into_iter().map(|request| request.body).collect()
    }
}

fn serve(stream: impl Read + Write, connection: usize, script: &Script, record: &Mutex<Record>) {
    let mut stream = BufReader::new(stream);
    while let Some(request) = Request::read(&mut stream, connection) {
        let answer = script(&request);
        record.lock().expect("no panic").requests.push((request, answer.clone()));
        let (status, header) = match &answer {
            Answer::Status(status) => (*status, String::new()),
            Answer::With(status, header) => (*status, format!("{header}\r\n")),
            Answer::ThenClose => (200, String::new()),
            Answer::Close => return,
            Answer::Never => continue,
        };
        let text = format!("HTTP/1.1 {status} Any\r\n{header}Content-Length: 4\r\n\r\nsaid");
        let written = stream.get_mut().write_all(text.as_bytes()).and_then(|()| stream.get_mut().flush());
        if written.is_err() || answer == Answer::ThenClose {
            return;
        }
    }
}
