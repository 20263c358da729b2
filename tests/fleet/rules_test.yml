# For `promtool test rules`. Of each pair of series, the first should alert and the second not.
rule_files: [../../packaging/prometheus/rules.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'gcbpf_pause_seconds_count{instance="a",runtime="go",command="api"}', values: 0+120x20}
      - {series: 'gcbpf_pause_seconds_count{instance="b",runtime="go",command="api"}', values: 0+60x20}
      - {series: 'gcbpf_pause_seconds_sum{instance="a",runtime="go",command="api"}', values: 0+15x20}
      - {series: 'gcbpf_pause_seconds_sum{instance="b",runtime="go",command="api"}', values: 0+15x20}
      - {series: 'gcbpf_observed_seconds_total{instance="a",runtime="go",command="api"}', values: 0+60x20}
      - {series: 'gcbpf_observed_seconds_total{instance="b",runtime="go",command="api"}', values: 0+180x20}
      - {series: 'gcbpf_pause_seconds_sum{instance="a",runtime="go",command="gone"}', values: 5+0x20}
      - {series: 'gcbpf_observed_seconds_total{instance="a",runtime="go",command="gone"}', values: 9+0x20}
    promql_expr_test:
      - expr: service:gcbpf_pauses:rate5m + 0
        eval_time: 20m
        exp_samples: [{labels: '{runtime="go",command="api"}', value: 3}]
      - expr: service:gcbpf_paused_per_observed:ratio_rate5m + 0
        eval_time: 20m
        exp_samples: [{labels: '{runtime="go",command="api"}', value: 0.125}]
    alert_rule_test:
      - {alertname: GcShareHigh, eval_time: 8m, exp_alerts: []}
      - alertname: GcShareHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, runtime: go, command: api}
            exp_annotations: {summary: api on a is paused 25% of the time}

  - interval: 1m
    input_series:
      - {series: 'gcbpf_pause_seconds_bucket{runtime="hotspot",command="slow",le="0.5"}', values: 0+0x20}
      - {series: 'gcbpf_pause_seconds_bucket{runtime="hotspot",command="slow",le="1"}', values: 0+60x20}
      - {series: 'gcbpf_pause_seconds_bucket{runtime="hotspot",command="slow",le="+Inf"}', values: 0+60x20}
      - {series: 'gcbpf_pause_seconds_bucket{runtime="hotspot",command="fast",le="0.5"}', values: 0+60x20}
      - {series: 'gcbpf_pause_seconds_bucket{runtime="hotspot",command="fast",le="+Inf"}', values: 0+60x20}
      - {series: 'gcbpf_pause_seconds_bucket{runtime="hotspot",command="idle",le="0.5"}', values: 7+0x20}
      - {series: 'gcbpf_pause_seconds_bucket{runtime="hotspot",command="idle",le="+Inf"}', values: 7+0x20}
    promql_expr_test:
      - expr: service:gcbpf_pause_seconds:p99_5m + 0
        eval_time: 20m
        exp_samples:
          - {labels: '{runtime="hotspot",command="slow"}', value: 0.995}
          - {labels: '{runtime="hotspot",command="fast"}', value: 0.495}
    alert_rule_test:
      - alertname: GcPausesLong
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, runtime: hotspot, command: slow}
            exp_annotations: {summary: "slow: the p99 pause is over 0.5 s"}

  - interval: 1m
    input_series:
      - {series: 'gcbpf_explained_seconds_total{instance="a",command="api",activity="throttled"}', values: 0+3x20}
      - {series: 'gcbpf_explained_seconds_total{instance="a",command="api",activity="running"}', values: 0+1x20}
      - {series: 'gcbpf_explained_seconds_total{instance="b",command="api",activity="throttled"}', values: 0+0.03x20}
      - {series: 'gcbpf_explained_seconds_total{instance="b",command="api",activity="running"}', values: 0+0.01x20}
      - {series: 'gcbpf_lost_events_total{instance="a"}', values: 0+1x20}
      - {series: 'gcbpf_lost_events_total{instance="b"}', values: 4+0x20}
      - {series: 'gcbpf_attach_failures_total{instance="a"}', values: 0+1x20}
      - {series: 'gcbpf_attach_failures_total{instance="b"}', values: 4+0x20}
      - {series: 'gcbpf_overflowed_processes_total{instance="a"}', values: 0+1x20}
      - {series: 'gcbpf_overflowed_processes_total{instance="b"}', values: 4+0x20}
    alert_rule_test:
      - alertname: GcPausesThrottled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, command: api}
            exp_annotations: {summary: "api on a: its CPU limit causes 75% of its pause time"}
      - alertname: GcbpfLosingEvents
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: a}
            exp_annotations: {summary: "gcbpf on a lost events, so its figures are incomplete"}
      - alertname: GcbpfAttachFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: a}
            exp_annotations: {summary: gcbpf on a cannot trace a runtime; its log says why}
      - alertname: GcbpfSeriesOverflowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: a}
            exp_annotations: {summary: gcbpf on a sums new services as overflow; raise --max-services}

  # What was so already at the first scrape.
  - interval: 1m
    input_series:
      - {series: 'gcbpf_lost_events_total{instance="a"}', values: _x15 4+0x5}
      - {series: 'gcbpf_attach_failures_total{instance="a"}', values: 1+0x20}
      - {series: 'gcbpf_untraced_processes{instance="a"}', values: 1+0x20}
      - {series: 'gcbpf_untraced_processes{instance="b"}', values: 1+0x5 0+0x15}
      - {series: 'gcbpf_overflowed_processes_total{instance="a"}', values: 1+0x20}
      - {series: 'gcbpf_overflow_processes{instance="a"}', values: 1+0x20}
      - {series: 'gcbpf_overflow_processes{instance="b"}', values: 1+0x5 0+0x15}
    alert_rule_test:
      - alertname: GcbpfLosingEvents
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: a}
            exp_annotations: {summary: "gcbpf on a lost events, so its figures are incomplete"}
      - alertname: GcbpfAttachFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: a}
            exp_annotations: {summary: gcbpf on a cannot trace a runtime; its log says why}
      - alertname: GcbpfSeriesOverflowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: a}
            exp_annotations: {summary: gcbpf on a sums new services as overflow; raise --max-services}

  # A service's first full collection, of 30 s.
  - interval: 1m
    input_series:
      - {series: 'gcbpf_kind_pauses_total{runtime="hotspot",command="db",kind="full"}', values: _x18 1+0x2}
      - {series: 'gcbpf_kind_pause_seconds_total{runtime="hotspot",command="db",kind="full"}', values: _x18 30+0x2}
      - {series: 'gcbpf_pause_seconds_count{runtime="hotspot",command="db"}', values: 0+0x17 1+0x2}
      - {series: 'gcbpf_pause_seconds_sum{runtime="hotspot",command="db"}', values: 0+0x17 30+0x2}
      - {series: 'gcbpf_observed_seconds_total{runtime="hotspot",command="db"}', values: 0+60x20}
    promql_expr_test:
      - expr: round(service:gcbpf_pauses:rate5m * 300)
        eval_time: 20m
        exp_samples: [{labels: '{runtime="hotspot",command="db"}', value: 1}]
      - expr: round(service:gcbpf_paused_per_observed:ratio_rate5m * 100)
        eval_time: 20m
        exp_samples: [{labels: '{runtime="hotspot",command="db"}', value: 10}]
      - expr: round(instance_service:gcbpf_paused_per_observed:ratio_rate5m * 100)
        eval_time: 20m
        exp_samples: [{labels: '{runtime="hotspot",command="db"}', value: 10}]
