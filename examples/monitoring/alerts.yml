# Alert rules for Prometheus. They expect the job "spinetail", as in prometheus.yml. The thresholds are a starting point.
groups:
  - name: spinetail
    rules:
      - alert: SpinetailDown
        expr: up{job="spinetail"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The broker at {{ $labels.instance }} does not answer"

      - alert: SpinetailDiskFailing
        expr: spinetail_store_failing == 1
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} fails, and nothing is acknowledged"

      - alert: SpinetailStoreFull
        expr: spinetail_store_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The store of {{ $labels.instance }} is full, and refuses messages"

      - alert: SpinetailStoreFilling
        expr: predict_linear(spinetail_store_bytes[1h], 6 * 3600) > spinetail_store_limit_bytes
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "At this rate the store of {{ $labels.instance }} is full within six hours"

      - alert: SpinetailSlowDisk
        expr: rate(spinetail_store_sync_seconds_total[5m]) / rate(spinetail_store_syncs_total[5m]) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A sync takes {{ $value | humanizeDuration }} on {{ $labels.instance }}"

      # Leave out the sites that dial in on a schedule, as with {destination!~"ship-.*"}.
      - alert: SpinetailRouterAway
        expr: spinetail_route_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach router {{ $labels.destination }}"

      - alert: SpinetailRouterBehind
        expr: spinetail_route_backlog_age_seconds > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Router {{ $labels.destination }} is {{ $value | humanizeDuration }} behind {{ $labels.instance }}"

      - alert: SpinetailConnectorDown
        expr: spinetail_connector_up < spinetail_connector_enabled
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Connector {{ $labels.connector }} of {{ $labels.instance }} is down"

      - alert: SpinetailBridgeDown
        expr: spinetail_bridge_up < spinetail_bridge_enabled
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Bridge {{ $labels.bridge }} of {{ $labels.instance }} is down"

      - alert: SpinetailForwarderFailing
        expr: spinetail_forwarder_up < spinetail_forwarder_enabled
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Forwarder {{ $labels.forwarder }} of {{ $labels.instance }} is failing"

      # The reasons that are left out are what MQTT, the clients or an operator ask for.
      - alert: SpinetailDropping
        expr: increase(spinetail_dropped_messages_total{reason!~"absent|no_route|expired|session_ended|purged"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has dropped messages: {{ $labels.reason }}"

      - alert: SpinetailRefusing
        expr: rate(spinetail_refused_messages_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses publishes, for a limit or for want of a grant"

      - alert: SpinetailDeadLetters
        expr: spinetail_dead_letters > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds {{ $value }} dead letters"
