---
argument_specs:
  main:
    short_description: Keep unattended-upgrades away from NVIDIA's driver
    description: apt itself still upgrades those packages when somebody asks it to.
    options:
      hold_drivers_patterns:
        description: Regular expressions for the start of a package's name. None removes the file.
        type: list
        elements: str
        required: true
