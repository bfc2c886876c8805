---
__log_forwarding_conf: /etc/labslurm-logs.conf
__log_forwarding_unit: /etc/systemd/system/labslurm-logs.service
__log_forwarding_pruning: /etc/tmpfiles.d/labslurm-logs.conf
__log_forwarding_program: /usr/local/libexec/labslurm/keep-logs
