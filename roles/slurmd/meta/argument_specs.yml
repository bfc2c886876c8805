---
argument_specs:
  main:
    short_description: Run Slurm's node daemon under systemd
    options:
      slurmd_prefix:
        description: Where Slurm is installed.
        required: true
      slurmd_node_name:
        description: The name of this node in slurm.conf.
        required: true
      slurmd_accepted_gpus:
        description: The file that lists the cards which gres.conf was written for. Without it the cards are not checked.
        default: /etc/slurm/accepted-gpus.json
      slurmd_spool_dir:
        description: The spool folder that slurm.conf names.
        default: /var/spool/slurmd
      slurmd_log_dir:
        description: The folder of its log.
        default: /var/log/slurm
      slurmd_start:
        description: Whether to start it. labslurm starts the daemons itself, in an order that spans hosts.
        type: bool
        default: true
      slurmd_notifies:
        description: Whether it tells systemd when it is ready, which needs Slurm 23.11. It then survives a bad reload.
        type: bool
        default: false
