---
argument_specs:
  main:
    short_description: Install conda from an installer
    options:
      conda_prefix:
        description: A folder of its own. One that an unfinished run has left is emptied first.
        required: true
      conda_installer:
        description: The installer on this machine. It is needed only where conda is not installed yet.
