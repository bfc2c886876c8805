---
argument_specs:
  main:
    short_description: Take slurmctld off a host, and pass on what still comes to its port
    options:
      former_controller_successor:
        description: The address of today's controller. Empty only stops passing on.
        required: true
      former_controller_ports:
        description: The ports of slurmctld.
        type: list
        elements: int
      former_controller_restart:
        description: Restart the socket even if its files are right.
        type: bool
