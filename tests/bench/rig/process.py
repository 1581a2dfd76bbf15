"""A child process on chosen cores, and what the kernel says that it uses."""

import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO

MIB = 1 << 20


class RunError(Exception):
    """A run gave no figure that can be trusted."""


class Process:
    def __init__(
        self, command: Sequence[str], cores: set[int], log: Path, *, is_piped: bool = False, niceness: int = 0
    ) -> None:
        self.log = log
        own_cores = os.sched_getaffinity(0)
        # The child must have its cores from its start, since a broker chooses its threads by them.
        os.sched_setaffinity(0, cores)
        try:
            with log.open("a") as file:
                output: int | IO[str] = subprocess.PIPE if is_piped else file
                self.started = time.perf_counter()
                self.child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=file, text=True)
        finally:
            os.sched_setaffinity(0, own_cores)
        if niceness:
            os.setpriority(os.PRIO_PROCESS, self.child.pid, niceness)

    def kill(self) -> None:
        with self.child:
            self.child.kill()

    def last_words(self) -> str:
        return " ".join(self.log.read_text(errors="replace")[-400:].split())

    def proc(self) -> Path:
        if self.child.poll() is not None:
            raise RunError(f"it ended with status {self.child.returncode}: {self.last_words()}")
        return Path(f"/proc/{self.child.pid}")

    def cpu_seconds(self) -> float:
        """User and system time of all threads, with those that have ended."""
        self.proc()
        # What clock_getcpuclockid(3) gives. The figures in /proc move in steps of 10 ms.
        return time.clock_gettime(~self.child.pid << 3 | 2)

    def resident_bytes(self, field: str = "VmRSS") -> int:
        return int((self.proc() / "status").read_text().partition(f"{field}:")[2].split()[0]) * 1024

    def peak_bytes(self) -> int:
        return self.resident_bytes("VmHWM")

    def descriptors(self) -> int:
        return len(os.listdir(self.proc() / "fd"))
