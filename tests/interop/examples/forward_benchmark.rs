//! Times a forwarder and a bare client in turn, against the same kind of server and with the same settings.
//!
//! The forwarder drains a backlog from disk. Both are timed from their first message's arrival to their last one's.

use std::thread;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use rdkafka::ClientConfig;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use spinetail_e2e::forwarding::{Endpoint, command, with_routes};
use spinetail_e2e::{PATIENCE, network::TOKIO, prelude::*};

const TOPICS: usize = 1024;
const PARTITIONS: i32 = 4;

#[derive(Clone, Copy, ValueEnum)]
enum Template {
    Kafka,
    Rest,
}

#[derive(Parser)]
struct Options {
    template: Template,
    /// [default: 2000000 for Kafka, and 100000 for REST]
    #[arg(long)]
    messages: Option<usize>,
    #[arg(long, default_value_t = 100)]
    payload_bytes: usize,
    /// For REST
    #[arg(long, default_value_t = 1)]
    parallel_requests: usize,
    #[arg(long, default_value_t = 3)]
    rounds: usize,
}

struct Load {
    messages: usize,
    payload: Vec<u8>,
}

fn main() {
    let options = Options::parse();
    let default = if matches!(options.template, Template::Kafka) { 2_000_000 } else { 100_000 };
    let load = Load { messages: options.messages.unwrap_or(default), payload: vec![b'x'; options.payload_bytes] };
    for _ in 0..options.rounds {
        let [bare, forwarded] = [true, false].map(|is_bare| match options.template {
            Template::Kafka => load.to_kafka(is_bare),
            Template::Rest => load.to_rest(is_bare, options.parallel_requests),
        });
        println!("bare {bare:.0}/s, forwarded {forwarded:.0}/s: {:.0}%", 100.0 * forwarded / bare);
    }
}

fn topic(number: usize) -> String {
    format!("tele/{}", number % TOPICS)
}

fn id(number: usize) -> String {
    format!("{:016x}-{number}", u64::MAX)
}

impl Load {
    /// Messages per second, while `arrived` rises to all of them.
    fn rate(&self, arrived: impl Fn() -> usize) -> f64 {
        let reach = |count: usize| {
            let (mut seen, mut progressed) = (0, Instant::now());
            while seen < count {
                thread::sleep(Duration::from_millis(10));
                let now = arrived();
                (seen, progressed) = (now, if now > seen { Instant::now() } else { progressed });
                assert!(progressed.elapsed() < PATIENCE, "stalled at {seen} messages");
            }
            (seen, Instant::now())
        };
        let ((first, started), (last, ended)) = (reach(1), reach(self.messages));
        (last - first) as f64 / (ended - started).as_secs_f64()
    }

    fn forward(&self, route: &str, arrived: impl Fn() -> usize) -> f64 {
        let broker = TOKIO.start_with(with_routes("", &[&format!(r#"{route} enabled="false""#)]));
        broker
            .client(V5, "p")
            .publish_all((0..self.messages).map(|n| Publish::new(topic(n), self.payload.clone()).qos(1)));
        command(&broker, &["forwarder", "enable", "r"]);
        self.rate(arrived)
    }

    fn to_rest(&self, is_bare: bool, lanes: usize) -> f64 {
        let endpoint = Endpoint::healthy();
        if !is_bare {
            return self.forward(&endpoint.route("r", &format!(r#"parallel-requests="{lanes}""#)), || endpoint.count());
        }
        let url = format!("http://{}/in", endpoint.address());
        let send = |lane| {
            let config = ureq::Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(30)));
            let agent = config.build().new_agent();
            for number in (lane..self.messages).step_by(lanes) {
                let request =
                    agent.post(&url).header("spinetail-id", id(number)).header("spinetail-topic", topic(number));
                let mut response = request.content_type("application/octet-stream").send(&self.payload[..]).unwrap();
                response.body_mut().read_to_vec().unwrap();
            }
        };
        thread::scope(|scope| {
            (0..lanes).for_each(|lane| _ = scope.spawn(move || send(lane)));
            self.rate(|| endpoint.count())
        })
    }

    fn to_kafka(&self, is_bare: bool) -> f64 {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("lake", PARTITIONS, 1).unwrap();
        let (brokers, mut config) = (cluster.bootstrap_servers(), ClientConfig::new());
        let watcher: BaseProducer = config.set("bootstrap.servers", &brokers).create().unwrap();
        let end = |partition| watcher.client().fetch_watermarks("lake", partition, PATIENCE).unwrap().1 as usize;
        let arrived = || (0..PARTITIONS).map(end).sum();
        if !is_bare {
            return self
                .forward(&format!(r#"name="r" template="kafka" brokers="{brokers}" kafka-topic="lake""#), arrived);
        }
        config.set("acks", "all").set("enable.idempotence", "true").set("partitioner", "murmur2_random");
        let producer: ThreadedProducer<DefaultProducerContext> =
            config.set("message.timeout.ms", "0").create().unwrap();
        let send = |number| {
            let (topic, id) = (topic(number), id(number));
            let headers = OwnedHeaders::new_with_capacity(2)
                .insert(Header { key: "spinetail-id", value: Some(&id) })
                .insert(Header { key: "mqtt-topic", value: Some(&topic) });
            let mut record = BaseRecord::to("lake").key(&topic).payload(&self.payload).headers(headers);
            // Its queue is full.
            while let Err((_, refused)) = producer.send(record) {
                record = refused;
                thread::sleep(Duration::from_millis(1));
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| (0..self.messages).for_each(send));
            self.rate(arrived)
        })
    }
}
