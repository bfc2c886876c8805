---
argument_specs:
  main:
    short_description: Have a node ask to be powered off when nobody uses it
    options:
      power_idle_enabled:
        description: false keeps the node on.
        type: bool
      power_idle_node_name:
        description: Slurm's name for the node. Needed when enabled.
      power_idle_seconds:
        description: How long it must have had no job and no user's process. Needed when enabled.
        type: int
      power_idle_look_seconds:
        description: How often it looks. Needed when enabled.
        type: int
      power_idle_shuts_down:
        description: Whether it shuts itself down. If not, the controller has a command for that.
        type: bool
      power_idle_restart:
        description: Restart the timer even if its files are right.
        type: bool
