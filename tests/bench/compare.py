#!/usr/bin/env python3
"""Times Spinetail beside Mosquitto and FlashMQ with `spinetail bench`, and prints a Markdown table.

Each run has a new broker on loopback, pinned to one core, with the load on another. The brokers take turns, so that
a slow minute of the machine hits them all. Peers come from $MOSQUITTO and $FLASHMQ, or PATH. Needs taskset and openssl.
"""

import argparse
import base64
import getpass
import hashlib
import json
import os
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

HOST = "127.0.0.1"
USER, PASSWORD = "bench", "bench-password"
# Only the last eight match, one for each publisher of the grants workloads.
GRANTS = [f"bench/other{n}/#" for n in range(992)] + [f"bench/{n}/#" for n in range(8)]
START_SECONDS = 20

Feature = Literal["plain", "tls", "websocket", "grants"]


@dataclass(frozen=True)
class Workload:
    flags: str
    feature: Feature = "plain"


STREAM_Q0, STREAM_Q1 = "--publishers 8 --window 1000", "--publishers 8 --window 100 --qos 1"
WORKLOADS = {
    "stream-q0": Workload(STREAM_Q0),
    "stream-q1": Workload(STREAM_Q1),
    "stream-q2": Workload("--publishers 8 --window 100 --qos 2"),
    "durable": Workload("--publishers 64 --window 100 --qos 1 --persistent --size 256"),
    "wildcards": Workload(f"{STREAM_Q0} --topics 5000 --idle-filters 50000"),
    "fan-out": Workload("--shape all --subscribers 500 --window 100"),
    "fan-in": Workload("--shape all --publishers 1000 --window 10 --qos 1"),
    "large": Workload("--publishers 4 --window 16 --size 65536"),
    "trickle": Workload("--publishers 2000 --window 1"),
    "ping": Workload("--window 1"),
    "tls-q0": Workload(STREAM_Q0, "tls"),
    "tls-q1": Workload(STREAM_Q1, "tls"),
    "websocket-q0": Workload(STREAM_Q0, "websocket"),
    "websocket-q1": Workload(STREAM_Q1, "websocket"),
    "grants-q0": Workload(f"{STREAM_Q0} --topics 1000", "grants"),
    "grants-q1": Workload(f"{STREAM_Q1} --topics 1000", "grants"),
}


class RunError(Exception):
    """A run gave no figure that can be trusted."""


@dataclass(frozen=True)
class Site:
    """Where and how one broker process is to listen."""

    folder: Path
    port: int
    feature: Feature
    keys: Path

    def write(self, name: str, *lines: str) -> str:
        path = self.folder / name
        path.touch(0o600)
        path.write_text("\n".join(lines) + "\n")
        return str(path)

    def password_file(self) -> str:
        """In Mosquitto's format, which FlashMQ reads too."""
        salt = os.urandom(12)
        digest = hashlib.sha512(PASSWORD.encode() + salt).digest()
        return self.write(
            "passwords", f"{USER}:$6${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}"
        )

    def acl_file(self) -> str:
        return self.write("acl", f"user {USER}", *(f"topic readwrite {grant}" for grant in GRANTS))

    def load_flags(self) -> list[str]:
        return {
            "plain": [],
            "tls": ["--cafile", str(self.keys / "ca.crt")],
            "websocket": ["--websocket"],
            "grants": ["--username", USER, "--password", PASSWORD],
        }[self.feature]


def spinetail(site: Site) -> list[str]:
    layers = {
        "tls": f'certificate="{site.keys}/server.crt" private-key="{site.keys}/server.key"',
        "websocket": 'websocket="true"',
    }.get(site.feature, "")
    lines = [
        '<swiftlet name="sys$mqtt"><listeners>',
        f'<listener name="bench" bindaddress="{HOST}" port="{site.port}" {layers}/>',
        "</listeners></swiftlet>",
    ]
    if site.feature == "grants":
        lines += [
            '<swiftlet name="sys$authentication" authentication-enabled="true">',
            '<groups><group name="load"><topic-grants>',
            *(f'<topic-grant name="{grant}"/>' for grant in GRANTS),
            "</topic-grants></group></groups>",
            f'<users><user name="{USER}" group="load" password="{PASSWORD}"/></users></swiftlet>',
        ]
    config = site.write("routerconfig.xml", '<router name="bench">', *lines, "</router>")
    return ["run", "--config", config, "--data-dir", str(site.folder / "data"), "--log-level", "warn"]


def mosquitto(site: Site) -> list[str]:
    lines = [
        f"user {getpass.getuser()}",
        "log_type error",
        "set_tcp_nodelay true",
        "max_queued_messages 0",
        "max_inflight_messages 1024",
        "persistence true",
        f"persistence_location {site.folder}/",
        f"allow_anonymous {str(site.feature != 'grants').lower()}",
    ]
    if site.feature == "websocket":
        # It does not start with a WebSocket listener alone, and without a socket domain that one ignores its address.
        lines += [f"listener 0 {site.folder}/socket", f"listener {site.port} {HOST}"]
        lines += ["protocol websockets", "socket_domain ipv4"]
    else:
        lines += [f"listener {site.port} {HOST}"]
    if site.feature == "tls":
        lines += [f"certfile {site.keys}/server.crt", f"keyfile {site.keys}/server.key"]
    if site.feature == "grants":
        lines += [f"password_file {site.password_file()}", f"acl_file {site.acl_file()}"]
    return ["-c", site.write("mosquitto.conf", *lines)]


def flashmq(site: Site) -> list[str]:
    lines = [
        "thread_count 1",
        "log_level error",
        f"storage_dir {site.folder}",
        f"rlimit_nofile {resource.getrlimit(resource.RLIMIT_NOFILE)[0]}",
        "max_qos_msg_pending_per_client 65000",
        f"max_qos_bytes_pending_per_client {1 << 30}",
        f"client_max_write_buffer_size {1 << 28}",
        f"allow_anonymous {str(site.feature != 'grants').lower()}",
    ]
    if site.feature == "grants":
        lines += [f"mosquitto_password_file {site.password_file()}", f"mosquitto_acl_file {site.acl_file()}"]
    lines += ["listen {", f"protocol {'websockets' if site.feature == 'websocket' else 'mqtt'}", "tcp_nodelay true"]
    lines += ["inet_protocol ip4", f"inet4_bind_address {HOST}", f"port {site.port}"]
    if site.feature == "tls":
        lines += [f"fullchain {site.keys}/server.crt", f"privkey {site.keys}/server.key"]
    return ["-c", site.write("flashmq.conf", *lines, "}")]


@dataclass(frozen=True)
class Broker:
    name: str
    program: str
    configure: Callable[[Site], list[str]]


@dataclass(frozen=True)
class Figures:
    cpu_nanos_per_message: float
    messages_per_second: float


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def find_peers() -> Iterator[Broker]:
    search = os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])
    for name, configure in [("Mosquitto", mosquitto), ("FlashMQ", flashmq)]:
        if program := shutil.which(os.environ.get(name.upper(), name.lower()), path=search):
            yield Broker(name, program, configure)
        else:
            note(f"{name} was not found, and is left out: put it on PATH, or set ${name.upper()}")


def make_keys(folder: Path) -> None:
    request = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    leaf = f"-addext subjectAltName=IP:{HOST} -addext basicConstraints=CA:FALSE"
    for flags in [
        "-subj /CN=authority -keyout ca.key -out ca.crt",
        f"-subj /CN=server -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key {leaf}",
    ]:
        subprocess.run(f"{request} {flags}".split(), cwd=folder, check=True, capture_output=True)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def cpu_seconds(pid: int) -> float:
    """User and system time of all threads, with those that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def serving(broker: Broker, site: Site, core: int) -> Iterator[int]:
    """Gives the process id, once the broker listens."""
    log = site.folder / "log"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            ["taskset", "--cpu-list", str(core), broker.program, *broker.configure(site)],
            stdout=output,
            stderr=output,
        ) as process,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex((HOST, site.port)) == 0:
                        break
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RunError(f"it did not start: {log.read_text(errors='replace')[-400:].strip()}")
                time.sleep(0.02)
            yield process.pid
        finally:
            process.kill()


def measure(command: list[str], pid: int) -> Figures:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as load:
        assert load.stdout and load.stderr
        # One line comes when all are connected, and the result before any leaves, so neither is in the CPU time.
        said = load.stderr.readline()
        before = cpu_seconds(pid)
        line = load.stdout.readline()
        spent = cpu_seconds(pid) - before
        said += load.stderr.read()
    if load.returncode != 0:
        raise RunError(f"{said.strip()} {line.strip()}")
    result = json.loads(line)
    return Figures(spent * 1e9 / result["delivered"], result["delivered_per_second"])


def compare(
    name: str, brokers: list[Broker], keys: Path, core: int, options: argparse.Namespace
) -> list[Figures | None]:
    """The medians of each broker, or None if one of its runs has failed."""
    workload = WORKLOADS[name]
    runs: dict[Broker, list[Figures]] = {broker: [] for broker in brokers}
    for _ in range(options.runs):
        for broker in list(runs):
            with tempfile.TemporaryDirectory(dir=keys.parent) as folder:
                site = Site(Path(folder), free_port(), workload.feature, keys)
                command = [options.spinetail, "bench", "--json", "--host", HOST, "--port", str(site.port)]
                command += ["--duration", str(options.seconds), "--timeout", "60", "-V", options.protocol_version]
                try:
                    with serving(broker, site, core) as pid:
                        runs[broker].append(measure(command + workload.flags.split() + site.load_flags(), pid))
                except RunError as error:
                    note(f"{name} failed on {broker.name}: {error}")
                    del runs[broker]
    return [medians(runs[broker]) if broker in runs else None for broker in brokers]


def medians(runs: list[Figures]) -> Figures:
    return Figures(
        statistics.median(run.cpu_nanos_per_message for run in runs),
        statistics.median(run.messages_per_second for run in runs),
    )


def cells(figures: Figures | None, ours: Figures | None) -> list[str]:
    if figures is None:
        return ["failed", "failed"]
    cpu = f"{figures.cpu_nanos_per_message:,.0f}"
    if ours and ours is not figures and ours.cpu_nanos_per_message > 0:
        cpu += f" ({figures.cpu_nanos_per_message / ours.cpu_nanos_per_message:.1f}x)"
    return [cpu, f"{figures.messages_per_second:,.0f}"]


def print_row(row: list[str]) -> None:
    print(f"| {' | '.join(row)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(WORKLOADS)}; tls means both tls-q0 and tls-q1")
    built = Path(__file__).resolve().parents[2] / "target/release/spinetail"
    parser.add_argument("--spinetail", default=str(built), help="the broker and load generator (%(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="for each broker and workload (%(default)s)")
    parser.add_argument("--seconds", type=float, default=3, help="of each run (%(default)s)")
    parser.add_argument("--protocol-version", choices=["311", "5"], default="311", help="of MQTT (%(default)s)")
    options = parser.parse_args()

    names: list[str] = []
    for wanted in options.workloads or WORKLOADS:
        matches = [name for name in WORKLOADS if wanted in (name, name.rpartition("-q")[0])]
        names += matches or parser.error(f"there is no workload {wanted!r}; see --help")
    if options.runs < 1:
        parser.error("--runs must be 1 or more")
    if not shutil.which(options.spinetail):
        parser.error(f"there is no program {options.spinetail}; run cargo build --release, or give --spinetail")
    if len(cores := sorted(os.sched_getaffinity(0))) < 2:
        parser.error("the broker and the load need a core each, and there is only one")

    # The load generator inherits the core, and the peers the limit.
    os.sched_setaffinity(0, {cores[-1]})
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 20_000), most_files))

    brokers = [Broker("Spinetail", options.spinetail, spinetail), *find_peers()]
    print_row(["Workload", *(f"{broker.name} {unit}" for broker in brokers for unit in ["CPU ns/msg", "msg/s"])])
    print_row(["---", *["---:"] * 2 * len(brokers)])
    has_failed = False
    with tempfile.TemporaryDirectory(prefix="spinetail-compare-") as scratch:
        keys = Path(scratch, "keys")
        keys.mkdir()
        make_keys(keys)
        for name in names:
            row = compare(name, brokers, keys, cores[0], options)
            print_row([name, *(cell for figures in row for cell in cells(figures, row[0]))])
            has_failed |= None in row
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
