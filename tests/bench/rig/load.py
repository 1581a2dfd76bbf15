"""One `spinetail bench --step`, which waits after each phase so that the brokers can be looked at."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rig.broker import Broker
from rig.process import Process, RunError


@dataclass(frozen=True)
class Cost:
    """Of one phase."""

    seconds: float
    # Of the watched brokers together.
    cpu_seconds: float
    load_cpu_seconds: float


@dataclass(frozen=True)
class Outcome:
    delivered: int
    per_second: float
    churned: int
    latency_us: dict[str, float]


class Load:
    def __init__(self, process: Process, watched: Sequence[Broker]) -> None:
        self.process, self.watched = process, watched
        self.before: tuple[float, float] | None = self.cpu_seconds()

    def cpu_seconds(self) -> tuple[float, float]:
        return sum(broker.process.cpu_seconds() for broker in self.watched), self.process.cpu_seconds()

    def go(self) -> None:
        """Lets the next phase run, if it does not yet."""
        if self.before is None:
            assert self.process.child.stdin
            self.before = self.cpu_seconds()
            print(file=self.process.child.stdin, flush=True)

    def phase(self, name: str) -> Cost:
        """Runs the next phase to its end."""
        self.go()
        report, after = self.read(), self.cpu_seconds()
        assert self.before and report["phase"] == name, (name, report)
        cost = Cost(report["seconds"], after[0] - self.before[0], after[1] - self.before[1])
        self.before = None
        return cost

    def finish(self) -> Outcome:
        """Runs to the end, and fails unless every message went through once and in order."""
        self.go()
        assert self.process.child.stdin
        self.process.child.stdin.close()
        while "phase" in (report := self.read()):
            pass
        if not report["clean"]:
            faults = ["lost", "duplicated", "reordered", "unacknowledged", "unsent", "delivered"]
            raise RunError(", ".join(f"{report[fault]:,} {fault}" for fault in faults))
        self.process.child.wait()
        latency = report["latency_us"] or {}
        return Outcome(report["delivered"], report["delivered_per_second"], report["churned"], latency)

    def read(self) -> dict[str, Any]:
        assert self.process.child.stdout
        if not (line := self.process.child.stdout.readline()):
            for broker in self.watched:
                broker.process.proc()
            raise RunError(self.process.last_words())
        return dict(json.loads(line))
