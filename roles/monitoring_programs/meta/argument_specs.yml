---
argument_specs:
  main:
    short_description: Unpack the distribution's Prometheus programs in a folder of their own, where they start no service
    options:
      monitoring_programs_enabled:
        description: false removes them.
        type: bool
      monitoring_programs_packages:
        description: The distribution's packages.
        type: list
        elements: str
      monitoring_programs_root:
        description: The folder. It is replaced when apt offers other versions.
