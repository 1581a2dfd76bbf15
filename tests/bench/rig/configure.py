"""One setup in each broker's configuration. Spinetail keeps its defaults, and the peers' queue limits are lifted."""

import base64
import getpass
import hashlib
import os
import resource
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HOST = "127.0.0.1"
USER, PASSWORD = "bench", "bench-password"


@dataclass(frozen=True)
class Setup:
    tls: bool = False
    websocket: bool = False
    # With any, clients must log in.
    grants: tuple[str, ...] = ()
    # The port of the broker that this one sends its messages to, over a link or a bridge.
    uplink: int | None = None
    takes_links: bool = False
    compression: bool = False
    console: bool = False


@dataclass(frozen=True)
class Site:
    """Where and how one broker process is to listen."""

    folder: Path
    keys: Path
    setup: Setup
    # Left to the broker if it has one core.
    threads: int | None
    port: int
    # Only Spinetail has ports of their own for these.
    link_port: int
    console_port: int

    @property
    def data(self) -> Path:
        return self.folder / "data"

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
        return self.write("acl", f"user {USER}", *(f"topic readwrite {grant}" for grant in self.setup.grants))

    def load_flags(self) -> list[str]:
        flags = ["--host", HOST, "--port", str(self.port)]
        flags += ["--cafile", str(self.keys / "ca.crt")] if self.setup.tls else []
        flags += ["--websocket"] if self.setup.websocket else []
        return flags + (["-u", USER, "-P", PASSWORD] if self.setup.grants else [])


Configure = Callable[[Site], list[str]]


def make_keys(folder: Path) -> None:
    request = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    leaf = f"-addext subjectAltName=IP:{HOST} -addext basicConstraints=CA:FALSE"
    for flags in [
        "-subj /CN=authority -keyout ca.key -out ca.crt",
        f"-subj /CN=server -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key {leaf}",
    ]:
        subprocess.run(f"{request} {flags}".split(), cwd=folder, check=True, capture_output=True)


def spinetail(site: Site) -> list[str]:
    setup = site.setup
    tls = f'certificate="{site.keys}/server.crt" private-key="{site.keys}/server.key"' if setup.tls else ""
    websocket = 'websocket="true"' if setup.websocket else ""
    lines = [
        '<swiftlet name="sys$mqtt"><listeners>',
        f'<listener name="bench" bindaddress="{HOST}" port="{site.port}" {tls} {websocket}/>',
        "</listeners></swiftlet>",
    ]
    if setup.grants:
        lines += [
            '<swiftlet name="sys$authentication" authentication-enabled="true">',
            '<groups><group name="load"><topic-grants>',
            *(f'<topic-grant name="{grant}"/>' for grant in setup.grants),
            "</topic-grants></group></groups>",
            f'<users><user name="{USER}" group="load" password="{PASSWORD}"/></users></swiftlet>',
        ]
    if setup.takes_links or setup.uplink:
        terms = f'password="{PASSWORD}" use-compression="{str(setup.compression).lower()}"'
        listener = f'<listener name="down" bindaddress="{HOST}" port="{site.link_port}" {terms}/>'
        connector = f'<connector name="up" hostname="{HOST}" port="{setup.uplink}" {terms}/>'
        lines += [
            '<swiftlet name="sys$routing">',
            f"<listeners>{listener if setup.takes_links else ''}</listeners>",
            f"<connectors>{connector if setup.uplink else ''}</connectors></swiftlet>",
        ]
    if setup.console:
        lines += [f'<swiftlet name="sys$mgmt" bindaddress="{HOST}" port="{site.console_port}"/>']
    config = site.write("routerconfig.xml", f'<router name="router{site.port}">', *lines, "</router>")
    threads = ["--threads", str(site.threads)] if site.threads else []
    return ["run", "--config", config, "--data-dir", str(site.data), "--log-level", "warn", *threads]


def mosquitto(site: Site) -> list[str]:
    setup = site.setup
    lines = [
        f"user {getpass.getuser()}",
        "log_type error",
        "set_tcp_nodelay true",
        "max_queued_messages 0",
        "max_inflight_messages 1024",
        "persistence true",
        f"persistence_location {site.data}/",
        f"allow_anonymous {str(not setup.grants).lower()}",
    ]
    if setup.websocket:
        # It does not start with a WebSocket listener alone, and without a socket domain that one ignores its address.
        lines += [f"listener 0 {site.folder}/socket", f"listener {site.port} {HOST}"]
        lines += ["protocol websockets", "socket_domain ipv4"]
    else:
        lines += [f"listener {site.port} {HOST}"]
    if setup.tls:
        lines += [f"certfile {site.keys}/server.crt", f"keyfile {site.keys}/server.key"]
    if setup.grants:
        lines += [f"password_file {site.password_file()}", f"acl_file {site.acl_file()}"]
    if setup.uplink:
        lines += [f"connection up{site.port}", f"address {HOST}:{setup.uplink}", "topic bench/# out 1"]
        lines += ["cleansession false", "restart_timeout 1", "notifications false"]
    return ["-c", site.write("mosquitto.conf", *lines)]


def flashmq(site: Site) -> list[str]:
    setup = site.setup
    lines = [
        f"thread_count {site.threads or 1}",
        "log_level error",
        f"storage_dir {site.data}",
        f"rlimit_nofile {resource.getrlimit(resource.RLIMIT_NOFILE)[0]}",
        "max_qos_msg_pending_per_client 65000",
        f"max_qos_bytes_pending_per_client {1 << 30}",
        f"client_max_write_buffer_size {1 << 28}",
        f"allow_anonymous {str(not setup.grants).lower()}",
    ]
    if setup.grants:
        lines += [f"mosquitto_password_file {site.password_file()}", f"mosquitto_acl_file {site.acl_file()}"]
    if setup.uplink:
        lines += ["bridge {", f"address {HOST}", f"port {setup.uplink}", "publish bench/# 1", "tcp_nodelay true"]
        lines += ["protocol_version mqtt5", "remote_clean_start false", "remote_session_expiry_interval 3600", "}"]
    lines += ["listen {", f"protocol {'websockets' if setup.websocket else 'mqtt'}", "tcp_nodelay true"]
    lines += ["inet_protocol ip4", f"inet4_bind_address {HOST}", f"port {site.port}"]
    if setup.tls:
        lines += [f"fullchain {site.keys}/server.crt", f"privkey {site.keys}/server.key"]
    return ["-c", site.write("flashmq.conf", *lines, "}")]
