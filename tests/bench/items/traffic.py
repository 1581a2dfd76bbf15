"""Messages through one broker, to subscribers that keep up."""

from dataclasses import replace

from items.item import CPU, RATE, Figures, Item, Measure, throughput
from rig.broker import Broker
from rig.configure import Setup
from rig.load import Load
from rig.trial import PLAIN, Trial

Q0, Q1, Q2 = "--window 1000", "--window 100 --qos 1", "--window 100 --qos 2"
DURABLE = f"{Q1} --persistent --size 256"
V5 = "-V 5 --properties 2 --aliases 10 --topics 10"
SHARED = "-V 5 --shape shared --publishers 8 --subscribers {}"
TLS, WEBSOCKET = Setup(tls=True), Setup(websocket=True)


def connected(trial: Trial, flags: str, setup: Setup = PLAIN) -> Load:
    load = trial.load(trial.broker(setup), f"{flags} --duration {trial.seconds} --keep")
    load.phase("connect")
    return load


def stream(flags: str, setup: Setup = PLAIN) -> Measure:
    """The size goes in place of {} in the flags."""
    return lambda trial, size: throughput(connected(trial, flags.format(size), setup))


def grants(trial: Trial, size: int) -> Figures:
    # Only the last eight match, one for each publisher.
    rules = (*(f"bench/other{n}/#" for n in range(size - 8)), *(f"bench/{n}/#" for n in range(8)))
    return throughput(connected(trial, f"--publishers 8 --topics 1000 {Q0}", Setup(grants=rules)))


def churn(trial: Trial, size: int) -> Figures:
    load = connected(trial, f"--publishers 8 --topics 100 {Q0} --churn {size}")
    cost, outcome = load.phase("send"), load.finish()
    return {CPU: cost.cpu_seconds * 1e9 / outcome.delivered, "Subscriptions/s": outcome.churned / cost.seconds}


def fixed_rate(trial: Trial, size: int) -> Figures:
    latency = connected(trial, f"--publishers 8 --rate {size}").finish().latency_us
    return {"p50, µs": latency["p50"], "p99, µs": latency["p99"]}


def quiet_client(trial: Trial, broker: Broker, seconds: float, flags: str = "") -> Load:
    """One pair with 200 messages a second. Other loads must be nice to it, or it would time their turns on its core."""
    load = trial.load(broker, f"--prefix quiet --rate 200 --duration {seconds} {flags}")
    load.phase("connect")
    return load


def quiet(trial: Trial, size: int) -> Figures:
    broker = trial.broker()
    bystander = quiet_client(trial, broker, 2 * trial.seconds)
    flood = trial.load(broker, f"--publishers {size} --window 10000 --duration {2 * trial.seconds}", niceness=19)
    flood.phase("connect")
    flood.go()
    latency = bystander.finish().latency_us
    return {"p99, µs": latency["p99"], "Flood, messages/s": flood.finish().per_second}


def on_both_cores(flags: str, setup: Setup = PLAIN) -> Measure:
    def measure(trial: Trial, size: int) -> Figures:
        load = connected(trial, flags.format(size), setup)
        cost, outcome = load.phase("send"), load.finish()
        return {
            RATE: outcome.per_second,
            "Broker, % of a core": 100 * cost.cpu_seconds / cost.seconds,
            "Load, % of a core": 100 * cost.load_cpu_seconds / cost.seconds,
        }

    return measure


def pairs(name: str, shape: str, flags: str, setup: Setup = PLAIN) -> Item:
    return Item(name, "wide", f"{{}} pairs, {shape}", (8, 80), stream(f"--publishers {{}} {flags}", setup))


def payloads(name: str, sizes: tuple[int, int], flags: str) -> Item:
    return Item(name, "wide", "Payloads of {} B", sizes, stream(f"--size {{}} {flags}"))


TRICKLE = "--publishers {} --window 1"

HEADLINE = [
    Item(name, "headline", shape, (size,), stream(flags))
    for name, shape, size, flags in [
        ("stream-q0", "{} pairs, 64 B, QoS 0", 8, f"--publishers {{}} {Q0}"),
        ("stream-q1", "{} pairs, QoS 1", 8, f"--publishers {{}} {Q1}"),
        ("stream-q2", "{} pairs, QoS 2", 8, f"--publishers {{}} {Q2}"),
        (
            "wildcards",
            "40,000 topics, {} other filters",
            50_000,
            f"--publishers 8 {Q0} --topics 5000 --idle-filters {{}}",
        ),
        ("fan-out", "1 to {}", 500, "--shape all --subscribers {} --window 100"),
        ("fan-in", "{} to 1, QoS 1", 1000, "--shape all --publishers {} --window 10 --qos 1"),
        ("durable", "{} pairs, 256 B, QoS 1, persistent sessions", 64, f"--publishers {{}} {DURABLE}"),
        ("large", "{} pairs, 64 KiB", 4, "--publishers {} --window 16 --size 65536"),
        ("trickle", "{} pairs, one message at a time", 2000, TRICKLE),
        ("ping", "{} pair, one message at a time", 1, TRICKLE),
    ]
]

WIDE = [
    pairs("mqtt5-q0", "MQTT 5 with four properties and topic aliases", f"{Q0} {V5}"),
    pairs("mqtt5-q1", "the same at QoS 1", f"{Q1} {V5}"),
    pairs("tls-q0", "TLS", Q0, TLS),
    pairs("tls-q1", "TLS, QoS 1", Q1, TLS),
    pairs("websocket", "WebSocket", Q0, WEBSOCKET),
    Item("grants", "wide", "{} grants, 8,000 topics", (100, 1000), grants),
    Item("shared-q0", "wide", "8 to {} that share a subscription", (8, 80), stream(f"{SHARED} {Q0}")),
    Item("shared-q1", "wide", "8 to {} that share one at QoS 1", (8, 80), stream(f"{SHARED} {Q1}")),
    payloads("payload-tiny", (0, 10), f"--publishers 8 {Q0}"),
    payloads("payload-medium", (1024, 10_240), "--publishers 8 --window 100"),
    # The header counts towards Spinetail's default limit of 10 MiB.
    payloads("payload-huge", (1 << 20, (10 << 20) - 100), "--publishers 2 --window 2"),
    Item("churn", "wide", "{} subscriptions a second come and go beside 8 pairs", (1000, 10_000), churn),
    Item(
        "durable-fan-out",
        "wide",
        "1 to {} persistent sessions, QoS 1",
        (100, 1000),
        stream(f"--shape all --subscribers {{}} {DURABLE}"),
    ),
    Item(
        "durable-q2",
        "wide",
        "{} pairs, QoS 2, persistent sessions",
        (16, 160),
        stream(f"--publishers {{}} {Q2} --persistent --size 256"),
    ),
    Item("quiet", "wide", "A quiet pair beside {} that flood", (1, 10), quiet),
    Item("fixed-rate", "wide", "{} messages a second", (50_000, 500_000), fixed_rate),
]

THREADS = [
    Item("threads-tls", "threads", "{} pairs, 4 KiB, TLS", (8,), on_both_cores("--publishers {} --size 4096", TLS)),
    Item("threads-trickle", "threads", "{} pairs, one message at a time", (2000,), on_both_cores(TRICKLE)),
]

RUNTIMES = [
    replace(item, name=f"runtimes-{item.name}", section="runtimes")
    for item in HEADLINE
    if item.name in ("stream-q0", "stream-q1", "durable", "large", "trickle", "ping")
]
