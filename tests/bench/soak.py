"""A long, light load with every kind of churn, to show whether memory, descriptors and disk stay flat."""

import itertools
import statistics
import time
from contextlib import ExitStack

from report.tables import line, number
from rig.broker import Broker
from rig.configure import Setup
from rig.process import MIB
from rig.trial import Trial

ROUND_SECONDS = 5
# A figure is flat if it grows by no more than a twentieth and this much.
SLACK = {"resident, MiB": 1, "descriptors": 1, "disk, MiB": 1}
# A linked router remembers the deletion of a retained value for a week, so those topics are used again.
RETAINED_SETS = 10
# Every round has new client ids and topics, and clears up after itself.
LOADS = [
    "--publishers 8 --messages 2000 --topics 100 --churn 20000 --idle-filters 1000 --idle-clients 100",
    "--publishers 8 --messages 500 --qos 1 --persistent --visitors 50 -V 5 --properties 2 --aliases 10",
    "--publishers 4 --messages 200 --qos 2 --persistent --size 1024",
    "--shape shared --publishers 2 --subscribers 4 --messages 500 --qos 1 -V 5",
    "--publishers 4 --topics 250 --qos 1 --retain --late",
    "--publishers 2 --messages 2000 --qos 1 --persistent --late --size 1024",
    "--publishers 4 --messages 500 --qos 1 --persistent --subscriber-ports {hub}",
]


def one_round(trial: Trial, site: Broker, hub: Broker, count: int) -> int:
    """Gives the number of deliveries."""
    with ExitStack() as cleanup:
        part, delivered = Trial(trial.machine, trial.contestant, trial.folder, cleanup), 0
        for place, flags in enumerate(LOADS):
            topics = f"soak/{count % RETAINED_SETS if '--retain' in flags else count}/{place}"
            delivered += part.load(site, f"--prefix {topics} {flags.format(hub=hub.site.port)}").finish().delivered
        # These clients vanish without a word.
        part.load(site, f"--prefix soak/{count} --idle-clients 50").phase("connect")
    return delivered


def sample(name: str, broker: Broker) -> dict[tuple[str, str], float]:
    figures = [broker.process.resident_bytes() / MIB, broker.process.descriptors(), broker.disk_bytes() / MIB]
    return {(name, figure): found for figure, found in zip(SLACK, figures, strict=True)}


def soak(trial: Trial, seconds: float) -> bool:
    """Prints a table, and tells whether all was flat from the second quarter of the time to the last."""
    hub = trial.broker(Setup(takes_links=True))
    site = trial.broker(Setup(uplink=hub.link_port))
    began, delivered, samples = time.monotonic(), 0, []
    for count in itertools.count(1):
        delivered += one_round(trial, site, hub, count)
        # The store gives space back a second after its last write.
        time.sleep(max(began + count * ROUND_SECONDS - time.monotonic(), 2))
        samples.append(sample("site", site) | sample("hub", hub))
        elapsed = time.monotonic() - began
        if count % 12 == 1:
            print(
                f"{elapsed:5.0f} s:",
                "; ".join(f"{' '.join(key)} {number(at)}" for key, at in samples[-1].items()),
                flush=True,
            )
        if elapsed >= seconds and count >= 4:
            break

    print(
        f"\n{len(samples)} rounds delivered {delivered:,} messages, each once and in order. Medians of each quarter:\n"
    )
    print(line(["Broker", "Figure", "First", "Second", "Third", "Last", "Verdict"]))
    print(line(["---"] * 2 + ["---:"] * 4 + ["---"]))
    quarters = [samples[len(samples) * part // 4 : len(samples) * (part + 1) // 4] for part in range(4)]
    is_all_flat = True
    for key in samples[0]:
        medians = [statistics.median(taken[key] for taken in quarter) for quarter in quarters]
        is_flat = medians[3] <= medians[1] * 1.05 + SLACK[key[1]]
        print(line([*key, *map(number, medians), "flat" if is_flat else "grows"]))
        is_all_flat &= is_flat
    return is_all_flat
