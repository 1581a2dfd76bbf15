//! Drains the same backlog through Spinetail's bridge and through Mosquitto's, into the same kind of remote.
//!
//! `cargo run --release -p spinetail-interop --example bridge_benchmark -- --help`
//!
//! Each run fills a new broker while its remote is out of reach, and restarts it with a new remote. The time is that
//! from the first message's arrival at the remote to the last one's. The remote queues them all for an absent client,
//! which reads them afterwards to show that none is missing.

use std::{
    net::{SocketAddr, TcpListener},
    time::{Duration, Instant},
};

use clap::{Parser, ValueEnum};
use spinetail_e2e::{
    network::{Proxy, TOKIO},
    prelude::*,
};
use spinetail_interop::Mosquitto;

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Product {
    Spinetail,
    Mosquitto,
}

#[derive(Parser)]
struct Arguments {
    /// The broker that both bridges send to
    #[arg(long, default_value = "mosquitto")]
    remote: Product,
    /// Any running broker instead, which must be able to queue the whole backlog for one client
    #[arg(long, value_name = "ADDR", conflicts_with = "remote")]
    remote_address: Option<SocketAddr>,
    /// Milliseconds to add to each round trip between bridge and remote
    #[arg(long, value_name = "MS")]
    round_trip: Option<u64>,
    /// The backlog, at QoS 1
    #[arg(long, default_value = "100000", value_parser = clap::value_parser!(u32).range(2..))]
    messages: u32,
    /// The size of a payload
    #[arg(long, default_value = "100")]
    bytes: usize,
    /// How often each bridge runs, in turn with the other
    #[arg(long, default_value = "5", value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The version that both bridges speak
    #[arg(long, default_value = "5", value_parser = ["5", "3.1.1"])]
    protocol: String,
    /// Mosquitto's max_inflight_messages, as bridge and as remote. The default is its own.
    #[arg(long, default_value = "20")]
    mosquitto_in_flight: u16,
}

impl Arguments {
    fn fill(&self, source: SocketAddr) {
        let message = |number| {
            let topic = if number == 0 || number + 1 == self.messages { "up/end" } else { "up/all" };
            Publish::new(topic, format!("{number:<width$}", width = self.bytes)).qos(1)
        };
        Client::connect(source, V5, Connect::new("filler")).publish_all((0..self.messages).map(message));
    }

    fn spinetail_config(&self, remote: SocketAddr) -> Config {
        let connection = format!(
            r#"<connections><connection name="up" hostname="127.0.0.1" port="{}" protocol-version="{}">
               <topics><topic name="up/#" direction="out" qos="1"/></topics></connection></connections>"#,
            remote.port(),
            self.protocol
        );
        Config::default().name("site").swiftlet("sys$bridge", "", &connection)
    }

    fn mosquitto_limit(&self) -> String {
        format!("max_inflight_messages {}", self.mosquitto_in_flight)
    }

    fn mosquitto_config(&self, remote: SocketAddr) -> String {
        let version = if self.protocol == "5" { "mqttv50" } else { "mqttv311" };
        format!(
            "{}\nconnection up\naddress {remote}\nclientid site\ncleansession false\nnotifications false\n\
             bridge_protocol_version {version}\ntopic up/# out 1",
            self.mosquitto_limit()
        )
    }

    /// Gives messages per second.
    fn run(&self, bridge: Product) -> f64 {
        match (self.remote_address, self.remote) {
            (Some(address), _) => self.drain(bridge, address),
            (_, Product::Spinetail) => self.drain(bridge, TOKIO.start().address()),
            (_, Product::Mosquitto) => self.drain(bridge, Mosquitto::start(&self.mosquitto_limit()).address()),
        }
    }

    fn drain(&self, bridge: Product, remote: SocketAddr) -> f64 {
        let reader = || Client::connect(remote, V5, Connect::new("reader").persistent());
        reader().subscribed("up/#", 1).disconnect();
        let mut ends = Client::connect(remote, V5, Connect::new("ends")).subscribed("up/end", 0);
        let line = self.round_trip.map(|millis| {
            let proxy = Proxy::to(remote);
            proxy.delay(Duration::from_millis(millis) / 2);
            proxy
        });
        let remote = line.as_ref().map_or(remote, Proxy::address);
        let mute = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let nowhere = mute.local_addr().expect("a bound socket");
        let clock = |start: &mut dyn FnMut(), ends: &mut Client| {
            std::thread::scope(|scope| {
                // Already waiting, since the first message may cross before the start has returned.
                let times = scope.spawn(|| [(); 2].map(|()| (ends.consume(), Instant::now()).1));
                start();
                times.join().map(|[first, last]| last - first).expect("the first and the last message")
            })
        };
        let time = match bridge {
            Product::Spinetail => {
                let mut source = TOKIO.start_with(self.spinetail_config(nowhere));
                self.fill(source.address());
                source.stop();
                let file = source.setup().dir().join("routerconfig.xml");
                std::fs::write(file, self.spinetail_config(remote).to_string()).expect("a writable directory");
                clock(&mut || source.restart(), &mut ends)
            }
            Product::Mosquitto => {
                let mut source = Mosquitto::start(&self.mosquitto_config(nowhere));
                self.fill(source.address());
                source.stop();
                clock(&mut || source.restart(&self.mosquitto_config(remote)), &mut ends)
            }
        };
        let mut reader = reader();
        let mut arrived =
            Vec::from_iter((0..self.messages).map(|_| reader.consume().text().trim_end().parse::<u32>().ok()));
        if !arrived.is_sorted() {
            println!("{bridge:?}'s bridge changed the order");
            arrived.sort_unstable();
        }
        assert!(arrived.into_iter().eq((0..self.messages).map(Some)), "{bridge:?}'s bridge lost or repeated messages");
        f64::from(self.messages - 1) / time.as_secs_f64()
    }
}

fn main() {
    let arguments = Arguments::parse();
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for run in 0..arguments.runs as usize {
        ours.push(arguments.run(Product::Spinetail));
        theirs.push(arguments.run(Product::Mosquitto));
        println!("run {}: Spinetail {:.0}, Mosquitto {:.0} messages/s", run + 1, ours[run], theirs[run]);
    }
    let [ours, theirs] = [ours, theirs].map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        f64::midpoint(rates[(rates.len() - 1) / 2], rates[rates.len() / 2])
    });
    println!("medians: Spinetail {ours:.0}, Mosquitto {theirs:.0} messages/s, a ratio of {:.2}", ours / theirs);
}
