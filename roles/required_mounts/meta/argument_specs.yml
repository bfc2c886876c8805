---
argument_specs:
  main:
    short_description: Keep slurmd from starting before a node's folders are mounted
    options:
      required_mounts_files:
        description: The lists for the health check, and slurmd's drop-in, each with a path and a content.
        type: list
        elements: dict
        required: true
      required_mounts_absent:
        description: Those of these files that the node no longer needs.
        type: list
        elements: str
        required: true
