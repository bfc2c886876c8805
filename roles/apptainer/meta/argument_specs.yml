---
argument_specs:
  main:
    short_description: Install Apptainer from its conda package
    options:
      apptainer_prefix:
        description: A folder of its own under /opt/labslurm-apptainer. An empty one removes the command, and leaves that folder.
        required: true
      apptainer_package:
        description: The package on this machine. It is needed only where Apptainer is not installed yet.
      apptainer_scratch:
        description: A folder that users may write to, for their caches. Without it they are in /var/cache/labslurm-apptainer.
        default: ""
      apptainer_command:
        description: Where the command goes. Empty where the host has an apptainer of its own in that place.
        default: /usr/local/bin/apptainer
