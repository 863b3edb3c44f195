# Alerts for Bobbin. Each scrape job is taken to be one cluster.
groups:
  - name: bobbin
    rules:
      - alert: BobbinNoQuorum
        expr: max by (job) (bobbin_raft_leader) == 0 or absent(bobbin_raft_leader)
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No resource manager leads, so nothing is accepted or started.
          description: Start the managers that are down. If most are gone for good, see `bobbin cluster recover --help`.

      - alert: BobbinManagerDown
        expr: max by (job) (bobbin_raft_voters) - count by (job) (bobbin_raft_has_leader == 1) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Resource managers that are down or cut off: {{ $value }}."
          description: "`bobbin cluster status` says which."

      - alert: BobbinLeaderChurn
        expr: sum by (job) (increase(bobbin_raft_leaderships_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: The lead has changed hands more than 5 times in 15 minutes.
          description: Look for a slow disk, a starved CPU or packet loss on the managers.

      - alert: BobbinSlowCommits
        expr: histogram_quantile(0.9, sum by (job, le) (rate(bobbin_raft_commit_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One commit in ten takes more than half a second.
          description: Look at the managers' disks, and at the network between them.

      - alert: BobbinManagerStorageFault
        expr: bobbin_raft_disk_stalled == 1 or bobbin_artifacts_missing > 0 or increase(bobbin_audit_failures_total[15m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its log, its artifacts or its audit log."
          description: Its own log gives the cause.

      # Recorded, so that its history is one series whichever manager leads.
      - record: job:bobbin_nodes_lost:max
        expr: max by (job) (bobbin_nodes{state="lost"})

      # A lost node is listed for days, and may be gone on purpose, so this lasts an hour.
      - alert: BobbinNodeLost
        expr: job:bobbin_nodes_lost:max - min_over_time(job:bobbin_nodes_lost:max[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Nodes lost in the last hour: {{ $value }}."
          description: Their containers were given up. `bobbin node list` says which they are.

      - alert: BobbinNodeUnhealthy
        expr: bobbin_nodemanager_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is unhealthy, and gets no containers."
          description: "`bobbin node list` says why."

      - alert: BobbinQueueStarved
        expr: >-
          max by (job, queue) (bobbin_queue_pending_cores) > 0
          and max by (job, queue) (bobbin_queue_allocated_cores) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The queue {{ $labels.queue }} has waited for 15 minutes with nothing running."
          description: Run `bobbin why` on one of its applications.

      - alert: BobbinScrapeFailing
        expr: up{job=~"bobbin.*",role!="driver"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.instance }}."
          description: Run `bobbin doctor` on Prometheus's machine.

      - alert: BobbinDiskLow
        expr: bobbin_disk_available_bytes / bobbin_disk_size_bytes < 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has less than a tenth of the disk of {{ $labels.path }} free."
          description: Run `bobbin doctor`.

      - alert: BobbinCertificateNotRenewed
        expr: bobbin_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within a week."
          description: It should have been renewed by now. The daemon's log says why it was not.

      - alert: BobbinAuthorityExpiring
        expr: min by (job) (bobbin_authority_expiry_timestamp_seconds) - time() < 90 * 86400
        labels: {severity: warning}
        annotations:
          summary: The cluster's certificate authority expires within 90 days.
          description: It cannot be replaced, so make a new cluster before then.
