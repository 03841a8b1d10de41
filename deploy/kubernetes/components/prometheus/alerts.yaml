# Every replica reports the same fleet-wide gauges, hence max. For Prometheus without
# the operator, the rules file is all that follows "spec:":
#   sed '1,/^spec:/d' alerts.yaml > grantworker.rules.yaml
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: grantworker
  # kube-prometheus-stack ignores this unless the label is the name of its Helm release.
  labels: {release: kube-prometheus-stack}
spec:
  groups:
    - name: grantworker
      rules:
        - alert: GrantworkerLag
          expr: max by (namespace) (grantworker_lag_messages{lane="live"}) > 10000
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Over 10,000 live messages are waiting.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#lag

        - alert: GrantworkerOldestEvent
          expr: max by (namespace) (grantworker_oldest_event_age_seconds{lane="live"}) > 60
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: A live event has waited for over a minute.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#oldest-event

        - alert: GrantworkerOldestBulkEvent
          expr: max by (namespace) (grantworker_oldest_event_age_seconds{lane="bulk"}) > 3600
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: A bulk event has waited for over an hour.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#oldest-event

        # With NATS away, the lag and the oldest event cannot be measured.
        - alert: GrantworkerNotSettling
          expr: max by (namespace, server) (grantworker_server_up) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No replica can settle events, because of {{ $labels.server }}.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#oldest-event

        # One fleet that has gone within a day, or no fleet at all.
        - alert: GrantworkerAbsent
          expr: |
            (max by (namespace) (max_over_time(grantworker_build_info[1d])) unless max by (namespace) (grantworker_build_info))
            or absent_over_time(grantworker_build_info[1d])
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No replica is being scraped.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#no-replica

        # From kube-state-metrics, since a replica that exits has no metrics of its own.
        - alert: GrantworkerExiting
          expr: sum by (namespace) (increase(kube_pod_container_status_restarts_total{pod=~"grantworker-.*", container="worker"}[15m])) > 0
          for: 20m
          labels: {severity: critical}
          annotations:
            summary: Replicas keep exiting, as they do on a wrong database or stream, or on unsafe settings.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#no-replica

        # Scheduled and paused events are parked on purpose, and waiting ones have their own alert.
        - alert: GrantworkerParkedEvents
          expr: max by (namespace, reason) (grantworker_parked_events{reason!~"scheduled|paused|waiting"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Events are parked as {{ $labels.reason }}.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#parked-events

        # It is normal for a refund to overtake its order, but that order may never come.
        - alert: GrantworkerWaitingEvents
          expr: max by (namespace) (grantworker_parked_events{reason="waiting"}) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: For an hour, partial refunds have been waiting for their orders, or reversals for their refunds.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#waiting-events

        - alert: GrantworkerDegraded
          expr: max by (namespace) (grantworker_degraded) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Redis is away. Grants go on, without shared locks, limits or the cache.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#degraded

        - alert: GrantworkerOutboxBacklog
          expr: max by (namespace) (grantworker_outbox_oldest_age_seconds) > 60
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Results have waited for over a minute to be published.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#outbox-backlog

        - alert: GrantworkerStreamNearlyFull
          expr: max by (namespace) (grantworker_stream_bytes / (grantworker_stream_max_bytes > 0)) > 0.75
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The stream is over 75% full, and trimming cannot make room. Bulk work is refused at 80%.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#stream-nearly-full

        - alert: GrantworkerStreamAboutToRefuse
          expr: max by (namespace) (grantworker_stream_bytes / (grantworker_stream_max_bytes > 0)) > 0.9
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: The stream is over 90% full. At 100% it refuses live events.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#stream-nearly-full

        - alert: GrantworkerDatabaseBehind
          expr: max by (namespace) (grantworker_database_behind) == 1
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: The database lacks events that were acked. Nothing is trimmed until a replay brings them back.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#database-behind

        - alert: GrantworkerReplayShort
          expr: max by (namespace) (grantworker_replay_short_seconds) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Events were trimmed early to make room, so a replay reaches back less far than the window.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#replay-short

        - alert: GrantworkerResultsNearlyFull
          expr: max by (namespace) (grantworker_results_stream_bytes / (grantworker_results_stream_max_bytes > 0)) > 0.75
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The stream of results is over 75% full. A listener is probably behind.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#results-stream

        - alert: GrantworkerResultsCanBeLost
          expr: max by (namespace) (grantworker_results_stream_drops_unread) == 1
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: The limits of the stream of results drop results that nobody has read.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#results-stream

        # By operation, so that the many reads do not hide failing buys.
        - alert: GrantworkerAPIErrors
          expr: |
            sum by (namespace, operation) (rate(grantworker_api_request_seconds_count{code=~"5.."}[5m]))
            / sum by (namespace, operation) (rate(grantworker_api_request_seconds_count[5m])) > 0.05
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: Over 5% of the API's {{ $labels.operation }} requests fail.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#api-errors

        - alert: GrantworkerHousekeepingFailing
          expr: sum by (namespace) (rate(grantworker_failures_total{task="housekeeping"}[10m])) > 0
          for: 20m
          labels: {severity: warning}
          annotations:
            summary: The streams cannot be trimmed, or the reports' figures cannot be merged.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#housekeeping

        - alert: GrantworkerErasureStalled
          expr: max by (namespace) (grantworker_unfinished_erasure_age_seconds) > 3600
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: A user's erasure began over an hour ago and has not finished, so their data is still there.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#erasure-stalled

        # From kube-state-metrics: the last scheduled run has ended, and none has succeeded since.
        - alert: GrantworkerAuditFailed
          expr: |
            max by (namespace) (kube_cronjob_status_last_schedule_time{cronjob="grantworker-audit"})
            unless (
              max by (namespace) (kube_cronjob_status_last_successful_time{cronjob="grantworker-audit"})
              >= max by (namespace) (kube_cronjob_status_last_schedule_time{cronjob="grantworker-audit"})
            )
            unless max by (namespace) (kube_cronjob_status_active{cronjob="grantworker-audit"}) > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: The last audit found a discrepancy, or could not finish.
            runbook_url: https://github.com/grantworker/grantworker/blob/main/docs/runbook.md#audit-failed
