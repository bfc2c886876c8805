---
collector_enabled: true
collector_restart: false
collector_cluster: cluster
collector_port: 296
collector_warn_minutes: 0
collector_cancel_minutes: 0
