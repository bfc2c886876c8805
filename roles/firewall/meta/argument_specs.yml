---
argument_specs:
  main:
    short_description: Open Slurm's ports to the other hosts of the cluster
    options:
      firewall_kind:
        description: The firewall that is active on the host.
        type: str
        choices: [ufw, firewalld]
        required: true
      firewall_peers:
        description: The addresses to admit.
        type: list
        elements: str
        required: true
      firewall_ports:
        description: Ports such as 6818/tcp or 60001-63000/tcp.
        type: list
        elements: str
        required: true
