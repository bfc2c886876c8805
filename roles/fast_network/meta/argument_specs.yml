---
argument_specs:
  main:
    short_description: Point a job's NCCL, gloo and Open MPI at a faster network
    options:
      fast_network_range:
        description: The network, such as 10.0.1.0/24. Empty removes the task prolog.
        required: true
      fast_network_interface:
        description: This node's interface on it. Empty where it has none.
      fast_network_nodes:
        description: The nodes that are on it, by their names in slurm.conf.
        type: list
        elements: str
