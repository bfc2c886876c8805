---
slurmctld_state_dir: /var/spool/slurmctld
slurmctld_log_dir: /var/log/slurm
slurmctld_start: true
slurmctld_notifies: false
