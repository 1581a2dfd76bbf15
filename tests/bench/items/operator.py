"""Each listing of the command line and of the console's API, on a broker with many sessions."""

import http.client
import json
import subprocess
import time
from collections.abc import Iterator

from items.item import Figures, Item
from rig.broker import Broker
from rig.configure import HOST, Setup
from rig.process import RunError
from rig.trial import Trial

COMMANDS = [
    "status",
    "connections",
    "sessions",
    "subscriptions",
    "queues",
    "retained",
    "links",
    "routes",
    "bridges",
    "forwarders",
]
WALKS = {"search": "nothing", "sort": "name"}
DESCRIPTION = "/api/v1/openapi.json"


def populated(trial: Trial, size: int, setup: Setup) -> Broker:
    """With `size` sessions, as many retained values, and a tenth as many connections."""
    broker = trial.broker(setup)
    values = f"--publishers 10 --topics {size // 10 + 1} --messages {size // 10 + 1} --retain"
    clients = f"--visitors {size - size // 10} --idle-clients {size // 10} --handshakes 100"
    load = trial.load(broker, f"{values} {clients} --persistent --qos 1")
    load.phase("connect")
    load.phase("send")
    return broker


def ask(broker: Broker, *words: str) -> str:
    command = [broker.contestant.program, *words, "--data-dir", str(broker.site.data)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RunError(f"{words[0]}: {done.stderr.strip()}")
    return done.stdout


def commands(trial: Trial, size: int) -> Figures:
    broker, figures = populated(trial, size, Setup()), {}
    for command in [*COMMANDS, "explain bench/0/0"]:
        began = time.perf_counter()
        ask(broker, *command.split())
        figures[f"`{command.split()[0]}`, ms"] = (time.perf_counter() - began) * 1e3
    return figures


def get(broker: Broker, token: str, path: str) -> bytes:
    connection = http.client.HTTPConnection(HOST, broker.site.console_port)
    try:
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        if response.status != 200:
            raise RunError(f"GET {path}: {response.status} {response.read(200)!r}")
        return response.read()
    finally:
        connection.close()


def listings(description: bytes) -> Iterator[str]:
    """Every path that can be read without knowing a name, also in each way that has to walk the whole list."""
    for path, methods in json.loads(description)["paths"].items():
        parameters = methods.get("get", {}).get("parameters", [])
        if "get" in methods and not any(parameter.get("required") for parameter in parameters):
            yield path
            names = [parameter.get("name") for parameter in parameters]
            yield from (f"{path}?{name}={choice}" for name, choice in WALKS.items() if name in names)


def console(trial: Trial, size: int) -> Figures:
    broker, figures = populated(trial, size, Setup(console=True)), {}
    token = ask(broker, "console", "--token").strip()
    for path in listings(get(broker, token, DESCRIPTION)):
        began = time.perf_counter()
        get(broker, token, path)
        figures[f"`{path.rpartition('/')[2]}`, ms"] = (time.perf_counter() - began) * 1e3
    return figures


OPERATOR = [
    Item("commands", "operator", "{} sessions and retained values", (10_000, 100_000), commands, has_peers=False),
    Item("console", "operator", "{} sessions and retained values", (10_000, 100_000), console, has_peers=False),
]
