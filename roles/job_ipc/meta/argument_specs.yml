---
argument_specs:
  main:
    short_description: Keep a job's shared memory through a logout, and remove what jobs leave behind
    options:
      job_ipc_enabled:
        description: False gives the clean-up back to logind.
        type: bool
        default: true
      job_ipc_node_name:
        description: The name of this node in slurm.conf. By default, its short name in the inventory.
      job_ipc_restart:
        description: Whether logind reads its files again even if ours has not changed.
        type: bool
        default: false
