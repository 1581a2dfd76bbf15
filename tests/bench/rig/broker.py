"""One broker process, which can be stopped and started again on the same data."""

import socket
import time
from contextlib import suppress
from dataclasses import dataclass

from rig import configure
from rig.configure import HOST, Configure, Site
from rig.process import Process, RunError

# MQTT 3.1.1, with a clean session.
CONNECT = b"\x10\x11\x00\x04MQTT\x04\x02\x00\x3c\x00\x05first"


@dataclass(frozen=True)
class Contestant:
    """A column of a table."""

    name: str
    program: str
    configure: Configure
    # With a number, the broker shares both cores with the load.
    threads: int | None = None

    @property
    def is_spinetail(self) -> bool:
        return self.configure is configure.spinetail


class Broker:
    def __init__(self, contestant: Contestant, site: Site, cores: set[int]) -> None:
        self.contestant, self.site, self.cores = contestant, site, cores
        site.data.mkdir()
        self.command = [contestant.program, *contestant.configure(site)]
        self.launch()

    @property
    def link_port(self) -> int:
        return self.site.link_port if self.contestant.is_spinetail else self.site.port

    def launch(self) -> None:
        self.process = Process(self.command, self.cores, self.site.folder / "log")

    def wait_until_serving(self) -> float:
        """Gives the seconds from the launch to the first CONNACK, or with TLS or WebSocket to the first accept."""
        while True:
            with suppress(OSError), socket.create_connection((HOST, self.site.port)) as client:
                if self.site.setup.tls or self.site.setup.websocket:
                    break
                client.sendall(CONNECT)
                if client.recv(4):
                    break
            self.process.proc()
            time.sleep(0.001)
        return time.perf_counter() - self.process.started

    def restart(self) -> tuple[float, float]:
        """Gives the seconds of the stop and of the start. The stop is a clean one, since that is when peers save."""
        began = time.perf_counter()
        self.process.child.terminate()
        if self.process.child.wait() != 0:
            raise RunError(f"it did not stop cleanly: {self.process.last_words()}")
        stop = time.perf_counter() - began
        self.kill()
        self.launch()
        return stop, self.wait_until_serving()

    def kill(self) -> None:
        self.process.kill()

    def disk_bytes(self) -> int:
        total = 0
        for path in self.site.data.rglob("*"):
            with suppress(FileNotFoundError):
                total += path.stat().st_blocks * 512
        return total
