---
argument_specs:
  main:
    short_description: Sample a node's cards and jobs
    description: It writes metrics to /run/labslurm-metrics/gpus.prom, and reports to the role `collector`.
    options:
      sampler_enabled: {type: bool, description: False takes the service away.}
      sampler_restart: {type: bool, description: Restart the service even if its settings on disk are right.}
      sampler_node: {type: str, description: The node's name in Slurm.}
      sampler_accepted_gpus: {type: str, description: The file that lists the node's cards. Without it none is sampled.}
      sampler_minors:
        type: list
        elements: int
        description: The minor number behind each of Slurm's GPU indexes, which go by type and then as in gres.conf.
      sampler_collector: {type: str, description: The controller's address. Needed to turn it on.}
      sampler_port: {type: int, description: The collector's TCP port.}
      sampler_key: {type: str, description: A secret that the collector has too. Needed to turn it on.}
