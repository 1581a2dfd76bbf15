"""One run of one item on one contestant: its folder, its processes and its time limit."""

import itertools
import os
import random
import signal
import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rig.broker import Broker, Contestant
from rig.configure import HOST, Setup, Site
from rig.load import Load
from rig.process import Process

PLAIN = Setup()
# Below the range of the system's own choices, so that no client's socket takes a port before its broker does.
PORTS = itertools.islice(itertools.cycle(range(20_000, 32_000)), random.randrange(12_000), None)


class TimeLimitError(Exception):
    """A trial took longer than it may."""


@dataclass(frozen=True)
class Machine:
    """What all trials share."""

    generator: str
    scratch: Path
    broker_cores: set[int]
    load_cores: set[int]
    # How long a timed load sends.
    seconds: float


def free_port() -> int:
    while True:
        with suppress(OSError), socket.create_server((HOST, port := next(PORTS))):
            return port


class Trial:
    def __init__(self, machine: Machine, contestant: Contestant, folder: Path, cleanup: ExitStack) -> None:
        self.machine, self.contestant, self.folder, self.cleanup = machine, contestant, folder, cleanup
        self.seconds = machine.seconds
        both = machine.broker_cores | machine.load_cores
        self.broker_cores = both if contestant.threads else machine.broker_cores
        self.load_cores = both if contestant.threads else machine.load_cores

    def launch(self, setup: Setup = PLAIN, *, is_load: bool = False) -> Broker:
        """Starts a broker without waiting for it. One that only feeds another runs on the load's core."""
        port, link_port, console_port = free_port(), free_port(), free_port()
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        site = Site(folder, self.machine.scratch, setup, self.contestant.threads, port, link_port, console_port)
        broker = Broker(self.contestant, site, self.load_cores if is_load else self.broker_cores)
        self.cleanup.callback(broker.kill)
        return broker

    def broker(self, setup: Setup = PLAIN) -> Broker:
        broker = self.launch(setup)
        broker.wait_until_serving()
        return broker

    def load(self, broker: Broker, flags: str, watched: Sequence[Broker] = (), *, niceness: int = 0) -> Load:
        """Starts to connect. The version is 3.1.1 unless the flags name one."""
        command = [self.machine.generator, "bench", "--step", "--json", *broker.site.load_flags(), *flags.split()]
        command += ["--keepalive", "600", "--timeout", "60", *([] if "-V" in command else ["-V", "311"])]
        handle, log = tempfile.mkstemp(dir=self.folder)
        os.close(handle)
        process = Process(command, self.load_cores, Path(log), is_piped=True, niceness=niceness)
        self.cleanup.callback(process.kill)
        return Load(process, watched or [broker])


@contextmanager
def trial(machine: Machine, contestant: Contestant, time_limit: float) -> Iterator[Trial]:
    def give_up(*_: object) -> None:
        raise TimeLimitError

    with tempfile.TemporaryDirectory(dir=machine.scratch) as folder, ExitStack() as cleanup:
        signal.signal(signal.SIGALRM, give_up)
        signal.setitimer(signal.ITIMER_REAL, time_limit)
        try:
            yield Trial(machine, contestant, Path(folder), cleanup)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
