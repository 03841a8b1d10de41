# Each check lists all that fires at that time. Run by deploy/check.sh.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: what is normal alerts nobody
    interval: 1m
    input_series:
      - {series: 'grantworker_build_info', values: 1x60}
      - {series: 'grantworker_lag_messages{lane="live", pod="a"}', values: 6000x60}
      - {series: 'grantworker_lag_messages{lane="live", pod="b"}', values: 6000x60}
      - {series: 'grantworker_lag_messages{lane="bulk"}', values: 900000x60}
      - {series: 'grantworker_oldest_event_age_seconds{lane="bulk"}', values: 900x60}
      - {series: 'grantworker_parked_events{reason="scheduled"}', values: 1000000x60}
      - {series: 'grantworker_parked_events{reason="paused"}', values: 500x60}
      - {series: 'grantworker_parked_events{reason="conflict"}', values: 0x60}
      - {series: 'grantworker_server_up{server="postgres", pod="a"}', values: 0x60}
      - {series: 'grantworker_server_up{server="postgres", pod="b"}', values: 1x60}
      - {series: 'grantworker_degraded', values: 0x60}
      - {series: 'grantworker_outbox_oldest_age_seconds', values: 1x60}
      - {series: 'grantworker_database_behind', values: 0x60}
      - {series: 'grantworker_replay_short_seconds', values: 0x60}
      - {series: 'grantworker_results_stream_bytes', values: 70x60}
      - {series: 'grantworker_results_stream_max_bytes', values: 100x60}
      - {series: 'grantworker_results_stream_drops_unread', values: 0x60}
      - {series: 'grantworker_stream_bytes', values: 5000x60}
      - {series: 'grantworker_stream_max_bytes', values: 0x60}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 30m
        exp_samples: []

  - name: a backlog alerts once, however many replicas report it
    interval: 1m
    input_series:
      - {series: 'grantworker_build_info', values: 1x60}
      - {series: 'grantworker_lag_messages{lane="live", pod="a"}', values: 20000x60}
      - {series: 'grantworker_lag_messages{lane="live", pod="b"}', values: 20000x60}
      - {series: 'grantworker_oldest_event_age_seconds{lane="live"}', values: 0+60x60}
      - {series: 'grantworker_oldest_event_age_seconds{lane="bulk"}', values: 3600+60x60}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 3m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 12m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerLag", severity="warning"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerOldestEvent", severity="critical"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerOldestBulkEvent", severity="warning"}'}

  - name: the whole fleet has lost a server
    interval: 1m
    input_series:
      - {series: 'grantworker_build_info', values: 1x60}
      - {series: 'grantworker_server_up{server="nats", pod="a"}', values: 0x60}
      - {series: 'grantworker_server_up{server="nats", pod="b"}', values: 0x60}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 1m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 3m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerNotSettling", severity="critical", server="nats"}'}

  - name: no replica was ever scraped
    interval: 1m
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 6m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerAbsent", severity="critical"}'}

  - name: every replica of one fleet is gone
    interval: 1m
    input_series:
      - {series: 'grantworker_build_info{namespace="eu"}', values: 1 1 stale}
      - {series: 'grantworker_build_info{namespace="us"}', values: 1x60}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 5m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerAbsent", severity="critical", namespace="eu"}'}

  - name: a replica that keeps exiting alerts, and one restart does not
    interval: 1m
    input_series:
      - {series: 'grantworker_build_info', values: 1x60}
      - {series: 'kube_pod_container_status_restarts_total{namespace="eu", pod="grantworker-a", container="worker"}', values: 0 3 4 5x4 6x4 7x4 8x4 9x4}
      - {series: 'kube_pod_container_status_restarts_total{namespace="us", pod="grantworker-a", container="worker"}', values: 0 1x30}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 22m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerExiting", severity="critical", namespace="eu"}'}

  - name: buys fail among many good reads, housekeeping fails, and an erasure stalls
    interval: 1m
    input_series:
      - {series: 'grantworker_build_info', values: 1x60}
      - {series: 'grantworker_api_request_seconds_count{operation="read", code="200"}', values: 0+90000x60}
      - {series: 'grantworker_api_request_seconds_count{operation="read", code="503"}', values: 0+10x60}
      - {series: 'grantworker_api_request_seconds_count{operation="spend", code="409"}', values: 0+10x60}
      - {series: 'grantworker_api_request_seconds_count{operation="buy", code="503"}', values: 0+10x60}
      - {series: 'grantworker_failures_total{task="housekeeping"}', values: 0+6x60}
      - {series: 'grantworker_unfinished_erasure_age_seconds', values: 3000+60x60}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 9m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 22m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerAPIErrors", severity="critical", operation="buy"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerHousekeepingFailing", severity="warning"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerErasureStalled", severity="warning"}'}

  - name: parked events that need a person
    interval: 1m
    input_series:
      - {series: 'grantworker_build_info', values: 1x60}
      - {series: 'grantworker_parked_events{reason="conflict"}', values: 1x60}
      - {series: 'grantworker_parked_events{reason="unknown_item"}', values: 3x60}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 16m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerParkedEvents", severity="warning", reason="conflict"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerParkedEvents", severity="warning", reason="unknown_item"}'}

  - name: a blocked reversal alerts sooner than a waiting one
    interval: 1m
    input_series:
      - {series: 'grantworker_build_info', values: 1x70}
      - {series: 'grantworker_parked_events{reason="blocked"}', values: 1x20 0x50}
      - {series: 'grantworker_parked_events{reason="waiting"}', values: 1x70}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 16m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerParkedEvents", severity="warning", reason="blocked"}'}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 61m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerWaitingEvents", severity="warning"}'}

  - name: Redis is away and results wait
    interval: 1m
    input_series:
      - {series: 'grantworker_build_info', values: 1x60}
      - {series: 'grantworker_degraded{pod="a"}', values: 0x60}
      - {series: 'grantworker_degraded{pod="b"}', values: 1x60}
      - {series: 'grantworker_outbox_oldest_age_seconds', values: 90+60x60}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 4m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 6m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerDegraded", severity="warning"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerOutboxBacklog", severity="warning"}'}

  - name: the stream fills
    interval: 1m
    input_series:
      - {series: 'grantworker_build_info', values: 1x60}
      - {series: 'grantworker_stream_bytes', values: 60+1x40}
      - {series: 'grantworker_stream_max_bytes', values: 100x60}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 24m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 28m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerStreamNearlyFull", severity="warning"}'}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 35m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerStreamNearlyFull", severity="warning"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerStreamAboutToRefuse", severity="critical"}'}

  - name: a restore alerts at once, and what shortens the streams' memory later
    interval: 1m
    input_series:
      - {series: 'grantworker_build_info', values: 1x70}
      - {series: 'grantworker_database_behind', values: 1x20 0x50}
      - {series: 'grantworker_replay_short_seconds', values: 86400x70}
      - {series: 'grantworker_results_stream_bytes', values: 80x70}
      - {series: 'grantworker_results_stream_max_bytes', values: 100x70}
      - {series: 'grantworker_results_stream_drops_unread', values: 1x70}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerDatabaseBehind", severity="critical"}'}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 65m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerReplayShort", severity="warning"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerResultsNearlyFull", severity="warning"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerResultsCanBeLost", severity="warning"}'}

  - name: an audit passes, the next runs and fails, and a third passes
    interval: 1m
    input_series:
      - {series: 'grantworker_build_info', values: 1x60}
      - {series: 'kube_cronjob_status_last_schedule_time{cronjob="grantworker-audit"}', values: 100x9 200x50}
      - {series: 'kube_cronjob_status_last_successful_time{cronjob="grantworker-audit"}', values: 110x39 250x20}
      - {series: 'kube_cronjob_status_active{cronjob="grantworker-audit"}', values: 0x9 1x9 0x40}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 8m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 18m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 30m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerAuditFailed", severity="critical"}'}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 45m
        exp_samples: []

  - name: no audit has ever passed
    interval: 1m
    input_series:
      - {series: 'grantworker_build_info', values: 1x60}
      - {series: 'kube_cronjob_status_last_schedule_time{cronjob="grantworker-audit"}', values: 100x60}
      - {series: 'kube_cronjob_status_active{cronjob="grantworker-audit"}', values: 0x60}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 6m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing", alertname="GrantworkerAuditFailed", severity="critical"}'}
