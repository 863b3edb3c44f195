# For `promtool test rules`. Each test lists every alert that fires at a moment.
rule_files: [../alerts.yml]
evaluation_interval: 1m
tests:
  - name: a failover is quiet, and a lost quorum is not
    interval: 1m
    input_series:
      - {series: 'bobbin_raft_leader{job="bobbin",instance="m1"}', values: 1 1 0 0 0 0 0 0}
      - {series: 'bobbin_raft_leader{job="bobbin",instance="m2"}', values: 0 0 0 1 1 stale}
    promql_expr_test:
      - {eval_time: 2m, expr: &firing 'count without (alertstate, severity) (ALERTS{alertstate="firing"})', exp_samples: []}
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - {eval_time: 6m, expr: *firing, exp_samples: [{labels: '{alertname="BobbinNoQuorum",job="bobbin"}', value: 1}]}

  - name: no manager can be scraped
    interval: 1m
    input_series: []
    promql_expr_test:
      - {eval_time: 1m, expr: *firing, exp_samples: [{labels: '{alertname="BobbinNoQuorum"}', value: 1}]}

  - name: a lost node fires across a failover, for an hour
    interval: 1m
    input_series:
      - &led {series: 'bobbin_raft_leader{job="bobbin",instance="m1"}', values: 1x90}
      - {series: 'bobbin_nodes{job="bobbin",instance="m1",state="lost"}', values: 2 2 3 3 stale}
      - {series: 'bobbin_nodes{job="bobbin",instance="m2",state="lost"}', values: _x4 3x80}
    promql_expr_test:
      - {eval_time: 1m, expr: *firing, exp_samples: []}
      - {eval_time: 70m, expr: *firing, exp_samples: []}
    alert_rule_test:
      - eval_time: 10m
        alertname: BobbinNodeLost
        exp_alerts:
          - exp_labels: {job: bobbin, severity: warning}
            exp_annotations:
              summary: "Nodes lost in the last hour: 1."
              description: Their containers were given up. `bobbin node list` says which they are.

  - name: one manager of three is down
    interval: 1m
    input_series:
      - *led
      - {series: 'bobbin_raft_voters{job="bobbin",instance="m1"}', values: 3x10}
      - {series: 'bobbin_raft_has_leader{job="bobbin",instance="m1"}', values: 1x10}
      - {series: 'bobbin_raft_has_leader{job="bobbin",instance="m2"}', values: 1x10}
      - {series: 'bobbin_raft_has_leader{job="bobbin",instance="m3"}', values: 1 1 1 stale}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - {eval_time: 6m, expr: *firing, exp_samples: [{labels: '{alertname="BobbinManagerDown",job="bobbin"}', value: 1}]}

  - name: raft is unwell
    interval: 1m
    input_series:
      - *led
      - {series: 'bobbin_raft_leaderships_total{job="bobbin",instance="m1"}', values: 0+1x30}
      - {series: 'bobbin_raft_commit_duration_seconds_bucket{job="bobbin",instance="m1",le="0.256"}', values: 0+1x30}
      - {series: 'bobbin_raft_commit_duration_seconds_bucket{job="bobbin",instance="m1",le="1.024"}', values: 0+10x30}
      - {series: 'bobbin_raft_commit_duration_seconds_bucket{job="bobbin",instance="m1",le="+Inf"}', values: 0+10x30}
      - {series: 'bobbin_raft_disk_stalled{job="bobbin",instance="m1"}', values: 0x30}
      - {series: 'bobbin_artifacts_missing{job="bobbin",instance="m1"}', values: 2x30}
      - {series: 'bobbin_raft_disk_stalled{job="bobbin",instance="m2"}', values: 1x30}
      - {series: 'bobbin_audit_failures_total{job="bobbin",instance="m3"}', values: 0+1x30}
    promql_expr_test:
      - {eval_time: 3m, expr: *firing, exp_samples: []}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="BobbinLeaderChurn",job="bobbin"}', value: 1}
          - {labels: '{alertname="BobbinSlowCommits",job="bobbin"}', value: 1}
          - {labels: '{alertname="BobbinManagerStorageFault",job="bobbin",instance="m1"}', value: 1}
          - {labels: '{alertname="BobbinManagerStorageFault",job="bobbin",instance="m2"}', value: 1}
          - {labels: '{alertname="BobbinManagerStorageFault",job="bobbin",instance="m3"}', value: 1}

  - name: a busy queue is not a starved one
    interval: 1m
    input_series:
      - *led
      - {series: 'bobbin_queue_pending_cores{job="bobbin",instance="m1",queue="busy"}', values: 9x30}
      - {series: 'bobbin_queue_allocated_cores{job="bobbin",instance="m1",queue="busy"}', values: 4x30}
      - {series: 'bobbin_queue_pending_cores{job="bobbin",instance="m1",queue="starved"}', values: 1x30}
      - {series: 'bobbin_queue_allocated_cores{job="bobbin",instance="m1",queue="starved"}', values: 0x30}
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - {eval_time: 16m, expr: *firing, exp_samples: [{labels: '{alertname="BobbinQueueStarved",job="bobbin",queue="starved"}', value: 1}]}

  - name: n1 is well, and n2 is not
    interval: 1m
    input_series:
      - *led
      - {series: 'up{job="other",instance="db"}', values: 0x30}
      - {series: 'up{job="bobbin",instance="n1"}', values: 1x30}
      - {series: 'up{job="bobbin",instance="n3"}', values: 0x30}
      - {series: 'bobbin_nodemanager_healthy{job="bobbin",instance="n1"}', values: 1x30}
      - {series: 'bobbin_nodemanager_healthy{job="bobbin",instance="n2"}', values: 0x30}
      - {series: 'bobbin_disk_size_bytes{job="bobbin",instance="n1",path="/a"}', values: 100x30}
      - {series: 'bobbin_disk_size_bytes{job="bobbin",instance="n2",path="/a"}', values: 100x30}
      - {series: 'bobbin_disk_available_bytes{job="bobbin",instance="n1",path="/a"}', values: 11x30}
      - {series: 'bobbin_disk_available_bytes{job="bobbin",instance="n2",path="/a"}', values: 9x30}
      - {series: 'bobbin_certificate_expiry_timestamp_seconds{job="bobbin",instance="n1"}', values: 700000x30}
      - {series: 'bobbin_certificate_expiry_timestamp_seconds{job="bobbin",instance="n2"}', values: 600000x30}
      - {series: 'bobbin_authority_expiry_timestamp_seconds{job="bobbin",instance="n1"}', values: 7776600x30}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="BobbinScrapeFailing",job="bobbin",instance="n3"}', value: 1}
          - {labels: '{alertname="BobbinNodeUnhealthy",job="bobbin",instance="n2"}', value: 1}
          - {labels: '{alertname="BobbinDiskLow",job="bobbin",instance="n2",path="/a"}', value: 1}
          - {labels: '{alertname="BobbinCertificateNotRenewed",job="bobbin",instance="n2"}', value: 1}
          - {labels: '{alertname="BobbinAuthorityExpiring",job="bobbin"}', value: 1}
