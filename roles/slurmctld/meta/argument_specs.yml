---
argument_specs:
  main:
    short_description: Run Slurm's controller under systemd
    options:
      slurmctld_prefix:
        description: Where Slurm is installed.
        required: true
      slurmctld_state_dir:
        description: The state folder that slurm.conf names.
        default: /var/spool/slurmctld
      slurmctld_log_dir:
        description: The folder of its log.
        default: /var/log/slurm
      slurmctld_start:
        description: Whether to start it. labslurm starts the daemons itself, in an order that spans hosts.
        type: bool
        default: true
      slurmctld_notifies:
        description: Whether it tells systemd when it is ready, which needs Slurm 23.11. It then survives a bad reload.
        type: bool
        default: false
