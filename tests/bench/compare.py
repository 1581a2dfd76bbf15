#!/usr/bin/env python3
"""Times Spinetail beside FlashMQ and Mosquitto with `spinetail bench`, and prints Markdown tables.

Each run has a new broker on loopback, pinned to one core, with the load on another. Figures are added to a JSON file,
so that a part can be run again. Needs Linux and openssl. Stores go under $TMPDIR, which should be on a real disk.
"""

import argparse
import os
import resource
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import get_args

from contest import PEERS, Contest, field, find_peers, note
from items import ELSEWHERE, ITEMS
from items.item import Item, Section
from report.page import PageError, publish
from report.results import Results
from report.tables import OURS, table
from rig import configure
from rig.broker import Contestant
from rig.process import RunError
from rig.trial import Machine, trial
from soak import soak

ROOT = Path(__file__).resolve().parents[2]
SECTIONS: tuple[Section, ...] = get_args(Section)


def positive(text: str) -> float:
    if not 0 < float(text) < 1e6:
        raise ValueError(text)
    return float(text)


def arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help=f"items, their first words, or the sections {', '.join(SECTIONS)} (all)")
    add("--list", action="store_true", help="only list the items")
    add(
        "--publish",
        nargs="?",
        const=ROOT / "docs/performance.md",
        type=Path,
        metavar="PAGE",
        help="only write the tables and the chart (%(const)s)",
    )
    add("--soak", nargs="?", const=30, type=positive, metavar="MINUTES", help="only run the soak, for 30 minutes")
    add("--spinetail", default=str(ROOT / "target/release/spinetail"), metavar="PROGRAM", help="(%(default)s)")
    add("--generator", metavar="PROGRAM", help="another spinetail, for its bench command")
    for peer in PEERS:
        add(
            f"--{peer.lower()}",
            default=os.environ.get(peer.upper(), peer.lower()),
            metavar="PROGRAM",
            help=f"(${peer.upper()}, or on PATH)",
        )
    add("--no-peers", action="store_true", help="run Spinetail alone, and keep the peers' earlier figures")
    add("--results", type=Path, default=ROOT / "target/bench/results.json", metavar="FILE", help="(%(default)s)")
    add("--runs", type=int, choices=range(1, 100), metavar="N", help="whose median counts (3 in the headline, else 1)")
    add("--seconds", type=positive, default=1, help="for which a timed load sends (%(default)s)")
    add("--time-limit", type=positive, default=30, metavar="SECONDS", help="of one run (%(default)s)")
    add("--scale", type=positive, default=1, metavar="FACTOR", help="multiplies every size")
    return parser


def chosen(parser: argparse.ArgumentParser, names: list[str]) -> list[Item]:
    wanted = set()
    for name in names:
        exact = {item.name for item in ITEMS if name in (item.name, item.section)}
        wanted |= (
            exact
            or {item.name for item in ITEMS if item.name.startswith(f"{name}-")}
            or parser.error(
                f"{name} is measured by: {ELSEWHERE[name]}"
                if name in ELSEWHERE
                else f"there is no item {name!r}; see --list"
            )
        )
    return [item for item in ITEMS if item.name in wanted or not names]


def measure(items: list[Item], machine: Machine, options: argparse.Namespace) -> bool:
    """Tells whether Spinetail gave every figure. A peer's failure is a result like any other."""
    peers = [] if options.no_peers else find_peers({peer: getattr(options, peer.lower()) for peer in PEERS})
    contest, results = Contest(machine, options.runs, options.time_limit, options.scale), Results(options.results)
    is_complete = True
    for item in items:
        sheet = contest.hold(item, field(item, options.spinetail, peers))
        results.merge(item.name, sheet)
        is_complete &= all(
            name in PEERS or isinstance(cell, dict) for row in sheet.values() for name, cell in row.items()
        )
    print("\n\n".join(filter(None, (table(section, items, results.sheets) for section in SECTIONS))))
    return is_complete


def main() -> int:
    parser = arguments()
    options = parser.parse_args()
    items = chosen(parser, options.names)
    if options.list:
        for item in items:
            print(f"{item.section:10}{item.name:20}{item.shape.format(' and '.join(f'{n:,}' for n in item.sizes))}")
        print(*(f"{'':10}{name:20}{command}" for name, command in ELSEWHERE.items()), sep="\n")
        return 0
    if options.publish:
        if options.names or not options.results.exists():
            parser.error(f"--publish measures nothing: first run without it, so that {options.results} has figures")
        publish(options.publish, Results(options.results).sheets)
        return 0

    generator = options.generator or options.spinetail
    for program in (options.spinetail, generator, "openssl"):
        if not shutil.which(program):
            parser.error(f"there is no program {program}; run cargo build --release --workspace, and install openssl")
    if len(cores := sorted(os.sched_getaffinity(0))) < 2:
        parser.error("the broker and the load need a core each, and there is only one")
    # The peers inherit the limit.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 20_000), most_files))
    os.sched_setaffinity(0, {cores[-1]})
    # Unwinding ends the children and removes their folders.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))

    with tempfile.TemporaryDirectory(prefix="spinetail-bench-") as scratch:
        machine = Machine(generator, Path(scratch), {cores[0]}, {cores[-1]}, options.seconds)
        configure.make_keys(machine.scratch)
        if options.soak:
            with trial(machine, Contestant(OURS, options.spinetail, configure.spinetail), time_limit=0) as own:
                return int(not soak(own, options.soak * 60))
        return int(not measure(items, machine, options))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (PageError, RunError, OSError) as error:
        note(f"error: {error}")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
