---
argument_specs:
  main:
    short_description: Place the health check that Slurm runs on a node
    description: It needs HealthCheckProgram in slurm.conf.
    options: {}
