# Recording and alerting rules for gcbpf. They work with native and with classic histograms.
# A "service" here is a runtime and a command, on all hosts together.
groups:
  - name: gcbpf-recording
    rules:
      # From the histogram, which is there before the first pause. A kind's series starts with one
      # in it, which rate() would miss.
      - record: service:gcbpf_pauses:rate5m
        expr: >
          sum by (runtime, command) (
            histogram_count(rate(gcbpf_pause_seconds[5m])) or rate(gcbpf_pause_seconds_count[5m]))

      - record: service:gcbpf_paused_per_observed:ratio_rate5m
        expr: >
          sum by (runtime, command) (
            histogram_sum(rate(gcbpf_pause_seconds[5m])) or rate(gcbpf_pause_seconds_sum[5m]))
          / (sum by (runtime, command) (rate(gcbpf_observed_seconds_total[5m])) > 0)

      - record: instance_service:gcbpf_paused_per_observed:ratio_rate5m
        expr: >
          (histogram_sum(rate(gcbpf_pause_seconds[5m])) or rate(gcbpf_pause_seconds_sum[5m]))
          / (rate(gcbpf_observed_seconds_total[5m]) > 0)

      - record: service:gcbpf_pause_seconds:p99_5m
        expr: >
          histogram_quantile(0.99, sum by (runtime, command) (rate(gcbpf_pause_seconds[5m]))) >= 0
          or
          histogram_quantile(0.99,
            sum by (runtime, command, le) (rate(gcbpf_pause_seconds_bucket[5m]))) >= 0

  - name: gcbpf-alerts
    rules:
      - alert: GcPausesLong
        expr: service:gcbpf_pause_seconds:p99_5m > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.command }}: the p99 pause is over 0.5 s"

      - alert: GcShareHigh
        expr: instance_service:gcbpf_paused_per_observed:ratio_rate5m > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.command }} on {{ $labels.instance }} is paused
            {{ $value | humanizePercentage }} of the time"

      # Needs --explain.
      - alert: GcPausesThrottled
        expr: >
          sum without (activity) (rate(gcbpf_explained_seconds_total{activity="throttled"}[5m]))
          / (sum without (activity) (rate(gcbpf_explained_seconds_total[5m])) > 0.01) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.command }} on {{ $labels.instance }}: its CPU limit causes
            {{ $value | humanizePercentage }} of its pause time"

      # increase() cannot see what a counter held at its first scrape, so each of these has two parts.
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
