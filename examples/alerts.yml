# Prometheus alert rules for the files that --metrics-file writes. Name this file under `rule_files`.
# A site has series for its whole run, and for each `step`. Those of summarize have no label `command`.
groups:
  - name: occupancy
    rules:
      # Several jobs may write one index. It is kept up to date as long as one of them succeeds.
      - alert: OccupancyNoSuccess
        expr: time() - max by (instance, output) (occupancy_last_success_timestamp_seconds{command=~"run|", step=""}) > 3600
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "No run has succeeded for {{ $labels.output }} in over an hour."
          description: "Read the job's log, or see which step has an occupancy_last_run_exit_code."

      # This is for tiers that have cron lines of their own.
      - alert: OccupancyTierNoSuccess
        expr: time() - max by (instance, output, command) (occupancy_last_success_timestamp_seconds{command=~"coarsen|prune", step=""}) > 26 * 3600
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The daily {{ $labels.command }} has not succeeded for {{ $labels.output }} in over 26 hours."
          description: "Read the job's log. No row is deleted before the coarse tier holds it."

      # Measured at the last run, so that a job which has stopped is not blamed on its feeder.
      - alert: OccupancyFeederSilent
        expr: |
          min by (instance, output) (
            occupancy_last_run_timestamp_seconds{command=""} - (occupancy_newest_record_timestamp_seconds > 0)
          ) > 2 * 3600
        labels:
          severity: warning
        annotations:
          summary: "The newest record behind {{ $labels.output }} is {{ $value | humanizeDuration }} old."
          description: "Check whatever writes the input index. Until it is back, the pool looks empty."

      # A bin can be held for one run while records are being moved.
      - alert: OccupancyBinsHeld
        expr: max by (instance, output) (occupancy_last_run_held{command!="run"}) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} bins of {{ $labels.output }} are held, because their source has lost records."
          description: "The stored rows are untouched. Run the job with --plan to see which bins, and why."

      - alert: OccupancyMetricsMissing
        expr: absent(occupancy_last_run_timestamp_seconds)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Prometheus sees no metrics of occupancy, so none of its other alerts can fire."
          description: "Check --metrics-file, and node_exporter's --collector.textfile.directory."
