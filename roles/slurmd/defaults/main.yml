---
slurmd_accepted_gpus: /etc/slurm/accepted-gpus.json
slurmd_spool_dir: /var/spool/slurmd
slurmd_log_dir: /var/log/slurm
slurmd_start: true
slurmd_notifies: false
