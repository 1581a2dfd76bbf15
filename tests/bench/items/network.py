"""Messages from one broker to another: over Spinetail's links, and over the peers' bridges."""

from items.item import Figures, Item, Measure, throughput
from items.traffic import Q0
from rig.configure import Setup
from rig.process import MIB
from rig.trial import Trial

STORED = "--window 200 --qos 1 --persistent --size 256"


def chain(hops: int, flags: str, *, compression: bool = False) -> Measure:
    """All brokers share one core, and the figure is the time of them all."""

    def measure(trial: Trial, size: int) -> Figures:
        brokers = [trial.broker(Setup(takes_links=True, compression=compression))]
        for hop in range(hops):
            setup = Setup(uplink=brokers[-1].link_port, takes_links=hop + 1 < hops, compression=compression)
            brokers.append(trial.broker(setup))
        ends = f"--publishers {size} --subscriber-ports {brokers[0].site.port}"
        load = trial.load(brokers[-1], f"{ends} {flags} --duration {trial.seconds} --keep", brokers)
        load.phase("connect")
        load.phase("route")
        return throughput(load)

    return measure


def hub(trial: Trial, size: int) -> Figures:
    """The sites run on the load's core, and the figures are the hub's alone."""
    centre = trial.broker(Setup(takes_links=True))
    before = centre.process.cpu_seconds()
    sites = [trial.launch(Setup(uplink=centre.link_port), is_load=True) for _ in range(size)]
    for site in sites:
        site.wait_until_serving()
    ports = ",".join(str(site.site.port) for site in sites)
    load = trial.load(
        centre, f"--publishers {size} --publisher-ports {ports} {STORED} --duration {trial.seconds} --keep"
    )
    load.phase("connect")
    load.phase("route")
    joining = centre.process.cpu_seconds() - before
    return {
        **throughput(load),
        "CPU to join, ms/site": joining * 1e3 / size,
        "Peak resident, MiB": centre.process.peak_bytes() / MIB,
    }


HEADLINE = [
    Item("link-q0", "headline", "{} pairs across two brokers", (8,), chain(1, Q0)),
    Item("link-q1", "headline", "{} pairs across two brokers, QoS 1, persistent", (16,), chain(1, STORED)),
]

WIDE = [
    Item("three-hops", "wide", "{} pairs across four brokers, QoS 1, persistent", (8, 80), chain(3, STORED)),
    Item(
        "compression",
        "wide",
        "{} pairs across a compressed link, 256 digits, QoS 1, persistent",
        (16, 160),
        chain(1, STORED, compression=True),
        has_peers=False,
    ),
    Item("hub", "wide", "{} sites send to a hub, QoS 1, persistent", (20, 200), hub),
]
