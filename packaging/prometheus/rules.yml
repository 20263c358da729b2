# Recording and alerting rules for gcbpf. They work with native and with classic histograms.
# A service is taken over all hosts, and apart from its sidecars. Shares are of active time, which
# leaves out an idle master; a host with an older gcbpf has only observed time.
groups:
  - name: gcbpf-recording
    rules:
      # From the histogram, which is there before the first pause. A kind's series starts with one
      # in it, which rate() would miss.
      - record: service:gcbpf_pauses:rate5m
        expr: >
          sum by (namespace, service, container, runtime) (
            histogram_count(rate(gcbpf_pause_seconds[5m])) or rate(gcbpf_pause_seconds_count[5m]))

      - record: service:gcbpf_paused_per_observed:ratio_rate5m
        expr: >
          sum by (namespace, service, container, runtime) (
            histogram_sum(rate(gcbpf_pause_seconds[5m])) or rate(gcbpf_pause_seconds_sum[5m]))
          / (sum by (namespace, service, container, runtime) (
            rate(gcbpf_active_seconds_total[5m]) or rate(gcbpf_observed_seconds_total[5m])) > 0)

      - record: service:gcbpf_stalled_per_active:ratio_rate5m
        expr: >
          sum by (namespace, service, container, runtime) (rate(gcbpf_stalled_seconds_total[5m]))
          / (sum by (namespace, service, container, runtime) (rate(gcbpf_active_seconds_total[5m])) > 0)

      # A service that is nearly idle has a large share of very little, so each process counts as
      # using at least one CPU.
      - record: service:gcbpf_gc_cpu_per_busy:ratio_rate5m
        expr: >
          sum by (namespace, service, container, runtime) (rate(gcbpf_gc_cpu_seconds_total[5m]))
          / (sum by (namespace, service, container, runtime) (rate(gcbpf_process_cpu_seconds_total[5m]))
            > sum by (namespace, service, container, runtime) (rate(gcbpf_active_seconds_total[5m]))
            or sum by (namespace, service, container, runtime) (rate(gcbpf_active_seconds_total[5m])) > 0)

      # The largest of those three, as `gcbpf top` ranks.
      - record: service:gcbpf_cost:ratio_rate5m
        expr: >
          max by (namespace, service, container, runtime) (
            label_replace(service:gcbpf_paused_per_observed:ratio_rate5m, "of", "pauses", "", "")
            or label_replace(service:gcbpf_stalled_per_active:ratio_rate5m, "of", "stalls", "", "")
            or service:gcbpf_gc_cpu_per_busy:ratio_rate5m)

      - record: instance_service:gcbpf_paused_per_observed:ratio_rate5m
        expr: >
          (histogram_sum(rate(gcbpf_pause_seconds[5m])) or rate(gcbpf_pause_seconds_sum[5m]))
          / ((rate(gcbpf_active_seconds_total[5m]) or rate(gcbpf_observed_seconds_total[5m])) > 0)

      - record: instance_service:gcbpf_stalled_per_active:ratio_rate5m
        expr: rate(gcbpf_stalled_seconds_total[5m]) / (rate(gcbpf_active_seconds_total[5m]) > 0)

      - record: instance_service:gcbpf_gc_cpu_per_process_cpu:ratio_rate5m
        expr: rate(gcbpf_gc_cpu_seconds_total[5m]) / (rate(gcbpf_process_cpu_seconds_total[5m]) > 0)

      - record: service:gcbpf_pause_seconds:p99_5m
        expr: >
          histogram_quantile(0.99, sum by (namespace, service, container, runtime) (
            rate(gcbpf_pause_seconds[5m]))) >= 0
          or
          histogram_quantile(0.99, sum by (namespace, service, container, runtime, le) (
            rate(gcbpf_pause_seconds_bucket[5m]))) >= 0

  - name: gcbpf-alerts
    rules:
      - alert: GcPausesLong
        expr: service:gcbpf_pause_seconds:p99_5m > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }}: the p99 pause is over 0.5 s"

      - alert: GcShareHigh
        expr: instance_service:gcbpf_paused_per_observed:ratio_rate5m > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} on {{ or $labels.pod $labels.instance }} is paused
            {{ $value | humanizePercentage }} of the time"

      - alert: GcWaitLong
        expr: gcbpf_wait_p99_seconds > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} on {{ or $labels.pod $labels.instance }}: 1 request in
            100 waits {{ $value | humanizeDuration }} or more for a pause"

      - alert: GcStallsHigh
        expr: instance_service:gcbpf_stalled_per_active:ratio_rate5m > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} on {{ or $labels.pod $labels.instance }}: its threads
            stall for {{ $value | humanizeDuration }} in each second"

      # A service that is nearly idle has a large share of very little.
      - alert: GcCpuHigh
        expr: >
          instance_service:gcbpf_gc_cpu_per_process_cpu:ratio_rate5m > 0.25
          and rate(gcbpf_gc_cpu_seconds_total[5m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} on {{ or $labels.pod $labels.instance }} spends
            {{ $value | humanizePercentage }} of its CPU on collection"

      - alert: GcHeapNearLimit
        expr: gcbpf_live_heap_limit_ratio > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} on {{ or $labels.pod $labels.instance }}: the live heap
            is {{ $value | humanizePercentage }} of its limit"

      # A cache that is filling looks the same for a while.
      - alert: GcHeapGrowing
        expr: >
          ((gcbpf_heap_limit_bytes or gcbpf_memory_limit_bytes) - gcbpf_live_heap_bytes)
          / (gcbpf_live_heap_growth_bytes_per_second > 0) < 4 * 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} on {{ or $labels.pod $labels.instance }}: the live heap
            will reach its limit in {{ $value | humanizeDuration }}"

      # A cache that is filling has its own, slower alert above.
      - alert: GcFinding
        expr: gcbpf_finding{kind!="leak"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} on {{ or $labels.pod $labels.instance }} has the finding
            {{ $labels.kind }}; gcbpf -p on its host says what to change"

      # Needs --explain.
      - alert: GcPausesThrottled
        expr: >
          sum without (activity) (rate(gcbpf_explained_seconds_total{activity="throttled"}[5m]))
          / (sum without (activity) (rate(gcbpf_explained_seconds_total[5m])) > 0.01) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} on {{ or $labels.pod $labels.instance }}: its CPU limit
            causes {{ $value | humanizePercentage }} of its pause time"

      # increase() cannot see what a counter held at its first scrape, so each of these has two parts.
      - alert: GcKilledForMemory
        expr: >
          increase(gcbpf_oom_kills_total[10m]) > 0
          or (gcbpf_oom_kills_total > 0 unless gcbpf_oom_kills_total offset 10m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} on {{ or $labels.pod $labels.instance }} was killed for
            memory"

      - alert: GcbpfLosingEvents
        expr: >
          increase(gcbpf_lost_events_total[10m]) > 0
          or (gcbpf_lost_events_total > 0 unless gcbpf_lost_events_total offset 10m)
        labels: {severity: info}
        annotations:
          summary: "gcbpf on {{ $labels.instance }} lost events, so its figures are incomplete"

      - alert: GcbpfAttachFailing
        expr: gcbpf_untraced_processes > 0 or increase(gcbpf_attach_failures_total[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: "gcbpf on {{ $labels.instance }} cannot trace a runtime; its log says why"

      - alert: GcbpfSeriesOverflowing
        expr: gcbpf_overflow_processes > 0 or increase(gcbpf_overflowed_processes_total[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: "gcbpf on {{ $labels.instance }} sums new services as overflow; raise
            --max-services"
