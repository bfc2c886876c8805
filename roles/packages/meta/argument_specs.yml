---
argument_specs:
  main:
    short_description: Install the packages that are missing, and change no others
    options:
      packages_names:
        description: The packages that must be installed.
        type: list
        elements: str
        required: true
      packages_newer_than:
        description: For a package with a vulnerability, the last version that has it. One that old is upgraded.
        type: dict
        default: {}
      packages_root:
        description: A folder to unpack them in instead, unknown to dpkg. What they depend on is installed as usual.
        default: ""
      packages_environment:
        description: More variables for apt, such as http_proxy. Unlike a play's own, they are in no command line.
        type: dict
        default: {}
