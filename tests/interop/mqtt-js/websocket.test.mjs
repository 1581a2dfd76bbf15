// MQTT.js sends itself a small and a large message at each QoS, in each version. The argument is the broker's URL.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";

import mqtt from "mqtt";

const versions = [{ protocolId: "MQIsdp", protocolVersion: 3 }, { protocolVersion: 4 }, { protocolVersion: 5 }];

for (const version of versions) {
  const client = await mqtt.connectAsync(process.argv[2], { ...version, reconnectPeriod: 0 });
  await client.subscribeAsync("echo", { qos: 2 });
  for (const qos of [0, 1, 2]) {
    for (const payload of [randomBytes(5), randomBytes(300_000)]) {
      const received = new Promise((resolve) => client.once("message", (_topic, _payload, packet) => resolve(packet)));
      await client.publishAsync("echo", payload, { qos });
      const packet = await received;
      assert.equal(packet.qos, qos);
      assert.ok(packet.payload.equals(payload));
    }
  }
  await client.endAsync();
  console.log(`version ${version.protocolVersion} passed`);
}
