---
argument_specs:
  main:
    short_description: Unpack a build of Slurm, and link its commands and manuals
    options:
      slurm_install_archive:
        description: The packed build, on the machine that runs Ansible. Needed unless the prefix exists.
        type: path
      slurm_install_sha256:
        description: The packed build's digest. A host that receives anything else does not unpack it.
      slurm_install_prefix:
        description: The prefix that it was built for.
        required: true
      slurm_install_replace:
        description: Unpack it again even if the prefix exists.
        type: bool
        default: false
      slurm_install_link:
        description: Link it into /usr/local. Without this, the Slurm that is in use stays so.
        type: bool
        default: true
