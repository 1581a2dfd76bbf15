"""TLS and SASL in front of one mock Kafka broker, which has neither.

usage: gateway.py BROKER_PORT PASSWORD DIRECTORY

The directory holds ca.pem, server.crt and server.key. Clients need a certificate, and log in as `user`.
"""

import base64
import hashlib
import hmac
import os
import socket
import socketserver
import ssl
import struct
import sys
from pathlib import Path

SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE = 17, 18, 36
AUTHENTICATION_FAILED = 58
BROKER_PORT, PASSWORD, DIRECTORY = int(sys.argv[1]), sys.argv[2].encode(), Path(sys.argv[3])


def read_frame(stream):
    size = stream.read(4)
    return stream.read(int.from_bytes(size, "big")) if size else None


def sized(data):
    return struct.pack(">i", len(data)) + data


def plain(first):
    """Like `scram`, yields the answer to each of the client's messages, with whether it is now logged in."""
    if first == b"\0user\0" + PASSWORD:
        yield b"", True


def scram(first, digest):
    """The server's side of RFC 5802."""
    bare, salt = first.split(b",", 2)[2], os.urandom(16)
    fields = dict(field.split(b"=", 1) for field in bare.split(b","))
    challenge = b"r=%sserver,s=%s,i=4096" % (fields[b"r"], base64.b64encode(salt))
    final, proof = (yield challenge, False).rsplit(b",p=", 1)
    salted, transcript = hashlib.pbkdf2_hmac(digest, PASSWORD, salt, 4096), b",".join([bare, challenge, final])
    client_key, server_key = (hmac.digest(salted, name, digest) for name in (b"Client Key", b"Server Key"))
    signature = hmac.digest(hashlib.new(digest, client_key).digest(), transcript, digest)
    if fields[b"n"] == b"user" and base64.b64decode(proof) == bytes(map(int.__xor__, client_key, signature)):
        yield b"v=" + base64.b64encode(hmac.digest(server_key, transcript, digest)), True


class Connection(socketserver.BaseRequestHandler):
    mechanism = exchange = None
    is_logged_in = False

    def handle(self):
        with (
            CONTEXT.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection(("127.0.0.1", BROKER_PORT)) as self.broker,
        ):
            requests, self.answers = client.makefile("rb"), self.broker.makefile("rb")
            while request := read_frame(requests):
                client.sendall(sized(self.answer(request)))

    def answer(self, request):
        key, version, correlation, client_id_size = struct.unpack_from(">hh4sh", request)
        body = request[10 + client_id_size :]
        if key == SASL_HANDSHAKE:
            self.mechanism = body[2:].decode()
            return correlation + struct.pack(">hi", 0, 1) + body
        if key == SASL_AUTHENTICATE:
            return correlation + self.authenticate(body[4:])
        if key != API_VERSIONS and not self.is_logged_in:
            raise PermissionError(f"request {key} came before the login")
        self.broker.sendall(sized(request))
        answer = read_frame(self.answers)
        if key == API_VERSIONS and version < 3:
            error, count = struct.unpack_from(">hi", answer, 4)
            more = struct.pack(">hi6h", error, count + 2, SASL_HANDSHAKE, 0, 1, SASL_AUTHENTICATE, 0, 0)
            return correlation + more + answer[10:]
        return answer.replace(*(b"127.0.0.1" + struct.pack(">i", port) for port in (BROKER_PORT, PORT)))

    def authenticate(self, message):
        if self.exchange is None:
            digest = {"SCRAM-SHA-256": "sha256", "SCRAM-SHA-512": "sha512"}.get(self.mechanism)
            self.exchange, message = scram(message, digest) if digest else plain(message), None
        try:
            reply, self.is_logged_in = self.exchange.send(message)
        except StopIteration:
            reason = b"wrong password"
            return struct.pack(">hh", AUTHENTICATION_FAILED, len(reason)) + reason + sized(b"")
        if self.is_logged_in:
            os.write(1, f"logged in with {self.mechanism}\n".encode())
        return struct.pack(">hh", 0, -1) + sized(reply)


CONTEXT = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
CONTEXT.load_cert_chain(DIRECTORY / "server.crt", DIRECTORY / "server.key")
CONTEXT.load_verify_locations(DIRECTORY / "ca.pem")
CONTEXT.verify_mode = ssl.CERT_REQUIRED
with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Connection) as server:
    PORT = server.server_address[1]
    print(f"listening on 127.0.0.1:{PORT}", flush=True)
    server.serve_forever()
