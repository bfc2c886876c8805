---
argument_specs:
  main:
    short_description: Open Slurm's ports to the other hosts of the cluster
    options:
      firewall_kind:
        description: The firewall that is active on the host.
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
      firewall_job_peers:
        description: The addresses to admit to firewall_job_ports, unless a rule of the host's own denies them.
        type: list
        elements: str
      firewall_job_ports:
        description: The ports that jobs listen on, such as 1024-65535/tcp.
        type: list
        elements: str
