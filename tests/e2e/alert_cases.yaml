# For `promtool test rules`: which alerts of config/alerts.yaml fire, and when none does.
rule_files: [../../config/alerts.yaml]
tests:
  - name: a healthy instance and an idle one raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="pubhouse"}', values: 1+0x30}
      - {series: 'pubhouse_messages_received_total{instance="busy"}', values: 0+1000x30}
      - {series: 'pubhouse_dead_letters_written_total{instance="busy"}', values: 0+10x30}
      - {series: 'pubhouse_publish_to_store_seconds_sum{instance="busy"}', values: 0+30000x30}
      - {series: 'pubhouse_publish_to_store_seconds_count{instance="busy"}', values: 0+990x30}
      - {series: 'pubhouse_stalled_seconds{instance="busy"}', values: 0+0x28 60 120}
      - {series: 'pubhouse_failovers_total{instance="busy"}', values: 0+0x5 1 2+0x23}
      - {series: 'pubhouse_failovers_total{instance="reloaded"}', values: 2+0x25 0+0x4}
      - {series: 'pubhouse_messages_received_total{instance="idle"}', values: 5+0x30}
      - {series: 'pubhouse_dead_letters_written_total{instance="idle"}', values: 5+0x30}
      - {series: 'pubhouse_publish_to_store_seconds_sum{instance="idle"}', values: 0+0x30}
      - {series: 'pubhouse_publish_to_store_seconds_count{instance="idle"}', values: 0+0x30}
      - {series: 'pubhouse_since_last_insert_seconds{instance="idle"}', values: 0+60x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: each trouble raises its alert
    interval: 1m
    input_series:
      - {series: pubhouse_stalled_seconds, values: 0+60x30}
      - {series: pubhouse_failovers_total, values: 0+0x25 1+0x4}
      - {series: pubhouse_messages_received_total, values: 0+1000x30}
      - {series: pubhouse_dead_letters_written_total, values: 0+100x30}
      - {series: pubhouse_messages_unplaceable, values: 1+0x30}
      - {series: pubhouse_publish_to_store_seconds_sum, values: 0+900000x30}
      - {series: pubhouse_publish_to_store_seconds_count, values: 0+900x30}
      - {series: pubhouse_since_last_insert_seconds, values: 3000+60x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="PubhouseDown"}', value: 1}
          - {labels: '{alertname="PubhouseStalled"}', value: 1}
          - {labels: '{alertname="PubhouseFailedOver"}', value: 1}
          - {labels: '{alertname="PubhouseManyDeadLetters"}', value: 1}
          - {labels: '{alertname="PubhouseUnplaceableMessages"}', value: 1}
          - {labels: '{alertname="PubhouseBehind"}', value: 1}
          - {labels: '{alertname="PubhouseIdle"}', value: 1}

  - name: a busy and healthy pipeline neither hides the trouble of a small one nor shares its alerts
    interval: 1m
    input_series:
      - {series: 'up{job="pubhouse"}', values: 1+0x30}
      - {series: 'pubhouse_stalled_seconds{pipeline="small"}', values: 0+60x30}
      - {series: 'pubhouse_failovers_total{pipeline="small"}', values: 0+0x25 1+0x4}
      - {series: 'pubhouse_messages_received_total{pipeline="small"}', values: 0+1000x30}
      - {series: 'pubhouse_dead_letters_written_total{pipeline="small"}', values: 0+100x30}
      - {series: 'pubhouse_messages_unplaceable{pipeline="small"}', values: 1+0x30}
      - {series: 'pubhouse_publish_to_store_seconds_sum{pipeline="small"}', values: 0+900000x30}
      - {series: 'pubhouse_publish_to_store_seconds_count{pipeline="small"}', values: 0+900x30}
      - {series: 'pubhouse_since_last_insert_seconds{pipeline="small"}', values: 3000+60x30}
      - {series: 'pubhouse_stalled_seconds{pipeline="busy"}', values: 0+0x30}
      - {series: 'pubhouse_failovers_total{pipeline="busy"}', values: 0+0x30}
      - {series: 'pubhouse_messages_received_total{pipeline="busy"}', values: 0+900000x30}
      - {series: 'pubhouse_dead_letters_written_total{pipeline="busy"}', values: 0+0x30}
      - {series: 'pubhouse_messages_unplaceable{pipeline="busy"}', values: 0+0x30}
      - {series: 'pubhouse_publish_to_store_seconds_sum{pipeline="busy"}', values: 0+900000x30}
      - {series: 'pubhouse_publish_to_store_seconds_count{pipeline="busy"}', values: 0+900000x30}
      - {series: 'pubhouse_since_last_insert_seconds{pipeline="busy"}', values: 1+0x30}
    promql_expr_test:
      - expr: count by (alertname, pipeline) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="PubhouseStalled", pipeline="small"}', value: 1}
          - {labels: '{alertname="PubhouseFailedOver", pipeline="small"}', value: 1}
          - {labels: '{alertname="PubhouseManyDeadLetters", pipeline="small"}', value: 1}
          - {labels: '{alertname="PubhouseUnplaceableMessages", pipeline="small"}', value: 1}
          - {labels: '{alertname="PubhouseBehind", pipeline="small"}', value: 1}
          - {labels: '{alertname="PubhouseIdle", pipeline="small"}', value: 1}

  - name: a summary names the pipeline, if there is one
    interval: 1m
    input_series:
      - {series: 'pubhouse_stalled_seconds{instance="one"}', values: 0+60x30}
      - {series: 'pubhouse_stalled_seconds{instance="many", pipeline="orders"}', values: 0+60x30}
    alert_rule_test:
      - alertname: PubhouseStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, instance: one}
            exp_annotations:
              summary: pubhouse is stalled or cannot start
              description: &cause /readyz and the log give the cause. It resumes when the cause is gone.
          - exp_labels: {severity: critical, instance: many, pipeline: orders}
            exp_annotations:
              summary: Pipeline orders of pubhouse is stalled or cannot start
              description: *cause
