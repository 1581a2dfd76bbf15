# For `promtool test rules`.
rule_files:
  - alerts.yml

tests:
  - name: a bridge that is down alerts, and one that is off on purpose does not
    interval: 1m
    input_series:
      - {series: 'spinetail_bridge_up{instance="a",bridge="cloud"}', values: 0x10}
      - {series: 'spinetail_bridge_enabled{instance="a",bridge="cloud"}', values: 1x10}
      - {series: 'spinetail_bridge_up{instance="a",bridge="spare"}', values: 0x10}
      - {series: 'spinetail_bridge_enabled{instance="a",bridge="spare"}', values: 0x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: SpinetailBridgeDown
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, bridge: cloud}
            exp_annotations: {summary: Bridge cloud of a is down}

  - name: a drop at a queue's limit alerts, and an expiry does not
    interval: 1m
    input_series:
      - {series: 'spinetail_dropped_messages_total{instance="a",reason="queue_limit"}', values: 0 0 3 3}
      - {series: 'spinetail_dropped_messages_total{instance="a",reason="expired"}', values: 0 5 9 9}
    alert_rule_test:
      - eval_time: 3m
        alertname: SpinetailDropping
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, reason: queue_limit}
            exp_annotations: {summary: "a has dropped messages: queue_limit"}
