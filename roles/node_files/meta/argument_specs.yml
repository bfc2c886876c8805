---
argument_specs:
  main:
    short_description: Let users copy their own files from a node that they cannot log in to
    description: It installs the command labslurm-fetch and, on such a node, the service that answers it.
    options:
      node_files_enabled:
        description: False removes both.
        type: bool
      node_files_address:
        description: The address on which this host answers. Without one, it gets only the command.
      node_files_port:
        description: The TCP port of the service.
        type: int
      node_files_restart:
        description: Restart the service even if its files are right.
        type: bool
