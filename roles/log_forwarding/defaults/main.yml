---
log_forwarding_port: 6816
log_forwarding_restart: false
log_forwarding_receiver: ""
log_forwarding_files: {}
log_forwarding_units: []
log_forwarding_tags: []
log_forwarding_senders: {}
log_forwarding_store: /var/log/labslurm-hosts
log_forwarding_keep_days: 30
log_forwarding_max_mb: 1000
log_forwarding_address: 0.0.0.0
log_forwarding_token: none
