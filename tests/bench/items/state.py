"""What a broker holds: connections, subscriptions, retained values, sessions and backlogs."""

import os
import statistics
import time

from items.item import CPU, Figures, Item, Measure
from items.traffic import connected, quiet_client
from rig.configure import Setup
from rig.process import MIB
from rig.trial import PLAIN, Trial

BACKLOG = "--late --persistent --qos 1 --keep --window 1000"
SYNCS = 500


def empty(trial: Trial, _: int) -> Figures:
    broker = trial.launch()
    return {"Start, ms": broker.wait_until_serving() * 1e3, "Resident, MiB": broker.process.resident_bytes() / MIB}


def idle_memory(trial: Trial, size: int) -> Figures:
    broker = trial.broker()
    before = broker.process.resident_bytes()
    trial.load(broker, f"--idle-clients {size}").phase("connect")
    return {"Bytes/connection": (broker.process.resident_bytes() - before) / size}


def idle_cpu(trial: Trial, size: int) -> Figures:
    broker = trial.broker()
    trial.load(broker, f"--idle-clients {size}").phase("connect")
    # Rates that the connecting has raised are worked out once more.
    time.sleep(trial.seconds)
    before = broker.process.cpu_seconds()
    time.sleep(2 * trial.seconds)
    return {"CPU, % of a core": 100 * (broker.process.cpu_seconds() - before) / (2 * trial.seconds)}


def storm(setup: Setup) -> Measure:
    def measure(trial: Trial, size: int) -> Figures:
        broker = trial.broker(setup)
        before = broker.process.resident_bytes()
        cost = trial.load(broker, f"--idle-clients {size} --handshakes 100").phase("connect")
        return {
            "CPU, µs/connection": cost.cpu_seconds * 1e6 / size,
            "Connections/s": size / cost.seconds,
            "Bytes/connection": (broker.process.resident_bytes() - before) / size,
        }

    return measure


def subscriptions(trial: Trial, size: int) -> Figures:
    broker = trial.broker()
    before = broker.process.resident_bytes()
    load = trial.load(broker, f"--publishers 100 --topics 100 --idle-filters {size} --duration {trial.seconds / 2}")
    cost = load.phase("connect")
    grown = broker.process.resident_bytes() - before
    return {
        "CPU, ns/subscription": cost.cpu_seconds * 1e9 / size,
        "Bytes/subscription": grown / size,
        CPU: load.phase("send").cpu_seconds * 1e9 / load.finish().delivered,
    }


def retained(trial: Trial, size: int) -> Figures:
    broker = trial.broker()
    load = trial.load(broker, f"--late --retain --qos 1 --keep --publishers 100 --topics {max(size // 100, 1)}")
    load.phase("connect")
    store = load.phase("send")
    resident = broker.process.resident_bytes()
    stop, start = broker.restart()
    replay, count = load.phase("receive"), load.finish().delivered
    return {
        "Store CPU, ns/value": store.cpu_seconds * 1e9 / count,
        "Resident, MiB": resident / MIB,
        "Stop and start, ms": (stop + start) * 1e3,
        "Replay CPU, ns/value": replay.cpu_seconds * 1e9 / count,
    }


def drain(trial: Trial, size: int) -> Figures:
    broker = trial.broker()
    backlog = trial.load(broker, f"{BACKLOG} --size 256 --publishers 20 --messages {max(size // 20, 1)}", niceness=19)
    backlog.phase("connect")
    fill = backlog.phase("send")
    # About as long as the quickest broker drains, so that no calm afterwards hides its delays.
    live = quiet_client(trial, broker, max(size / 2e6, 0.1), "--qos 1")
    live.go()
    cost, count = backlog.phase("receive"), backlog.finish().delivered
    return {
        "Fill CPU, ns/message": fill.cpu_seconds * 1e9 / count,
        "Drain CPU, ns/message": cost.cpu_seconds * 1e9 / count,
        "Live p99, µs": live.finish().latency_us["p99"],
        "Peak resident, MiB": broker.process.peak_bytes() / MIB,
    }


def restart(trial: Trial, size: int) -> Figures:
    broker = trial.broker()
    load = trial.load(
        broker, f"{BACKLOG} --visitors {size} --handshakes 100 --publishers 10 --messages {size // 2 + 1}"
    )
    sessions = load.phase("connect")
    load.phase("send")
    stop, start = broker.restart()
    resident = broker.process.resident_bytes()
    load.finish()
    return {
        "CPU, µs/new session": sessions.cpu_seconds * 1e6 / size,
        "Stop, ms": stop * 1e3,
        "Start, ms": start * 1e3,
        "Resident after, MiB": resident / MIB,
    }


def compaction(trial: Trial, size: int) -> Figures:
    """A sleeper's few messages lie among many that are then taken, so that every file is left nearly dead."""
    broker, rate = trial.broker(), 200_000
    late = "--late --persistent --qos 1 --keep --size 1024"
    sleeper = trial.load(broker, f"{late} --prefix sleeper --rate 400 --duration {max(size / rate, 0.01)}")
    bulk = trial.load(broker, f"{late} --rate {rate} --messages {size}")
    for load in (sleeper, bulk):
        load.phase("connect")
    sleeper.go()
    bulk.phase("send")
    sleeper.phase("send")
    full = broker.disk_bytes()
    cost = bulk.phase("receive")
    bulk.finish()
    began = changed = time.perf_counter()
    cpu, used = broker.process.cpu_seconds(), broker.disk_bytes()
    while time.perf_counter() < changed + 3:
        time.sleep(0.05)
        if (now := broker.disk_bytes()) != used:
            used, changed = now, time.perf_counter()
    cpu = cost.cpu_seconds + broker.process.cpu_seconds() - cpu
    sleeper.finish()
    return {
        "Disk before, MiB": full / MIB,
        "Disk after, MiB": used / MIB,
        "Until then, ms": (changed - began) * 1e3,
        "Drain and compaction CPU, ns/message": cpu * 1e9 / size,
    }


def durable_ping(trial: Trial, _: int) -> Figures:
    # A delivery may leave before the sync, so the subscriber is away and the publisher goes by acknowledgements.
    load = connected(trial, "--window 1 --qos 1 --persistent --late --size 256")
    each = load.phase("send").seconds / load.finish().delivered
    with (trial.folder / "bare").open("wb", buffering=0) as file:
        file.write(bytes(4096 * SYNCS))
        os.fsync(file.fileno())
        times = []
        for block in range(SYNCS):
            began = time.perf_counter()
            os.pwrite(file.fileno(), b"x" * 4096, block * 4096)
            os.fdatasync(file.fileno())
            times.append(time.perf_counter() - began)
    return {"Each acknowledgement, µs": each * 1e6, "A bare write and sync, µs": statistics.mean(times) * 1e6}


HEADLINE = [Item("idle", "headline", "{} connections", (15_000,), idle_memory, is_steady=True)]

WIDE = [
    Item("empty", "wide", "A new broker", (1,), empty),
    Item("idle-cpu", "wide", "{} silent connections", (15_000,), idle_cpu),
    Item("storm", "wide", "{} clients connect and subscribe", (1000, 10_000), storm(PLAIN)),
    Item("storm-tls", "wide", "{} with TLS and a password", (500, 5000), storm(Setup(tls=True, grants=("bench/#",)))),
    Item("subscriptions", "wide", "{} wildcard filters, then 100 pairs", (100_000, 1_000_000), subscriptions),
    Item("retained", "wide", "{} retained values", (100_000, 1_000_000), retained),
    Item("drain", "wide", "A backlog of {} beside a quiet pair", (100_000, 1_000_000), drain),
    Item("restart", "wide", "{} sessions, and five times as many messages", (10_000, 100_000), restart),
    Item("compaction", "wide", "One in 500 of {} KiB stays", (50_000, 500_000), compaction, has_peers=False),
    Item("durable-ping", "wide", "One message at a time for a persistent session", (1,), durable_ping, has_peers=False),
]
