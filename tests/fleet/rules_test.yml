# For `promtool test rules`. Of each pair of series, the first should alert and the second not.
rule_files: [../../packaging/prometheus/rules.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'gcbpf_pause_seconds_count{instance="a",runtime="go",service="api"}', values: 0+120x20}
      - {series: 'gcbpf_pause_seconds_count{instance="b",runtime="go",service="api"}', values: 0+60x20}
      - {series: 'gcbpf_pause_seconds_sum{instance="a",runtime="go",service="api"}', values: 0+15x20}
      - {series: 'gcbpf_pause_seconds_sum{instance="b",runtime="go",service="api"}', values: 0+15x20}
      - {series: 'gcbpf_observed_seconds_total{instance="a",runtime="go",service="api"}', values: 0+60x20}
      - {series: 'gcbpf_observed_seconds_total{instance="b",runtime="go",service="api"}', values: 0+180x20}
      - {series: 'gcbpf_pause_seconds_sum{instance="a",runtime="go",service="gone"}', values: 5+0x20}
      - {series: 'gcbpf_observed_seconds_total{instance="a",runtime="go",service="gone"}', values: 9+0x20}
    promql_expr_test:
      - expr: service:gcbpf_pauses:rate5m + 0
        eval_time: 20m
        exp_samples: [{labels: '{runtime="go",service="api"}', value: 3}]
      - expr: service:gcbpf_paused_per_observed:ratio_rate5m + 0
        eval_time: 20m
        exp_samples: [{labels: '{runtime="go",service="api"}', value: 0.125}]
    alert_rule_test:
      - {alertname: GcShareHigh, eval_time: 8m, exp_alerts: []}
      - alertname: GcShareHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, runtime: go, service: api}
            exp_annotations: {summary: api on a is paused 25% of the time}

  - interval: 1m
    input_series:
      - {series: 'gcbpf_pause_seconds_bucket{runtime="hotspot",service="slow",le="0.5"}', values: 0+0x20}
      - {series: 'gcbpf_pause_seconds_bucket{runtime="hotspot",service="slow",le="1"}', values: 0+60x20}
      - {series: 'gcbpf_pause_seconds_bucket{runtime="hotspot",service="slow",le="+Inf"}', values: 0+60x20}
      - {series: 'gcbpf_pause_seconds_bucket{runtime="hotspot",service="fast",le="0.5"}', values: 0+60x20}
      - {series: 'gcbpf_pause_seconds_bucket{runtime="hotspot",service="fast",le="+Inf"}', values: 0+60x20}
      - {series: 'gcbpf_pause_seconds_bucket{runtime="hotspot",service="idle",le="0.5"}', values: 7+0x20}
      - {series: 'gcbpf_pause_seconds_bucket{runtime="hotspot",service="idle",le="+Inf"}', values: 7+0x20}
    promql_expr_test:
      - expr: service:gcbpf_pause_seconds:p99_5m + 0
        eval_time: 20m
        exp_samples:
          - {labels: '{runtime="hotspot",service="slow"}', value: 0.995}
          - {labels: '{runtime="hotspot",service="fast"}', value: 0.495}
    alert_rule_test:
      - alertname: GcPausesLong
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, runtime: hotspot, service: slow}
            exp_annotations: {summary: "slow: the p99 pause is over 0.5 s"}

  - interval: 1m
    input_series:
      - {series: 'gcbpf_explained_seconds_total{instance="a",service="api",activity="throttled"}', values: 0+3x20}
      - {series: 'gcbpf_explained_seconds_total{instance="a",service="api",activity="running"}', values: 0+1x20}
      - {series: 'gcbpf_explained_seconds_total{instance="b",service="api",activity="throttled"}', values: 0+0.03x20}
      - {series: 'gcbpf_explained_seconds_total{instance="b",service="api",activity="running"}', values: 0+0.01x20}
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
          - exp_labels: {severity: warning, instance: a, service: api}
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
      - {series: 'gcbpf_kind_pauses_total{runtime="hotspot",service="db",kind="full"}', values: _x18 1+0x2}
      - {series: 'gcbpf_kind_pause_seconds_total{runtime="hotspot",service="db",kind="full"}', values: _x18 30+0x2}
      - {series: 'gcbpf_pause_seconds_count{runtime="hotspot",service="db"}', values: 0+0x17 1+0x2}
      - {series: 'gcbpf_pause_seconds_sum{runtime="hotspot",service="db"}', values: 0+0x17 30+0x2}
      - {series: 'gcbpf_observed_seconds_total{runtime="hotspot",service="db"}', values: 0+60x20}
    promql_expr_test:
      - expr: round(service:gcbpf_pauses:rate5m * 300)
        eval_time: 20m
        exp_samples: [{labels: '{runtime="hotspot",service="db"}', value: 1}]
      - expr: round(service:gcbpf_paused_per_observed:ratio_rate5m * 100)
        eval_time: 20m
        exp_samples: [{labels: '{runtime="hotspot",service="db"}', value: 10}]
      - expr: round(instance_service:gcbpf_paused_per_observed:ratio_rate5m * 100)
        eval_time: 20m
        exp_samples: [{labels: '{runtime="hotspot",service="db"}', value: 10}]

  # Services whose pauses are few or short, and which are sick all the same.
  - interval: 1m
    input_series:
      - {series: 'gcbpf_pause_seconds_sum{instance="a",service="puma"}', values: 0+9x40}
      - {series: 'gcbpf_observed_seconds_total{instance="a",service="puma"}', values: 0+120x40}
      - {series: 'gcbpf_active_seconds_total{instance="a",service="puma"}', values: 0+60x40}
      - {series: 'gcbpf_wait_p99_seconds{instance="a",service="flask"}', values: 0.25+0x40}
      - {series: 'gcbpf_wait_p99_seconds{instance="b",service="flask"}', values: 0.02+0x40}
      - {series: 'gcbpf_stalled_seconds_total{instance="a",service="zgc"}', values: 0+30x40}
      - {series: 'gcbpf_stalled_seconds_total{instance="b",service="zgc"}', values: 0+1x40}
      - {series: 'gcbpf_active_seconds_total{instance="a",service="zgc"}', values: 0+60x40}
      - {series: 'gcbpf_active_seconds_total{instance="b",service="zgc"}', values: 0+60x40}
      - {series: 'gcbpf_gc_cpu_seconds_total{instance="a",service="api"}', values: 0+54x40}
      - {series: 'gcbpf_gc_cpu_seconds_total{instance="b",service="api"}', values: 0+6x40}
      - {series: 'gcbpf_gc_cpu_seconds_total{instance="idle",service="api"}', values: 0+0.1x40}
      - {series: 'gcbpf_process_cpu_seconds_total{instance="a",service="api"}', values: 0+120x40}
      - {series: 'gcbpf_process_cpu_seconds_total{instance="b",service="api"}', values: 0+120x40}
      - {series: 'gcbpf_process_cpu_seconds_total{instance="idle",service="api"}', values: 0+0.2x40}
      - {series: 'gcbpf_live_heap_limit_ratio{instance="a",service="api"}', values: 0.95+0x40}
      - {series: 'gcbpf_live_heap_limit_ratio{instance="b",service="api"}', values: 0.5+0x40}
      - {series: 'gcbpf_heap_limit_bytes{instance="a",service="db"}', values: 10000+0x40}
      - {series: 'gcbpf_heap_limit_bytes{instance="b",service="db"}', values: 10000+0x40}
      - {series: 'gcbpf_live_heap_bytes{instance="a",service="db"}', values: 4000+60x40}
      - {series: 'gcbpf_live_heap_bytes{instance="b",service="db"}', values: 4000+0x40}
      - {series: 'gcbpf_live_heap_growth_bytes_per_second{instance="a",service="db"}', values: 1+0x40}
      - {series: 'gcbpf_live_heap_growth_bytes_per_second{instance="b",service="db"}', values: 0+0x40}
      - {series: 'gcbpf_oom_kills_total{instance="a",service="db"}', values: 0+0x15 1+0x25}
      - {series: 'gcbpf_oom_kills_total{instance="b",service="db"}', values: 1+0x40}
    alert_rule_test:
      - alertname: GcShareHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, service: puma}
            exp_annotations: {summary: "puma on a is paused 15% of the time"}
      - alertname: GcWaitLong
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, service: flask}
            exp_annotations: {summary: "flask on a: 1 request in 100 waits 250ms or more for a pause"}
      - alertname: GcStallsHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, service: zgc}
            exp_annotations: {summary: "zgc on a: its threads stall for 500ms in each second"}
      - alertname: GcCpuHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, service: api}
            exp_annotations: {summary: "api on a spends 45% of its CPU on collection"}
      - alertname: GcHeapNearLimit
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, service: api}
            exp_annotations: {summary: "api on a: the live heap is 95% of its limit"}
      - alertname: GcHeapGrowing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, service: db}
            exp_annotations: {summary: "db on a: the live heap will reach its limit in 1h 0m 0s"}
      - alertname: GcKilledForMemory
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, service: db}
            exp_annotations: {summary: "db on a was killed for memory"}

  - interval: 1m
    input_series:
      - {series: 'gcbpf_finding{instance="a",service="api",kind="small_heap"}', values: 1+0x40}
      - {series: 'gcbpf_finding{instance="a",service="api",kind="leak"}', values: 1+0x40}
      - {series: 'gcbpf_finding{instance="b",service="api",kind="small_heap"}', values: 1+0x12 0+0x28}
      - {series: 'gcbpf_finding{instance="c",service="api",kind="metaspace"}', values: 0+0x15 1+0x25}
    alert_rule_test:
      - alertname: GcFinding
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, service: api, kind: small_heap}
            exp_annotations:
              summary: "api on a has the finding small_heap; gcbpf -p on its host says what to change"

  # A service with two pods, a sidecar and a namesake in another namespace.
  - interval: 1m
    input_series:
      - {series: 'gcbpf_pause_seconds_sum{namespace="shop",service="web",pod="web-0",container="app"}', values: 0+12x20}
      - {series: 'gcbpf_stalled_seconds_total{namespace="shop",service="web",pod="web-0",container="app"}', values: 0+3x20}
      - {series: 'gcbpf_active_seconds_total{namespace="shop",service="web",pod="web-0",container="app"}', values: 0+60x20}
      - {series: 'gcbpf_pause_seconds_sum{namespace="shop",service="web",pod="web-1",container="app"}', values: 0+0x20}
      - {series: 'gcbpf_active_seconds_total{namespace="shop",service="web",pod="web-1",container="app"}', values: 0+60x20}
      - {series: 'gcbpf_stalled_seconds_total{namespace="shop",service="web",pod="web-0",container="proxy"}', values: 0+3x20}
      - {series: 'gcbpf_gc_cpu_seconds_total{namespace="shop",service="web",pod="web-0",container="proxy"}', values: 0+0.6x20}
      - {series: 'gcbpf_process_cpu_seconds_total{namespace="shop",service="web",pod="web-0",container="proxy"}', values: 0+1x20}
      - {series: 'gcbpf_active_seconds_total{namespace="shop",service="web",pod="web-0",container="proxy"}', values: 0+60x20}
      - {series: 'gcbpf_pause_seconds_sum{namespace="test",service="web",pod="web-0",container="app"}', values: 0+3x20}
      - {series: 'gcbpf_gc_cpu_seconds_total{namespace="test",service="web",pod="web-0",container="app"}', values: 0+60x20}
      - {series: 'gcbpf_process_cpu_seconds_total{namespace="test",service="web",pod="web-0",container="app"}', values: 0+240x20}
      - {series: 'gcbpf_active_seconds_total{namespace="test",service="web",pod="web-0",container="app"}', values: 0+60x20}
    promql_expr_test:
      - expr: round(service:gcbpf_cost:ratio_rate5m * 100)
        eval_time: 20m
        exp_samples:
          - {labels: '{namespace="shop",service="web",container="app"}', value: 10}
          - {labels: '{namespace="shop",service="web",container="proxy"}', value: 5}
          - {labels: '{namespace="test",service="web",container="app"}', value: 25}
    alert_rule_test:
      - alertname: GcShareHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, service: web, pod: web-0, container: app}
            exp_annotations: {summary: web on web-0 is paused 20% of the time}
