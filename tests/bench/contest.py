"""Finds the contestants, and has them take turns at an item, so that a slow minute of the machine hits them all."""

import math
import os
import shutil
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from items.item import Figures, Item
from report.results import Cell, Sheet
from report.tables import OURS, number
from rig import configure
from rig.broker import Contestant
from rig.process import RunError
from rig.trial import Machine, TimeLimitError, trial

FAILED = "failed"
PEERS = {"FlashMQ": configure.flashmq, "Mosquitto": configure.mosquitto}


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def find_peers(programs: dict[str, str]) -> list[Contestant]:
    search, found = os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]), []
    for name, program in programs.items():
        if path := shutil.which(program, path=search):
            found.append(Contestant(name, path, PEERS[name]))
        else:
            note(f"{name} was not found, and is left out: put it on PATH, or give --{name.lower()}")
    return found


def field(item: Item, spinetail: str, peers: list[Contestant]) -> list[Contestant]:
    if item.section == "threads":
        return [Contestant(f"--threads {count}", spinetail, configure.spinetail, count) for count in (1, 2)]
    if item.section == "runtimes":
        programs = {"tokio": spinetail} | {name: f"{spinetail}-{name}" for name in ("mio", "smol")}
        if missing := [program for program in programs.values() if not Path(program).exists()]:
            note(f"{' and '.join(missing)} left out: run cargo build --release --workspace")
        return [Contestant(name, path, configure.spinetail) for name, path in programs.items() if path not in missing]
    return [Contestant(OURS, spinetail, configure.spinetail), *(peers if item.has_peers else [])]


@dataclass(frozen=True)
class Contest:
    machine: Machine
    runs: int | None
    time_limit: float
    scale: float

    def hold(self, item: Item, contestants: list[Contestant]) -> Sheet:
        sheet: Sheet = {}
        too_slow: dict[str, Cell] = {}
        for size in item.sizes:
            scaled = math.ceil(size * self.scale)
            able = [contestant for contestant in contestants if contestant.name not in too_slow]
            row = too_slow | self.at_size(item, scaled, able)
            sheet[scaled] = {contestant.name: row[contestant.name] for contestant in contestants}
            too_slow = {name: cell for name, cell in row.items() if isinstance(cell, str) and cell != FAILED}
        return sheet

    def at_size(self, item: Item, size: int, contestants: list[Contestant]) -> dict[str, Cell]:
        """The medians of each contestant, unless one of its runs has failed or was too slow."""
        runs: dict[str, list[Figures]] = {contestant.name: [] for contestant in contestants}
        excuses: dict[str, Cell] = {}
        for _ in range(1 if item.is_steady else self.runs or (3 if item.section == "headline" else 1)):
            for contestant in (contestant for contestant in contestants if contestant.name not in excuses):
                try:
                    with trial(self.machine, contestant, self.time_limit) as own:
                        figures = item.measure(own, size)
                    runs[contestant.name].append(figures)
                    said = "; ".join(f"{name} {number(figure)}" for name, figure in figures.items())
                except TimeLimitError:
                    said = excuses[contestant.name] = f"over {self.time_limit:g} s"
                except (RunError, OSError) as error:
                    excuses[contestant.name], said = FAILED, f"{FAILED}: {error}"
                note(f"{item.name} {size:,} {contestant.name}: {said}")
        return {name: excuses.get(name) or medians(figures) for name, figures in runs.items()}


def medians(runs: list[Figures]) -> Figures:
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}
