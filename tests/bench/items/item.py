"""What can be measured, and the figures that it gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from rig.load import Load
from rig.trial import Trial

# By name, which ends in the unit. Less is better, except for a rate, whose name ends in "/s".
Figures = dict[str, float]
Measure = Callable[[Trial, int], Figures]
Section = Literal["headline", "wide", "operator", "threads", "runtimes"]

CPU, RATE = "CPU, ns/message", "Messages/s"


@dataclass(frozen=True)
class Item:
    name: str
    section: Section
    # The sizes go in place of {}.
    shape: str
    sizes: tuple[int, ...]
    measure: Measure
    has_peers: bool = True
    # Whether it gives the same figure every time, so that one run will do.
    is_steady: bool = False


def throughput(load: Load) -> Figures:
    """Sends, with everyone connected, and gives the cost of that alone."""
    cost = load.phase("send")
    outcome = load.finish()
    return {CPU: cost.cpu_seconds * 1e9 / outcome.delivered, RATE: outcome.per_second}
