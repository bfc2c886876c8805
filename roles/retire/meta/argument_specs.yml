---
argument_specs:
  main:
    short_description: Take a host out of the cluster
    options:
      retire_units:
        description: The services to stop and disable.
        type: list
        elements: str
        required: true
      retire_files:
        description: The files to remove, such as the munge key.
        type: list
        elements: str
        required: true
