# Prometheus alert rules for pubhouse. They need the setting metricsListen, and a scrape job that
# is named pubhouse. All but the first fire for each pipeline by itself.
groups:
  - name: pubhouse
    rules:
      - alert: PubhouseDown
        expr: up{job="pubhouse"} == 0 or absent(up{job="pubhouse"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: pubhouse does not answer
          description: Messages wait in the subscription until its retention ends.

      - alert: PubhouseStalled
        expr: pubhouse_stalled_seconds > 300
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ with $labels.pipeline }}Pipeline {{ . }} of {{ end }}pubhouse
            is stalled or cannot start
          description: /readyz and the log give the cause. It resumes when the cause is gone.

      # A server that fails causes no stall while another works.
      - alert: PubhouseFailedOver
        expr: increase(pubhouse_failovers_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with $labels.pipeline }}Pipeline {{ . }} of {{ end }}pubhouse
            has moved to another ClickHouse server, or back
          description: The log gives the cause, and `pubhouse status` the server in use.

      - alert: PubhouseManyDeadLetters
        expr: >
          rate(pubhouse_dead_letters_written_total[10m])
          > 0.05 * rate(pubhouse_messages_received_total[10m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with $labels.pipeline }}Pipeline {{ . }} of {{ end }}pubhouse
            makes dead letters of more than 5% of its messages
          description: Read their error_message, fix the cause, then run `pubhouse replay`.

      - alert: PubhouseUnplaceableMessages
        expr: pubhouse_messages_unplaceable > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with $labels.pipeline }}Pipeline {{ . }} of {{ end }}pubhouse
            holds messages whose dead letters no destination takes
          description: The log gives the message ids and the reason.

      # Raise the limit if windowSeconds is near it.
      - alert: PubhouseBehind
        expr: >
          rate(pubhouse_publish_to_store_seconds_sum[10m])
          / rate(pubhouse_publish_to_store_seconds_count[10m]) > 600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with $labels.pipeline }}Pipeline {{ . }} of {{ end }}pubhouse
            stores rows more than ten minutes after they were published
          description: If the backlog is not shrinking, see scaling.md.

      # Leave out the pipelines whose topics can be quiet for an hour, as with {pipeline!="audit"},
      # or drop the rule.
      - alert: PubhouseIdle
        expr: pubhouse_since_last_insert_seconds > 3600
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with $labels.pipeline }}Pipeline {{ . }} of {{ end }}pubhouse
            has stored no row for an hour
          description: Look at the producers, and at the log for "cannot pull messages".
