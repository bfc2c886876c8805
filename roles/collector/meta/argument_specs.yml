---
argument_specs:
  main:
    short_description: Keep each job's summary, and look after idle GPUs
    description: For the controller. It takes the samples of the role `sampler`.
    options:
      collector_enabled: {type: bool, description: False takes the service away.}
      collector_restart: {type: bool, description: Restart the service even if its settings on disk are right.}
      collector_cluster: {type: str, description: The cluster's name in the subject of a mail.}
      collector_address: {type: str, description: The address that it listens on. Needed to turn it on.}
      collector_port: {type: int, description: Its TCP port.}
      collector_key: {type: str, description: A secret that the samplers have too. Needed to turn it on.}
      collector_warn_minutes: {type: float, description: How long a job's cards are idle before a warning. 0 is never.}
      collector_cancel_minutes: {type: float, description: How long they are idle before it is cancelled. 0 is never.}
