"""Drives a broker on loopback with paho-mqtt, at one protocol version and each QoS. Any fault raises."""

import argparse
from queue import Queue

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv31, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

PATIENCE_SECONDS = 20
VERSIONS = {"3.1": MQTTv31, "3.1.1": MQTTv311, "5": MQTTv5}


def check(actual: object, expected: object) -> None:
    if actual != expected:
        raise AssertionError(f"expected {expected!r}, got {actual!r}")


def make_properties(packet_type: int, **values: object) -> Properties:
    properties = Properties(packet_type)  # type: ignore[no-untyped-call]
    for name, value in values.items():
        setattr(properties, name, value)
    return properties


class Peer:
    """A paho client whose calls return when the broker has answered."""

    def __init__(
        self, port: int, version: MQTTProtocolVersion, name: str, *, persistent: bool = False, will_qos: int = -1
    ) -> None:
        self.messages: Queue[MQTTMessage] = Queue()
        self.grants: Queue[list[ReasonCode]] = Queue()
        connacks: Queue[tuple[bool, ReasonCode]] = Queue()
        self.client = Client(
            CallbackAPIVersion.VERSION2,
            name,
            clean_session=None if version == MQTTv5 else not persistent,
            protocol=version,
            reconnect_on_failure=False,
        )
        self.client.on_connect = lambda _c, _u, flags, reason, _p: connacks.put((flags.session_present, reason))
        self.client.on_subscribe = lambda _c, _u, _id, reasons, _p: self.grants.put(reasons)
        self.client.on_message = lambda _c, _u, message: self.messages.put(message)
        if will_qos >= 0:
            self.client.will_set(f"will/{will_qos}", b"gone", will_qos)
        if version == MQTTv5:
            properties = make_properties(PacketTypes.CONNECT, SessionExpiryInterval=300 if persistent else 0)
            self.client.connect("127.0.0.1", port, clean_start=not persistent, properties=properties)
        else:
            self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        self.session_present, reason = connacks.get(timeout=PATIENCE_SECONDS)
        check(reason.value, 0)

    def subscribe(self, topic_filter: str, qos: int) -> None:
        self.client.subscribe(topic_filter, qos)
        check([reason.value for reason in self.grants.get(timeout=PATIENCE_SECONDS)], [qos])

    def publish(
        self, topic: str, payloads: list[bytes], qos: int, *, retain: bool = False, properties: Properties | None = None
    ) -> None:
        for delivery in [self.client.publish(topic, payload, qos, retain, properties) for payload in payloads]:
            delivery.wait_for_publish(PATIENCE_SECONDS)
            check(delivery.is_published(), True)

    def expect(self, topic: str, payload: bytes, qos: int, *, retain: bool = False) -> MQTTMessage:
        message = self.messages.get(timeout=PATIENCE_SECONDS)
        check((message.topic, message.payload, message.qos, message.retain), (topic, payload, qos, retain))
        return message

    def leave(self) -> None:
        self.client.disconnect()
        self.client.loop_stop()


def live_and_retained_messages_arrive(port: int, version: MQTTProtocolVersion, qos: int) -> None:
    subscriber, publisher = Peer(port, version, "subscriber"), Peer(port, version, "publisher")
    topic = f"live/{qos}/ü"
    subscriber.subscribe(f"live/{qos}/+", qos)
    payloads = [str(number).encode() for number in range(100)] + [bytes(range(256)) * 1000, b"last"]
    publisher.publish(topic, payloads, qos, retain=True)
    for payload in payloads:
        subscriber.expect(topic, payload, qos)
    publisher.subscribe(topic, qos)
    publisher.expect(topic, b"last", qos, retain=True)
    subscriber.leave()
    publisher.leave()


def a_takeover_publishes_the_will(port: int, version: MQTTProtocolVersion, qos: int) -> None:
    watcher = Peer(port, version, "watcher")
    watcher.subscribe(f"will/{qos}", qos)
    peers = [Peer(port, version, "device", will_qos=qos), Peer(port, version, "device"), watcher]
    watcher.expect(f"will/{qos}", b"gone", qos)
    for peer in peers:
        peer.leave()


def a_persistent_session_queues(port: int, version: MQTTProtocolVersion, qos: int) -> None:
    name, topic = f"sleeper{qos}", f"queued/{qos}"
    sleeper = Peer(port, version, name, persistent=True)
    sleeper.subscribe(topic, qos)
    sleeper.leave()
    publisher = Peer(port, version, "publisher")
    publisher.publish(topic, [b"first", b"second"], qos)
    publisher.leave()
    sleeper = Peer(port, version, name, persistent=True)
    check(sleeper.session_present, version != MQTTv31)
    sleeper.expect(topic, b"first", qos)
    sleeper.expect(topic, b"second", qos)
    sleeper.leave()


def properties_pass_through_a_shared_subscription(port: int, qos: int) -> None:
    values = {"ResponseTopic": "answers", "CorrelationData": b"\0\xff", "UserProperty": [("b", "1"), ("a", "2")]}
    peer = Peer(port, MQTTv5, "")
    peer.subscribe(f"$share/workers/jobs/{qos}", qos)
    peer.publish(f"jobs/{qos}", [b"job"], qos, properties=make_properties(PacketTypes.PUBLISH, **values))
    received = peer.expect(f"jobs/{qos}", b"job", qos).properties
    check({name: getattr(received, name) for name in values}, values)
    peer.leave()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("version", choices=VERSIONS)
    arguments = parser.parse_args()
    port, version = arguments.port, VERSIONS[arguments.version]
    for qos in range(3):
        live_and_retained_messages_arrive(port, version, qos)
        a_takeover_publishes_the_will(port, version, qos)
        if qos > 0:
            a_persistent_session_queues(port, version, qos)
        if version == MQTTv5:
            properties_pass_through_a_shared_subscription(port, qos)


if __name__ == "__main__":
    main()
